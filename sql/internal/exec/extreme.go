package exec

import (
	"bytes"
	"cmp"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/sql/internal/plan"
)

// best is the least or greatest value so far.
type best[T any] struct {
	value T
	found bool
}

// extreme is min or max of fixed-width values.
type extreme[T any] struct {
	states[best[T]]
	dt    arrow.DataType
	beats func(a, b T) bool
}

func newExtreme(call *plan.Call, mem *account) accumulator {
	switch column.ArrowType(call.Column.Type).ID() {
	case arrow.BOOL, arrow.NULL:
		return &boolExtreme{extremeOf(call, mem, func(a, b bool) bool { return !a && b })}
	case arrow.STRING, arrow.BINARY:
		byText := extremeOf(call, mem, func(a, b heldText) bool { return bytes.Compare(a.text, b.text) < 0 })
		return &textExtreme{byText, call.Function == plan.Max}
	case arrow.LIST, arrow.MAP, arrow.STRUCT:
		byKey := extremeOf(call, mem, func(a, b keyedValue) bool { return bytes.Compare(a.key, b.key) < 0 })
		return &nestedExtreme{extreme: byKey, values: heldValues{mem: mem, dt: byKey.dt}}
	case arrow.INT8:
		return newIntegerExtreme[int8](call, mem)
	case arrow.INT16:
		return newIntegerExtreme[int16](call, mem)
	case arrow.INT32, arrow.DATE32:
		return newIntegerExtreme[int32](call, mem)
	case arrow.FLOAT32:
		return extremeOf(call, mem, lessFloat[float32])
	case arrow.FLOAT64:
		return extremeOf(call, mem, lessFloat[float64])
	case arrow.DECIMAL128:
		return extremeOf(call, mem, decimal128.Num.Less)
	default:
		return newIntegerExtreme[int64](call, mem)
	}
}

func lessFloat[T float32 | float64](a, b T) bool {
	return a < b || math.IsNaN(float64(b)) && !math.IsNaN(float64(a))
}

func extremeOf[T any](call *plan.Call, mem *account, less func(a, b T) bool) *extreme[T] {
	e := &extreme[T]{states: states[best[T]]{mem: mem}, dt: column.ArrowType(call.Column.Type), beats: less}
	if call.Function == plan.Max {
		e.beats = func(a, b T) bool { return less(b, a) }
	}
	return e
}

func (e *extreme[T]) improves(group int32, value T) bool {
	return group != none && (!e.of[group].found || e.beats(value, e.of[group].value))
}

func (e *extreme[T]) add(groups []int32, args []arrow.Array) {
	for row, value := range column.Values[T](args[0]) {
		e.warmAhead(groups, row)
		if e.improves(groups[row], value) {
			e.of[groups[row]] = best[T]{value, true}
		}
	}
}

func (e *extreme[T]) merge(into, from int) {
	if e.of[from].found && e.improves(int32(into), e.of[from].value) {
		e.of[into] = e.of[from]
	}
}

func (e *extreme[T]) results(from, to int) (arrow.Array, error) {
	return collect(e.dt, e.of[from:to], func(b *best[T]) (T, bool) { return b.value, b.found }), nil
}

func (e *extreme[T]) validity(from, to int) (valid []byte) {
	for i, b := range e.of[from:to] {
		if !b.found {
			valid = setNull(valid, i, to-from)
		}
	}
	return valid
}

type integer interface{ int8 | int16 | int32 | int64 }

// integerExtreme adds with no branch on the values, which could not be foreseen.
type integerExtreme[T integer] struct {
	*extreme[T]
	flip T // inverts the order for min
}

func newIntegerExtreme[T integer](call *plan.Call, mem *account) accumulator {
	e := &integerExtreme[T]{extreme: extremeOf(call, mem, func(a, b T) bool { return a < b })}
	if call.Function == plan.Min {
		e.flip = -1
	}
	return e
}

func (e *integerExtreme[T]) add(groups []int32, args []arrow.Array) {
	for row, value := range column.Values[T](args[0]) {
		if group := groups[row]; group != none {
			state := &e.of[group]
			known := state.value
			if !state.found {
				known = value
			}
			state.value, state.found = max(known^e.flip, value^e.flip)^e.flip, true
		}
	}
}

// boolExtreme also serves the null type, which never gives it a row.
type boolExtreme struct{ *extreme[bool] }

func (e *boolExtreme) add(groups []int32, args []arrow.Array) {
	flags := args[0].(*array.Boolean)
	for row, group := range groups {
		if e.improves(group, flags.Value(row)) {
			e.of[group] = best[bool]{flags.Value(row), true}
		}
	}
}

