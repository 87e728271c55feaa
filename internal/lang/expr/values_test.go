package expr_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/lang/expr"
)

// example is a line "expression => outcome" of a file in testdata.
type example struct{ text, want string }

func examples(t testing.TB, pattern string) []example {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join("testdata", pattern))
	var list []example
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(content)) {
			if text, want, ok := strings.Cut(strings.TrimRight(line, "\r\n"), " => "); ok && line[0] != '#' {
				list = append(list, example{text, want})
			}
		}
	}
	if len(list) == 0 {
		t.Fatalf("no examples in %s", pattern)
	}
	return list
}

func checkExamples(t *testing.T, pattern string, lenient bool) {
	rec, opts := sampleRow(t), options
	opts.Lenient = lenient
	for _, e := range examples(t, pattern) {
		got := outcome(e.text, rec, opts)
		if got != e.want && (e.want != "error" || !strings.HasPrefix(got, "error ")) {
			t.Errorf("%s => %s; want %s", e.text, got, e.want)
		}
	}
}

// The outcomes in testdata/hive were recorded from the expression evaluator of Apache Hive 2.3.10.
func TestTypesAndValuesAreHives(t *testing.T) { checkExamples(t, "hive/*.txt", false) }

func TestNestedValues(t *testing.T) { checkExamples(t, "nested.txt", false) }

func TestValuesNestAHundredLevels(t *testing.T) {
	nested := func(levels int) string { return strings.Repeat("array(", levels) + "i" + strings.Repeat(")", levels) }
	if got := outcome(nested(100)+strings.Repeat("[0]", 100), sampleRow(t), options); got != "int 7" {
		t.Error(got)
	}
	if got := outcome(nested(101), sampleRow(t), options); !strings.Contains(got, "nested more than 100 levels") {
		t.Error(got)
	}
}

func TestDeparturesFromHive(t *testing.T) { checkExamples(t, "departures.txt", false) }

func TestFaultsNameThePlaceAndTheValue(t *testing.T) { checkExamples(t, "faults.txt", false) }

func TestMistakesAreRefusedEvenWhenLenient(t *testing.T) {
	checkExamples(t, "refusals.txt", false)
	checkExamples(t, "refusals.txt", true)
}

func TestLenientMakesNullOfFaults(t *testing.T) {
	rec := sampleRow(t)
	for _, e := range examples(t, "faults.txt") {
		if got := outcome(e.text, rec, expr.Options{Lenient: true}); strings.HasPrefix(got, "error") || !strings.HasSuffix(got, " NULL") {
			t.Errorf("%s => %s; want NULL", e.text, got)
		}
	}
}

func TestStoredPaddingOfACharDoesNotCount(t *testing.T) {
	padded := record(t, input{"c", "string", []string{"ab  "}})
	char := column.Field("c", types.Type{Kind: types.Char, Length: 4})
	rec := array.NewRecord(arrow.NewSchema([]arrow.Field{char}, nil), padded.Columns(), 1)
	if got := outcome("concat(c, length(c), c = 'ab ')", rec, options); got != "string 'ab2true'" {
		t.Error(got)
	}
}

func TestLenientCutsAsHiveDoes(t *testing.T) {
	for text, want := range map[string]string{
		"cast('3.7' as int)": "int 3", "cast('-.5' as int)": "int 0", "cast(s as varchar(4))": "varchar(4) 'né 東'",
	} {
		if got := outcome(text, sampleRow(t), expr.Options{Lenient: true}); got != want {
			t.Errorf("%s => %s; want %s", text, got, want)
		}
		if got := outcome(text, sampleRow(t), options); !strings.HasPrefix(got, "error") {
			t.Errorf("by default %s => %s; want an error", text, got)
		}
	}
}
