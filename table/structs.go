package table

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/data/structs"
)

// SchemaOf returns the columns of T, a struct or a pointer to one, for a [Definition].
//
// Each exported field is a column, named in snake case, and the fields of an
// embedded struct count as T's own. A tag may give a name, a column type and
// notnull, or "-" to leave the field out:
//
//	UserID int64                                  // user_id BIGINT
//	Day    time.Time `skep:"dt,date"`             // dt DATE
//	Price  string    `skep:",decimal(10,2),notnull"`
//
// A field may be a bool, a number, a string, bytes, a [time.Time], a
// decimal128.Num or a type that marshals itself to text and back. NULL is a nil
// pointer, slice or map, or an invalid [database/sql.Null].
//
// A struct is a STRUCT, a slice or array an ARRAY and a map a MAP, at any depth.
// The tag option json stores a field of any type as text instead, through
// [encoding/json]. A type that contains itself needs it:
//
//	Items []Item                           // items ARRAY<STRUCT<…>>
//	Days  []time.Time `skep:",array<date>"`
//	Extra any         `skep:",json"`       // extra STRING
//
// Values convert to the tag's type, and to the table's, only where they do not
// change. Times are the exception: they are cut to microseconds, and tagged date
// or timestamp_ntz they keep the date or the wall clock of their own zone.
func SchemaOf[T any]() (*arrow.Schema, error) {
	l, err := structs.LayoutOf[T]()
	if err != nil {
		return nil, err
	}
	return l.Schema(), nil
}

// AppendRows is [Table.Append] for a slice of structs, as [SchemaOf] describes them.
func AppendRows[T any](ctx context.Context, t *Table, rows []T, opts WriteOptions) (Result, error) {
	return writeStructs(ctx, t.Append, (*structs.Layout[T]).FromSlice, rows, opts)
}

// OverwriteRows is [Table.Overwrite] for a slice of structs.
func OverwriteRows[T any](ctx context.Context, t *Table, rows []T, opts WriteOptions) (Result, error) {
	return writeStructs(ctx, t.Overwrite, (*structs.Layout[T]).FromSlice, rows, opts)
}

// AppendSeq is [Table.Append] for any number of structs. If the sequence yields
// an error, nothing is committed. It may reuse a row's memory once yield returns.
func AppendSeq[T any](ctx context.Context, t *Table, rows iter.Seq2[T, error], opts WriteOptions) (Result, error) {
	return writeStructs(ctx, t.Append, (*structs.Layout[T]).FromSeq, until(ctx, rows), opts)
}

// OverwriteSeq is [Table.Overwrite] for a sequence of structs, as in [AppendSeq].
func OverwriteSeq[T any](ctx context.Context, t *Table, rows iter.Seq2[T, error], opts WriteOptions) (Result, error) {
	return writeStructs(ctx, t.Overwrite, (*structs.Layout[T]).FromSeq, until(ctx, rows), opts)
}

func writeStructs[T, Rows any](
	ctx context.Context, write func(context.Context, array.RecordReader, WriteOptions) (Result, error),
	read func(*structs.Layout[T], Rows) array.RecordReader, rows Rows, opts WriteOptions,
) (Result, error) {
	l, err := structs.LayoutOf[T]()
	if err != nil {
		return Result{}, err
	}
	batches := read(l, rows)
	defer batches.Release()
	result, err := write(ctx, conform.Lasting(batches), opts)
	return result, asValueError(err)
}

// until ends a sequence with an error at its first row after ctx has ended, without waiting for a batch to fill.
func until[T any](ctx context.Context, rows iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for row, err := range rows {
			if err == nil && ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			if !yield(row, err) {
				return
			}
		}
	}
}

// Infallible adapts a sequence that cannot fail for [AppendSeq], [OverwriteSeq] and [NewReader].
func Infallible[T any](rows iter.Seq[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		rows(func(row T) bool { return yield(row, nil) })
	}
}

// NewReader turns structs into batches, for [Tx.Write] or [Table.Stage]. Releasing it stops the sequence.
func NewReader[T any](rows iter.Seq2[T, error]) (array.RecordReader, error) {
	l, err := structs.LayoutOf[T]()
	if err != nil {
		return nil, err
	}
	batches := l.FromSeq(rows)
	return column.NewReader(l.Schema(), func() (arrow.Record, error) {
		rec, err := column.Pull(batches)
		return rec, asValueError(err)
	}, batches.Release), nil
}

