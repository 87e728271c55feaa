package syntax

import (
	"io"
	"strings"
	"testing"
)

func height(e Expr) int {
	below := 0
	for _, operand := range operands(e) {
		if operand != nil {
			below = max(below, height(operand)+1)
		}
	}
	return below
}

func TestNestingIsLimited(t *testing.T) {
	for name, parts := range map[string][4]string{
		"parentheses": {"select ", "(", "1", ")"},
		"calls":       {"select ", "f(", "1", ")"},
		"negations":   {"select ", "not ", "a", ""},
		"signs":       {"select ", "~", "a", ""},
		"cases":       {"select ", "case when a then ", "1", " end"},
		"sums":        {"select ", "", "a", " + a"},
		"indexes":     {"select ", "", "a", " is null"},
		"fields":      {"select ", "", "a", ".b"},
		"views":       {"select * from ", "", "t", " lateral view f() v"},
		"subqueries":  {"", "select * from (", "select 1", ") t"},
		"relations":   {"select * from ", "(", "t", ")"},
		"joins":       {"select * from ", "", "t", " join t"},
		"unions":      {"", "", "select 1", " union all select 1"},
		"with":        {"with ", "a as (select 1), ", "a as (select 1) select 1", ""},
	} {
		nested := func(n int) error {
			_, err := ParseStatement(parts[0] + strings.Repeat(parts[1], n) + parts[2] + strings.Repeat(parts[3], n))
			return err
		}
		if err := nested(MaxDepth - 2); err != nil {
			t.Errorf("%s within the limit: %v", name, err)
		}
		for _, n := range []int{MaxDepth + 2, 500_000} {
			if err := nested(n); err == nil || !strings.Contains(err.Error(), "nested more than 1000 levels") {
				t.Errorf("%d %s: %v", n, name, err)
			}
		}
	}
}

func TestTypesNestAHundredLevels(t *testing.T) {
	for levels, refused := range map[int]bool{100: false, 101: true, 500_000: true} {
		_, err := ParseExpr("cast(a as " + strings.Repeat("array<", levels) + "int" + strings.Repeat(">", levels) + ")")
		if refused != (err != nil) || refused && !strings.Contains(err.Error(), "nested more than 100 levels") {
			t.Errorf("%d levels: %v", levels, err)
		}
	}
}

func TestChainsInsideChainsAddUp(t *testing.T) {
	chain := strings.Repeat(" + 1", 600)
	if _, err := ParseExpr("((1" + chain + ") * 2" + chain + ")"); err == nil {
		t.Error("a tree 1200 deep was accepted")
	}
	if _, err := ParseExpr("f(1" + chain + ", 1" + chain + ")"); err != nil {
		t.Errorf("chains side by side: %v", err)
	}
}

func TestLongConjunctionsStayShallowAndInOrder(t *testing.T) {
	text := "a = 0" + strings.Repeat(" OR b = 1 AND c", 20_000) + " OR z"
	e := mustParseExpr(t, text)
	if h := height(e); h > 20 || Format(e) != text {
		t.Errorf("height %d, same text %t", h, Format(e) == text)
	}
}

// endless repeats its text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), len(p)/len(e)+1)), nil
}

func TestOversizedStatementsAreRefused(t *testing.T) {
	_, whole := ParseStatement(strings.Repeat(" ", MaxStatementSize+1))
	_, oneLine := NewScript(endless("x")).Next()
	_, manyLines := NewScript(io.MultiReader(strings.NewReader("select "), endless(strings.Repeat("x", 999)+"\n"))).Next()
	_, expanded := Parse(SourceOf("select ${a}"), Bindings{Variable: func(name string) (string, bool) {
		return strings.Repeat(strings.Repeat(" ", 1<<10)+"${"+name+"a}", 2), len(name) < 35
	}})
	for i, err := range []error{whole, oneLine, manyLines, expanded} {
		if err == nil || !strings.Contains(err.Error(), "larger than 64 MiB") {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

func BenchmarkLongValues(b *testing.B) {
	text := "insert into t values (0, '', null, 0)" + strings.Repeat(",\n(12345, 'some text', null, -1.5)", 100_000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		src, _ := NewScript(strings.NewReader(text)).Next()
		if _, err := Parse(src, Bindings{Variable: variables}); err != nil {
			b.Fatal(err)
		}
	}
}
