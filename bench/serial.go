package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/exp/trace"
)

// serialShare says how much of a run's work more cores would not speed up. Each figure is a share of all its work.
type serialShare struct {
	// Total is the work of the serial stages, and any other that was done while no second goroutine had any to do.
	Total float64 `json:"total"`
	// Alone is all work that was done while no second goroutine had any to do.
	Alone float64 `json:"alone"`
	// Stages are the serial ones, the busiest first.
	Stages []stageShare `json:"stages"`
}

type stageShare struct {
	Name  string  `json:"name"` // of the function that starts its goroutines
	Share float64 `json:"share"`
}

// stage is the goroutines that were started from one call stack.
type stage struct {
	name   string
	ready  int     // goroutines that work or could
	work   float64 // in seconds
	alone  float64 // that part of it during which no other goroutine was ready
	shared float64 // that part during which another of its own was
}

// serial is true of a stage whose goroutines take turns, apart from short overlaps as one hands over to the next.
// It may hide behind the other stages on two cores, and still be the limit on sixteen.
func (s *stage) serial() bool { return s.shared <= s.work/10 }

type goroutine struct {
	stage *stage // nil for the runtime's own, and the tracer's
	ready bool
}

// timeline follows the goroutines of an execution trace.
type timeline struct {
	stages     map[string]*stage
	goroutines map[trace.GoID]*goroutine
	working    map[*goroutine]bool
	ready      int
	now        trace.Time
}

// traceLoad finds the serial share of a load, in the median run.
func (t *trial) traceLoad(ctx context.Context) error {
	if err := t.need(ctx, t.needs...); err != nil {
		return err
	}
	shares := make([]serialShare, t.runs)
	for i := range shares {
		settle()
		file := filepath.Join(t.work, "trace")
		_, err := t.runSkep(ctx, filepath.Join(t.work, fmt.Sprint(i)), append([]string{"--trace", file}, t.skep...)...)
		if err != nil {
			return err
		}
		if shares[i], err = readTrace(file); err != nil {
			return err
		}
		log.Printf("%-32s %.1f%% serial: %s", t.Name, 100*shares[i].Total, shares[i].largest())
	}
	slices.SortFunc(shares, func(a, b serialShare) int { return cmp.Compare(a.Total, b.Total) })
	t.Serial = &shares[len(shares)/2]
	return nil
}

func readTrace(path string) (serialShare, error) {
	file, err := os.Open(path)
	if err != nil {
		return serialShare{}, err
	}
	defer file.Close()
	reader, err := trace.NewReader(bufio.NewReader(file))
	if err != nil {
		return serialShare{}, err
	}
	line := timeline{stages: map[string]*stage{}, goroutines: map[trace.GoID]*goroutine{}, working: map[*goroutine]bool{}}
	for {
		event, err := reader.ReadEvent()
		if errors.Is(err, io.EOF) {
			return line.share(), nil
		} else if err != nil {
			return serialShare{}, err
		}
		if event.Kind() == trace.EventStateTransition && event.StateTransition().Resource.Kind == trace.ResourceGoroutine {
			line.advance(event.Time())
			line.apply(event)
		}
	}
}

func (l *timeline) advance(to trace.Time) {
	seconds := to.Sub(l.now).Seconds()
	l.now = to
	for g := range l.working {
		g.stage.work += seconds
		if l.ready == 1 {
			g.stage.alone += seconds
		} else if g.stage.ready > 1 {
			g.stage.shared += seconds
		}
	}
}

func (l *timeline) apply(event trace.Event) {
	change := event.StateTransition()
	from, to := change.Goroutine()
	id := change.Resource.Goroutine()
	g := l.goroutines[id]
	if g == nil {
		g = &goroutine{stage: l.stageOf(event, from, to)}
		l.goroutines[id] = g
	}
	if g.stage == nil || from == to {
		return
	}
	working := to == trace.GoRunning || to == trace.GoSyscall && isWork(event.Stack())
	if ready := working || to == trace.GoRunnable; ready != g.ready {
		step := map[bool]int{true: 1, false: -1}[ready]
		g.ready = ready
		g.stage.ready += step
		l.ready += step
	}
	delete(l.working, g)
	if working {
		l.working[g] = true
	}
}

// stageOf returns the stage of a goroutine from its first event, or nil if it is not skep's.
func (l *timeline) stageOf(event trace.Event, from, to trace.GoState) *stage {
	var key, name string
	switch {
	case from == trace.GoNotExist:
		for frame := range event.StateTransition().Stack.Frames() {
			if strings.HasPrefix(frame.Func, "runtime") {
				return nil
			}
		}
		for frame := range event.Stack().Frames() {
			key += fmt.Sprintln(frame.PC)
			if name == "" && strings.Contains(frame.Func, "/skep/") {
				name = path.Base(frame.Func)
			}
		}
	case to == trace.GoRunning && len(l.stages) == 0: // it has started the trace
		key, name = "main", "main"
	default:
		return nil
	}
	if l.stages[key] == nil {
		l.stages[key] = &stage{name: cmp.Or(name, "a library")}
	}
	return l.stages[key]
}

// isWork tells a system call that computes, such as a read from the page cache, from one that waits for the disk or a signal.
func isWork(stack trace.Stack) bool {
	for frame := range stack.Frames() {
		name := strings.ToLower(path.Base(frame.Func))
		if !strings.HasPrefix(name, "syscall.") && !strings.HasPrefix(name, "unix.") {
			return !strings.HasPrefix(name, "signal.") && name != "blobstore.waitfordisk"
		} else if strings.Contains(name, "sync") {
			return false
		}
	}
	return true
}

func (l *timeline) share() (s serialShare) {
	var all float64
	for _, st := range l.stages {
		all += st.work
	}
	for _, st := range l.stages {
		s.Alone += st.alone / all
		if st.serial() {
			s.Total += st.work / all
			s.Stages = append(s.Stages, stageShare{st.name, st.work / all})
		} else {
			s.Total += st.alone / all
		}
	}
	slices.SortFunc(s.Stages, func(a, b stageShare) int { return cmp.Compare(b.Share, a.Share) })
	return s
}

// largest lists the serial stages that have at least 1% of the work.
func (s *serialShare) largest() string {
	var names []string
	for _, st := range s.Stages {
		if st.Share >= 0.01 {
			names = append(names, fmt.Sprintf("`%s` %.1f%%", st.Name, 100*st.Share))
		}
	}
	return strings.Join(names, ", ")
}
