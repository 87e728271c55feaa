package exec

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowstore"
	"github.com/skeplake/skep/internal/lang/syntax"
	"github.com/skeplake/skep/sql/internal/plan"
)

// hashJoin stores and indexes one side, and probes it with the other on all cores.
// With no keys, all rows share the empty key.
type hashJoin struct {
	*joinLayout
	mem    *account
	stored int // which side
	rows   *rowstore.Store
	exact  *rowIndex
	// For IN, the rows by their other keys: all, and those whose tested value is NULL.
	plain, nulls *rowIndex
	hasMatch     []atomic.Bool // of stored rows, if those with no match come out too
	// padsAtOnce pairs a probing row that has no match with NULLs, which keeps the rows in order and uncopied.
	padsAtOnce bool
}

func newHashJoin(j *joinLayout, stored int, mem *account) *hashJoin {
	return &hashJoin{joinLayout: j, mem: mem, stored: stored, rows: rowstore.New(j.schemas[stored])}
}

func (j *joinLayout) runHashJoin(ctx context.Context, sides [2]*backlog, mem *account, emit sink) error {
	stored, err := j.readSmallerSide(sides, mem)
	if err != nil {
		return err
	}
	h := newHashJoin(j, stored, mem)
	defer h.release()
	if !sides[stored].ended || !h.addAll(sides[stored].held) {
		h.release()
		mem.Set(sides[left].size + sides[right].size)
		return j.runOnDisk(ctx, [2]source{sides[left].each, sides[right].each}, mem, emit)
	}
	if h.rows.Len() == 0 && !j.preserves(1-stored) {
		return nil
	}
	h.padsAtOnce = j.preserves(1-stored) && len(j.residual) == 0
	h.seal()
	return j.probeAll(ctx, h, 1-stored, sides[1-stored].each, emit)
}

// readSmallerSide reads ahead until the side to store has ended, or there is no more room, and returns that side.
func (j *joinLayout) readSmallerSide(sides [2]*backlog, mem *account) (int, error) {
	side := right
	for !sides[side].ended && mem.Fits(0) {
		side = right
		if !j.storesRight() && sides[right].size > sides[left].size+headStart(mem) {
			side = left
		}
		if err := sides[side].readAhead(); err != nil {
			return 0, err
		}
	}
	return side, nil
}

// addAll reports whether there was room for the index of all batches.
func (h *hashJoin) addAll(batches []arrow.Record) bool {
	for _, rec := range batches {
		if h.rows.Len() > 0 && !h.hasRoom(rec) {
			return false
		}
		h.add(rec)
	}
	return true
}

func (h *hashJoin) hasRoom(rec arrow.Record) bool {
	return h.rows.Len() < rowstore.MaxRows/2 && h.mem.Fits(column.Footprint(rec)+h.indexSize(rec))
}

func (h *hashJoin) indexSize(rec arrow.Record) int64 {
	if h.op.In != nil {
		return 3 * indexBytes * rec.NumRows()
	}
	return indexBytes * rec.NumRows()
}

// add charges for the index ahead, while the join can still spill.
func (h *hashJoin) add(rec arrow.Record) {
	h.rows.Add(rec)
	h.mem.Add(h.indexSize(rec))
}

func (h *hashJoin) seal() {
	var exacts, plains, nulls []indexed
	for _, rec := range h.rows.Batches() {
		plain, exact := h.keys(rec, h.stored)
		exacts, plains = append(exacts, indexed{keys: exact}), append(plains, indexed{keys: plain})
		nulls = append(nulls, indexed{plain, func(row int) bool { return plain.IsValid(row) && exact.IsNull(row) }})
	}
	h.exact = newRowIndex(exacts)
	if h.op.In != nil {
		h.plain, h.nulls = newRowIndex(plains), newRowIndex(nulls)
	}
	if h.preserves(h.stored) {
		h.hasMatch = extend(h.mem, h.hasMatch, h.rows.Len())
	}
}

func (h *hashJoin) release() {
	h.rows.Clear()
	h.exact, h.plain, h.nulls = nil, nil, nil
}

// pairs are rows of the two sides, side by side.
type pairs [2]rowstore.Selection

func (p pairs) len() int { return p[left].Len() }

func (p pairs) slice(from, to int) pairs {
	return pairs{p[left].Slice(from, to), p[right].Slice(from, to)}
}

func (p pairs) only(rows []int32) pairs {
	if rows != nil {
		p[left].Places, p[right].Places = pick(p[left].Places, rows), pick(p[right].Places, rows)
	}
	return p
}

func (h *hashJoin) fetcher(p pairs) fetcher {
	return func(c *plan.Column, rows []int32) (arrow.Array, error) {
		side := left
		i, ok := h.index[left][c]
		if !ok {
			side, i = right, h.index[right][c]
		}
		return p.only(rows)[side].Column(&copies, i)
	}
}

func (h *hashJoin) emitPairs(p pairs, emit sink) (err error) {
	side, fetch := 1-h.stored, h.fetcher(p)
	probing, arrays := p[side], make([]arrow.Array, len(h.output))
	isStretch := p.len() > 0 && isRun(probing.Places)
	for i, c := range h.output {
		if col, ok := h.index[side][c]; ok && isStretch {
			first := int64(probing.Places[0].Row())
			arrays[i] = array.NewSlice(probing.Store.Batches()[0].Column(col), first, first+int64(p.len()))
		} else if arrays[i], err = fetch(c, nil); err != nil {
			return err
		}
		defer arrays[i].Release()
	}
	return emit.columns(h.schema, arrays, p.len())
}

