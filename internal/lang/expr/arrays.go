package expr

import (
	"bytes"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/rowkey"
	"github.com/skeplake/skep/internal/data/types"
)

func arrayFunctions() []definition {
	return []definition{
		{"array([value, ...])", "array", "An array of the values.", arrayOf},
		{"array_append(array, value)", "array", "With value added at the end, even if it is NULL.", arrayAppend},
		{"array_contains(array, value)", "boolean", "Whether an element equals value; false if either is NULL.", arrayContains},
		{"array_distinct(array)", "array", "Each element once, in the order of first appearance.", arrayUnion},
		{"array_except(a, b)", "array", "The distinct elements of a that are not in b.", filterByOther(false)},
		{"array_intersect(a, b)", "array", "The distinct elements of a that are in b.", filterByOther(true)},
		{"array_join(array, separator[, null])", "string", "The elements as text, joined. NULLs are left out, or written as null.", arrayJoin},
		{"array_max(array)", "element", "The largest element that is not NULL.", extremeElement(+1)},
		{"array_min(array)", "element", "The smallest element that is not NULL.", extremeElement(-1)},
		{"array_position(array, value)", "int", "The position of the first element that equals value, from 1; 0 if none does.", arrayPosition},
		{"array_remove(array, value)", "array", "Without the elements that equal value.", arrayRemove},
		{"array_slice(array, start, n)", "array", "n elements from index start, which counts from 0; empty if there are fewer.", arraySlice},
		{"array_union(a, b)", "array", "The distinct elements of both.", arrayUnion},
		{"size(array_or_map)", "int", "The number of elements or keys; -1 for NULL.", size},
		{"sort_array(array)", "array", "The elements in ascending order, NULLs first.", sortArray},
		{"sort_array_by(array, field, ...)", "array", "Structs in the order of the named fields. A last argument 'DESC' reverses it.", sortArrayBy},
		{"split(str, regex)", "array", "The parts of str between matches, empty ones included.", split},
	}
}

func arrayOf(s *site) (*node, error) {
	t, err := s.unify(s.args)
	if err != nil {
		return nil, err
	}
	return s.safe().nestedNode(types.ArrayOf(t), func(f *frame) (arrow.Array, error) {
		return fillLists(f, func(places []column.Place, row int) ([]column.Place, error) {
			for i := range f.args {
				places = append(places, column.PlaceOf(i, row))
			}
			return places, nil
		}, f.args)
	})
}

func arrayAppend(s *site) (*node, error) {
	last, err := arrayOf(s.with(s.args[1]))
	if err != nil {
		return nil, err
	}
	s = s.with(s.args[0], last)
	t, err := s.unifyArrays()
	if err != nil {
		return nil, err
	}
	return s.safe().node(t, func(f *frame) (arrow.Array, error) {
		a, b := listsOf(f.args[0]), listsOf(f.args[1])
		return fillLists(f, func(places []column.Place, row int) ([]column.Place, error) {
			start, end := a.span(row)
			last, _ := b.span(row)
			return append(appendSpan(places, 0, start, end), column.PlaceOf(1, last)), nil
		}, []vector{a.elements(), b.elements()})
	}), nil
}

// unifyArrays converts all arguments to one type of array.
func (s *site) unifyArrays() (types.Type, error) {
	for i := range s.args {
		if err := s.takes(i, types.Array); err != nil {
			return types.Type{}, err
		}
	}
	return s.unify(s.args)
}

// searchArray is a function of an array and a value to look for in it.
func searchArray(s *site, k search) (kernel, error) {
	if err := s.takes(0, types.Array); err != nil {
		return nil, err
	}
	return s.searching(k)
}

func arrayContains(s *site) (*node, error) {
	k, err := searchArray(s, func(f *frame, _ lists, find func(row, start int) int) (arrow.Array, error) {
		given := f.args[1].valid(f.rows)
		return fill(f, func(row int) (bool, error) { return given.has(row) && find(row, 0) >= 0, nil })
	})
	if err != nil {
		return nil, err
	}
	return s.safe().nodeTakingNulls(booleanType, k), nil
}

