package dataset

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/blobstore"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/source"
)

// Read streams the rows of all files in order. It may be called once. progress,
// if not nil, is told with each batch how many of the files' bytes were read,
// and their total, which is -1 for a pipe.
func (p *Plan) Read(ctx context.Context, progress func(done, total int64)) array.RecordReader {
	s := &stream{Plan: p, waiting: p.files}
	rows := column.Ordered(ctx, p.schema, column.OrderedOptions{Batches: 2, Stop: s.close}, s.nextTask)
	if progress == nil {
		return conform.Checked{RecordReader: rows}
	}
	var total int64
	for _, f := range p.files {
		total += f.Size
	}
	reported := column.NewReader(p.schema, func() (arrow.Record, error) {
		rec, err := column.Pull(rows)
		switch {
		case total >= 0:
			progress(min(s.read.Load(), total), total)
		case rec != nil:
			progress(s.read.Add(column.Size(rec)), total)
		}
		return rec, err
	}, rows.Release)
	return conform.Checked{RecordReader: reported}
}

// stream makes the tasks that read the files, so that the next file starts while the last one ends.
type stream struct {
	*Plan
	waiting []*filePlan
	inputs  *source.Queue // of the files that have no copy
	read    atomic.Int64

	// These belong to the open file.
	next   func(context.Context) (column.Task, error)
	data   *source.File
	finish func()
}

func (s *stream) nextTask(ctx context.Context) (column.Task, error) {
	for {
		if s.next != nil {
			task, err := s.next(ctx)
			if err != io.EOF { //nolint:errorlint // Only a bare EOF is the end.
				return task, s.data.Fault(err)
			}
			s.closeFile()
		}
		if len(s.waiting) == 0 {
			return nil, io.EOF
		}
		if err := s.openFile(ctx, s.waiting[0]); err != nil {
			return nil, err
		}
		s.waiting = s.waiting[1:]
	}
}

func (s *stream) openFile(ctx context.Context, fp *filePlan) (err error) {
	if s.data, err = s.open(ctx, fp); err != nil {
		return err
	}
	s.data.Object = counted{s.data.Object, &s.read}
	c := &converter{Plan: s.Plan, file: fp, sources: make([]int, s.schema.NumFields())}
	c.findSources()
	if fp.isText() {
		return s.openText(c)
	}
	return s.openBinary(ctx, c)
}

func (s *stream) open(ctx context.Context, fp *filePlan) (*source.File, error) {
	if fp.copy != nil {
		return fp.open(ctx)
	}
	if s.inputs == nil {
		var inputs []source.Input
		for _, f := range s.waiting {
			if f.copy == nil {
				inputs = append(inputs, f.Input)
			}
		}
		s.inputs = source.NewQueue(ctx, inputs)
	}
	return s.inputs.Next()
}

func (s *stream) openText(c *converter) error {
	chunks, done, err := c.file.chunks(s.data)
	if err != nil {
		return err
	}
	s.finish = done
	width := max(len(c.sources), len(c.file.feeds))
	s.next = func(ctx context.Context) (column.Task, error) {
		chunk, err := chunks.Next()
		if err != nil {
			return nil, err
		}
		column.Reserve(ctx, chunk.Footprint(width))
		return func(_ context.Context, emit func(arrow.Record) error) error {
			defer c.file.skipped.add(chunk)
			return c.file.parse(chunk, width, func(g *cells.Grid) error {
				rec, err := c.fromGrid(g)
				if err != nil {
					return err
				}
				c.file.rows.Add(rec.NumRows())
				return emit(rec)
			})
		}, nil
	}
	return nil
}

func (s *stream) openBinary(ctx context.Context, c *converter) error {
	data := s.data
	var wanted []wantedColumn
	for _, f := range c.file.feeds {
		if f.folder == nil {
			wanted = append(wanted, wantedColumn{f.fileColumn, f.output.t})
		}
	}
	rows, err := c.file.batches(ctx, data, wanted)
	if err != nil {
		return data.Fault(err)
	}
	s.finish = rows.Release
	fit, err := c.forBatches(rows.Schema())
	if err != nil {
		return data.Fault(err)
	}
	s.next = func(ctx context.Context) (column.Task, error) {
		batch, err := column.PullForTask(ctx, rows)
		if err != nil {
			return nil, err
		}
		first := c.file.rows.Add(batch.NumRows()) - batch.NumRows()
		return column.OneBatch(func() (arrow.Record, error) {
			defer batch.Release()
			rec, err := fit(batch, first)
			if err != nil {
				return nil, data.Locate(err)
			}
			return rec, nil
		}), nil
	}
	return nil
}

func (s *stream) close() {
	s.closeFile()
	if s.inputs != nil {
		s.inputs.Close()
	}
}

func (s *stream) closeFile() {
	if s.finish != nil {
		s.finish()
	}
	if s.data != nil {
		s.data.Close()
	}
	s.next, s.data, s.finish = nil, nil, nil
}

// counted adds up the bytes that are read of an object.
type counted struct {
	blobstore.Object
	total *atomic.Int64
}

func (c counted) ReadAt(p []byte, offset int64) (int, error) {
	n, err := c.Object.ReadAt(p, offset)
	c.total.Add(int64(n))
	return n, err
}

// Locate returns where a row of the stream, counted from 0, came from. It reads a text file again to find the line.
func (p *Plan) Locate(ctx context.Context, row int64) (cells.Place, bool) {
	for _, fp := range p.files {
		if rows := fp.rows.Load(); row >= rows {
			row -= rows
			continue
		}
		place := cells.Place{File: fp.Name, Row: row + 1}
		if fp.isText() {
			place.Line, _ = fp.lineOf(ctx, row) // the row's number will do otherwise
		}
		return place, true
	}
	return cells.Place{}, false
}

func (f *file) lineOf(ctx context.Context, row int64) (line int64, err error) {
	data, err := f.open(ctx)
	if err != nil {
		return 0, err
	}
	defer data.Close()
	chunks, done, err := f.chunks(data)
	if err != nil {
		return 0, err
	}
	defer done()
	for line == 0 && err == nil {
		var chunk *cells.Chunk
		if chunk, err = chunks.Next(); err != nil {
			break
		}
		err = errors.Join(context.Cause(ctx), f.parse(chunk, len(f.columns), func(g *cells.Grid) error {
			if row >= 0 && row < int64(g.Rows) {
				line = chunk.LineAt(int(g.Starts[row]))
			}
			row -= int64(g.Rows)
			return nil
		}))
	}
	return line, err
}
