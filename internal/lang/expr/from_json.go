package expr

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/skeplake/skep/internal/data/cast"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/conform"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/cells"
	"github.com/skeplake/skep/internal/format/jsonrows"
	"github.com/skeplake/skep/internal/lang/syntax"
)

func fromJSON(s *site) (*node, error) {
	if err := s.expect(stringType); err != nil {
		return nil, err
	}
	t, err := s.jsonType()
	if err != nil {
		return nil, err
	}
	reader := jsonReader{policy: s.castMode(), pool: new(column.Pool)}
	return s.node(t, func(f *frame) (arrow.Array, error) {
		arr, err := reader.read(f, t)
		fault, inRow := errors.AsType[*cells.Error](err)
		if !inRow {
			return arr, err
		}
		if err = fault.Err; fault.Column != "" {
			err = column.InField(err, cells.Printable(fault.Column))
		}
		row := int(fault.Row - 1)
		err = fmt.Errorf("%s(%s): %w", s.name, column.Show(f.args[0].Array, row&f.args[0].mask()), err)
		if !s.derivedKey {
			err = fmt.Errorf("%w; SET skep.lenient=true gives NULL instead", err)
		}
		return nil, syntax.Errorf(s.pos, "%w", &column.RowError{Row: row, Err: err})
	}), nil
}

// jsonType returns the type that the second argument spells.
func (s *site) jsonType() (types.Type, error) {
	text, ok := constantOf[string](s.args[1])
	if !ok {
		return types.Type{}, s.errorf(codeArgumentType, "argument 2 of %s must be a type, as a constant string", s.name)
	}
	t, err := syntax.ParseNestedType(text)
	if err != nil {
		return t, s.errorf(codeWrongArguments, "the type of %s: %v", s.name, err)
	}
	for field := range types.All([]types.Field{{Type: t}}) {
		if field.Type.Kind == types.Map && field.Type.Fields[0].Type.Kind != types.String {
			return t, s.errorf(codeWrongArguments, "the keys of a map in %s must be strings; CAST can convert them", s.name)
		}
	}
	return t.Plain(), nil
}

// jsonReader reads JSON as a given type. It passes over the keys that a struct has no field for.
type jsonReader struct {
	policy cast.Policy
	pool   *column.Pool
}

func (r jsonReader) read(f *frame, t types.Type) (arrow.Array, error) {
	texts, mask := column.StringsOf(f.args[0].Array), f.args[0].mask()
	g := cells.Texts(f.rows, func(row int) []byte {
		if !f.valid.has(row) {
			return nil
		}
		return texts.At(row & mask)
	}, r.pool)
	values, err := jsonrows.FromText(g, 0, r.refuse)
	if err != nil {
		return nil, err
	}
	defer values.Release()
	return r.convert(values, t, f.dt)
}

func (r jsonReader) refuse(fault *cells.Error) error {
	if r.policy.GivesNull() {
		return nil
	}
	return fault
}

func (r jsonReader) convert(g *cells.Grid, t types.Type, dt arrow.DataType) (arrow.Array, error) {
	if !t.IsNested() {
		arr, err := r.leaf(g, t)
		return arr, g.Locate(0, err)
	}
	children := column.ChildFields(dt)
	return jsonrows.Assembly{
		Type: dt,
		Member: func(key string) (int, bool, error) {
			field := indexOfMember(t, strings.ToLower(key))
			return field, field >= 0, nil
		},
		Part: func(field int, values *cells.Grid) (arrow.Array, error) {
			return r.convert(values, t.Fields[field].Type, children[field].Type)
		},
		Nulls:  column.Nulls,
		Refuse: r.refuse,
	}.Assemble(g, 0)
}

func (r jsonReader) leaf(g *cells.Grid, t types.Type) (arrow.Array, error) {
	if t.Kind == types.Binary {
		return g.Base64(0, r.policy)
	}
	texts, err := g.Array(0, cells.Conversion{Type: stringType, Policy: r.policy})
	if err != nil || t.Kind == types.String {
		return texts, err
	}
	arr, err := conform.Values(texts, t, r.policy)
	if arr != texts {
		texts.Release()
	}
	return arr, err
}