func arrayPosition(s *site) (*node, error) {
	k, err := searchArray(s, func(f *frame, l lists, find func(row, start int) int) (arrow.Array, error) {
		return fill(f, func(row int) (int32, error) {
			start, _ := l.span(row)
			return int32(max(find(row, 0)-start+1, 0)), nil
		})
	})
	if err != nil {
		return nil, err
	}
	return s.safe().node(intType, k), nil
}

func arrayRemove(s *site) (*node, error) {
	k, err := searchArray(s, func(f *frame, l lists, find func(row, start int) int) (arrow.Array, error) {
		return fillLists(f, func(places []column.Place, row int) ([]column.Place, error) {
			start, end := l.span(row)
			for found := find(row, start); found >= 0; found = find(row, start) {
				places, start = appendSpan(places, 0, start, found), found+1
			}
			return appendSpan(places, 0, start, end), nil
		}, []vector{l.elements()})
	})
	if err != nil {
		return nil, err
	}
	return s.safe().node(s.args[0].typ, k), nil
}

// keyedLists are arrays with the row key of each element.
type keyedLists struct {
	lists
	key func(slot int) string
}

// onSets is a function of arrays of one type that compares their elements. NULL is an element like any other.
func onSets(s *site, start func(args []keyedLists) appendPlaces) (*node, error) {
	t, err := s.unifyArrays()
	if err != nil {
		return nil, err
	}
	return s.safe().node(t, func(f *frame) (_ arrow.Array, err error) {
		args, sources := make([]keyedLists, len(f.args)), make([]vector, len(f.args))
		for i, v := range f.args {
			args[i].lists = listsOf(v)
			sources[i] = args[i].elements()
			if args[i].key, err = rowKeys(sources[i]); err != nil {
				return nil, err
			}
		}
		return fillLists(f, start(args), sources)
	}), nil
}

func arrayUnion(s *site) (*node, error) {
	return onSets(s, func(args []keyedLists) appendPlaces {
		unique := uniquePlaces{}
		return func(places []column.Place, row int) ([]column.Place, error) {
			for i, arg := range args {
				for slot, end := arg.span(row); slot < end; slot++ {
					places = unique.put(places, row, arg.key(slot), column.PlaceOf(i, slot))
				}
			}
			return places, nil
		}
	})
}

// filterByOther is array_intersect, which keeps the elements that the second array has, or array_except.
func filterByOther(keepShared bool) builder {
	return func(s *site) (*node, error) {
		return onSets(s, func(args []keyedLists) appendPlaces {
			a, b := args[0], args[1]
			unique, lastRowWith := uniquePlaces{}, map[string]int{}
			return func(places []column.Place, row int) ([]column.Place, error) {
				for slot, end := b.span(row); slot < end; slot++ {
					lastRowWith[b.key(slot)] = row
				}
				for slot, end := a.span(row); slot < end; slot++ {
					if last, seen := lastRowWith[a.key(slot)]; (seen && last == row) == keepShared {
						places = unique.put(places, row, a.key(slot), column.PlaceOf(0, slot))
					}
				}
				return places, nil
			}
		})
	}
}

// extremeElement is array_max for a direction of +1, and array_min for -1.
func extremeElement(direction int) builder {
	return func(s *site) (*node, error) {
		if err := s.takes(0, types.Array); err != nil {
			return nil, err
		}
		return s.safe().node(s.args[0].typ.ElementType(), func(f *frame) (arrow.Array, error) {
			l := listsOf(f.args[0])
			key, err := rowKeys(l.elements())
			if err != nil {
				return nil, err
			}
			valid := l.elements().valid(l.Slots())
			return pickSlots(f, l.Children[0], func(row int) int {
				best := -1
				for slot, end := l.span(row); slot < end; slot++ {
					if valid.has(slot) && (best < 0 || strings.Compare(key(slot), key(best)) == direction) {
						best = slot
					}
				}
				return best
			})
		}), nil
	}
}

