// Package columnar holds what the readers of Parquet and Arrow share: the fields that a file stores, the types
// in which they load, and the conversion of values that no type of skep's holds as they are.
package columnar

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/types"
)

// File is a Parquet or Arrow file whose schema has been read.
type File interface {
	// Columns lists all top-level columns, also those that cannot be read.
	Columns() []*Field
	// ReadColumns streams some of them, in the order given. No other column can make it fail, unless by damage.
	ReadColumns(ctx context.Context, wanted []Wanted, opts Options) (array.RecordReader, error)
}

// Wanted is a column to read.
type Wanted struct {
	// Index is its place in [File.Columns].
	Index int
	// Target is the type that the caller will cast it to, or the zero Type. See [Field.TypeFor].
	Target types.Type
}

// All wants each column of a file, for no type in particular.
func All(file File) []Wanted {
	wanted := make([]Wanted, len(file.Columns()))
	for i := range wanted {
		wanted[i].Index = i
	}
	return wanted
}

// Select returns the columns of the batches that [File.ReadColumns] gives.
func Select(columns []*Field, wanted []Wanted) (selected []types.Field, err error) {
	selected = make([]types.Field, len(wanted))
	for i, w := range wanted {
		c := columns[w.Index]
		selected[i] = types.Field{Name: c.Name, ID: c.ID, Nullable: true}
		if selected[i].Type, err = c.TypeFor(w.Target); err != nil {
			return nil, fmt.Errorf("column %s: %w", c.Name, err)
		}
	}
	return selected, types.CheckColumns(selected)
}

// Options adjusts a read. The zero value refuses a value that would change.
type Options struct {
	// CutNanoseconds rounds timestamps down to a microsecond.
	CutNanoseconds bool
	// Remote says that each read waits for a network, so more parts than cores are worth reading at once.
	Remote bool
}

// MaxRowBytes limits what the nested values of one row take in memory. A few stored bytes can declare any length.
const MaxRowBytes = 1 << 30

// ErrRowTooLarge is the error for a row past [MaxRowBytes].
var ErrRowTooLarge = errors.New("one row has more than 1 GiB of nested values")

// Corruption is the error that marks the damaged files of one format.
type Corruption string

func (c Corruption) Error() string { return string(c) }

// Errorf returns an error that matches c.
func (c Corruption) Errorf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", c, fmt.Errorf(format, args...))
}

// Recover turns a panic into an error that matches c, and so must be deferred. It backs up a reader's
// explicit checks, and covers the codecs.
func (c Corruption) Recover(err *error) {
	switch cause := recover().(type) {
	case nil:
	case error:
		*err = c.Errorf("%w", cause)
	default:
		*err = c.Errorf("%v", cause)
	}
}
