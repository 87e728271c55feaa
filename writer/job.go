package writer

import (
	"sync"

	"github.com/skeplake/skep/internal/data/flat"
	"github.com/skeplake/skep/internal/format/parquet/encode"
	"github.com/skeplake/skep/internal/format/parquet/splice"
)

// destination is what a task makes of its rows.
type destination int

const (
	toFile   destination = iota // a row group
	toMemory                    // a fragment in memory
	toSpill                     // fragments in the spill file
)

// task is some consecutive rows of one partition, and where they are to go.
// It has no rows if there is only a file to close.
type task struct {
	partition *partition
	to        destination
	fragments []fragment
	segments  []segment     // they come after the fragments
	last      bool          // the partition has no more rows
	spliced   *splice.Group // in place of rows; the task has a reference
}

func (t *task) isEmpty() bool { return len(t.fragments)+len(t.segments) == 0 }

// cut moves the first rows of t to a new task, until that reaches maxBytes.
func (t *task) cut(maxBytes int) (first task, size amount) {
	fragments, segments := 0, 0
	for ; fragments < len(t.fragments) && !size.reaches(maxBytes); fragments++ {
		size.add(t.fragments[fragments].amount)
	}
	for ; segments < len(t.segments) && !size.reaches(maxBytes); segments++ {
		size.add(t.segments[segments].amount())
	}
	first = *t
	first.fragments, t.fragments = t.fragments[:fragments], t.fragments[fragments:]
	first.segments, t.segments = t.segments[:segments], t.segments[segments:]
	first.last = t.last && t.isEmpty()
	return first, size
}

// job is what a worker runs at a time: one task, or several small ones that have the same destination.
type job struct {
	tasks []jobTask
	bytes int // of their rows
	done  chan struct{}
}

// jobTask is a task in a job.
type jobTask struct {
	task
	turn   chan struct{}  // closed when the partition's task in an earlier job is done; or nil
	chunks []encode.Chunk // one for each leaf, while the job runs
}

// idleJobs keeps the memory of their lists.
var idleJobs = sync.Pool{New: func() any { return new(job) }}

func newJob() *job {
	j := idleJobs.Get().(*job)
	*j = job{tasks: j.tasks[:0], done: make(chan struct{})}
	return j
}

// add copies a task that has some bytes of rows.
func (j *job) add(t task, bytes int) {
	j.tasks = flat.Grow(j.tasks, 1)[:len(j.tasks)+1]
	added := &j.tasks[len(j.tasks)-1]
	t.fragments = append(added.fragments[:0], t.fragments...)
	t.segments = append(added.segments[:0], t.segments...)
	*added = jobTask{task: t}
	if p := t.partition; p.lastJob != j.done {
		added.turn, p.lastJob = p.lastJob, j.done
	}
	j.bytes += bytes
}

// recycle leaves the job to be used again, holding on to nothing but its lists.
func (j *job) recycle() {
	for i := range j.tasks {
		t := &j.tasks[i]
		clear(t.fragments)
		clear(t.segments)
		t.partition, t.chunks = nil, nil
	}
	idleJobs.Put(j)
}
