package table

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/internal/storage/tabledir"
	"github.com/skeplake/skep/manifest"
)

// Convert gives an adopted directory a log. A Parquet file that has exactly the table's types is
// committed where it lies. Text and other Parquet files are written anew, and the originals stay
// outside the table. It fails if the directory changes meanwhile, and does nothing on a table that has a log.
func (t *Table) Convert(ctx context.Context) (Result, error) {
	if t.landing.BesideLog {
		return Result{}, fmt.Errorf("%s: %w", t.Location(), errBesideLog)
	}
	ctx, _ = memory.Ensure(ctx, 0)
	hive, err := t.Snapshot(ctx)
	if err != nil {
		return Result{}, err
	}
	if hive.Version() >= 0 {
		return Result{Version: hive.Version(), Untouched: hive.state.CountPartitions()}, nil
	}
	change, shape, err := t.adopted.change()
	if err != nil {
		return Result{}, err
	}
	c := &conversion{Tx: t.newTx(ctx, change, shape), hive: hive}
	defer c.end()
	for _, key := range t.landing.Added {
		c.pending.editOf(key).keep()
	}
	isEmpty := len(hive.files(nil)) == 0
	if hive.isText && !isEmpty {
		err = c.rewrite(ctx, hive.files(nil))
	} else if err = hive.checkFiles(ctx, hive.files(nil), shape.rules()); err == nil {
		err = c.takeParquet(ctx)
	}
	if err == nil {
		err = c.checkUnchanged(ctx)
	}
	if err != nil {
		return Result{}, err
	}
	if !isEmpty {
		change.Operation = "CONVERT"
	}
	return c.Commit(ctx)
}

// conversion is the transaction that gives an adopted directory its log.
type conversion struct {
	*Tx
	hive   *Snapshot
	copies *tabledir.Copies // nil unless Parquet files are rewritten
}

func (c *conversion) end() {
	c.Abort()
	if c.copies != nil {
		c.copies.End(context.WithoutCancel(c.begun))
	}
}

// footer is what a Parquet file says of itself.
type footer struct {
	rows    int64
	columns []string
	lacking string                 // a column or field of the file that the table does not have
	stats   []manifest.ColumnStats // of the leaves of the table's data columns
	exact   bool                   // other Delta readers get the same values from the file as skep does
}

// takeParquet adds the exact files with the statistics in their footers, and rewrites the others.
func (c *conversion) takeParquet(ctx context.Context) error {
	files := c.hive.files(nil)
	footers := make([]footer, len(files))
	stored := arrow.NewSchema(c.layout.dataFields(), nil)
	err := column.Each(ctx, len(files), filesAtOnce, func(ctx context.Context, i int) (err error) {
		if footers[i], err = c.readFooter(ctx, files[i], stored); err != nil {
			return err
		}
		return c.hive.checkNotNull(ctx, files[i], footers[i])
	})
	if err == nil {
		err = c.takeSpelling(files, footers)
	}
	if err != nil {
		return err
	}
	var inexact []*manifest.File
	var inexactFooters []footer
	format := c.layout.statsFormat()
	for i, file := range files {
		if !footers[i].exact {
			inexact = append(inexact, file)
			inexactFooters = append(inexactFooters, footers[i])
			continue
		}
		stats := format.Text(footers[i].rows, footers[i].stats)
		c.pending.addNew(manifest.NewFile(c.layout.spec, file.Key, file.Path, file.Size, file.ModTime, stats))
	}
	_, isSet := c.change.Set[manifest.PropertyKeepForeignFiles]
	if c.table.landing.KeepsFiles && !isSet && len(inexact) < len(files) {
		c.change.Set[manifest.PropertyKeepForeignFiles] = "true"
	}
	if len(inexact) == 0 {
		return nil
	}
	return c.rewriteParquet(ctx, inexact, inexactFooters)
}

