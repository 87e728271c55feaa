package syntax

import (
	"fmt"
	"strings"
	"testing"
)

func mustParseExpr(t *testing.T, text string) Expr {
	t.Helper()
	e, err := ParseExpr(text)
	if err != nil {
		t.Fatalf("ParseExpr(%q): %v", text, err)
	}
	return e
}

func bareName(e Expr) string {
	if ref, ok := e.(*ColumnRef); ok {
		return ref.Name
	}
	return ""
}

func TestOperatorsBindAsInHive(t *testing.T) {
	for text, grouped := range map[string]string{
		"a or b and not c = d":               "a or (b and (not (c = d)))",
		"a - b - c * d % e":                  "(a - b) - ((c * d) % e)",
		"a * b ^ -c":                         "a * (b ^ (-c))",
		"a | b & c || d + e":                 "a | (b & (c || (d + e)))",
		"a + 1 is null":                      "(a + 1) is null",
		"a between b and c and d":            "(a between b and c) and d",
		"not a not like b || '%'":            "not (not (a like (b || '%')))",
		"-a[0] div 2":                        "(-(a[0])) div 2",
		"-t.a[0].b ^ c":                      "(-(((t.a)[0]).b)) ^ c",
		"a -1":                               "a - (1)",
		"!a == b":                            "not (a = b)",
		"a is not true":                      "not (a <=> true)",
		"a is distinct from b + 1":           "not (a <=> (b + 1))",
		"a != b":                             "a <> b",
		"a regexp b":                         "a rlike b",
		"extract(week from d)":               "weekofyear(d)",
		"substring(s from 2 for 3)":          "substring(s, 2, 3)",
		"floor(t to hour) + interval 2 days": "floor_hour(t) + interval 2 day",
		"current_date":                       "current_date()",
		"interval - 1":                       "`interval` - 1",
		"date + timestamp":                   "`date` + `timestamp`",
		"f() over (cluster by (a, b))":       "f() over (partition by a, b order by a, b)",
		"f() over (rows 2 preceding)":        "f() over (rows between 2 preceding and current row)",
	} {
		if got := mustParseExpr(t, text); !Equal(got, mustParseExpr(t, grouped), bareName) {
			t.Errorf("%s parsed as %s, want %s", text, Format(got), grouped)
		}
	}
}

// distinctExprs are in Format's spelling, and no two are equal.
var distinctExprs = []string{
	"a", "t.a", "`select`", "`unit-price`", "`a``b`", "`2020x`", "1", "-1", "-(1)", "-(-a)", "1L", "1.50BD", "1E3", "'1'", "NULL", "TRUE",
	"DATE '2026-01-01'", "TIMESTAMP '2026-01-01'", `'it\'s $\{x}\t\u0001'`, "a - (b - c)", "a - b - c", "(a OR b) AND c", "NOT a", "(NOT a) = b",
	"a IS NULL", "a IS NOT NULL", "a IN (1, 2)", "a NOT IN (1, 2)", "a IN (1)", "a BETWEEN 1 AND 2", "a NOT BETWEEN 1 AND 2",
	"CASE WHEN a THEN b END", "CASE a WHEN b THEN c END", "CASE WHEN a THEN b ELSE c END", "CAST(a AS INT)", "TRY_CAST(a AS INT)",
	"CAST(a AS DECIMAL(10,0))", "count(*)", "count()", "count(a)", "count(DISTINCT a)", "f(a)[0]", "a + INTERVAL 1 DAY", "a + INTERVAL (b) DAY",
	"a + INTERVAL -1 MONTH", "f(a) OVER ()", "f() OVER (PARTITION BY a)", "f() OVER (ORDER BY a)", "f() OVER (ORDER BY a DESC)",
	"f() OVER (ORDER BY a NULLS LAST)", "f() OVER (ORDER BY a ROWS BETWEEN UNBOUNDED PRECEDING AND 1 FOLLOWING)",
	"f() OVER (ORDER BY a RANGE BETWEEN UNBOUNDED PRECEDING AND 1 FOLLOWING)",
	"t.b", "t.a.b.c.d", "a[0].`select`", "a['k'][1]", "f(a).b", "(a + b).c", "(1).a", "CAST(a AS ARRAY<INT>)",
	"CAST(a AS MAP<STRING,ARRAY<DECIMAL(4,1)>>)", "CAST(a AS STRUCT<b:INT,`c d`:STRUCT<`end`:DATE NOT NULL COMMENT 'x'>>)",
}

func TestFormatAndEqualTellExpressionsApart(t *testing.T) {
	for _, text := range distinctExprs {
		e := mustParseExpr(t, text)
		if got := Format(e); got != text {
			t.Errorf("Format(%s) = %s", text, got)
		}
		for _, other := range distinctExprs {
			if got := Equal(e, mustParseExpr(t, other), bareName); got != (text == other) {
				t.Errorf("Equal(%s, %s) = %t", text, other, got)
			}
		}
	}
}

func TestStringEscapesAreHives(t *testing.T) {
	for written, want := range map[string]string{
		`'\t\n\r\b\Z\0'`: "\t\n\r\b\x1a\x00", `'\001\054\177'`: "\x01,\x7f", `'\376'`: "376", `'\u00e9\uD83D\uDE00'`: "é😀",
		`'\u12'`: "u12", `'\%\_\d\;\\'`: `\%\_d;\`, `"say \"hi\" it's"`: `say "hi" it's`, `'a' "b" 'c''d'`: "abcd", `'\é'`: "é",
		"'two\r\nlines'": "two\r\nlines", `'-- /* #'`: "-- /* #",
	} {
		if got := mustParseExpr(t, written).(*Literal).Text; got != want {
			t.Errorf("%s is %q, want %q", written, got, want)
		}
	}
}

func TestNamesMayStartWithDigits(t *testing.T) {
	for text, want := range map[string]string{"1a": "`1a`", "t.2020_q1": "t.`2020_q1`", "1e": "`1e`", "1e2": "1E2", "1y": "1Y", "a+.5": "a + .5", "Größe": "größe"} {
		if got := Format(mustParseExpr(t, text)); got != want {
			t.Errorf("%s parsed as %s, want %s", text, got, want)
		}
	}
}

func TestWalkVisitsOperandsButNotSubqueries(t *testing.T) {
	var names []string
	e := mustParseExpr(t, "case a when b then f(c) over (partition by d order by e) else g in (select hidden) end + cast(skipped as int)")
	Walk(e, func(e Expr) bool {
		if ref, ok := e.(*ColumnRef); ok {
			names = append(names, ref.Name)
		}
		_, isCast := e.(*Cast)
		return !isCast
	})
	if got := strings.Join(names, ""); got != "abcdeg" {
		t.Errorf("visited %s", got)
	}
}

func TestGroupingSetsAreSpeltOut(t *testing.T) {
	for clause, want := range map[string]string{
		"a, b":                                   "2 []",
		"a, b with rollup":                       "2 [[0 1] [0] []]",
		"cube(a, b)":                             "2 [[0 1] [0] [1] []]",
		"a, b grouping sets ((b, a), b, ())":     "2 [[0 1] [1] []]",
		"grouping sets (a + 1, (b), (a + 1, c))": "3 [[0] [1] [0 2]]",
	} {
		stmt, err := ParseStatement("select 1 from t group by " + clause)
		if err != nil {
			t.Fatal(err)
		}
		s := stmt.(*Query).Body.(*Select)
		if got := fmt.Sprint(len(s.GroupBy), s.GroupingSets); got != want {
			t.Errorf("GROUP BY %s gives %s, want %s", clause, got, want)
		}
	}
}
