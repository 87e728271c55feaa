// Package decode reads Parquet files as Arrow batches.
//
// It trusts no size that a file declares: a damaged file gives an error that
// matches [ErrCorrupt], never a panic or an allocation out of proportion.
package decode

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/columnar"
)

// ErrCorrupt marks a file that is cut short, damaged or not Parquet at all.
const ErrCorrupt = columnar.Corruption("corrupt Parquet file")

var (
	corruptf     = ErrCorrupt.Errorf
	errEncrypted = errors.New("encrypted Parquet files are not supported")
)

// File is a Parquet file whose footer has been read. It is a [columnar.File], and safe for concurrent use.
type File struct {
	footer
	tree
	source source
	byID   bool // see [File.MatchByID]
	// skipsEmpty is set by [File.SkipEmptyColumns].
	skipsEmpty bool
}

// Open reads the footer of the size bytes behind r, which must stay open while the file is read.
func Open(r io.ReaderAt, size int64) (*File, error) {
	if size <= smallFile {
		return open(r, size, size)
	}
	return open(r, size, footerGuess)
}

// OpenForFooter is [Open] for a local file whose rows are unlikely to be read. It reads little besides the footer.
func OpenForFooter(r io.ReaderAt, size int64) (*File, error) { return open(r, size, smallFooter) }

func open(r io.ReaderAt, size, firstRead int64) (*File, error) {
	f := &File{source: source{r: r}}
	data, err := f.source.readFooter(size, firstRead)
	if err != nil {
		return nil, err
	}
	if f.footer, err = parseFooter(data); f.encrypted {
		return nil, errEncrypted
	}
	if err == nil {
		err = f.index()
	}
	if err != nil {
		return nil, corruptf("cannot read the footer: %w", err)
	}
	return f, nil
}

// index finds the columns, and checks that the footer agrees with itself.
func (f *File) index() error {
	if err := f.findTree(); err != nil {
		return err
	}
	leaves := f.elements[0].leaves
	var rows int64
	for i, group := range f.groups {
		if group.rows == 0 && len(group.chunks) == 0 {
			continue
		}
		if len(group.chunks) != leaves || group.rows > math.MaxInt64-rows || leaves == 0 {
			return fmt.Errorf("row group %d does not match the schema", i)
		}
		if err := f.checkGroup(group); err != nil {
			return fmt.Errorf("row group %d: %w", i, err)
		}
		f.groups[i].firstRow, rows = rows, rows+group.rows
	}
	// Some writers leave the total at 0.
	if f.rows != 0 && f.rows != rows {
		return fmt.Errorf("it declares %d rows, and its row groups hold %d", f.rows, rows)
	}
	f.rows = rows
	joinSmallGroups(f.groups)
	return nil
}

func (f *File) checkGroup(group rowGroup) error {
	for _, c := range group.chunks {
		if c.values > 0 && (c.start < int64(len(magic)) || c.size > f.source.dataEnd-c.start) {
			return errors.New("a column lies outside the file")
		}
	}
	for _, leaf := range f.leaves {
		c := group.chunks[leaf.leaf]
		if c.physical != leaf.physical || c.values < group.rows || c.values > group.rows && leaf.lists == 0 {
			return fmt.Errorf("column %s has the wrong type or number of values", leaf.column().Name)
		}
	}
	return nil
}

// Rows is the number of rows in the file.
func (f *File) Rows() int64 { return f.rows }

// RowGroups is the number of row groups in the file.
func (f *File) RowGroups() int { return len(f.groups) }

// HasDeltaEncodings reports whether any page uses one of the DELTA_ encodings.
func (f *File) HasDeltaEncodings() bool {
	return slices.ContainsFunc(f.groups, func(group rowGroup) bool {
		return slices.ContainsFunc(group.chunks, func(c chunk) bool { return c.deltaEncoded })
	})
}

// Schema returns the file's columns with canonical types and their field ids, all nullable.
// Its error names the first column that has no such type.
func (f *File) Schema() (*arrow.Schema, error) {
	columns, err := columnar.Select(f.Columns(), columnar.All(f))
	if err != nil {
		return nil, err
	}
	return column.ArrowSchema(columns), nil
}

// Columns implements [columnar.File].
func (f *File) Columns() []*columnar.Field {
	columns := make([]*columnar.Field, len(f.fields))
	for i, field := range f.fields {
		columns[i] = &field.Field
	}
	return columns
}
