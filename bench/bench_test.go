package main

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/testkit/columntest"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

func pairs(a, b []int64, valid []byte) arrow.Record {
	long := arrow.PrimitiveTypes.Int64
	schema := arrow.NewSchema([]arrow.Field{{Name: "a", Type: long}, {Name: "b", Type: long, Nullable: true}}, nil)
	return array.NewRecord(schema, []arrow.Array{column.FromValues(long, a, nil), column.FromValues(long, b, valid)}, int64(len(a)))
}

func TestDigestIgnoresOnlyTheOrderOfRows(t *testing.T) {
	want := digestBatch(pairs([]int64{1, 2}, []int64{0, 4}, nil), nil, 0)
	if got := digestBatch(pairs([]int64{2, 1}, []int64{4, 0}, nil), nil, 0); got != want {
		t.Errorf("reordered rows have %v, want %v", got, want)
	}
	for name, got := range map[string]digest{
		"values that changed rows":    digestBatch(pairs([]int64{1, 2}, []int64{4, 0}, nil), nil, 0),
		"values that changed columns": digestBatch(pairs([]int64{0, 4}, []int64{1, 2}, nil), nil, 0),
		"a zero that became NULL":     digestBatch(pairs([]int64{1, 2}, []int64{0, 4}, []byte{0b10}), nil, 0),
		"another directory":           digestBatch(pairs([]int64{1, 2}, []int64{0, 4}, nil), nil, 1),
	} {
		if got == want {
			t.Errorf("the digest misses %s", name)
		}
	}
}

func TestDigestTellsANestedValueFromItsText(t *testing.T) {
	of := func(arr arrow.Array) digest {
		schema := arrow.NewSchema([]arrow.Field{{Name: "a", Type: arr.DataType()}}, nil)
		return digestBatch(array.NewRecord(schema, []arrow.Array{arr}, 1), nil, 0)
	}
	if of(columntest.FromJSON(t, "array<int>", `[[1]]`)) == of(columntest.FromJSON(t, "string", `["[1]"]`)) {
		t.Error("a writer could pass by storing JSON text")
	}
}

func TestReportComparesWithTheFastestPeer(t *testing.T) {
	res := result{benchCase: allCases()[1], Writers: []measurement{
		{Name: "skep", Seconds: 1, Bytes: 9e6, Files: 100, Partitions: 100},
		{Name: "duckdb", Seconds: 5, Bytes: 8e6},
		{Name: "polars", Seconds: 1.9, Bytes: 10e6},
		{Name: floorName, Seconds: 0.5},
	}}
	res.compare()
	r := report{Results: []result{res}}
	if tables := r.tables(); !strings.Contains(tables, "| 1.9× ") || !strings.Contains(tables, "| 8 MB ") {
		t.Errorf("want a ratio of 1.9, and the smaller output of a peer:\n%s", tables)
	}
	if tables := r.tables(); !strings.Contains(tables, "| 2.5×"+missed) || !strings.Contains(tables, "| 1.12"+missed) {
		t.Errorf("want the targets for time and size marked as missed:\n%s", tables)
	}
	var drawing struct {
		Lines []struct{} `xml:"polyline"`
	}
	if err := xml.Unmarshal([]byte(r.chart()), &drawing); err != nil || len(drawing.Lines) != 3 {
		t.Errorf("the chart has %d lines, and %v", len(drawing.Lines), err)
	}
}

func TestSmallRunRefreshesTheDocs(t *testing.T) {
	const beginMark, endMark = "<!-- begin results -->\n", "<!-- end results -->"
	const upserts = "<!-- begin upserts -->\nstale\n<!-- end upserts -->\n"
	dir := t.TempDir()
	c := config{only: "^(insert-100|upsert-vectors-100|nested-parquet|shape-two-level|startup-append)$", peers: "polars", python: testenv.Python(t), rows: 2000, runs: 1, out: dir, docs: dir}
	c.binary = testenv.Binary(t)
	page := filepath.Join(dir, "performance.md")
	if err := os.WriteFile(page, []byte(upserts+beginMark+"stale\n"+endMark+"\nafter"), 0o666); err != nil {
		t.Fatal(err)
	}
	if err := run(t.Context(), c); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(page)
	if s := string(text); strings.Contains(s, "stale") || !strings.Contains(s, "Two-level key") || !strings.HasSuffix(s, endMark+"\nafter") {
		t.Errorf("the page is now:\n%s", text)
	}
	var r report
	data, _ := os.ReadFile(filepath.Join(dir, "results.json"))
	if err := json.Unmarshal(data, &r); err != nil || len(r.Results) != 5 || r.Results[0].Writers[0].Files != 100 {
		t.Errorf("%v in %s", err, data)
	}
}

