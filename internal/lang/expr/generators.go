package expr

import (
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/expr/jsonpath"
	"github.com/skeplake/skep/internal/lang/syntax"
)

// generatorFunctions make rows. Each builds the value that has them, which the query engine takes apart.
func generatorFunctions() []definition {
	return []definition{
		{"explode(array_or_map)", "col; or key, value", "A row for each element or key.", explode},
		{"inline(array)", "the fields", "A row for each struct.", inline},
		{"json_tuple(json, key, ...)", "c0, c1, …", "One row with the values of keys of a JSON object, as get_json_object gives them.", tuple(jsonpath.Members)},
		{"parse_url_tuple(url, part, ...)", "c0, c1, …", "One row with parts of a URL, as parse_url gives them. 'QUERY:key' is that key's value.", tuple(urlParts)},
		{"posexplode(array_or_map)", "pos, val; or pos, key, val", "explode, after each row's position from 0.", explode},
		{"stack(n, value, ...)", "col0, col1, …", "The values laid out in n rows, the last filled up with NULLs.", stack},
	}
}

var generators = sync.OnceValue(func() map[string]definition { return byName(generatorFunctions()) })

// IsGenerator reports whether a function makes rows.
func IsGenerator(name string) bool { return generators()[name].build != nil }

// Generator applies the generator of a call to its arguments. For each input row the result has an array with
// an element for each new row, a map with an entry for each, or a struct that is the only one.
func (b *Binder) Generator(call *syntax.Call, args []Expr) (Expr, error) {
	d, err := definitionOf(call, true)
	if err != nil {
		return nil, err
	}
	s := &site{Options: b.Options, pos: call.Pos, name: call.Name}
	for _, arg := range args {
		s.args = append(s.args, nodeOf(arg))
	}
	return exported(d.build(s))
}

func explode(s *site) (*node, error) {
	if err := s.takesArrayOrMap(); err != nil {
		return nil, err
	}
	return s.args[0], nil
}

func inline(s *site) (*node, error) {
	if err := s.takesArrayOfStructs(); err != nil {
		return nil, err
	}
	return s.args[0], nil
}

func stack(s *site) (_ *node, err error) {
	if err := s.convert(0, intType); err != nil {
		return nil, err
	}
	values := s.args[1:]
	n, _ := constantOf[int32](s.args[0])
	if n < 1 || int(n) > len(values) {
		return nil, s.errorf(codeWrongArguments, "the number of rows of stack must be a constant from 1 to that of its values")
	}
	width := (len(values) + int(n) - 1) / int(n)
	cells := slices.Concat(values, slices.Repeat([]*node{null(types.Type{})}, width*int(n)-len(values)))
	rows := make([]*node, n)
	for i := range rows {
		if rows[i], err = numberedStruct("col", 0)(s.with(cells[i*width:][:width]...)); err != nil {
			return nil, err
		}
	}
	return arrayOf(s.with(rows...))
}

// tuple is a generator of one row that looks up its other arguments in its first.
// find calls found for those of the keys that have a value.
func tuple(find func(text string, keys []string, found func(key int, value string))) builder {
	return func(s *site) (*node, error) {
		if err := s.expect(stringType); err != nil {
			return nil, err
		}
		var members []types.Field
		for _, name := range numberedNames("c", 0, len(s.args)-1) {
			members = append(members, types.Field{Name: name, Type: stringType, Nullable: true})
		}
		return s.safe().nestedNode(types.StructOf(members...), func(f *frame) (arrow.Array, error) { return fillTuples(f, find) })
	}
}

func fillTuples(f *frame, find func(string, []string, func(int, string))) (_ arrow.Array, err error) {
	args, width := readAll[string](f.args), len(f.args)-1
	keys, values, given := make([]string, width), make([][]string, width), make([]bitmap, width)
	for i := range width {
		values[i], given[i] = make([]string, f.rows), noRows(f.rows)
	}
	var row int
	found := func(key int, value string) {
		values[key][row] = value
		given[key].add(row)
	}
	for row = range f.args[0].valid(f.rows).and(f.valid).rows {
		for i := range keys {
			keys[i] = args[1+i](row)
		}
		find(args[0](row), keys, found)
	}
	children := make([]arrow.Array, width)
	for i := range children {
		part := *f
		part.dt, part.valid = arrow.BinaryTypes.String, given[i].and(f.args[1+i].valid(f.rows))
		if children[i], err = fill(&part, func(row int) (string, error) { return values[i][row], nil }); err != nil {
			return nil, err
		}
	}
	return f.pack(nil, children...)
}

func urlParts(url string, parts []string, found func(part int, value string)) {
	for i, part := range parts {
		var value string
		var err error
		if key, inQuery := strings.CutPrefix(part, "QUERY:"); inQuery {
			value, err = queryValue(url, "QUERY", key)
		} else {
			value, err = urlPart(url, part)
		}
		if err == nil {
			found(i, value)
		}
	}
}
