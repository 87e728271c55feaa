package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/memory"
	"github.com/skeplake/skep/internal/storage/winddown"
)

// ErrClosed reports a write to a [Stream] after its Close.
var ErrClosed = errors.New("the stream is closed")

// StreamOptions says when a [Stream] commits. The zero value works.
type StreamOptions struct {
	// MaxBytes is the size in memory at which waiting rows are committed. The
	// stream holds about twice that: one commit under way, and the next. The default is 64 MiB,
	// or a quarter of Write.Memory if that is less.
	MaxBytes int64
	// MaxAge is how long a row waits for its commit to start. The default is 5 seconds.
	MaxAge time.Duration
	// Write adjusts each commit. It must leave Mode, Txn and AddColumns unset.
	// Its Memory is for the waiting rows and the commits together.
	Write WriteOptions
	// OnCommit, if not nil, hears how each commit ended, before any [Receipt] does.
	// The stream waits for it, so it must not wait for the stream.
	OnCommit func(Result, error)
}

const (
	defaultStreamBytes = 64 << 20
	defaultStreamAge   = 5 * time.Second
	closeGrace         = 15 * time.Second
)

// Stream appends rows from many goroutines, gathering them into few commits. T is
// a struct as [SchemaOf] describes it, or [arrow.Record]. End it with Close.
type Stream[T any] struct {
	intake    *intake[T]
	committer *committer
}

// NewStream starts a stream to the columns that t has now. ctx covers only this
// call, so that a service can still flush its rows after its own context has ended.
func NewStream[T any](ctx context.Context, t *Table, opts StreamOptions) (*Stream[T], error) {
	switch {
	case opts.MaxBytes < 0 || opts.MaxAge < 0:
		return nil, errors.New("the size and age of a stream's commits cannot be negative")
	case opts.Write.changesRows():
		return nil, errors.New("a stream only appends, so it cannot have an Upsert or ReplaceWhere")
	case opts.Write.Mode != Append || opts.Write.Txn != Txn{} || opts.Write.AddColumns:
		return nil, errors.New("a stream only appends, and takes no Txn or AddColumns; use Append or Overwrite for those")
	}
	in, err := newIntake[T](ctx, t, opts.Write)
	if err != nil {
		return nil, err
	}
	ctx, budget := memory.Ensure(ctx, opts.Write.Memory)
	opts.MaxBytes = cmp.Or(opts.MaxBytes, min(defaultStreamBytes, budget.Limit()/4+1))
	opts.MaxAge = cmp.Or(opts.MaxAge, defaultStreamAge)
	opts.Write.Partition, opts.Write.MaxPartitions = nil, in.maxPartitions // the intake fills the fixed keys in
	c := &committer{
		table: t, schema: in.layout.schema, opts: opts, rows: budget.Pipeline(), open: newGroup(), stopped: make(chan struct{}),
	}
	ctx, c.abort = context.WithCancelCause(context.WithoutCancel(ctx))
	go c.run(ctx)
	return &Stream[T]{in, c}, nil
}

// Write checks and copies rows, which will all be in the same commit. It blocks
// while the next commit is full. After an error none of them is written, and other
// callers' rows are not affected. Otherwise they are durable once the receipt says so.
func (s *Stream[T]) Write(ctx context.Context, rows ...T) (*Receipt, error) {
	p, err := s.intake.accept(rows)
	if err != nil {
		return nil, err
	}
	return s.committer.add(ctx, p)
}

// Flush commits the rows written so far, and waits for that. It fails if they were
// not committed, or if earlier rows were lost and their receipt has not reported it.
func (s *Stream[T]) Flush(ctx context.Context) error { return s.committer.flush(ctx, false) }

// Close refuses further writes and flushes. It does so even if ctx has ended or is cancelled, as it is
// after a SIGTERM, but then for 15 seconds at most. After that, or when a deadline of ctx passes during
// the call, it gives up on the rows that are not committed, whose receipts fail. It may be called again.
func (s *Stream[T]) Close(ctx context.Context) error {
	flushing, cancel := winddown.After(ctx, closeGrace)
	defer cancel()
	if deadline, ok := ctx.Deadline(); ok && time.Now().Before(deadline) {
		flushing, cancel = context.WithDeadline(flushing, deadline)
		defer cancel()
	}
	defer context.AfterFunc(flushing, func() { s.committer.abort(context.Cause(flushing)) })()
	err := s.committer.flush(context.WithoutCancel(ctx), true)
	<-s.committer.stopped
	return err
}

// Receipt tells what became of the rows of one [Stream.Write].
type Receipt struct {
	stream   *committer
	outcome  *outcome
	rows     int64
	reported sync.Once
}

