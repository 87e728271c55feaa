package arrowipc

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/concat"
)

// joiner makes records of slices, joining small ones so that consumers pay their cost per batch less often.
type joiner struct {
	schema *arrow.Schema
	pool   *column.Pool
	emit   func(arrow.Record) error
	enough int64 // bytes for a record
	parts  []arrow.Record
	size   int64
}

// add borrows arrays.
func (j *joiner) add(arrays []arrow.Array, rows int) error {
	rec := array.NewRecord(j.schema, arrays, int64(rows))
	j.parts = append(j.parts, rec)
	j.size += column.Size(rec)
	if j.size < j.enough && rec.NumRows() < tinyRows {
		return nil
	}
	return j.flush()
}

func (j *joiner) flush() error {
	if len(j.parts) == 0 {
		return nil
	}
	rec, err := j.join()
	j.reset()
	if err != nil {
		return err
	}
	return j.emit(rec)
}

func (j *joiner) join() (arrow.Record, error) {
	if len(j.parts) == 1 {
		j.parts[0].Retain()
		return j.parts[0], nil
	}
	return concat.Records(j.parts, j.pool)
}

func (j *joiner) reset() {
	for _, part := range j.parts {
		part.Release()
	}
	j.parts, j.size = j.parts[:0], 0
}