func (h *hashJoin) emitUnmatched(ctx context.Context, emit sink) error {
	for from := 0; from < len(h.hasMatch); from += rowstore.BatchRows {
		rows := sequence(from, min(from+rowstore.BatchRows, len(h.hasMatch)))
		rest := h.rows.Select(slices.DeleteFunc(rows, func(row int32) bool { return h.hasMatch[row].Load() }))
		for rest.Len() > 0 && ctx.Err() == nil {
			n := rowstore.Fitting(batchBytes(ctx), rest)
			fetch := func(col int) (arrow.Array, error) { return rest.Slice(0, n).Column(nil, col) }
			if err := h.pad(h.stored, n, fetch, emit); err != nil {
				return err
			}
			rest = rest.Slice(n, rest.Len())
		}
	}
	return context.Cause(ctx)
}

// match pairs each row of batch with its span of an index, and visits in bounded
// batches the pairs that satisfy the residual condition.
func (h *hashJoin) match(
	ctx context.Context, batch *rowstore.Store, index *rowIndex, spans []span, visit func(pairs) error,
) error {
	size := min(len(spans), rowstore.BatchRows)
	probing, stored := make([]column.Place, 0, size), make([]column.Place, 0, size)
	flush := func() error {
		var p pairs
		p[h.stored] = rowstore.Selection{Store: h.rows, Places: stored}
		p[1-h.stored] = rowstore.Selection{Store: batch, Places: probing}
		probing, stored = probing[:0], stored[:0]
		return h.test(ctx, p, visit)
	}
	for row, s := range spans {
		if s.from == s.to && h.padsAtOnce {
			s = span{none, none + 1}
		}
		for at := s.from; at < s.to; at++ {
			match := column.Nowhere
			if at != none {
				match = h.rows.Locate(index.row(at))
			}
			probing, stored = append(probing, column.PlaceOf(0, row)), append(stored, match)
			if len(stored) < rowstore.BatchRows {
				continue
			}
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}

func (h *hashJoin) test(ctx context.Context, rest pairs, visit func(pairs) error) error {
	for rest.len() > 0 && ctx.Err() == nil {
		n := rowstore.Fitting(batchBytes(ctx), rest[:]...)
		p := rest.slice(0, n)
		rest = rest.slice(n, rest.len())
		rows, _, err := h.residual.pass(ctx, n, h.fetcher(p))
		if err != nil {
			return err
		}
		if err := visit(p.only(rows)); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (h *hashJoin) probe(ctx context.Context, rec arrow.Record, findings []finding, emit sink) error {
	side := 1 - h.stored
	batch := rowstore.New(h.schemas[side])
	batch.Add(rec)
	defer batch.Clear()
	plain, exact := h.keys(rec, side)
	if h.op.Kind == plan.Mark {
		return h.mark(ctx, batch, plain, exact, findings)
	}
	return h.match(ctx, batch, h.exact, h.exact.spans(exact), func(p pairs) error {
		for i, at := range p[side].Places {
			if findings[at.Row()] == matched && h.op.Kind == plan.Single {
				return syntax.Errorf(h.op.Pos, "the subquery stands for one value, but gives more than one row")
			}
			findings[at.Row()] = matched
			if h.hasMatch != nil && p[h.stored].Places[i] != column.Nowhere {
				h.noteMatch(p[h.stored].Places[i])
			}
		}
		return h.emitPairs(p, emit)
	})
}

func (h *hashJoin) noteMatch(at column.Place) {
	if flag := &h.hasMatch[h.rows.RowAt(at)]; !flag.Load() {
		flag.Store(true)
	}
}

// mark is probe for a Mark join with a residual condition.
func (h *hashJoin) mark(ctx context.Context, batch *rowstore.Store, plain, exact arrow.Array, findings []finding) error {
	if err := h.search(ctx, batch, h.exact, h.exact.spans(exact), findings, matched); err != nil || h.op.In == nil {
		return err
	}
	anyValue := h.plain.spans(plain)
	for row := range anyValue {
		if exact.IsValid(row) {
			anyValue[row] = span{}
		}
	}
	if err := h.search(ctx, batch, h.plain, anyValue, findings, unknown); err != nil {
		return err
	}
	return h.search(ctx, batch, h.nulls, h.nulls.spans(plain), findings, unknown)
}

// search raises to found the findings of the rows that have a match in their spans. It tries
// twice as many candidates each round, so that an early match saves the rest.
func (h *hashJoin) search(
	ctx context.Context, batch *rowstore.Store, index *rowIndex, spans []span, findings []finding, found finding,
) error {
	round := make([]span, len(spans))
	for step, more := int32(1), true; more; step = min(2*step, 1<<29) {
		more = false
		for row := range spans {
			s := &spans[row]
			if findings[row] >= found {
				s.from = s.to
			}
			round[row] = span{s.from, s.from + min(step, s.to-s.from)}
			s.from = round[row].to
			more = more || s.from < s.to
		}
		err := h.match(ctx, batch, index, round, func(p pairs) error {
			for _, at := range p[left].Places {
				findings[at.Row()] = found
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
