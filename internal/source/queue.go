package source

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/skeplake/skep/internal/memory"
)

// A bucket takes longer to answer than to send a small file, so many are asked for at once.
const (
	smallFile     = 2 << 20
	fetchedAtOnce = 32
)

// Queue opens inputs in order, and fetches the small ones of a bucket before their turn, as far as the budget allows.
type Queue struct {
	waiting []Input
	ahead   []upcoming
	fetches sync.WaitGroup
	ctx     context.Context
	cancel  context.CancelFunc

	pipeline *memory.Pipeline // nil if no input is in a bucket
	held     int64            // by the inputs in ahead, and by the one that Next returned last
	current  int64            // by that last one
}

// upcoming is an input whose turn is near.
type upcoming struct {
	open func() (*File, error)
	size int64 // if it is being fetched
}

// NewQueue returns a queue for the caller to close. The files that it opens last no longer than ctx.
func NewQueue(ctx context.Context, inputs []Input) *Queue {
	q := &Queue{waiting: inputs}
	q.ctx, q.cancel = context.WithCancel(ctx)
	if slices.ContainsFunc(inputs, Input.Remote) {
		q.pipeline = memory.From(ctx).Pipeline()
	}
	return q
}

// Next opens the next input, of which there must be one. The caller is done with the one before.
func (q *Queue) Next() (*File, error) {
	q.hold(-q.current)
	for len(q.waiting) > 0 && len(q.ahead) < fetchedAtOnce {
		in := q.waiting[0]
		next := upcoming{open: func() (*File, error) { return in.Open(q.ctx) }}
		if in.Remote() && in.Size <= smallFile {
			if len(q.ahead) > 0 && q.held+in.Size > q.pipeline.Share() {
				break
			}
			q.hold(in.Size)
			next.size = in.Size
			next.open = sync.OnceValues(func() (*File, error) { return in.Fetch(q.ctx) })
			q.fetches.Go(func() { _, _ = next.open() })
		}
		q.ahead, q.waiting = append(q.ahead, next), q.waiting[1:]
	}
	first := q.ahead[0]
	q.ahead = slices.Delete(q.ahead, 0, 1)
	q.current = first.size
	file, err := first.open()
	if err == nil {
		q.hold(file.readAhead)
		q.current += file.readAhead
	}
	return file, err
}

func (q *Queue) hold(size int64) {
	if size != 0 {
		q.held += size
		q.pipeline.Add(size)
	}
}

// Close ends the fetches that are under way.
func (q *Queue) Close() {
	q.cancel()
	q.fetches.Wait()
	if q.pipeline != nil {
		q.pipeline.Close()
	}
}

// Fetch reads the whole input into memory.
func (in Input) Fetch(ctx context.Context) (*File, error) {
	file, err := in.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := file.Head(int(file.Size))
	if err != nil {
		return nil, err
	}
	return &File{Object: Borrowed(bytes.NewReader(data)), Name: in.Name, Size: in.Size}, nil
}
