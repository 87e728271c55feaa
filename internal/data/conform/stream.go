package conform

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
)

// Checked marks a stream of canonical batches whose values are known to fit the types of its schema.
type Checked struct{ array.RecordReader }

func (Checked) isChecked() {}

// IsChecked reports whether rows is a [Checked] or embeds one.
func IsChecked(rows array.RecordReader) bool {
	_, ok := rows.(interface{ isChecked() })
	return ok
}

// Lasting marks a stream whose batches stay as they are while they are retained, as skep's own do.
// A reader from outside might fill the same memory again.
func Lasting(rows array.RecordReader) array.RecordReader {
	if IsLasting(rows) {
		return rows
	}
	return lasting{rows}
}

type lasting struct{ array.RecordReader }

// IsLasting reports whether rows comes from [Lasting], or is checked and so is one of skep's own.
func IsLasting(rows array.RecordReader) bool {
	_, ok := rows.(lasting)
	return ok || IsChecked(rows)
}

// Stream conforms rows, on all cores if there is more to do than checking them.
// The caller releases the result, and then rows.
func (c *Conformer) Stream(ctx context.Context, rows array.RecordReader) array.RecordReader {
	var offset int64
	// workFor returns the work of conforming the next batch, which it takes over.
	workFor := func(rec arrow.Record) func() (arrow.Record, error) {
		first := offset
		offset += rec.NumRows()
		return func() (arrow.Record, error) {
			defer rec.Release()
			return c.Batch(rec, first)
		}
	}
	if !c.converts() {
		return column.NewReader(c.schema, func() (arrow.Record, error) {
			rec, err := column.Pull(rows)
			if err != nil {
				return nil, err
			}
			return workFor(rec)()
		}, nil)
	}
	return column.Ordered(ctx, c.schema, column.OrderedOptions{}, func(ctx context.Context) (column.Task, error) {
		rec, err := column.PullForTask(ctx, rows)
		if err != nil {
			return nil, err
		}
		return column.OneBatch(workFor(rec)), nil
	})
}

// converts reports whether some column takes more than a check.
func (c *Conformer) converts() bool {
	for i, col := range c.columns {
		if col.Derivation != nil || col.Checks != nil || c.sources[i] != nil && c.sources[i].converts {
			return true
		}
	}
	return false
}
