package expr

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/suggest"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/syntax"
)

// subscript is array[n] or map[key].
func subscript(s *site) (*node, error) {
	switch t := s.args[0].typ; t.Kind {
	case types.Array:
		if err := s.convert(1, bigintType); err != nil {
			return nil, err
		}
		s.args[0] = s.args[0].uncopied()
		return s.safe().node(t.ElementType(), element).readingPart(), nil
	case types.Map:
		k, err := s.searching(func(f *frame, l lists, find func(row, start int) int) (arrow.Array, error) {
			return pickSlots(f, l.Children[1], func(row int) int { return find(row, 0) })
		})
		if err != nil {
			return nil, err
		}
		return s.safe().node(t.Fields[1].Type, k).readingPart(), nil
	default:
		return nil, s.wrongType(0, "an array or a map")
	}
}

func element(f *frame) (arrow.Array, error) {
	lists, span := slotsOf(f.args[0])
	indexes := read[int64](f.args[1])
	return pickSlots(f, column.RawChildren(lists)[0], func(row int) int {
		if start, end := span(row); uint64(indexes(row)) < uint64(end-start) {
			return int(start) + int(indexes(row))
		}
		return -1
	})
}

// member is x.name. Of an array of structs it is the array of that field.
func member(name string) builder {
	return func(s *site) (*node, error) {
		x, arrays := s.args[0], 0
		t := x.typ
		for ; t.Kind == types.Array; t = t.ElementType() {
			arrays++
		}
		switch t.Kind {
		case types.Struct:
		case types.Map:
			return nil, s.errorf(codeArgumentType, "%s has keys, not fields; write [%s]", t, syntax.QuoteString(name))
		default:
			return nil, s.wrongType(0, "a struct or an array of structs")
		}
		i, err := s.memberNamed(t, name)
		if err != nil {
			return nil, err
		}
		n := &node{typ: t.Fields[i].Type, args: s.args, run: func(b batch) (vector, error) {
			v, err := x.run(b)
			if err == nil {
				v.Array = memberOf(v.Array, i)
			}
			return v, err
		}}
		n.input = x.inputBelow(t.Fields[i].Name)
		for range arrays {
			n.typ = types.ArrayOf(n.typ)
		}
		return n.readingPart(t.Fields[i].Name).folded(), nil
	}
}

// indexOfMember ignores letter case, unless several fields differ in nothing else. It returns -1 for none.
func indexOfMember(t types.Type, name string) int {
	if i := slices.IndexFunc(t.Fields, func(field types.Field) bool { return field.Name == name }); i >= 0 {
		return i
	}
	return types.Index(t.Fields, name)
}

func (s *site) memberNamed(t types.Type, name string) (int, error) {
	if i := indexOfMember(t, name); i >= 0 {
		return i, nil
	}
	names := make([]string, len(t.Fields))
	for i, field := range t.Fields {
		names[i] = field.Name
	}
	return 0, s.errorf(syntax.CodeInvalidColumn, "the struct has no field %s%s", name, suggest.HintOrList(name, "fields", names))
}

// memberOf returns field i of structs, or of the structs in arrays. It is a child of arr itself, or a copy.
func memberOf(arr arrow.Array, i int) arrow.Array {
	structs, ok := arr.(*array.Struct)
	if !ok {
		parts := column.Unpack(arr)
		members := memberOf(parts.Children[0], i)
		parts.Offsets, parts.Children = slices.Clone(parts.Offsets), []arrow.Array{column.Clone(members)}
		lists, _ := parts.Pack(column.ArrowType(types.ArrayOf(column.TypeOfArray(members)))) // only a map can fail
		return lists
	}
	child, rows := structs.Field(i), structs.Len()
	if structs.NullN() == 0 || (vector{Array: child}).valid(rows).andNot(vector{Array: structs}.valid(rows)).count() == 0 {
		return child
	}
	return column.Clone(column.Unpack(structs).Children[i]) // which hides what a NULL struct has in the field
}
