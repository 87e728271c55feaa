// Package arrowipc reads Arrow IPC files and streams as canonical batches.
//
// It exists because Arrow's own reader trusts declared sizes and offsets, takes a
// stream that is cut short for a whole one, and holds each batch in memory however
// large. Here an ordinary batch is read once, into a pooled buffer that its arrays
// share; a huge one is read in slices; and tiny ones are joined.
package arrowipc

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/columnar"
)

// ErrCorrupt marks input that is cut short, damaged or not Arrow at all.
const ErrCorrupt = columnar.Corruption("corrupt Arrow data")

var corruptf = ErrCorrupt.Errorf

// messages is a file or a stream.
type messages interface {
	readSchema(context.Context) (object, error)
	// next returns the next dictionary or record batch, or io.EOF after the last.
	next(context.Context) (*message, error)
}

// Reader is a file or a stream whose schema has been read. It is a [columnar.File] that can be read once.
type Reader struct {
	messages messages
	pool     *column.Pool
	schema   schema

	plan         plan
	dictionaries dictionaries
	rows         int64
	held         *message // read, but left for the next task
	err          error    // met after the messages of the last task
}

// OpenFile reads the size bytes behind r, which must stay open until the rows have been
// read. They may be in the file format or the stream format. A stream must have
// its end-of-stream marker: nothing else tells it from one whose writer died.
func OpenFile(ctx context.Context, r io.ReaderAt, size int64) (*Reader, error) {
	in := &input{all: region{file: r, size: int(size)}, pool: new(column.Pool)}
	head, err := in.peek(0, len(magic), readAhead(int(size)))
	if err != nil {
		return nil, err
	}
	switch {
	case string(head) == magic:
		return newReader(ctx, &file{input: in}, in.pool)
	case string(head[:4]) == "FEA1":
		return nil, errors.New("version 1 of Feather is not supported; save the file as version 2")
	}
	return newReader(ctx, stream{(&savedStream{input: in}).read}, in.pool)
}

// OpenStream is [OpenFile] for the stream format in a pipe. Only a batch too large for memory is copied to disk.
func OpenStream(ctx context.Context, r io.Reader) (*Reader, error) {
	p := pipe{r: bufio.NewReaderSize(r, 64<<10), pool: new(column.Pool)}
	return newReader(ctx, stream{p.read}, p.pool)
}

func newReader(ctx context.Context, from messages, pool *column.Pool) (*Reader, error) {
	stored, err := from.readSchema(ctx)
	if err != nil {
		return nil, err
	}
	schema, err := parseSchema(stored)
	if err != nil {
		return nil, err
	}
	return &Reader{messages: from, pool: pool, schema: schema}, nil
}

// Columns implements [columnar.File].
func (r *Reader) Columns() []*columnar.Field { return r.schema.described }

// ReadColumns implements [columnar.File].
func (r *Reader) ReadColumns(
	ctx context.Context, wanted []columnar.Wanted, opts columnar.Options,
) (_ array.RecordReader, err error) {
	if r.plan, err = newPlan(r.schema, wanted, opts); err != nil {
		return nil, err
	}
	r.dictionaries.byField = dictionaryMap{}
	return column.Ordered(ctx, r.plan.schema, column.OrderedOptions{Stop: r.close}, r.nextTask), nil
}

func (r *Reader) close() {
	r.dictionaries.close()
	if r.held != nil {
		r.held.release()
	}
}

func (r *Reader) nextTask(ctx context.Context) (column.Task, error) {
	t := &task{Reader: r, limits: limitsOf(ctx, len(r.plan.fields)), firstRow: r.rows}
	newDictionaries := 0 // the task may be all that keeps them, once later ones have replaced them
	for rows, size := 0, 0; r.err == nil && rows < sliceRows && size < t.limits.joined; {
		m := r.held
		r.held = nil
		if m == nil {
			if m, r.err = r.messages.next(ctx); r.err != nil {
				break
			}
		}
		if len(t.batches) > 0 && !m.isTiny() {
			r.held = m
			break
		}
		if m.kind == dictionaryMessage {
			r.err = r.addDictionary(ctx, m)
			newDictionaries += r.dictionaries.heldFor(r.plan.byDictionary[m.dictionary])
			continue
		}
		t.batches = append(t.batches, m)
		rows, size, r.rows = rows+m.rows, size+m.size(), r.rows+int64(m.rows)
		if !m.isTiny() {
			break
		}
	}
	if len(t.batches) == 0 {
		return nil, r.err
	}
	t.dictionaries = r.dictionaries.byField
	column.Reserve(ctx, t.limits.needs(t.batches, r.plan.fields)+int64(newDictionaries))
	return t.run, nil
}

func (r *Reader) addDictionary(ctx context.Context, m *message) (err error) {
	defer m.release()
	defer ErrCorrupt.Recover(&err)
	if !r.schema.dictionaries[m.dictionary] {
		return corruptf("it has a dictionary that no column uses")
	}
	for _, f := range r.plan.byDictionary[m.dictionary] {
		if err := r.dictionaries.read(ctx, m, f, r.plan.options, r.pool); err != nil {
			return fmt.Errorf("the dictionary of column %s: %w", f.columnName, err)
		}
	}
	return nil
}

// task decodes one batch, or several tiny ones.
type task struct {
	*Reader
	limits       limits
	dictionaries dictionaryMap
	batches      []*message
	firstRow     int64
}

func (t *task) run(ctx context.Context, emit func(arrow.Record) error) (err error) {
	defer func() {
		for _, m := range t.batches {
			m.release()
		}
	}()
	defer ErrCorrupt.Recover(&err)
	out := joiner{schema: t.plan.schema, pool: t.pool, emit: emit, enough: int64(t.limits.joined)}
	defer out.reset()
	for _, m := range t.batches {
		if err := t.read(ctx, m, &out); err != nil {
			return err
		}
		t.firstRow += int64(m.rows)
	}
	return out.flush()
}

func (t *task) read(ctx context.Context, m *message, out *joiner) error {
	b, err := m.open(ctx, t.schema.columns, t.plan, t.pool)
	if err != nil {
		return fmt.Errorf("the batch after row %d: %w", t.firstRow, err)
	}
	b.dictionaries, b.firstRow = t.dictionaries, t.firstRow
	defer b.release()
	return b.slices(out.add)
}

// cutShort names an early end for what it is, and passes other errors on.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return corruptf("it is cut short")
	}
	return err
}