func TestWideAndSerialCasesRefreshTheirParts(t *testing.T) {
	dir := t.TempDir()
	page := filepath.Join(dir, "performance.md")
	const stale = "<!-- begin wide -->\nstale\n<!-- end wide -->\n<!-- begin serial -->\nstale\n<!-- end serial -->\n"
	testenv.Check(t, os.WriteFile(page, []byte(stale), 0o666))
	testenv.Check(t, run(t.Context(), config{
		only: "^(serial-csv|wide-small-(incremental|merge|scan|append|convert)-.*)$", peers: "polars",
		python: testenv.Python(t), binary: testenv.Binary(t), rows: 2000, runs: 1, out: dir, docs: dir,
	}))
	var r report
	data, _ := os.ReadFile(filepath.Join(dir, "results.json"))
	if err := json.Unmarshal(data, &r); err != nil || len(r.Results) != 7 {
		t.Fatalf("%v in %s", err, data)
	}
	if s := r.Results[0].Serial; len(s.Stages) == 0 || s.Total < max(s.Alone, s.Stages[0].Share)-0.001 || s.Total > 1.001 {
		t.Errorf("the serial share is %+v", s)
	}
	if text, _ := os.ReadFile(page); strings.Contains(string(text), "stale") || !strings.Contains(string(text), "| library ") {
		t.Errorf("the page is now:\n%s", text)
	}
}

func TestWritersMustAgreeOnTheirRows(t *testing.T) {
	h, err := newHarness(t.Context(), config{
		peers: "polars", python: testenv.Python(t), binary: testenv.Binary(t), rows: 2000, runs: 1, scratch: t.TempDir(),
	}, wideCases())
	testenv.Check(t, err)
	cases, err := selectCases("^wide-large-delete-sql$")
	testenv.Check(t, err)
	cases[0].skep = sql("delete from t where status = 404")
	if _, err := h.measure(t.Context(), cases); err == nil || !strings.Contains(err.Error(), "but should have") {
		t.Errorf("skep deleted other rows than its peer, and the error is %v", err)
	}
}

func TestOnlyAnOutclassedPeerRunsOnce(t *testing.T) {
	var entrants []*entrant
	for name, seconds := range map[string]float64{"skep": 9, floorName: 0.1, "polars": 2, "pyarrow": 3.9, "duckdb": 4.1} {
		run := func(context.Context, string) (outcome, error) { return outcome{seconds: seconds}, nil }
		startUp := &trial{root: t.TempDir(), result: result{benchCase: benchCase{Kind: startUp, library: (*trial).prepareScan}}}
		entrants = append(entrants, &entrant{contender: contender{name, run}, trial: startUp})
	}
	h := harness{config: config{runs: 3}}
	testenv.Check(t, h.race(t.Context(), entrants))
	for _, e := range entrants {
		if once := len(e.Runs) == 1; once != (e.name == "duckdb") {
			t.Errorf("%s ran %d times", e.name, len(e.Runs))
		}
	}
}

func TestStreamCasesRefreshOnlyTheirOwnParts(t *testing.T) {
	dir := t.TempDir()
	const others = "<!-- begin results -->\nloads\n<!-- end results -->\n"
	const stale = "<!-- begin streams -->\nstale\n<!-- end streams -->\n<!-- begin soak -->\nstale\n<!-- end soak -->\n"
	page := filepath.Join(dir, "performance.md")
	testenv.Check(t, os.WriteFile(page, []byte(others+stale), 0o666))
	for _, c := range []config{{only: "^stream-.*-100x4$", rows: 2000}, {only: "^soak-short$", rows: 75_000}} {
		c.runs, c.out, c.docs = 1, t.TempDir(), dir
		testenv.Check(t, run(t.Context(), c))
	}
	data, _ := os.ReadFile(page)
	if text := string(data); !strings.HasPrefix(text, others) || strings.Contains(text, "stale") ||
		!strings.Contains(text, "| Flat, by shop | 16 ") || !strings.Contains(text, "| 300 ") {
		t.Errorf("the page is now:\n%s", text)
	}
	if _, err := os.Stat(filepath.Join(dir, chartName)); err == nil {
		t.Error("a run without the chart's cases has replaced the chart")
	}
}

func TestSoakFailsOnWhatGrowsWithTheCommits(t *testing.T) {
	for name, grow := range map[string]func(s *sample, commits int){
		"":       func(*sample, int) {},
		"heap":   func(s *sample, commits int) { s.HeapBytes += uint64(500 * commits) },
		"live":   func(s *sample, commits int) { s.LiveFiles += commits / 50 },
		"stored": func(s *sample, commits int) { s.StoredFiles += commits },
	} {
		samples := make([]sample, soakSamples)
		for i := range samples {
			samples[i] = sample{HeapBytes: 3 << 20, LiveFiles: 40 + 30*(i%2), StoredFiles: 1500}
			grow(&samples[i], (i+1)*soakCommits/soakSamples)
		}
		if err := checkLevel(samples); (err == nil) != (name == "") || err != nil && !strings.Contains(err.Error(), name) {
			t.Errorf("with growth in %q: %v", name, err)
		}
	}
}
