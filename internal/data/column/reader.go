package column

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// NewReader makes a stream of what next returns, up to io.EOF or another error.
// The reader releases each batch when it moves on. It calls stop, if not nil,
// once: at the end of the stream or when it is released.
func NewReader(schema *arrow.Schema, next func() (arrow.Record, error), stop func()) array.RecordReader {
	r := &reader{schema: schema, next: next, stop: stop}
	r.refs.Store(1)
	return r
}

// Pull returns the next batch of r, retained for the caller, or io.EOF after the last.
func Pull(r array.RecordReader) (arrow.Record, error) {
	if r.Next() {
		r.Record().Retain()
		return r.Record(), nil
	}
	if err := r.Err(); err != nil {
		return nil, err
	}
	return nil, io.EOF
}

// EachBatch lends f the batches of r up to the first error, and releases r.
func EachBatch(r array.RecordReader, f func(arrow.Record) error) error {
	defer r.Release()
	for r.Next() {
		if err := f(r.Record()); err != nil {
			return err
		}
	}
	return r.Err()
}

type reader struct {
	refs    atomic.Int64
	schema  *arrow.Schema
	next    func() (arrow.Record, error) // nil once finished
	stop    func()
	current arrow.Record
	err     error
}

func (r *reader) Schema() *arrow.Schema { return r.schema }
func (r *reader) Record() arrow.Record  { return r.current }
func (r *reader) Err() error            { return r.err }
func (r *reader) Retain()               { r.refs.Add(1) }

func (r *reader) Release() {
	if r.refs.Add(-1) == 0 {
		r.dropCurrent()
		r.finish()
	}
}

func (r *reader) Next() bool {
	r.dropCurrent()
	if r.next == nil {
		return false
	}
	rec, err := r.next()
	if err == nil {
		r.current = rec
		return true
	}
	if err != io.EOF { //nolint:errorlint // A wrapped EOF is a truncated input, not the end.
		r.err = err
	}
	r.finish()
	return false
}

func (r *reader) dropCurrent() {
	if r.current != nil {
		r.current.Release()
		r.current = nil
	}
}

func (r *reader) finish() {
	if r.next != nil && r.stop != nil {
		r.stop()
	}
	r.next = nil
}

// errStopped ends the producers of a stream whose consumer has left.
var errStopped = errors.New("the reader was released")

// ReleaseAll releases the arrays that are not nil.
func ReleaseAll(arrays []arrow.Array) {
	for _, arr := range arrays {
		if arr != nil {
			arr.Release()
		}
	}
}
