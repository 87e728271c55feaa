package exec

import (
	"bytes"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/sql/internal/plan"
)

// framer finds the frame of each row in turn. Neither end of a frame ever moves
// back, which keeps the functions on frames linear, and lets the tape forget.
type framer struct{ start, end frameEdge }

// frameEdge follows one bound of the frames.
type frameEdge struct {
	bound *plan.Bound
	past  int64 // 1 for the end of a frame, whose position is after the bound, and else 0
	at    int64
	// For a bound by distance: its columns, and cursors at the current row and at the bound.
	keys           int
	current, keyAt cursor
}

func newFramer(w *window, frame *plan.Frame) framer {
	edge := func(bound *plan.Bound, past int64) frameEdge {
		unmoved := cursor{tape: w.tape}
		return frameEdge{bound: bound, past: past, keys: w.edges[bound], current: unmoved, keyAt: unmoved}
	}
	return framer{edge(&frame.Start, 0), edge(&frame.End, 1)}
}

func (f *framer) next(s *standing) positions {
	f.start.advance(s)
	f.end.advance(s)
	return positions{f.start.at, max(f.start.at, f.end.at)}
}

func (f *framer) oldest() int64 { return min(f.start.at, f.end.at) }

func (e *frameEdge) advance(s *standing) {
	switch {
	case e.bound.Key != nil:
		edge := e.current.key(e.keys+1, s.at)
		e.at = max(e.at, s.partition.from)
		for ; e.at <= s.at || e.keyAt.continues(e.at, newPartition); e.at++ {
			// A frame starts at the first key that reaches the edge, and ends before the first that passes it.
			if order := bytes.Compare(e.keyAt.key(e.keys, e.at), edge); order > 0 || order == 0 && e.past == 0 {
				break
			}
		}
	case e.bound.Peers && e.past == 0:
		e.at = s.peers.from
	case e.bound.Peers:
		e.at = s.peers.to
	default:
		at := s.at + e.past
		e.at = at + min(max(e.bound.Rows, s.partition.from-at), s.partition.to-at)
	}
}

// edgeValue is first_value and last_value.
type edgeValue struct {
	framer
	call  *plan.Call
	arg   int
	limit int64 // of a batch's text

	values, nulls cursor
	scanned       int64 // NULLs have been looked for before this position
	notNull       int64 // the position after the last value found there
}

func newEdgeValue(w *window, call *plan.Call, arg int) *edgeValue {
	return &edgeValue{
		framer: newFramer(w, &call.Frame), call: call, arg: arg, limit: batchBytes(w.tape.ctx),
		values: cursor{tape: w.tape}, nulls: cursor{tape: w.tape},
	}
}

func (e *edgeValue) next(rows []standing) (arrow.Array, error) {
	const mostSources = 4 // batches of the tape, which stay in memory meanwhile
	sources := column.NewChunks(column.ArrowType(e.call.Column.Type))
	places := make([]column.Place, 0, len(rows))
	var listed positions // of the last source
	for i, count, size := 0, 0, int64(0); i < len(rows) && count < mostSources && size < e.limit; i++ {
		frame := e.framer.next(&rows[i])
		at := e.choose(frame)
		if at < frame.from || at >= frame.to || !e.values.seek(at) {
			places = append(places, column.Nowhere)
			continue
		}
		if e.values.positions != listed {
			listed = e.values.positions
			sources.Add(e.values.rec.Column(e.arg))
			count++
		}
		places = append(places, column.PlaceOf(count-1, int(at-listed.from)))
		size += int64(sources.ValueSize(places[i]))
	}
	return sources.Gather(places)
}

// choose returns the position of the result, which is outside the frame if there is none.
func (e *edgeValue) choose(frame positions) int64 {
	e.scanned = max(e.scanned, frame.from)
	switch e.call.Function {
	case plan.FirstValue:
		return frame.from
	case plan.LastValue:
		return frame.to - 1
	case plan.FirstNotNull:
		for e.scanned < frame.to && e.nulls.isNull(e.arg, e.scanned) {
			e.scanned++
		}
		return e.scanned
	default:
		for ; e.scanned < frame.to; e.scanned++ {
			if !e.nulls.isNull(e.arg, e.scanned) {
				e.notNull = e.scanned + 1
			}
		}
		return e.notNull - 1
	}
}
