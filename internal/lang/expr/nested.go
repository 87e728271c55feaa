package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/syntax"
)

func mapAndStructFunctions() []definition {
	return []definition{
		{"from_json(json, type)", "that type", "The value of JSON as a type such as 'array<int>' or 'a INT, b STRING'. Keys match " +
			"in any letter case, others are left out, and blank text is NULL. Values convert as in CAST.", fromJSON},
		{"map([key, value, ...])", "map", "A map of the pairs. A repeated key keeps its last value, and a NULL key is an error.", mapOf},
		{"map_keys(map)", "array", "The keys, in the map's order.", mapPart(0)},
		{"map_values(map)", "array", "The values, in the same order.", mapPart(1)},
		{"named_struct(name, value, ...)", "struct", "A struct of the values. The names are constants, and are put in lower case.", namedStruct},
		{"str_to_map(str[, between[, within]])", "map", "The pairs in str, by the regular expressions between pairs and within one: " +
			"by default ',' and ':'. A repeated key keeps its last value. Empty for NULL.", strToMap},
		{"struct(value, ...)", "struct", "A struct whose fields are col1, col2 and so on.", numberedStruct("col", 1)},
		{"to_json(value)", "string", "As JSON, in the form that --format json prints.", toJSON},
	}
}

// nestedNode is nodeTakingNulls for a constructor, whose type may pass the limits that those of its arguments keep.
func (s *site) nestedNode(t types.Type, k kernel) (*node, error) {
	if err := t.Check(); err != nil {
		return nil, s.errorf(codeWrongArguments, "%s: %w", s.name, err)
	}
	return s.nodeTakingNulls(t, k), nil
}

// takesPairs checks that each of some things has its value after it.
func (s *site) takesPairs(thing string) error {
	if len(s.args)%2 != 0 {
		return s.errorf(syntax.CodeArgumentCount, "%s takes a value after each %s, so it cannot take %s",
			s.name, thing, arguments(len(s.args)))
	}
	return nil
}

// everyOther returns the items from first on, leaving out every second.
func everyOther[T any](items []T, first int) (some []T) {
	for i := first; i < len(items); i += 2 {
		some = append(some, items[i])
	}
	return some
}

func mapOf(s *site) (*node, error) {
	if err := s.takesPairs("key"); err != nil {
		return nil, err
	}
	keys, values := everyOther(s.args, 0), everyOther(s.args, 1)
	keyType, err := s.unify(keys)
	if err != nil {
		return nil, err
	}
	if keyType.IsNested() {
		return nil, s.wrongType(0, "a key that is not nested")
	}
	valueType, err := s.unify(values)
	if err != nil {
		return nil, err
	}
	for i := range keys {
		s.args[2*i], s.args[2*i+1] = keys[i], values[i]
	}
	return s.nestedNode(types.MapOf(keyType, valueType), buildMaps)
}

func buildMaps(f *frame) (_ arrow.Array, err error) {
	keys, values := everyOther(f.args, 0), everyOther(f.args, 1)
	readers := make([]func(int) string, len(keys))
	for i, v := range keys {
		if readers[i], err = rowKeys(v); err != nil {
			return nil, err
		}
	}
	unique := uniquePlaces{}
	return fillLists(f, func(places []column.Place, row int) ([]column.Place, error) {
		for i, key := range readers {
			if column.IsNull(keys[i].Array, row&keys[i].mask()) {
				return nil, dataError("a key is NULL")
			}
			places = unique.put(places, row, key(row), column.PlaceOf(i, row))
		}
		return places, nil
	}, keys, values)
}

// mapPart is map_keys for child 0, and map_values for child 1.
func mapPart(child int) builder {
	return func(s *site) (*node, error) {
		if err := s.takes(0, types.Map); err != nil {
			return nil, err
		}
		return s.safe().node(types.ArrayOf(s.args[0].typ.Fields[child].Type), func(f *frame) (arrow.Array, error) {
			l := listsOf(f.args[0])
			return fillLists(f, func(places []column.Place, row int) ([]column.Place, error) {
				start, end := l.span(row)
				return appendSpan(places, 0, start, end), nil
			}, []vector{{Array: l.Children[child]}})
		}), nil
	}
}

