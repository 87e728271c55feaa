package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/skeplake/skep/blobstore"
)

// contender is one writer in one case.
type contender struct {
	name string
	// run writes the table t below the location out, which is new each time.
	run func(ctx context.Context, out string) (outcome, error)
}

// trial is one case while it runs.
type trial struct {
	*harness
	result
	data  *dataset
	work  string // a directory of its own
	root  string // of the outputs
	want  digest
	floor floor
}

// entrant is a contender during a race.
type entrant struct {
	contender
	trial    *trial
	outcomes []outcome
	measurement
}

// measure runs cases that share their peers. It returns no result if they need a program that is missing.
func (h *harness) measure(ctx context.Context, cases []benchCase) (results []result, err error) {
	work := filepath.Join(h.dir, "work")
	defer os.RemoveAll(work)
	var own, others []*entrant
	for _, bc := range cases {
		t, err := h.newTrial(bc, filepath.Join(work, bc.Name))
		if err != nil {
			return nil, err
		}
		if alone := map[kind]func(context.Context) error{soakStream: t.soak, traceLoad: t.traceLoad}[bc.Kind]; alone != nil {
			err := alone(ctx)
			return []result{t.result}, err
		}
		if bc.onS3 {
			stop, err := t.startS3(ctx)
			if errors.Is(err, exec.ErrNotFound) {
				log.Printf("%s is skipped: put SeaweedFS's weed on PATH (conda-forge has it as seaweedfs)", bc.Name)
				return nil, nil
			} else if err != nil {
				return nil, err
			}
			defer stop()
		}
		contenders, err := t.prepare(ctx)
		if err != nil {
			return nil, err
		}
		own = append(own, &entrant{contender: contenders[0], trial: t})
		if len(own) == 1 {
			for _, c := range contenders[1:] {
				others = append(others, &entrant{contender: c, trial: t})
			}
		}
	}
	if err := h.race(ctx, slices.Concat(own, others)); err != nil {
		return nil, err
	}
	for _, skep := range own {
		if got, want := skep.trial.want, own[0].trial.want; got != want {
			return nil, fmt.Errorf("%s has %v, but the peers have %v", skep.trial.Name, got, want)
		}
		res := skep.trial.result
		for _, e := range append([]*entrant{skep}, others...) {
			res.Writers = append(res.Writers, e.measurement)
		}
		res.compare()
		results = append(results, res)
	}
	return results, nil
}

func (h *harness) newTrial(bc benchCase, work string) (_ *trial, err error) {
	t := &trial{harness: h, result: result{benchCase: bc}, work: work, root: work}
	t.Rows = max(int(float64(h.rows)*bc.scale), 200)
	if t.data, err = h.datasetOf(bc); err != nil {
		return nil, err
	}
	h.cwd = t.data.dir
	return t, os.MkdirAll(work, 0o777)
}

// prepare makes the inputs, and returns the contenders with skep first.
func (t *trial) prepare(ctx context.Context) (_ []contender, err error) {
	if t.leaves != "" {
		if t.want, err = t.digestOf(ctx, t.leaves); err != nil {
			return nil, err
		}
	}
	if t.library != nil {
		return t.library(t, ctx)
	}
	return t.contenders(ctx)
}

// race lets the entrants take turns, so that other load on the machine touches all alike.
func (h *harness) race(ctx context.Context, entrants []*entrant) error {
	for round := range h.runs {
		for _, e := range entrants {
			if round > 0 && e.outclassed(entrants) {
				continue
			}
			if err := e.runOnce(ctx); err != nil {
				return fmt.Errorf("%s: %w", e.name, err)
			}
		}
	}
	for _, e := range entrants {
		e.summarize(e.outcomes)
	}
	return nil
}

// outclassed is true of a peer whose first run took over a second, and over twice as long as that of another.
// It does not decide the ratio, and such runs would be most of the benchmark's time.
func (e *entrant) outclassed(entrants []*entrant) bool {
	fastest := math.Inf(1)
	for _, other := range entrants {
		if isPeer(other.name) {
			fastest = min(fastest, other.outcomes[0].seconds)
		}
	}
	return isPeer(e.name) && e.outcomes[0].seconds > max(2*fastest, 1)
}

func (e *entrant) runOnce(ctx context.Context) error {
	t := e.trial
	out := blobstore.Join(t.root, fmt.Sprint(e.name, "_", len(e.outcomes)))
	if t.library != nil {
		runtime.GC() // both writers sync, and a service keeps its heap
	} else {
		settle()
	}
	o, err := e.run(ctx, out)
	if err == nil && len(e.outcomes) == 0 {
		e.Name = e.name
		err = t.inspect(ctx, &e.measurement, o, out)
	}
	if err != nil {
		return err
	}
	log.Printf("%-32s %-10s %7.3f s, %7.3f s of CPU", t.Name, e.name, o.seconds, o.cpuSeconds)
	e.outcomes = append(e.outcomes, o)
	if t.onS3 {
		return nil
	}
	return os.RemoveAll(out)
}

func median[T cmp.Ordered](outcomes []outcome, of func(outcome) T) T {
	values := make([]T, len(outcomes))
	for i, o := range outcomes {
		values[i] = of(o)
	}
	slices.Sort(values)
	return values[len(values)/2]
}
