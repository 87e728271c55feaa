package syntax

import (
	"strings"

	"github.com/skeplake/skep/internal/data/suggest"
	"github.com/skeplake/skep/internal/data/types"
)

var typeKinds = map[string]types.Kind{
	"boolean": types.Boolean, "tinyint": types.TinyInt, "smallint": types.SmallInt, "int": types.Int,
	"integer": types.Int, "bigint": types.BigInt, "float": types.Float, "real": types.Float, "double": types.Double,
	"decimal": types.Decimal, "numeric": types.Decimal, "dec": types.Decimal, "string": types.String,
	"varchar": types.Varchar, "char": types.Char, "binary": types.Binary, "date": types.Date,
	"timestamp": types.Timestamp, "timestamp_ntz": types.TimestampNTZ,
	"array": types.Array, "map": types.Map, "struct": types.Struct,
}

// defaultPrecision is that of a bare DECIMAL in Hive.
const defaultPrecision = 10

// ParseNestedType parses an ARRAY, a MAP or a STRUCT, or else the fields of a struct, as in "a INT, b STRING".
func ParseNestedType(text string) (types.Type, error) {
	return parse(SourceOf(text), Bindings{}, func(p *parser) (t types.Type) {
		first, _, _ := strings.Cut(text, "<")
		if types.Of(typeKinds[strings.ToLower(strings.TrimSpace(first))]).IsNested() {
			t = p.columnType()
		} else if t = p.nestedType(types.Struct, 1); t.Check() != nil {
			p.fail(p.pos(), "%w", t.Check())
		}
		if p.tok.kind != endToken {
			p.expected("the end of the type")
		}
		return t
	})
}

func (p *parser) columnType() types.Type { return p.typeWithin(0) }

// typeWithin parses a type that so many others enclose.
func (p *parser) typeWithin(depth int) types.Type {
	p.refuse("uniontype", "interval", "timestamp with")
	if p.tok.kind != wordToken {
		p.expected("a type")
	}
	kind, known := typeKinds[p.tok.text]
	if !known {
		p.fail(p.pos(), "unknown type %s%s", p.found(), suggest.Hint(p.tok.text, upperSorted(typeKinds)))
	}
	pos, t := p.next().pos, types.Of(kind)
	switch kind {
	case types.Double:
		p.accept("precision")
	case types.Decimal:
		t.Precision = defaultPrecision
		if p.accept("(") {
			if t.Precision = int(p.count("a precision")); p.accept(",") {
				t.Scale = int(p.count("a scale"))
			}
			p.expect(")")
		}
	case types.Varchar, types.Char:
		if !p.accept("(") {
			p.fail(pos, "VARCHAR and CHAR need a length, as in VARCHAR(20); STRING needs none")
		}
		t.Length = int(p.count("a length"))
		p.expect(")")
	case types.Array, types.Map, types.Struct:
		if depth == types.MaxDepth {
			p.fail(pos, "%w", types.ErrTooDeep)
		}
		p.expect("<")
		t = p.nestedType(kind, depth+1)
		p.expect(">")
	}
	if err := t.Check(); err != nil {
		p.fail(pos, "%w", err)
	}
	return t
}

// nestedType parses what is between the angle brackets.
func (p *parser) nestedType(kind types.Kind, depth int) types.Type {
	switch kind {
	case types.Array:
		return types.ArrayOf(p.typeWithin(depth))
	case types.Map:
		pos, key := p.pos(), p.typeWithin(depth)
		if key.IsNested() {
			p.fail(pos, "the key of a MAP cannot be an ARRAY, a MAP or a STRUCT")
		}
		p.expect(",")
		return types.MapOf(key, p.typeWithin(depth))
	}
	taken := map[string]bool{}
	return types.StructOf(list(p, func() types.Field {
		name := p.anyName("a field name")
		if taken[name.Text] {
			panic(Errorf(name.Pos, "duplicate field name %s", name.Text).WithCode(CodeDuplicateColumn))
		}
		taken[name.Text] = true
		p.accept(":") // Spark lets it be left out
		field := types.Field{Name: name.Text, Type: p.typeWithin(depth), Nullable: true}
		p.clauses(map[string]func(){
			"not null": func() { field.Nullable = false },
			"comment":  func() { field.Comment = p.text("a comment") },
		})
		return field
	})...)
}