func arraySlice(s *site) (*node, error) {
	if err := s.takes(0, types.Array); err != nil {
		return nil, err
	}
	if err := s.expect(s.args[0].typ, intType); err != nil {
		return nil, err
	}
	return s.node(s.args[0].typ, func(f *frame) (arrow.Array, error) {
		l, starts, counts := listsOf(f.args[0]), read[int32](f.args[1]), read[int32](f.args[2])
		return fillLists(f, func(places []column.Place, row int) ([]column.Place, error) {
			if starts(row) < 0 || counts(row) < 0 {
				return nil, dataError("the start and the number of elements cannot be negative")
			}
			start, end := l.span(row)
			if start += int(starts(row)); start+int(counts(row)) > end {
				return places, nil
			}
			return appendSpan(places, 0, start, start+int(counts(row))), nil
		}, []vector{l.elements()})
	}), nil
}

func size(s *site) (*node, error) {
	if err := s.takesArrayOrMap(); err != nil {
		return nil, err
	}
	s.args[0] = s.args[0].uncopied()
	return s.safe().nodeTakingNulls(intType, func(f *frame) (arrow.Array, error) {
		_, span := slotsOf(f.args[0])
		valid := f.args[0].valid(f.rows)
		return fill(f, func(row int) (int32, error) {
			if !valid.has(row) {
				return -1, nil
			}
			start, end := span(row)
			return end - start, nil
		})
	}).readingShape(), nil
}

func sortArray(s *site) (*node, error) {
	if err := s.takes(0, types.Array); err != nil {
		return nil, err
	}
	return s.sortedBy(false, func(elements arrow.Array) []arrow.Array { return []arrow.Array{elements} }), nil
}

func sortArrayBy(s *site) (*node, error) {
	if err := s.takesArrayOfStructs(); err != nil {
		return nil, err
	}
	var members []int
	descending := false
	for i := 1; i < len(s.args); i++ {
		name, err := s.constantName(i)
		if err != nil {
			return nil, err
		}
		if i > 1 && i == len(s.args)-1 && (name == "asc" || name == "desc") {
			descending = name == "desc"
			break
		}
		member, err := s.memberNamed(s.args[0].typ.ElementType(), name)
		if err != nil {
			return nil, err
		}
		members = append(members, member)
	}
	return s.with(s.args[0]).sortedBy(descending, func(elements arrow.Array) (keys []arrow.Array) {
		for _, member := range members {
			keys = append(keys, memberOf(elements, member))
		}
		return keys
	}), nil
}

// sortedBy orders each array by some columns that keysOf takes from the elements. Ties keep their order.
func (s *site) sortedBy(descending bool, keysOf func(elements arrow.Array) []arrow.Array) *node {
	return s.safe().node(s.args[0].typ, func(f *frame) (arrow.Array, error) {
		l := listsOf(f.args[0])
		columns := keysOf(l.Children[0])
		orders := slices.Repeat([]rowkey.Order{{Descending: descending, NullsLast: descending}}, len(columns))
		keys, err := rowkey.Encode(columns, orders, l.Slots())
		if err != nil {
			return nil, err
		}
		compare := func(a, b column.Place) int {
			if order := bytes.Compare(keys.At(a.Row()), keys.At(b.Row())); order != 0 {
				return order
			}
			return a.Row() - b.Row()
		}
		return fillLists(f, func(places []column.Place, row int) ([]column.Place, error) {
			start, end := l.span(row)
			grown := appendSpan(places, 0, start, end)
			slices.SortFunc(grown[len(places):], compare)
			return grown, nil
		}, []vector{l.elements()})
	})
}
