package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/format/parquet/encode"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/internal/storage/tabledir"
	"github.com/skeplake/skep/manifest"
)

// Mode says what becomes of the rows that a table already has.
type Mode int

const (
	// Append keeps them.
	Append Mode = iota
	// OverwriteTouched replaces the partitions that get rows. An unpartitioned
	// table is one partition, and is emptied if there are no rows.
	OverwriteTouched
	// OverwriteAll replaces every partition, or all that agree with [WriteOptions.Partition].
	OverwriteAll
)

// Txn makes a write safe to repeat: it is skipped if the table already has this
// or a later version from the same application.
type Txn struct {
	AppID   string
	Version int64
	// Exact skips the write only if this very version is committed. An older one that is not
	// is a [*StaleTxnError]. The table then keeps a record of every version, not only of the newest.
	Exact bool
}

// Progress is how much a write has taken in so far.
type Progress struct{ Rows, Bytes int64 }

// WriteOptions adjusts a write. The zero value appends with good defaults.
type WriteOptions struct {
	Mode Mode
	// Partition fixes some or all partition columns. Rows that have such a column must agree, or it is a [*ValueError].
	// Values are text, and "" is NULL. With all of them given, the partition is
	// created, or cleared by an overwrite, even if there are no rows.
	Partition map[string]string
	// Upsert, if it has a Key, makes an append replace the stored rows that have the keys of its own.
	Upsert Upsert
	// ReplaceWhere, if not empty, is a condition in SQL, such as "batch = 7". An append then deletes the stored rows
	// that meet it, under Partition if that is given. A row of its own that does not meet it is a [*ValueError].
	ReplaceWhere string
	// AddColumns adds the rows' unknown columns, and the unknown fields of their structs, to the table in the same commit.
	AddColumns bool
	// Cast says what becomes of a value that its column cannot hold as it is. The default refuses it.
	// The values of Partition are always exact.
	Cast Cast
	// Txn, if it has an AppID, makes the commit exactly-once.
	Txn Txn
	// Span, if it has a Source, says which of its messages the rows come from, and makes the write exactly-once.
	Span Span

	// Memory is the budget in bytes, past which rows wait on local disk. The default is 1 GiB.
	Memory int64
	// MaxPartitions is the most partitions that the rows may touch. The default is 100,000.
	MaxPartitions int
	// Compression is "snappy", "zstd", "gzip" or "none". The default is the table's parquet.compression, else Snappy.
	Compression string
	// V1Encodings and V2Encodings each override the table's parquet.writer.version. The second allows
	// Parquet's delta encodings, from which Spark 3 and fastparquet read wrong values.
	V1Encodings, V2Encodings bool
	// Progress, if not nil, is called after each batch.
	Progress func(Progress)
	// Logger, if not nil, hears of commits and of checkpoints that failed.
	Logger *slog.Logger

	held       bool // see [writer.Options.Held]
	encodesAll bool // a rewrite copies no row group
	borrowed   bool // each batch is the caller's again at its reader's next call
}

func (o WriteOptions) changesRows() bool { return len(o.Upsert.Key) > 0 || o.ReplaceWhere != "" }

// check refuses options that contradict each other or mean nothing.
func (o WriteOptions) check() error {
	switch {
	case o.Mode < Append || o.Mode > OverwriteAll:
		return fmt.Errorf("%d is not a Mode", o.Mode)
	case o.Cast < CastExact || o.Cast > CastLenient:
		return fmt.Errorf("%d is not a Cast", o.Cast)
	case o.changesRows() && o.Mode != Append, len(o.Upsert.Key) > 0 && o.ReplaceWhere != "":
		return errors.New("an overwrite, an Upsert and ReplaceWhere each say which rows are replaced; choose one")
	case len(o.Upsert.Key) == 0 && (len(o.Upsert.LatestBy) > 0 || o.Upsert.DeleteFlag != "" || o.Upsert.Unchanged != ""):
		return errors.New("the Upsert has no Key")
	case o.V1Encodings && o.V2Encodings:
		return errors.New("V1Encodings and V2Encodings contradict each other")
	case o.Memory < 0 || o.MaxPartitions < 0:
		return errors.New("the memory budget and the partition limit cannot be negative")
	case !o.Span.isZero(): // Write has taken its own out
		return errors.New("an edit of rows cannot carry a Span")
	case o.Txn.AppID == "" && o.Txn.Version != 0:
		return errors.New("the Txn has a Version and no AppID, so the write would not be exactly-once")
	}
	return cmp.Or(manifest.CheckAppID(o.Txn.AppID), encode.CheckCompression(o.Compression))
}

