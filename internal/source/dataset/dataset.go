// Package dataset reads files of any format and shape as one stream of rows.
//
// [Open] looks at the start of each file, and [Dataset.Plan] chooses columns and
// types from that. A later row may prove the plan wrong: the stream then fails
// with [ErrRevise], and after [Dataset.Revise] a new plan holds for that row too.
// No value is ever converted twice, so widening a type loses nothing.
//
// In a plan, a feed is a column of one file, and an output is a column of the rows, which the feeds of many files fill.
package dataset

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/format/jsonrows"
	"github.com/skeplake/skep/internal/format/unpack"
	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/internal/source"
)

// ErrRevise says that a row contradicts a plan that was made from a sample.
var ErrRevise = errors.New("the input has changed since it was first read")

// Dataset is a set of files, and what is known about their columns.
type Dataset struct {
	settings
	files    []*file
	pool     *column.Pool
	onePlan  bool // will be read, unless a row revises it
	outgrown outgrown
	kept     keptFiles
	now      time.Time // for expressions, so that every plan computes the same

	tableColumns []string
}

// Use says how a dataset will be read.
type Use struct {
	// Once promises no second read but after [ErrRevise], which may spare standard input its copy.
	Once bool
	// Columns are those of the table that the rows are for, if it exists. They tell a row of JSON from an envelope.
	Columns []string
}

// Open samples the inputs.
func Open(ctx context.Context, inputs []source.Input, opts Options, use Use) (*Dataset, error) {
	s, err := opts.settings()
	if err != nil {
		return nil, err
	}
	d := &Dataset{settings: s, pool: new(column.Pool), now: time.Now(), onePlan: use.Once && len(inputs) == 1}
	d.tableColumns = use.Columns
	for _, in := range inputs {
		d.files = append(d.files, &file{Dataset: d, Input: in})
	}
	sampleSize := min(max(16*cells.ChunkSize/max(len(inputs), 1), 32<<10), cells.ChunkSize)
	atOnce := runtime.GOMAXPROCS(0) + 1
	if slices.ContainsFunc(inputs, source.Input.Remote) {
		atOnce = max(atOnce, 32) // most of the time goes on waiting
		d.kept.memory = memory.From(ctx).Pipeline()
	}
	if err := d.sampleAll(ctx, atOnce, sampleSize); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// eachFile works on up to atOnce files at once, if the budget has size bytes for each.
// It returns the error of the first file that has one.
func (d *Dataset) eachFile(ctx context.Context, atOnce int, size int64, work func(context.Context, *file) error) error {
	pipeline := memory.From(ctx).Pipeline()
	defer pipeline.Close()
	errs := make([]error, len(d.files))
	group, failed := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(atOnce, len(d.files)) { // a goroutine for each file would grow its stack anew
		group.Go(func() error {
			for pipeline.Acquire(failed, size) == nil {
				i := int(next.Add(1) - 1)
				if i < len(d.files) {
					errs[i] = work(ctx, d.files[i])
				}
				pipeline.Release(size)
				if i >= len(d.files) {
					break
				} else if errs[i] != nil {
					return errs[i]
				}
			}
			return nil
		})
	}
	if group.Wait() == nil {
		return context.Cause(ctx)
	}
	return errs[slices.IndexFunc(errs, func(err error) bool { return err != nil })]
}

// keptFiles accounts for the small files of a bucket that stay in memory once they are sampled, to spare a second request.
type keptFiles struct {
	memory *memory.Pipeline // nil if no file is in a bucket
	size   atomic.Int64
}

// take reports whether there is room for a file, and if so counts it.
func (k *keptFiles) take(size int64) bool {
	if k.size.Add(size) > k.memory.Share()/2 {
		return false
	}
	k.memory.Add(size)
	return true
}

// Close removes the copies that were made of files.
func (d *Dataset) Close() {
	if d.kept.memory != nil {
		d.kept.memory.Close()
	}
	for _, f := range d.files {
		if f.copy != nil {
			f.copy.Close()
		}
	}
}

// Surveyed reports whether every row has been seen, so that a plan is final.
func (d *Dataset) Surveyed() bool {
	return !slices.ContainsFunc(d.files, func(f *file) bool { return !f.surveyed })
}

// CanReadAgain is false for an Arrow stream that was left in its pipe.
func (d *Dataset) CanReadAgain() bool {
	return !slices.ContainsFunc(d.files, func(f *file) bool { return f.pipe != nil })
}

// OpenEnded names an input that is text from a pipe with nothing to show that it is complete.
// Compression does not show it: gzip ends its output properly when the program before it fails.
func (d *Dataset) OpenEnded() (name string, ok bool) {
	for _, f := range d.files {
		layout, isJSON := f.text.grammar.(jsonrows.Layout)
		if f.Piped() && f.isText() && (!isJSON || !layout.IsArray()) {
			return f.Name, true
		}
	}
	return "", false
}

// Revise prepares for a new plan after [ErrRevise], and reports whether that plan can be any better.
func (d *Dataset) Revise(ctx context.Context) (learned bool, err error) {
	learned = !d.Surveyed() || len(d.outgrown.columns) > d.outgrown.planned
	d.outgrown.planned = len(d.outgrown.columns)
	return learned, d.Survey(ctx)
}

// Survey looks at every row.
func (d *Dataset) Survey(ctx context.Context) error {
	// Files take turns at the cores, so that many small ones and a single large one both use them all.
	workers := runtime.GOMAXPROCS(0) + 1
	turns := turns{cores: make(chan struct{}, workers), memory: memory.From(ctx).Pipeline()}
	defer turns.memory.Close()
	perFile := unpack.Footprint + 2*cells.ChunkSize + source.ReadAhead(ctx)
	return d.eachFile(ctx, workers, perFile, func(ctx context.Context, f *file) error { return f.survey(ctx, turns) })
}

// turns is what the chunks of all files wait for in a survey.
type turns struct {
	cores  chan struct{}
	memory *memory.Pipeline
}
