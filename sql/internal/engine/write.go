package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/data/partition"
	"github.com/skeplake/skep/internal/data/scalar"
	"github.com/skeplake/skep/internal/lang/syntax"
	"github.com/skeplake/skep/sql/internal/keys"
	"github.com/skeplake/skep/sql/internal/settings"
	"github.com/skeplake/skep/table"
)

// destination is where an INSERT or a LOAD puts its rows.
type destination struct {
	keys.Target
	table     *openTable
	pos       syntax.Pos
	overwrite bool
	cast      table.Cast
}

// isStatic reports whether key is the one partition that a static write names.
func (d destination) isStatic(key partition.Key) bool { return slices.Equal(key, d.Static) }

func (d destination) describe() string {
	if len(d.Static) == 0 {
		return d.table.Name()
	}
	return fmt.Sprintf("%s partition %s", d.table.Name(), d.table.Spec[:len(d.Static)].Name(d.Static))
}

// transaction is a change to a table that a statement named at pos.
type transaction struct {
	*table.Tx
	table *openTable
	pos   syntax.Pos
}

func (r *run) begin(t *openTable, pos syntax.Pos) (*transaction, error) {
	if err := r.giveLog(t); err != nil {
		return nil, at(pos, err)
	}
	tx, err := t.snapshot.Begin(r.ctx)
	return &transaction{tx, t, pos}, at(pos, err)
}

// commit commits tx and reports it in the statement's outcome.
func (r *run) commit(tx *transaction) error {
	result, err := tx.Commit(r.ctx)
	return r.report(tx.table.Name(), result, err)
}

// checkKeys refuses rows that have brought an unset variable into a dynamic partition's key.
func (r *run) checkKeys(tx rowWriter) error {
	if len(r.unset.Missing) == 0 {
		return nil
	}
	changes, err := tx.Changes()
	for _, change := range changes {
		if !change.Dropped {
			err = cmp.Or(err, r.unset.Check(strings.Join(change.Key, "/")))
		}
	}
	return err
}

func (r *run) report(name string, result table.Result, err error) error {
	if err == nil {
		r.writes = append(r.writes, Write{name, result})
		r.notes = append(r.notes, result.Notes...)
	}
	return err
}

// transact makes one change to the rows or partitions of a table.
func (r *run) transact(t *openTable, pos syntax.Pos, change func(*table.Tx) error) error {
	tx, err := r.begin(t, pos)
	if err != nil {
		return err
	}
	defer tx.Abort()
	if err := change(tx.Tx); err != nil {
		return at(pos, err)
	}
	return r.commit(tx)
}

// writeQuery writes the rows of an INSERT. Its columns go by position, and are cast.
func (r *run) writeQuery(tx *table.Tx, in *insertion, rows array.RecordReader) error {
	fields := rows.Schema().Fields()
	for i := range fields {
		fields[i].Name = in.fields[i].Name
	}
	schema := arrow.NewSchema(fields, nil)
	renamed := column.NewReader(schema, func() (arrow.Record, error) {
		rec, err := column.Pull(rows)
		if err != nil {
			return nil, err
		}
		defer rec.Release()
		return array.NewRecord(schema, rec.Columns(), rec.NumRows()), nil
	}, nil)
	defer renamed.Release()
	to := in.destination
	to.cast = r.castPolicy()
	return r.write(tx, to, renamed)
}

func (r *run) castPolicy() table.Cast {
	if r.settings.Lenient {
		return table.CastLenient
	}
	return table.CastStrict
}

func (r *run) write(tx *table.Tx, to destination, rows array.RecordReader) error {
	opts := r.writeOptions()
	opts.Cast = to.cast
	if to.overwrite {
		opts.Mode = table.OverwriteTouched
	}
	opts.Partition = map[string]string{}
	for i, value := range to.Static {
		opts.Partition[to.table.Spec[i].Name] = value
	}
	var written int64
	opts.Progress = func(progress table.Progress) {
		if written = progress.Rows; r.opts.Progress != nil {
			r.opts.Progress(progress)
		}
	}
	if err := tx.Write(r.ctx, conform.Lasting(rows), opts); err != nil {
		return r.writeError(to.pos, withCastHint(err, rows.Schema(), to.table.Schema()))
	}
	if written == 0 && len(to.Dynamic) > 0 && r.settings.ErrorOnEmpty {
		return syntax.Errorf(to.pos, "the query returned no rows, and so no partitions; %s=true makes that an error", settings.ErrorOnEmpty)
	}
	return at(to.pos, r.checkKeys(tx))
}

// withCastHint names the ways around a cast that failed between the given columns and a table's.
func withCastHint(err error, given, target *arrow.Schema) error {
	value, isValue := errors.AsType[*table.ValueError](err)
	if _, refused := errors.AsType[*scalar.Refusal](err); !isValue || !refused {
		return err
	}
	from, _ := given.FieldsByName(value.Column)
	to, _ := target.FieldsByName(value.Column)
	if len(from) == 0 || len(to) == 0 || column.TypeOf(from[0]).Equal(column.TypeOf(to[0])) {
		return err // no cast: the key is derived, or the value was damaged already
	}
	return fmt.Errorf("%w; try_cast or SET skep.lenient=true gives NULL instead", err)
}

// writeOptions are the session's.
func (r *run) writeOptions() table.WriteOptions {
	return table.WriteOptions{
		Memory: r.settings.Memory, MaxPartitions: min(r.settings.MaxPartitions, r.settings.MaxPerNode),
		Compression: r.settings.Compression,
		V1Encodings: r.settings.ParquetVersion == "v1", V2Encodings: r.settings.ParquetVersion == "v2",
		Progress: r.opts.Progress, Logger: r.opts.Logger,
	}
}

// writeError places a failed write, and names the settings behind a limit.
func (r *run) writeError(pos syntax.Pos, err error) error {
	if _, tooMany := errors.AsType[*table.TooManyPartitionsError](err); !tooMany {
		return at(pos, err)
	}
	switch perNode, total := r.settings.MaxPerNode, r.settings.MaxPartitions; {
	case perNode > total:
		return syntax.Errorf(pos, "%w; raise %s", err, settings.MaxPartitions)
	case perNode == total:
		return syntax.Errorf(pos, "%w; raise %s and %s", err, settings.MaxPerNode, settings.MaxPartitions).WithCode(syntax.CodePartitionsPerNode)
	default:
		return syntax.Errorf(pos, "%w; raise %s, and for more than %d also %s", err, settings.MaxPerNode, total, settings.MaxPartitions).
			WithCode(syntax.CodePartitionsPerNode)
	}
}