// ScanRows is [Snapshot.Scan] into structs. It reads the columns that T has, and
// opts.Columns must be nil or name just those. The sequence ends after its first error.
//
// NULL is a [*ValueError] for a field that cannot hold it, except that a string
// field reads a NULL partition key as "", which is the same key. A column that the table
// has gained since the snapshot is NULL.
func ScanRows[T any](ctx context.Context, s *Snapshot, opts ScanOptions) iter.Seq2[T, error] {
	return decodeStructs(func(l *structs.Layout[T], yield func(T) bool) error {
		_, mismatch := l.Match(s.Schema())
		if mismatch != nil {
			// A name that the table has never had is a mistake, and must not read as NULL.
			if now, err := s.table.Snapshot(ctx); err != nil || now.Version() == s.Version() {
				return cmp.Or(err, mismatch)
			} else if _, err := l.Match(now.Schema()); err != nil {
				return mismatch
			}
		}
		opts := opts // the sequence may be run by several goroutines
		fields := column.Names(l.Schema())
		if opts.Columns != nil && !sameNames(opts.Columns, fields) {
			return fmt.Errorf("a scan into structs reads their columns, %s, and cannot read just %s; leave Columns nil",
				strings.Join(fields, ", "), strings.Join(opts.Columns, ", "))
		}
		opts.Columns = fields
		scan := s.Scan
		if mismatch != nil {
			scan = func(ctx context.Context, opts ScanOptions) (array.RecordReader, error) {
				return s.scanGrown(ctx, opts, l.Schema())
			}
		}
		batches, err := scan(ctx, opts)
		if err != nil {
			return err
		}
		defer batches.Release()
		return l.Each(batches, s.PartitionBy(), yield)
	})
}

// scanGrown is [Snapshot.Scan] of wanted columns, with NULL for those of them, and of their fields, that s lacks.
func (s *Snapshot) scanGrown(ctx context.Context, opts ScanOptions, wanted *arrow.Schema) (array.RecordReader, error) {
	opts.Columns = slices.DeleteFunc(column.Names(wanted), func(name string) bool { return !s.layout.has(name) })
	if len(opts.Columns) == 0 {
		opts.Columns = []string{s.layout.columns[0].Name} // for the number of rows
	}
	indexes, err := s.layout.indexesOf(opts.Columns)
	if err != nil {
		return nil, err
	}
	fields, err := column.FieldsOf(wanted.Fields())
	if err != nil {
		return nil, err
	}
	if fields, err = new(growth).fields(pick(s.layout.columns, indexes), fields, ""); err != nil {
		return nil, err
	}
	stored, err := s.Scan(ctx, opts)
	if err != nil {
		return nil, err
	}
	c, err := conform.New(stored.Schema(), conform.Columns(fields), conform.Options{Checked: true})
	if err != nil {
		stored.Release()
		return nil, err
	}
	return column.Map(ctx, stored, column.ArrowSchema(fields), func(rec arrow.Record) (arrow.Record, error) {
		return c.Batch(rec, 0)
	}), nil
}

// sameNames ignores order and letter case.
func sameNames(a, b []string) bool {
	folded := func(names []string) []string {
		return slices.Sorted(strings.SplitSeq(strings.ToLower(strings.Join(names, ",")), ","))
	}
	return slices.Equal(folded(a), folded(b))
}

// Rows reads any batches into structs, such as those of a SQL query. Columns that
// T lacks are left out. The sequence ends after its first error, and the caller releases batches.
func Rows[T any](batches array.RecordReader) iter.Seq2[T, error] {
	return decodeStructs(func(l *structs.Layout[T], yield func(T) bool) error { return l.Each(batches, nil, yield) })
}

func decodeStructs[T any](each func(*structs.Layout[T], func(T) bool) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		l, err := structs.LayoutOf[T]()
		if err == nil {
			err = each(l, func(row T) bool { return yield(row, nil) })
		}
		if err != nil {
			yield(*new(T), asValueError(err))
		}
	}
}

// Collect gathers the rows of [ScanRows] or [Rows], or returns their error.
func Collect[T any](rows iter.Seq2[T, error]) ([]T, error) {
	// One slice that grew by append would copy each row five times.
	const partRows = 4096
	var parts [][]T
	var part []T
	for row, err := range rows {
		if err != nil {
			return nil, err
		}
		if len(part) == partRows {
			parts = append(parts, part)
			part = make([]T, 0, partRows)
		}
		part = append(part, row)
	}
	if parts == nil {
		return part, nil
	}
	return slices.Concat(append(parts, part)...), nil
}
