package decode

import (
	"context"
	"io"
	"runtime"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/columnar"
)

// Read streams the whole file, in order and on all cores. See [File.ReadGroup] for want.
func (f *File) Read(ctx context.Context, want *arrow.Schema) array.RecordReader {
	p, err := f.match(want)
	if err != nil {
		return column.NewReader(want, func() (arrow.Record, error) { return nil, err }, nil)
	}
	return f.stream(ctx, p)
}

// ReadColumns implements [columnar.File].
func (f *File) ReadColumns(
	ctx context.Context, wanted []columnar.Wanted, opts columnar.Options,
) (array.RecordReader, error) {
	columns, err := columnar.Select(f.Columns(), wanted)
	if err != nil {
		return nil, err
	}
	stored := make([]*field, len(wanted))
	for i, w := range wanted {
		stored[i] = f.fields[w.Index]
	}
	p, err := f.newPlan(column.ArrowSchema(columns), columns, stored)
	if err != nil {
		return nil, err
	}
	p.options = opts
	return f.stream(ctx, p), nil
}

// remoteGroups is how many row groups may wait for a bucket while the cores decode others.
const remoteGroups = 8

func (f *File) stream(ctx context.Context, p *plan) array.RecordReader {
	if len(f.groups) == 1 && f.rows > 0 && f.source.isWhole() && f.groups[0].decodedSize() <= parallelBytes {
		return f.streamSmall(ctx, p)
	}
	next := 0
	var order column.OrderedOptions
	if p.options.Remote {
		order.Tasks = runtime.GOMAXPROCS(0) + remoteGroups
	}
	return column.Ordered(ctx, p.schema, order, func(context.Context) (column.Task, error) {
		if next == len(f.groups) {
			return nil, io.EOF
		}
		group := next
		next++
		return func(ctx context.Context, emit func(arrow.Record) error) error {
			return f.readGroup(ctx, group, p, emit)
		}, nil
	})
}

// streamSmall reads a file's only row group in its caller's goroutine, since starting others would take longer.
func (f *File) streamSmall(ctx context.Context, p *plan) array.RecordReader {
	g := f.newGroupReader(ctx, 0, p)
	return column.NewReader(p.schema, func() (arrow.Record, error) { return g.next(ctx) }, g.close)
}

// ReadGroup passes the rows of one row group to emit, which takes each batch over. A large
// group is decoded on all cores. Its batches and pages keep to a part of the budget of ctx,
// which a task of [column.Ordered] reserves; pages that do not fit wait in temporary files.
//
// Batches have the canonical schema want. Its columns, and the fields of its structs, are found by name,
// exactly or else ignoring case, or as [File.MatchByID] says. One that the file lacks is NULL, and those that want lacks are not read.
// A narrower stored type is widened; any other difference is an error.
func (f *File) ReadGroup(ctx context.Context, group int, want *arrow.Schema, emit func(arrow.Record) error) error {
	p, err := f.match(want)
	if err != nil {
		return err
	}
	return f.readGroup(ctx, group, p, emit)
}

func (f *File) readGroup(ctx context.Context, group int, p *plan, emit func(arrow.Record) error) error {
	if f.groups[group].rows == 0 {
		return nil
	}
	g := f.newGroupReader(ctx, group, p)
	defer g.close()
	column.Reserve(ctx, g.batchSize+min(g.stored+g.decoded, g.limits.pages))
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := g.preload(&f.source, f.groups[group].run); err != nil {
		return err
	}
	for g.left > 0 {
		rec, err := g.next(ctx)
		if err != nil {
			return err
		}
		column.Reserve(ctx, g.batchSize+g.held.Load())
		if err := emit(rec); err != nil {
			return err
		}
	}
	return nil
}