// Done is closed when the commit has ended, well or not.
func (r *Receipt) Done() <-chan struct{} { return r.outcome.done }

// Wait returns the version that made the rows durable, or -1 if there were none.
// If ctx ends first, they may still be committed. Any other error but
// [ErrOutcomeUnknown] means that they were not, and can be written again.
func (r *Receipt) Wait(ctx context.Context) (version int64, err error) {
	if err := r.outcome.await(ctx); err != nil {
		return 0, err
	}
	if r.outcome.err != nil {
		r.reported.Do(func() { r.stream.acknowledge(r.rows) })
	}
	return r.outcome.version, r.outcome.err
}

// outcome is the end of one commit. Its fields are set before done is closed.
type outcome struct {
	done    chan struct{}
	version int64
	err     error
}

func (o *outcome) await(ctx context.Context) error {
	select {
	case <-o.done:
		return nil
	default:
	}
	select {
	case <-o.done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// committer commits one group of rows at a time, while the next one fills.
type committer struct {
	table   *Table
	schema  *arrow.Schema
	opts    StreamOptions
	rows    *memory.Pipeline // counts the rows of both groups, so that a commit takes only the rest of the budget
	abort   context.CancelCauseFunc
	stopped chan struct{}

	mu         sync.Mutex
	open       *group
	underWay   *outcome // nil between commits
	closed     bool
	unreported int64 // rows that failed, and whose receipts have not said so
	lastErr    error
}

func (c *committer) add(ctx context.Context, p *parcel) (*Receipt, error) {
	for ctx.Err() == nil {
		receipt, room, err := c.tryAdd(p)
		if room == nil {
			return receipt, err
		}
		select {
		case <-room:
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}

// tryAdd returns a channel to wait on if the open group has no room for p.
func (c *committer) tryAdd(p *parcel) (_ *Receipt, room <-chan struct{}, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.open
	switch {
	case c.closed:
		return nil, nil, ErrClosed
	case p.rows == 0:
		nothing := &outcome{done: make(chan struct{}), version: -1}
		close(nothing.done)
		return &Receipt{outcome: nothing}, nil, nil
	case g.size >= c.opts.MaxBytes || g.partitionsWith(p) > c.opts.Write.MaxPartitions:
		g.hurry()
		return nil, g.taken, nil
	case g.rows == 0:
		g.timer = time.AfterFunc(c.opts.MaxAge, g.hurry)
	}
	g.add(p)
	c.rows.Add(p.size)
	if g.size >= c.opts.MaxBytes {
		g.hurry()
	}
	return &Receipt{stream: c, outcome: g.outcome, rows: p.rows}, nil, nil
}

func (c *committer) flush(ctx context.Context, last bool) error {
	c.mu.Lock()
	awaited := []*outcome{c.underWay, nil}
	c.closed = c.closed || last
	if c.open.rows > 0 {
		awaited[1] = c.open.outcome
	}
	if c.open.rows > 0 || last {
		c.open.hurry()
	}
	c.mu.Unlock()

	var failure error
	for _, o := range awaited {
		if o == nil {
			continue
		}
		if err := o.await(ctx); err != nil {
			return err
		}
		failure = cmp.Or(failure, o.err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if failure == nil && c.unreported > 0 {
		return fmt.Errorf("%d rows were in commits that failed: %w", c.unreported, c.lastErr)
	}
	return failure
}

func (c *committer) acknowledge(rows int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unreported -= rows
}

func (c *committer) run(ctx context.Context) {
	defer close(c.stopped)
	defer c.rows.Close()
	for last := false; !last; {
		var g *group
		if g, last = c.take(); g.rows == 0 {
			continue
		}
		result, err := g.commit(ctx, c.table, c.schema, c.opts.Write)
		c.rows.Release(g.size)
		if c.opts.OnCommit != nil {
			c.opts.OnCommit(result, err)
		}
		c.settle(g, result, err)
	}
}

// take waits until the open group is due, and opens the next.
func (c *committer) take() (g *group, last bool) {
	<-c.open.due // only this goroutine changes c.open
	c.mu.Lock()
	defer c.mu.Unlock()
	g, c.open = c.open, newGroup()
	close(g.taken)
	if g.rows > 0 {
		g.timer.Stop()
		c.underWay = g.outcome
	}
	return g, c.closed
}

func (c *committer) settle(g *group, result Result, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.underWay = nil
	if err != nil {
		c.unreported, c.lastErr = c.unreported+g.rows, err
	}
	g.outcome.version, g.outcome.err = result.Version, err
	close(g.outcome.done)
}
