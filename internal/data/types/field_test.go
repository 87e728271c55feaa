package types

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestLeavesHaveParquetsPathsAndLevels(t *testing.T) {
	point := StructOf(Field{Name: "x", Type: Of(Double)}, Field{Name: "tags", PhysicalName: "col-7", Type: ArrayOf(Of(String)), Nullable: true})
	var got []string
	for _, leaf := range Leaves([]Field{
		{Name: "id", Type: Of(BigInt)},
		{Name: "note", Type: Of(String), Nullable: true},
		{Name: "places", Type: MapOf(Of(Int), point), Nullable: true},
	}) {
		got = append(got, fmt.Sprint(leaf.Column, leaf.Path, " ", leaf.Type, leaf.MaxDefinition, leaf.MaxRepetition))
	}
	want := []string{
		"0 [id] bigint 0 0",
		"1 [note] string 1 0",
		"2 [places key_value key] int 2 1",
		"2 [places key_value value x] double 3 1",
		"2 [places key_value value col-7 list element] string 6 2",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q; want %q", got, want)
	}
}

func TestTypesAreEqualOnlyAllTheWayDown(t *testing.T) {
	build := func() []Type {
		member := func(name string, t Type) Type { return StructOf(Field{Name: name, Type: t}) }
		return []Type{
			Of(Int), DecimalOf(5, 2), DecimalOf(5, 1), ArrayOf(Of(Int)), ArrayOf(ArrayOf(Of(Int))), ArrayOf(DecimalOf(5, 2)), ArrayOf(DecimalOf(6, 2)),
			MapOf(Of(Int), Of(String)), MapOf(Of(String), Of(Int)), member("a", Of(Int)), member("b", Of(Int)), member("a", Of(BigInt)),
		}
	}
	for i, a := range build() {
		for j, b := range build() {
			if a.Equal(b) != (i == j) || (a.String() == b.String()) != (i == j) {
				t.Errorf("%s and %s: Equal() = %t", a, b, a.Equal(b))
			}
		}
	}
}

func TestNestedTypesAreParsed(t *testing.T) {
	for text, want := range map[string]string{
		"ARRAY< Int >":                             "array<int>",
		"map<string, array<decimal(10, 2)>>":       "map<string,array<decimal(10,2)>>",
		"struct<userId: long not null, b:char(2)>": "struct<userId:bigint,b:char(2)>",
		"struct<`a b`:int,`x``:`:struct<é:date>>":  "struct<`a b`:int,`x``:`:struct<`é`:date>>",
		"array":                       "write the type as array<TYPE>",
		"map<int>":                    "write the type as map<TYPE,TYPE>",
		"struct<>":                    "write the type as struct<NAME:TYPE,...>",
		"array<int":                   `expected the ">" at the end of the type`,
		"array<int>>":                 `expected the end of the type before ">"`,
		"array<integr>":               `unknown type "integr"`,
		"array<decimal(40,0)>":        "decimal(40,0): the precision must be from 1 to 38",
		strings.Repeat("array<", 1e6): ErrTooDeep.Error(),
		strings.Repeat("map<int,", 11) + "int" + strings.Repeat(">", 11): ErrTooManyMaps.Error(),
		"struct<" + strings.Repeat("a:map<int,int>,", 5000) + "b:int>":   ErrTooManyLeaves.Error(),
	} {
		parsed, err := Parse(text)
		got := parsed.String()
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("Parse(%.50q) gives %.80s; want %s", text, got, want)
		}
	}
}

func FuzzParsedTypesPrintAsThemselves(f *testing.F) {
	f.Add("map<varchar(3),struct<`a``b`:array<decimal(5,2) not null>,c:void>>")
	f.Add(strings.Repeat("array<", MaxDepth) + "int" + strings.Repeat(">", MaxDepth))
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, err := Parse(text); err == nil {
			if again, err := Parse(parsed.String()); err != nil || !again.Equal(parsed) {
				t.Errorf("%s comes back as %s, %v", parsed, again, err)
			}
		}
	})
}