func (c *conversion) readFooter(ctx context.Context, file *manifest.File, stored *arrow.Schema) (found footer, err error) {
	err = c.table.withFooter(ctx, file, func(parquet *decode.File) error {
		schema, err := parquet.Schema()
		if err != nil {
			return err
		}
		found.rows, found.columns = parquet.Rows(), column.Names(schema)
		if found.lacking, err = c.layout.lacks(schema); err != nil {
			return err
		}
		if found.stats, err = parquet.Bounds(stored); err != nil {
			return err
		}
		if found.exact, err = parquet.Exact(ctx, stored); err != nil || len(file.Key) == 0 {
			return err
		}
		key, err := c.layout.canonicalKey(file.Key) // a folder's value may be too long or padded as well
		found.exact = found.exact && slices.Equal(key, file.Key)
		return err
	})
	return found, err
}

func (c *conversion) rewriteParquet(ctx context.Context, files []*manifest.File, footers []footer) (err error) {
	for i, file := range files {
		if name := footers[i].lacking; name != "" {
			return fmt.Errorf("%s has to be rewritten in the table's types, which would lose its column %s; "+
				"drop the table, which keeps the files, and declare it with that column", c.table.locate(file), name)
		}
		if footers[i].rows == 0 && len(file.Key) > 0 {
			c.pending.editOf(file.Key).keep()
		}
	}
	if c.copies, err = tabledir.BeginCopies(ctx, c.table.store, c.hive.files(nil)); err != nil {
		return fmt.Errorf("%s has to be rewritten in the table's types: %w", c.table.locate(files[0]), err)
	}
	err = c.rewrite(ctx, files)
	if refusal, ok := errors.AsType[*ValueError](err); ok {
		for i, file := range files {
			if refusal.Row < footers[i].rows {
				return fmt.Errorf("%s: %w", c.table.locate(file), refusal)
			}
			refusal.Row -= footers[i].rows
		}
	}
	return err
}

func (c *conversion) rewrite(ctx context.Context, files []*manifest.File) error {
	scan, err := c.hive.newScan(ScanOptions{Lenient: c.table.landing.Lenient})
	if err != nil {
		return err
	}
	c.change.Originals = files
	rows := scan.stream(ctx, files)
	defer rows.Release()
	return c.Write(ctx, rows, WriteOptions{MaxPartitions: max(c.hive.state.CountPartitions(), 1)})
}

// checkUnchanged lists the directory again. The log would misdescribe a file that has changed, and hide a new one.
func (c *conversion) checkUnchanged(ctx context.Context) error {
	now, err := c.table.adoptedSnapshot(ctx)
	if err != nil {
		return err
	}
	changed := func(file *manifest.File, how string) error {
		return fmt.Errorf("%s %w: %s was %s; stop the directory's writers, and convert it again",
			c.table.Location(), blobstore.ErrChanged, file.Path, how)
	}
	unmatched := map[string]*manifest.File{}
	for _, file := range now.files(nil) {
		unmatched[file.Path] = file
	}
	for _, file := range c.hive.files(nil) {
		current, exists := unmatched[file.Path]
		if !exists {
			return changed(file, "deleted")
		}
		if current.Tag != file.Tag {
			return changed(file, "rewritten")
		}
		delete(unmatched, file.Path)
	}
	for _, file := range unmatched {
		return changed(file, "added")
	}
	return nil
}

// checkNotNull reads a NOT NULL column only if the footer does not count its NULLs.
func (s *Snapshot) checkNotNull(ctx context.Context, file *manifest.File, found footer) error {
	firstLeaf := 0
	for i, col := range s.layout.columns[:s.layout.dataColumns()] {
		field, stats := s.Schema().Field(i), found.stats[firstLeaf]
		firstLeaf += len(types.Leaves([]types.Field{col}))
		if field.Nullable {
			continue
		}
		if col.Type.IsNested() { // a leaf also counts its own NULLs
			stats = manifest.ColumnStats{}
		}
		if !stats.Counted {
			scan, err := s.newScan(ScanOptions{Columns: []string{field.Name}})
			if err == nil {
				err = scan.read(ctx, file, func(rec arrow.Record) error {
					stats.Nulls += int64(rec.Column(0).NullN())
					rec.Release()
					return nil
				})
			}
			if err != nil {
				return err
			}
		}
		if stats.Nulls > 0 {
			return s.table.hasNulls(file, field)
		}
	}
	return nil
}
