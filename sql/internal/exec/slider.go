package exec

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowstore"
	"github.com/skeplake/skep/internal/lang/syntax"
	"github.com/skeplake/skep/sql/internal/plan"
)

// slider aggregates a moving frame without ever subtracting. Each position starts as a group of
// its one row. Those of the frame before middle have been merged with all after them up to middle,
// and the group tail has the rest; so two merges give the frame. A frame that starts with its
// partition is all tail, and needs no memory for its rows.
type slider struct {
	accumulator
	frames framer
	call   *plan.Call
	args   int
	mem    *account
	limit  int64 // of a batch's text

	// The accumulator's groups are tail, a group for each result of a batch, and then those of loaded.
	mostResults int
	loaded      positions
	rows        cursor
	seen        *keySet // with DISTINCT, the values of the last partition that was loaded

	running     bool // the frames start with the partition
	middle, end int64
}

const tail, firstResult = 0, 1

func newSlider(w *window, call *plan.Call, args int) *slider {
	s := &slider{
		accumulator: newAccumulator(call, w.mem), frames: newFramer(w, &call.Frame), call: call, args: args,
		mem: w.mem, limit: batchBytes(w.tape.ctx), rows: cursor{tape: w.tape},
		running: call.Frame.Start.Rows == -syntax.Unbounded,
	}
	const stateBytes = 64 // at most, but for text
	s.mostResults = int(min(s.limit/stateBytes, rowstore.BatchRows))
	s.grow(firstResult + s.mostResults)
	if countsValuesOnce(call) {
		s.seen = newKeySet(w.mem)
	}
	return s
}

func (s *slider) oldest() int64 {
	if s.running {
		return min(s.frames.end.at, s.loaded.to)
	}
	return min(s.frames.oldest(), s.loaded.to)
}

// group returns the group of a loaded position.
func (s *slider) group(at int64) int { return firstResult + s.mostResults + int(at-s.loaded.from) }

func (s *slider) next(rows []standing) (arrow.Array, error) {
	end := firstResult
	for i, size := 0, int64(0); i < min(len(rows), s.mostResults) && size < s.limit; i++ {
		if frame := s.frames.next(&rows[i]); frame.from < frame.to {
			if err := s.compute(end, frame); err != nil {
				return nil, err
			}
		}
		size += int64(s.resultBytes(end))
		end++
	}
	defer s.reset(firstResult, end)
	return s.results(firstResult, end)
}

// compute merges the rows of a frame, which has some, into the empty group result.
func (s *slider) compute(result int, frame positions) error {
	if s.running && frame.from > s.middle {
		s.middle, s.end = frame.from, frame.from
		s.reset(tail, tail+1)
	}
	if !s.running && frame.from >= s.middle {
		if err := s.mergeBackwards(frame); err != nil {
			return err
		}
	}
	for ; s.end < frame.to; s.end++ {
		if s.end >= s.loaded.to {
			needed := positions{frame.from, s.end + 1}
			if s.running {
				needed.from = s.end
			}
			if err := s.load(needed); err != nil {
				return err
			}
		}
		s.merge(tail, s.group(s.end))
	}
	if !s.running {
		s.merge(result, s.group(frame.from))
	}
	s.merge(result, tail)
	return nil
}

// mergeBackwards moves middle to the end of a frame.
func (s *slider) mergeBackwards(frame positions) error {
	if err := s.load(frame); err != nil {
		return err
	}
	for at := frame.to - 2; at >= frame.from; at-- {
		s.merge(s.group(at), s.group(at+1))
		if s.resultBytes(s.group(at)) > 0 { // each array holds a copy of the next
			if err := s.checkMemory(); err != nil {
				return err
			}
		}
	}
	s.middle, s.end = frame.to, frame.to
	s.reset(tail, tail+1)
	return nil
}

// load makes groups for the needed positions, a batch at a time, and lets those of earlier ones go.
func (s *slider) load(needed positions) error {
	for s.loaded.to < needed.to {
		// Only when that frees half, so that moving the others up stays linear.
		if passed := min(needed.from, s.loaded.to); passed-s.loaded.from >= s.loaded.to-passed {
			s.reset(s.group(s.loaded.from), s.group(passed))
			s.remove(s.group(s.loaded.from), s.group(passed))
			s.loaded.from = passed
		}
		if !s.rows.seek(s.loaded.to) {
			return s.rows.tape.err
		}
		s.loaded.to = s.rows.to
		s.grow(s.group(s.loaded.to))
		groups := sequence(s.group(s.rows.from), s.group(s.rows.to))
		args := s.rows.rec.Columns()[s.args:][:len(s.call.Args)]
		if s.seen != nil {
			fresh, err := s.firstOfEachValue(args)
			if err != nil {
				return err
			}
			groups = onlyRows(groups, fresh)
		}
		addUnlessNull(s.accumulator, groups, args)
		if err := s.checkMemory(); err != nil {
			return err
		}
	}
	return nil
}

func (s *slider) checkMemory() error {
	return s.mem.checkUnspillable(s.mem.Held(), s.call, "the values of one frame")
}

// firstOfEachValue lists the rows of the cursor's batch whose arguments are new to their partition.
func (s *slider) firstOfEachValue(args []arrow.Array) ([]int32, error) {
	// Partitions that lie within the batch are told apart by a number. The first and the last,
	// which go on in other batches, are both number 0, and the set is emptied before the last.
	partitions, last := make([]int32, len(s.rows.starts)), 0
	var number int32
	for row, start := range s.rows.starts {
		if start == newPartition {
			number, last = number+1, row
		}
		partitions[row] = number
	}
	clear(partitions[last:])
	arr, err := keyArray(append([]arrow.Array{int32Array(partitions)}, args...)...)
	if err != nil {
		return nil, err
	}
	keys := column.StringsOf(arr)
	_, before := s.seen.add(column.Strings{Offsets: keys.Offsets[:last+1], Data: keys.Data})
	if number > 0 {
		s.seen.clear()
	}
	_, after := s.seen.add(column.Strings{Offsets: keys.Offsets[last:], Data: keys.Data})
	for i := range after {
		after[i] += int32(last)
	}
	return slices.Concat(before, after), nil
}