// constantName returns argument i, which names a field, in lower case.
func (s *site) constantName(i int) (string, error) {
	if s.args[i].typ.IsText() {
		if name, _ := constantOf[string](s.args[i]); name != "" {
			return strings.ToLower(name), nil
		}
	}
	return "", s.errorf(codeArgumentType, "argument %d of %s must be the name of a field, as a constant string", i+1, s.name)
}

func namedStruct(s *site) (*node, error) {
	if err := s.takesPairs("name"); err != nil {
		return nil, err
	}
	var names []string
	taken := map[string]bool{}
	for i := 0; i < len(s.args); i += 2 {
		name, err := s.constantName(i)
		if err != nil {
			return nil, err
		}
		if taken[name] {
			return nil, s.errorf(codeWrongArguments, "%s has the field %s twice", s.name, name)
		}
		names, taken[name] = append(names, name), true
	}
	return s.with(everyOther(s.args, 1)...).structOf(names)
}

// numberedStruct names its fields by a prefix and their positions, counted from first.
func numberedStruct(prefix string, first int) builder {
	return func(s *site) (*node, error) { return s.structOf(numberedNames(prefix, first, len(s.args))) }
}

func numberedNames(prefix string, first, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(prefix, first+i)
	}
	return names
}

func (s *site) structOf(names []string) (*node, error) {
	members := make([]types.Field, len(names))
	for i, name := range names {
		members[i] = types.Field{Name: name, Type: s.args[i].typ, Nullable: true}
	}
	return s.safe().nestedNode(types.StructOf(members...), func(f *frame) (_ arrow.Array, err error) {
		children, size := make([]arrow.Array, len(f.args)), 0
		for i, v := range f.args {
			if !v.scalar {
				children[i] = column.Clone(v.Array) // it may be a column of the batch
			} else if children[i], err = v.expand(f.rows, f.limit); err != nil {
				return nil, err
			}
			size += int(column.ArraySize(children[i]))
			if err := f.limit.check(size); err != nil {
				return nil, f.fail(0, err)
			}
		}
		return f.pack(nil, children...)
	})
}

func toJSON(s *site) (*node, error) {
	return s.safe().node(stringType, func(f *frame) (arrow.Array, error) {
		v := f.args[0]
		return fillText(f, func(dst []byte, row int) ([]byte, error) {
			return column.AppendJSON(dst, v.Array, row&v.mask()), nil
		})
	}), nil
}

// commonNested is [CommonType] where b is nested. Structs need the same fields, in any order,
// unless one has only the names that struct(…) gives.
func commonNested(a, b types.Type) (types.Type, bool) {
	if a.Kind != b.Kind || len(a.Fields) != len(b.Fields) {
		return a, false
	}
	if isNumbered(a) {
		a, b = b, a
	}
	common := a.Plain()
	for i := range common.Fields {
		field, other := &common.Fields[i], i
		if !strings.EqualFold(field.Name, b.Fields[i].Name) && !isNumbered(b) {
			if other = indexOfMember(b, field.Name); other < 0 {
				return a, false
			}
		}
		var ok bool
		if field.Type, ok = CommonType(field.Type, b.Fields[other].Type); !ok {
			return a, false
		}
	}
	return common, true
}

func isNumbered(t types.Type) bool {
	return slices.EqualFunc(t.Fields, numberedNames("col", 1, len(t.Fields)), func(field types.Field, name string) bool {
		return field.Name == name
	})
}

// asKey is the site's one nested argument as bytes that compare as it does. A NULL within it is a value, and the least.
func (s *site) asKey() *node {
	return s.safe().node(binaryType, func(f *frame) (arrow.Array, error) {
		key, err := rowKeys(f.args[0])
		if err != nil {
			return nil, err
		}
		return fill(f, func(row int) (string, error) { return key(row), nil })
	})
}

// refuseCast explains why a type does not convert to another.
func (s *site) refuseCast(from, to types.Type) error {
	switch {
	case from.IsNested() && from.Kind == to.Kind:
		return s.errorf(codeWrongArguments, "cannot cast %s to %s: %w", from, to, cast.Check(from, to, cast.Strict))
	case from.IsNested() && to.IsText():
		return s.errorf(codeWrongArguments, "cannot cast %s to %s; use to_json", from, to)
	default:
		return s.errorf(codeWrongArguments, "cannot cast %s to %s", from, to)
	}
}
