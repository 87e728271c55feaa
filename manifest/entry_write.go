package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"runtime"
	"slices"
	"sync"
)

// actionsPerTask is how many lines of an entry one core encodes at a time.
const actionsPerTask = 512

// encode returns the entry's bytes, and notes what tells them from others.
func (e *entry) encode() ([]byte, error) {
	size := 4 << 10
	for _, file := range e.adds {
		size += 200 + len(file.URI) + len(file.Stats)*5/4
	}
	w := lineWriter{out: bytes.NewBuffer(make([]byte, 0, size)), helped: make([]bytes.Buffer, runtime.GOMAXPROCS(0)-1)}
	waiting := []action{{CommitInfo: &e.info}}
	for a := range e.actions {
		if len(waiting) == (len(w.helped)+1)*actionsPerTask {
			w.write(waiting)
			waiting = waiting[:0]
		}
		waiting = append(waiting, a)
	}
	w.write(waiting)
	e.opening, e.size = openingOf(w.out.Bytes()), int64(w.out.Len())
	return w.out.Bytes(), w.err
}

// lineWriter encodes actions on all cores.
type lineWriter struct {
	out    *bytes.Buffer
	helped []bytes.Buffer // one for each core but the caller's
	err    error
}

// write takes up to a task's actions for each core.
func (w *lineWriter) write(actions []action) {
	tasks := slices.Collect(slices.Chunk(actions, actionsPerTask))
	errs := make([]error, len(tasks))
	var helpers sync.WaitGroup
	for i, task := range tasks[1:] {
		helpers.Go(func() { errs[i+1] = encodeLines(&w.helped[i], task) })
	}
	errs[0] = encodeLines(w.out, tasks[0])
	helpers.Wait()
	for i := range tasks[1:] {
		w.out.Write(w.helped[i].Bytes())
		w.helped[i].Reset()
	}
	w.err = errors.Join(append(errs, w.err)...)
}

func encodeLines(out *bytes.Buffer, actions []action) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for i := range actions {
		if err := encoder.Encode(&actions[i]); err != nil {
			return err
		}
	}
	return nil
}
