package expr

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/internal/data/types"
)

// This file has what the functions on arrays and maps share. A slot is the index of an
// element, or of a key and its value, among those of all rows.

// lists views a vector of arrays or maps. Its children are borrowed, so a result must copy from them.
type lists struct {
	column.Nested
	mask int
}

func listsOf(v vector) lists { return lists{column.Unpack(v.Array), v.mask()} }

// span returns the slots of a row.
func (l lists) span(row int) (start, end int) {
	return int(l.Offsets[row&l.mask]), int(l.Offsets[row&l.mask+1])
}

// elements are an array's elements, or a map's keys.
func (l lists) elements() vector { return vector{Array: l.Children[0]} }

// takes checks that argument i is an ARRAY or a MAP, as kind says. A bare NULL becomes one.
func (s *site) takes(i int, kind types.Kind) error {
	empty, name := types.ArrayOf(types.Type{}), "an array"
	if kind == types.Map {
		empty, name = types.MapOf(types.Type{}, types.Type{}), "a map"
	}
	switch s.args[i].typ.Kind {
	case kind:
		return nil
	case types.Null:
		return s.convert(i, empty)
	default:
		return s.wrongType(i, name)
	}
}

func (s *site) takesArrayOrMap() error {
	if s.args[0].typ.Kind != types.Map && s.takes(0, types.Array) != nil {
		return s.wrongType(0, "an array or a map")
	}
	return nil
}

func (s *site) takesArrayOfStructs() error {
	if t := s.args[0].typ; t.Kind != types.Array || t.ElementType().Kind != types.Struct {
		return s.wrongType(0, "an array of structs")
	}
	return nil
}

// appendPlaces appends where the elements or entries of a row's result come from.
type appendPlaces func(places []column.Place, row int) ([]column.Place, error)

// fillLists builds a result of arrays, from the sources of their elements, or of maps, from those of keys and of values.
func fillLists(f *frame, appendRow appendPlaces, sources ...[]vector) (_ arrow.Array, err error) {
	const placeBytes = 8
	offsets, places := make([]int32, f.rows+1), make([]column.Place, 0, f.rows)
	for row := range f.rows {
		if f.valid.has(row) {
			grown, err := appendRow(places, row)
			if err == nil {
				err = f.limit.check(placeBytes * len(grown))
			}
			if err == nil {
				places = grown
			} else if err = f.fail(row, err); err != nil {
				return nil, err
			}
		}
		offsets[row+1] = int32(len(places))
	}
	children := make([]arrow.Array, len(sources))
	for i, field := range column.ChildFields(f.dt) {
		if children[i], err = gather(field.Type, sources[i], within(sources[i], places), f.limit); err != nil {
			return nil, err
		}
	}
	return f.pack(offsets, children...)
}

// within returns places with the rows of the batch turned into those of sources, of which some may be scalars.
func within(sources []vector, places []column.Place) []column.Place {
	if !slices.ContainsFunc(sources, func(v vector) bool { return v.scalar }) {
		return places
	}
	masked := make([]column.Place, len(places))
	for i, at := range places {
		masked[i] = sources[at.Chunk()].place(at.Chunk(), at.Row())
	}
	return masked
}

// pack builds a nested result of children that borrow nothing. A struct has no offsets.
func (f *frame) pack(offsets []int32, children ...arrow.Array) (arrow.Array, error) {
	return column.Nested{Len: f.rows, Valid: f.valid.validity(f.rows), Offsets: offsets, Children: children}.Pack(f.dt)
}

// appendSpan appends the places of some slots of the source with the given number.
func appendSpan(places []column.Place, source, start, end int) []column.Place {
	for slot := start; slot < end; slot++ {
		places = append(places, column.PlaceOf(source, slot))
	}
	return places
}

// pickSlots builds a result that has, for each row, the value of one slot of a child, or NULL for a negative slot.
func pickSlots(f *frame, child arrow.Array, slotOf func(row int) int) (arrow.Array, error) {
	which := make([]column.Place, f.rows)
	for row := range which {
		which[row] = column.Nowhere
		if f.valid.has(row) {
			which[row] = max(column.Place(slotOf(row)), column.Nowhere)
		}
	}
	return gather(f.dt, []vector{{Array: child}}, which, f.limit)
}

// rowKeys returns a reader of strings that compare as the values of any vectors of the type do. NULL is the least.
func rowKeys(v vector) (func(row int) string, error) {
	keys, err := rowkey.Encode([]arrow.Array{v.Array}, nil, v.Len())
	mask := v.mask()
	return func(row int) string { return view(keys.At(row & mask)) }, err
}

// uniquePlaces keeps the keys of each row's result apart. It need not be emptied between rows.
type uniquePlaces map[string]struct{ row, index int }

// put appends a place, or puts it instead of the one that has the same key in that row.
func (u uniquePlaces) put(places []column.Place, row int, key string, place column.Place) []column.Place {
	earlier, seen := u[key]
	if seen && earlier.row == row {
		places[earlier.index] = place
		return places
	}
	earlier.row, earlier.index = row, len(places)
	u[key] = earlier
	return append(places, place)
}

// search is the kernel of a function that looks for its second argument among the elements or keys of its first.
// find returns the first slot from start on that equals the row's value, or else -1.
type search func(f *frame, l lists, find func(row, start int) int) (arrow.Array, error)

// searching makes a kernel of k, which compares as = does.
func (s *site) searching(k search) (kernel, error) {
	t, err := s.with(&node{typ: s.args[0].typ.ElementType()}, s.args[1]).comparisonType()
	if err != nil {
		return nil, err
	}
	if t.Kind == types.Char { // whose padding does not count
		if err := s.convert(1, stringType); err != nil {
			return nil, err
		}
		s.args[1], t = s.with(s.args[1]).trimmed(), stringType
	}
	if s.args[1], err = s.cast(s.args[1], t, cast.Try); err != nil {
		return nil, err
	}
	return func(f *frame) (arrow.Array, error) {
		l := listsOf(f.args[0])
		elements, err := cast.To(l.Children[0], t, cast.Try)
		if err != nil {
			return nil, err
		}
		find, err := finder(l, vector{Array: elements}, f.args[1])
		if err != nil {
			return nil, err
		}
		return k(f, l, find)
	}, nil
}

// finder is for rows in which wanted is not NULL.
func finder(l lists, elements, wanted vector) (_ func(row, start int) int, err error) {
	var keys [2]column.Strings
	for i, v := range []vector{elements, wanted} {
		if isText(v.DataType()) {
			keys[i] = column.StringsOf(v.Array)
		} else if keys[i], err = rowkey.Encode([]arrow.Array{v.Array}, nil, v.Len()); err != nil {
			return nil, err
		}
	}
	mask := wanted.mask()
	return func(row, start int) int {
		key := view(keys[1].At(row & mask))
		first, end := l.span(row)
		for slot := max(first, start); slot < end; slot++ {
			if view(keys[0].At(slot)) == key && elements.IsValid(slot) {
				return slot
			}
		}
		return -1
	}, nil
}
