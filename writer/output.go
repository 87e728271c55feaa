package writer

import (
	"bufio"
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/skeplake/skep/internal/data/flat"
	"github.com/skeplake/skep/internal/memory"
)

// output runs tasks. It encodes their rows in parallel, and delivers those of each partition in order.
type output struct {
	ctx       context.Context
	fail      context.CancelCauseFunc
	limits    *limits
	schema    *schema
	account   *memory.Account
	arena     *arena
	codebooks []*codebook
	spill     spill
	target    target

	pipeline *memory.Pipeline // has the memory of the jobs in flight
	inFlight *semaphore.Weighted
	scratch  scratch
	next     *job // still taking tasks
	queue    chan *job
	workers  sync.WaitGroup
	started  int
	pending  sync.WaitGroup
}

func newOutput(w *Writer, to target, s *schema, spillDir string) *output {
	l := w.limits
	o := &output{
		ctx: w.ctx, fail: w.fail, limits: l, schema: s, account: w.account, arena: w.arena,
		codebooks: w.codebooks, spill: spill{dir: spillDir}, target: to,
		pipeline: w.account.Budget().Pipeline(), inFlight: semaphore.NewWeighted(int64(l.flightBytes)),
		queue: make(chan *job, l.jobs),
	}
	o.scratch = scratch{pipeline: o.pipeline, format: s.format, busy: make(chan struct{}, l.cores)}
	// A budget leaves a pipeline as much as it has ever had. The first job may come only when
	// rows have filled the budget, so its room is claimed now.
	room := min(o.pipeline.Share(), int64(workFactor*l.flightBytes))
	o.pipeline.Add(room)
	o.pipeline.Release(room)
	return o
}

// submit queues a task that has some bytes of rows. It blocks while too much is in flight.
//
// Up to tasksPerJob small tasks share a job, because neighbouring partitions' rows
// share cache lines, which a leaf at a time then loads only once.
func (o *output) submit(t task, bytes, tasksPerJob int) error {
	small := bytes < o.limits.blockBytes/64
	if o.next != nil && (!small || o.next.tasks[0].to != t.to) {
		if err := o.dispatch(); err != nil {
			return err
		}
	}
	if o.next == nil {
		o.next = newJob()
	}
	j := o.next
	j.add(t, bytes)
	if small && len(j.tasks) < tasksPerJob && j.bytes < o.limits.blockBytes/8 {
		return nil
	}
	return o.dispatch()
}

func (o *output) dispatch() error {
	j := o.next
	if j == nil {
		return nil
	}
	o.next = nil
	if err := o.acquire(j.bytes); err != nil {
		return err
	}
	if o.started < o.limits.jobs {
		o.started++
		o.workers.Go(o.work)
	}
	o.pending.Add(1)
	o.queue <- j
	return nil
}

// acquire waits until the cores have use for a job with some bytes of rows, and the budget has room for it.
func (o *output) acquire(bytes int) error {
	if o.inFlight.Acquire(o.ctx, int64(min(bytes, o.limits.flightBytes))) != nil {
		return context.Cause(o.ctx)
	}
	return o.pipeline.Acquire(o.ctx, int64(workFactor*bytes))
}

func (o *output) release(bytes int) {
	o.pipeline.Release(int64(workFactor * bytes))
	o.inFlight.Release(int64(min(bytes, o.limits.flightBytes)))
}

// work runs jobs. They start in order, so one never waits for a turn that is still queued.
func (o *output) work() {
	out := bufio.NewWriterSize(nil, fileBufferBytes)
	for j := range o.queue {
		if err := o.run(j, out); err != nil {
			o.fail(err)
		}
		close(j.done)
		o.release(j.bytes)
		j.recycle()
		o.pending.Done()
	}
}

func (o *output) run(j *job, out *bufio.Writer) error {
	w := o.scratch.getWorkspace(j, len(o.schema.leaves))
	defer o.scratch.putWorkspace(w)
	if err := o.spill.load(j, w); err != nil {
		return err
	}
	o.encode(j)
	for i := range j.tasks {
		if turn := j.tasks[i].turn; turn != nil {
			<-turn
		}
	}
	if err := context.Cause(o.ctx); err != nil {
		return err
	}
	err := o.deliver(j, w, out)
	for i := range j.tasks {
		for _, f := range j.tasks[i].fragments {
			o.arena.free(f.lease)
		}
	}
	return err
}

// encode fills the job's chunks, unless the write fails meanwhile.
func (o *output) encode(j *job) {
	cores := 1 // while others are queued, whole jobs keep the cores busy
	if len(o.queue) == 0 {
		cores = o.limits.coresFor(j.bytes)
	}
	leaves := len(o.schema.leaves)
	if cores == 1 {
		o.encodeLeaves(j, 0, leaves)
	} else {
		forEach(leaves, cores, func(leaf int) { o.encodeLeaves(j, leaf, leaf+1) })
	}
	for i := range j.tasks {
		releaseSegments(j.tasks[i].segments, o.arena)
	}
}

func (o *output) encodeLeaves(j *job, from, to int) {
	c := o.scratch.getCore()
	defer o.scratch.putCore(c)
	for leaf := from; leaf < to && o.ctx.Err() == nil; leaf++ {
		for i := range j.tasks {
			if err := o.encodeLeaf(c, &j.tasks[i], leaf); err != nil {
				o.fail(err)
			}
		}
	}
}

func (o *output) encodeLeaf(c *core, t *jobTask, leaf int) error {
	s := o.schema
	first := s.firstVector[leaf]
	vectors := c.vectors[:s.firstVector[leaf+1]-first]
	var codebook *flat.Vector
	coded := false
	for i := range vectors {
		vectors[i].Reset(s.widths[first+i])
		switch book := o.codebooks[first+i]; {
		case s.repeated[first+i]:
			joinRepeated(&vectors[i], t.segments, first+i)
		case book != nil:
			codebook = book.text()
			coded = joinCoded(&vectors[i], t.segments, first+i, codebook)
		default:
			join(&vectors[i], t.segments, first+i)
		}
	}
	rows := flat.Assemble(&s.leaves[leaf], vectors)
	rows.Codebook, rows.Coded = codebook, coded
	if t.to != toFile {
		return c.encoder.Pack(&t.chunks[leaf], leaf, rows)
	}
	c.packed = c.packed[:0]
	for i := range t.fragments {
		c.packed = append(c.packed, t.fragments[i].leaf(leaf))
	}
	defer clear(c.packed)
	return c.encoder.Encode(&t.chunks[leaf], leaf, c.packed, rows)
}

// deliver takes a job's chunks to their destination. out is a buffer to use.
func (o *output) deliver(j *job, w *workspace, out *bufio.Writer) (err error) {
	if j.tasks[0].to == toSpill {
		return o.spill.write(j, w)
	}
	for i := 0; i < len(j.tasks) && err == nil; i++ {
		if t := &j.tasks[i]; t.to == toMemory {
			err = hold(t, o.arena)
		} else {
			err = o.write(t, out)
		}
	}
	return err
}

// wait returns when all tasks so far are done.
func (o *output) wait() error {
	if err := o.dispatch(); err != nil {
		return err
	}
	o.pending.Wait()
	return context.Cause(o.ctx)
}

func (o *output) stop() {
	close(o.queue)
	o.workers.Wait()
	o.scratch.close()
	o.pipeline.Close()
	_ = o.spill.file.Close() // nothing in it is needed any more
}
