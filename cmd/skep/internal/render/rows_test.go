package render_test

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/cmd/skep/internal/render"
	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/testkit/columntest"
)

type testColumn struct {
	name, typ string
	values    []string // as partition values are spelled; "" is NULL
}

func batchOf(t *testing.T, columns ...testColumn) arrow.Record {
	t.Helper()
	var fields []arrow.Field
	var arrays []arrow.Array
	for _, c := range columns {
		typ, err := types.Parse(c.typ)
		if err != nil {
			t.Fatal(err)
		}
		values, err := column.FromKeys(typ, c.values)
		if err != nil {
			t.Fatal(err)
		}
		fields, arrays = append(fields, column.Field(c.name, typ)), append(arrays, values)
	}
	return array.NewRecord(arrow.NewSchema(fields, nil), arrays, int64(len(columns[0].values)))
}

func printed(t *testing.T, batch arrow.Record, opts render.Options) string {
	t.Helper()
	rows, err := array.NewRecordReader(batch.Schema(), []arrow.Record{batch})
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if count, err := render.Rows(&out, rows, opts); err != nil || count != batch.NumRows() {
		t.Fatalf("Rows() = %d, %v; want %d rows", count, err, batch.NumRows())
	}
	return out.String()
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if want = strings.TrimPrefix(want, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestNestedValuesPrintAsInHiveOrAsJSON(t *testing.T) {
	values := columntest.FromJSON(t, "array<map<int,struct<s:string,x:double>>>", `[[[{"key":1,"value":{"s":"é\"\u009b","x":1e7}}],null],null]`)
	batch := array.NewRecord(arrow.NewSchema([]arrow.Field{{Name: "v", Type: values.DataType()}}, nil), []arrow.Array{values}, 2)
	wantText(t, printed(t, batch, render.Options{Format: render.JSON}), `{"v":[{"1":{"s":"é\"\u009b","x":1.0E7}},null]}`+"\n"+`{"v":null}`+"\n")
	wantText(t, printed(t, batch, render.Options{Format: render.TSV, Terminal: true}), `[{1:{"s":"é\"\u009b","x":1.0E7}},null]`+"\nNULL\n")
}

func TestEachFormatPrintsEachType(t *testing.T) {
	batch := batchOf(t,
		testColumn{"n", "bigint", []string{"9007199254740993", ""}},
		testColumn{"x", "double", []string{"1e7", "-Inf"}},
		testColumn{"m", "decimal(5,2)", []string{"1.5", ""}},
		testColumn{"ok", "boolean", []string{"true", ""}},
		testColumn{"day", "date", []string{"2026-03-01", ""}},
		testColumn{"raw", "binary", []string{"ab", ""}},
		testColumn{"s", "string", []string{`a,"b"`, "日本"}},
	)
	for format, want := range map[render.Format]string{
		render.TSV: "9007199254740993\t1.0E7\t1.50\ttrue\t2026-03-01\tab\ta,\"b\"\n" +
			"NULL\t-Infinity\tNULL\tNULL\tNULL\tNULL\t日本\n",
		render.CSV: `
n,x,m,ok,day,raw,s
9007199254740993,1.0E7,1.50,true,2026-03-01,ab,"a,""b"""
,-Infinity,,,,,日本
`,
		render.JSON: `
{"n":9007199254740993,"x":1.0E7,"m":1.50,"ok":true,"day":"2026-03-01","raw":"YWI=","s":"a,\"b\""}
{"n":null,"x":"-Infinity","m":null,"ok":null,"day":null,"raw":null,"s":"日本"}
`,
		render.Table: `
┌──────────────────┬───────────┬──────┬──────┬────────────┬──────┬───────┐
│                n │         x │    m │ ok   │ day        │ raw  │ s     │
├──────────────────┼───────────┼──────┼──────┼────────────┼──────┼───────┤
│ 9007199254740993 │     1.0E7 │ 1.50 │ true │ 2026-03-01 │ ab   │ a,"b" │
│             NULL │ -Infinity │ NULL │ NULL │ NULL       │ NULL │ 日本  │
└──────────────────┴───────────┴──────┴──────┴────────────┴──────┴───────┘
`,
	} {
		wantText(t, printed(t, batch, render.Options{Format: format}), want)
	}
}

func TestNoControlCharacterReachesATerminal(t *testing.T) {
	const hostile = "a\x1b[2J\r\u009b\u202e\x7f\x00\xffz"
	batch := batchOf(t, testColumn{hostile, "string", []string{hostile}})
	for _, name := range render.Formats() {
		got := printed(t, batch, render.Options{Format: render.Format(name), Terminal: true, Header: true})
		if strings.ContainsAny(got, "\x1b\r\u009b\u202e\x7f\x00") || strings.Contains(got, "\xff") {
			t.Errorf("%s printed %q", name, got)
		}
	}
	wantText(t, render.Escape(hostile), `a\x1b[2J\r\u009b\u202e\x7f\x00\xffz`)
	wantText(t, printed(t, batch, render.Options{Format: render.TSV}), hostile+"\n")
}

func TestCSVAndJSONParseBackToTheSameText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	alphabet := []rune("a ,\"\\\n\t\x01\u0085é日😀")
	values := make([]string, 500)
	for i := range values {
		for range 1 + random.IntN(6) {
			values[i] += string(alphabet[random.IntN(len(alphabet))])
		}
	}
	batch := batchOf(t, testColumn{"s", "string", values})
	records, err := csv.NewReader(strings.NewReader(printed(t, batch, render.Options{Format: render.CSV}))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	objects := json.NewDecoder(strings.NewReader(printed(t, batch, render.Options{Format: render.JSON})))
	for i, want := range values {
		var object struct{ S string }
		if err := objects.Decode(&object); err != nil || object.S != want || records[i+1][0] != want {
			t.Fatalf("row %d: JSON %q (%v), CSV %q; want %q", i, object.S, err, records[i+1][0], want)
		}
	}
}

func TestJSONKeepsColumnsOfOneName(t *testing.T) {
	batch := batchOf(t,
		testColumn{"id", "int", []string{"1"}}, testColumn{"id", "int", []string{"2"}}, testColumn{"id_2", "int", []string{"3"}})
	wantText(t, printed(t, batch, render.Options{Format: render.JSON}), `{"id":1,"id_3":2,"id_2":3}`+"\n")
}

func TestAnEmptyResultKeepsItsHeader(t *testing.T) {
	batch := batchOf(t, testColumn{"id", "int", nil})
	wantText(t, printed(t, batch, render.Options{Format: render.CSV}), "id\n")
	wantText(t, printed(t, batch, render.Options{Format: render.TSV}), "")
	wantText(t, printed(t, batch, render.Options{Format: render.Table}), "┌────┐\n│ id │\n├────┤\n└────┘\n")
}

func TestBarsAreScaledToTheLargestValue(t *testing.T) {
	batch := batchOf(t, testColumn{"rows", "bigint", []string{"1000000", "500000", "1", "0", ""}})
	wantText(t, printed(t, batch, render.Options{Format: render.Table, Bars: "rows"}), `
┌─────────┬──────────────────────────┐
│    rows │                          │
├─────────┼──────────────────────────┤
│ 1000000 │ ████████████████████████ │
│  500000 │ ████████████             │
│       1 │ ▏                        │
│       0 │                          │
│    NULL │                          │
└─────────┴──────────────────────────┘
`)
}

type closedPipe struct{}

func (closedPipe) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestAnEndlessResultStopsWhenItsReaderLeaves(t *testing.T) {
	batch := batchOf(t, testColumn{"id", "int", []string{"1", "2"}})
	for _, name := range render.Formats() {
		endless := column.NewReader(batch.Schema(), func() (arrow.Record, error) {
			batch.Retain()
			return batch, nil
		}, nil)
		if _, err := render.Rows(closedPipe{}, endless, render.Options{Format: render.Format(name)}); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAQueryThatFailsAtOncePrintsNothing(t *testing.T) {
	failure := errors.New("division by zero")
	schema := batchOf(t, testColumn{"id", "int", nil}).Schema()
	rows := column.NewReader(schema, func() (arrow.Record, error) { return nil, failure }, nil)
	var out strings.Builder
	if _, err := render.Rows(&out, rows, render.Options{Format: render.CSV}); !errors.Is(err, failure) || out.Len() > 0 {
		t.Errorf("printed %q, returned %v", out.String(), err)
	}
}

func TestTableFitsTheScreen(t *testing.T) {
	batch := batchOf(t,
		testColumn{"note", "string", []string{strings.Repeat("ab", 12), strings.Repeat("日", 10)}},
		testColumn{"n", "bigint", []string{"1234567890123456789", ""}})
	wantText(t, printed(t, batch, render.Options{Format: render.Table, Width: 43}), `
┌───────────────────┬─────────────────────┐
│ note              │                   n │
├───────────────────┼─────────────────────┤
│ ababababababababa │ 1234567890123456789 │
│ bababab           │                     │
│ 日日日日日日日日  │                NULL │
│ 日日              │                     │
└───────────────────┴─────────────────────┘
`)
	// Where it cannot fit, wrapping would only add to the mess.
	wantText(t, printed(t, batch, render.Options{Format: render.Table, Width: 30}), printed(t, batch, render.Options{Format: render.Table}))
}
