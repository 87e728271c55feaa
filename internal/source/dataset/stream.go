package dataset

import (
	"context"
	"io"
	"math"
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
	rows := column.Ordered(ctx, p.streamSchema, column.OrderedOptions{Batches: 2, Stop: s.close}, s.nextTask)
	if progress == nil {
		return conform.Checked{RecordReader: rows}
	}
	var total int64
	for _, f := range p.files {
		total += f.Size
	}
	reported := column.NewReader(p.streamSchema, func() (arrow.Record, error) {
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
	inputs  *source.Queue // of the files in buckets
	read    atomic.Int64
	// watch, if not nil, sees the size of each batch and where its rows are from.
	watch func(rows int64, place func(row int) cells.Place)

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
		if n := smallFiles(s.waiting); n > 0 {
			return s.readSmallFiles(n), nil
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
	c, err := s.converterFor(fp)
	if err != nil {
		return err
	}
	if fp.isText() {
		return s.openText(c)
	}
	return s.openBinary(ctx, c)
}

func (s *stream) open(ctx context.Context, fp *filePlan) (*source.File, error) {
	if !fp.isQueued() {
		return fp.open(ctx)
	}
	if s.inputs == nil {
		var inputs []source.Input
		for _, f := range s.waiting {
			if f.isQueued() {
				inputs = append(inputs, f.Input)
			}
		}
		s.inputs = source.NewQueue(ctx, inputs)
	}
	return s.inputs.Next()
}

func (s *stream) openBinary(ctx context.Context, c *converter) error {
	data := s.data
	rows, err := c.file.batches(ctx, data, c.stored)
	if err != nil {
		return data.Fault(err)
	}
	s.finish = rows.Release
	var next int64 // row of the file
	s.next = func(ctx context.Context) (column.Task, error) {
		batch, err := column.PullForTask(ctx, rows)
		if err != nil {
			return nil, err
		}
		first := next
		next += batch.NumRows()
		return s.task(c, func(d delivery) error {
			defer batch.Release()
			return d.deliver(storedRows{c, batch, first})
		}), nil
	}
	return nil
}

// task makes the next task of the stream out of the work of delivering some rows.
func (s *stream) task(c *converter, work func(delivery) error) column.Task {
	aside := s.rejects.begin()
	return func(_ context.Context, emit func(arrow.Record) error) error {
		err := work(delivery{converter: c, aside: aside, emit: func(rec arrow.Record, place func(int) cells.Place) error {
			if s.watch != nil {
				s.watch(rec.NumRows(), place)
			}
			if rec.NumRows() == 0 {
				rec.Release()
				return nil
			}
			return emit(rec)
		}})
		if err != nil {
			return err
		}
		return aside.end()
	}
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

// Locate returns where a row of the stream, counted from 0, came from. It reads the row's file again to find out.
func (p *Plan) Locate(ctx context.Context, row int64) (cells.Place, bool) {
	for _, fp := range p.files {
		if rows := fp.rows.Load(); row >= rows {
			row -= rows
			continue
		}
		if !fp.isText() && p.shaping == nil {
			return cells.Place{File: fp.Name, Row: row + 1}, true
		}
		return p.search(ctx, fp, row), true
	}
	return cells.Place{}, false
}

// search finds a row among those that a file gives. If it cannot, the place is the file.
func (p *Plan) search(ctx context.Context, fp *filePlan, row int64) cells.Place {
	found := cells.Place{File: fp.Name}
	if fp.pipe != nil {
		return found
	}
	again := *p
	if p.rejects != nil {
		again.rejects = &rejects{limit: math.MaxInt64}
		defer again.Close()
	}
	s := &stream{Plan: &again, waiting: []*filePlan{{file: fp.file, feeds: fp.feeds, feedOf: fp.feedOf}}}
	defer s.close()
	s.watch = func(rows int64, place func(int) cells.Place) {
		if row >= 0 && row < rows {
			found = place(int(row))
		}
		row -= rows
	}
	discard := func(rec arrow.Record) error {
		rec.Release()
		return nil
	}
	for row >= 0 && ctx.Err() == nil {
		if task, err := s.nextTask(ctx); err != nil || task(ctx, discard) != nil {
			break
		}
	}
	return found
}