// Write turns rows into data files for the commit. Columns match by name in any
// order or letter case, and are cast as opts.Cast says; a missing one is NULL.
// It may be called many times, also concurrently, and an overwrite replaces only
// what the table had before the transaction. A write with Upsert or ReplaceWhere
// sees the earlier writes, and must not run beside another. After an error, Commit fails.
func (tx *Tx) Write(ctx context.Context, rows array.RecordReader, opts WriteOptions) error {
	ctx, _ = memory.Ensure(ctx, opts.Memory)
	switch {
	case !opts.Span.isZero():
		return tx.writeSpan(ctx, rows, opts)
	case len(opts.Upsert.Key) > 0:
		return tx.upsert(ctx, rows, opts)
	case opts.ReplaceWhere != "":
		return tx.replaceWhere(ctx, rows, opts)
	}
	var w *preparedWrite
	err := tx.edit(func() (err error) {
		w, err = tx.prepareWrite(ctx, rows, opts)
		return err
	})
	if w == nil || err != nil {
		return tx.fail(err)
	}
	opts.borrowed = !conform.IsLasting(rows)
	conformed := w.conformer.Stream(ctx, rows)
	defer conformed.Release()
	files, err := tx.writeFiles(ctx, w.layout, conformed, opts)
	if err != nil {
		return tx.fail(asValueError(err))
	}
	err = tx.edit(func() error {
		if !slices.Equal(w.layout.rules(), tx.layout.rules()) {
			tx.failure = errors.New("the table's constraints changed while rows were being written")
			return tx.failure
		}
		tx.recordWrite(w.static, files, opts.Mode)
		return nil
	})
	if err != nil {
		tx.table.discard(ctx, files)
	}
	return err
}

// preparedWrite is what a write needs of its transaction, so that it can run without the lock.
type preparedWrite struct {
	layout    *layout
	conformer *conform.Conformer
	static    staticValues
}

// prepareWrite returns nil if the rows are already in the table.
func (tx *Tx) prepareWrite(ctx context.Context, rows array.RecordReader, opts WriteOptions) (*preparedWrite, error) {
	given := rows.Schema()
	if err := tx.admit(ctx, given.Fields(), opts); err != nil || tx.skipped {
		return nil, err
	}
	if err := tx.layout.checkRules(); err != nil {
		return nil, err
	}
	if opts.Mode != Append && tx.pending.counts != (RowCounts{}) {
		return nil, errors.New("an overwrite cannot follow a change of single rows in one transaction")
	}
	columns, static, err := tx.layout.targets(opts.Partition)
	if err != nil {
		return nil, err
	}
	c, err := conformerOf(rows, columns, opts)
	if err != nil {
		return nil, err
	}
	if key, complete := static.key(tx.layout.spec); complete {
		if _, err := tx.layout.spec.Dir(key); err != nil {
			return nil, err
		}
	}
	return &preparedWrite{layout: tx.layout.withoutWaiting(given), conformer: c, static: static}, nil
}

// admit readies the transaction for rows that have the given columns, unless it finds that it is to be skipped.
func (tx *Tx) admit(ctx context.Context, given []arrow.Field, opts WriteOptions) error {
	if opts.Logger != nil {
		tx.logger = opts.Logger
	}
	if err := opts.check(); err != nil {
		return err
	}
	if err := tx.identify(ctx, opts.Txn); err != nil || tx.skipped {
		return err
	}
	if opts.AddColumns {
		if err := tx.addMissing(given); err != nil {
			return err
		}
	}
	if tx.base != nil || tx.claim != "" {
		return nil
	}
	tx.claim = tabledir.NewClaim()
	return tx.table.log.Claim(ctx, tx.claim)
}

// identify gives the transaction its Txn, if that has an AppID, and finds out whether the table has it.
func (tx *Tx) identify(ctx context.Context, txn Txn) (err error) {
	id := manifest.WriteID(txn)
	switch {
	case id.AppID == "" || tx.change.Txn != nil && *tx.change.Txn == id:
		return nil
	case tx.change.Txn != nil:
		return errors.New("a transaction can carry only one Txn")
	}
	tx.change.Txn = &id
	if tx.base != nil {
		tx.skipped, err = tx.base.Skips(ctx, txn)
	}
	return err
}