func (e *boolExtreme) results(from, to int) (arrow.Array, error) {
	if e.dt.ID() == arrow.NULL {
		return array.NewNull(to - from), nil
	}
	bits := column.NewBitmap(to - from)
	for i, b := range e.of[from:to] {
		bitutil.SetBitTo(bits, i, b.value)
	}
	return column.FromBits(to-from, bits, e.validity(from, to)), nil
}

// textExtreme never changes a value in place, since merged groups share them.
type textExtreme struct {
	*extreme[heldText]
	isMax bool
}

type heldText struct {
	text    []byte
	start   uint64 // its first eight bytes, which settle most comparisons with no look at the text
	charged int    // 0 in a group that only shares the text
}

func (e *textExtreme) add(groups []int32, args []arrow.Array) {
	texts, growth := column.StringsOf(args[0]), 0
	for row, group := range groups {
		if e.warmAhead(groups, row); group == none {
			continue
		}
		// This is improves, whose calls would cost more than the comparison does.
		state, text := &e.of[group], texts.At(row)
		start := rowkey.Word(texts.Data, int(texts.Offsets[row]), int(texts.Offsets[row+1]))
		order := cmp.Compare(start, state.value.start)
		if order == 0 && max(len(text), len(state.value.text)) <= 8 {
			order = len(text) - len(state.value.text)
		} else if order == 0 {
			order = bytes.Compare(text, state.value.text)
		}
		if !state.found || order != 0 && order > 0 == e.isMax {
			growth += len(text) - state.value.charged
			*state = best[heldText]{heldText{bytes.Clone(text), start, len(text)}, true}
		}
	}
	e.mem.Add(int64(growth))
}

func (e *textExtreme) merge(into, from int) {
	if other := e.of[from]; other.found && e.improves(int32(into), other.value) {
		e.reset(into, into+1)
		e.of[into] = best[heldText]{heldText{text: other.value.text, start: other.value.start}, true}
	}
}

func (e *textExtreme) reset(from, to int) {
	freed := 0
	for _, state := range e.of[from:to] {
		freed += state.value.charged
	}
	if freed > 0 {
		e.mem.Add(-int64(freed))
	}
	clear(e.of[from:to])
}

func (e *textExtreme) resultBytes(group int) int { return len(e.of[group].value.text) }

func (e *textExtreme) results(from, to int) (arrow.Array, error) {
	return textArray(e.dt, to-from, e.validity(from, to), func(i int) []byte { return e.of[from+i].value.text })
}

// nestedExtreme compares values by their row keys.
type nestedExtreme struct {
	*extreme[keyedValue]
	values heldValues
}

type keyedValue struct {
	key []byte
	at  column.Place
}

func (e *nestedExtreme) add(groups []int32, args []arrow.Array) {
	keys, err := rowkey.Encode(args, nil, len(groups))
	if err != nil {
		e.values.err = err
		return
	}
	// The best rows are found first, so that only they are copied. Meanwhile a place is the complement of a row.
	var improved []int32
	for row, group := range groups {
		if !e.improves(group, keyedValue{key: keys.At(row)}) {
			continue
		}
		if state := e.of[group]; !state.found || state.value.at >= 0 {
			e.reset(int(group), int(group)+1)
			improved = append(improved, group)
		}
		e.of[group] = best[keyedValue]{keyedValue{keys.At(row), ^column.Place(row)}, true}
	}
	if len(improved) == 0 {
		return
	}
	rows := make([]int32, len(improved))
	for i, group := range improved {
		rows[i] = int32(^e.of[group].value.at)
	}
	first, growth := e.values.hold(args[0], rows), 0
	for i, group := range improved {
		value := &e.of[group].value
		*value = keyedValue{bytes.Clone(value.key), first + column.Place(i)}
		growth += len(value.key)
	}
	e.mem.Add(int64(growth))
}

func (e *nestedExtreme) merge(into, from int) {
	if other := e.of[from]; other.found && e.improves(int32(into), other.value) {
		e.reset(into, into+1)
		e.of[into] = other
		e.values.use(other.value.at)
		e.mem.Add(int64(len(other.value.key)))
	}
}

func (e *nestedExtreme) reset(from, to int) {
	for _, state := range e.of[from:to] {
		if state.found {
			e.values.drop(state.value.at)
			e.mem.Add(-int64(len(state.value.key)))
		}
	}
	clear(e.of[from:to])
}

func (e *nestedExtreme) resultBytes(group int) int { return len(e.of[group].value.key) }

func (e *nestedExtreme) results(from, to int) (arrow.Array, error) {
	places := make([]column.Place, to-from)
	for i, state := range e.of[from:to] {
		if places[i] = state.value.at; !state.found {
			places[i] = column.Nowhere
		}
	}
	return e.values.gather(places)
}
