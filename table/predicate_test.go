package table_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/testkit/memstore"
	tt "github.com/skeplake/skep/internal/testkit/tabletest"
	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/table"
)

func TestScanGivesTheRowsOfAPredicateFromTheFilesThatMayHaveThem(t *testing.T) {
	f := newFixture(t, "1|a", "2|a", "7|b")
	f.append("5|a", tt.Null+"|a")
	for _, c := range []struct {
		where table.Predicate
		rows  string
		files int
	}{
		{table.Predicate{}, `1 2 5 \N 7`, 3},
		{table.Compare("N", ">", 1.5), "2 5 7", 3},
		{table.Compare("n", table.Equal, "5"), "5", 1},
		{table.Not(table.Compare("n", "<=", 5)), "7", 1},
		{table.In("n", 2, 3, 6, 8, 9, 10), "2", 1},
		{table.In[int]("n"), "", 0},
		{table.Not(table.In("n", 5, 7)), "1 2", 1},
		{table.IsNull("n"), `\N`, 1},
		{table.And(table.Compare("k", "=", "a"), table.Compare("n", ">=", 2)), "2 5", 2},
		{table.Or(table.InPartitions(only("b")), table.Compare("n", "<", 2)), "1 7", 2},
		{table.Not(table.Or(table.InPartitions(only("b")), table.IsNull("n"))), "1 2 5", 2},
	} {
		rows := tt.Must(tt.Scan(t, f.snapshot(), table.ScanOptions{Columns: []string{"n"}, Where: c.where}))(t)
		counted := tt.Must(tt.Scan(t, f.snapshot(), table.ScanOptions{Columns: []string{}, Where: c.where}))(t)
		files := tt.Must(f.snapshot().FilesWhere(c.where))(t)
		if got := strings.Join(rows, " "); got != c.rows || len(counted) != len(rows) || len(files) != c.files {
			t.Errorf("got %q, counted as %d, from %d files; want %q from %d", got, len(counted), len(files), c.rows, c.files)
		}
		// A delete trusts the same statistics to drop whole files unread.
		tx := f.begin()
		testenv.Check(t, tx.Delete(t.Context(), c.where))
		var left int64
		testenv.Check(t, column.EachBatch(tt.Must(tx.Scan(t.Context(), table.ScanOptions{}))(t), func(rec arrow.Record) error {
			left += rec.NumRows()
			return nil
		}))
		tx.Abort()
		if int(left) != 5-len(rows) {
			t.Errorf("deleting %q left %d rows of 5", c.rows, left)
		}
	}
}

func TestBadPredicatesAreErrors(t *testing.T) {
	f := newFixture(t, "1|a")
	for want, where := range map[string]table.Predicate{
		"no column nn; did you mean n": table.IsNull("nn"),
		"none of = <>":                 table.Not(table.Compare("n", "=>", 1)),
		"use IsNull":                   table.Compare("n", "=", nil),
		"cannot compare":               table.Compare("n", "=", time.Now()),
		"cannot be a parameter":        table.In("n", struct{}{}),
	} {
		_, err := tt.Scan(t, f.snapshot(), table.ScanOptions{Where: where})
		tt.WantError(t, err, want)
		tt.WantError(t, f.begin().DependOn(where), want)
	}
}

func TestScanSkipsRowGroupsAndKeepsPositions(t *testing.T) {
	type row struct {
		N int32 `parquet:"n"`
	}
	var file bytes.Buffer
	testenv.Check(t, parquet.Write(&file, []row{{10}, {11}, {20}, {21}, {30}, {31}}, parquet.MaxRowsPerRowGroup(2)))
	// The first row group is damaged, so a scan that works has not read it.
	clear(file.Bytes()[len("PAR1"):][:8])
	f := adopt(t, memstore.New(), keyed)
	testenv.Check(t, f.store.Put(t.Context(), "k=a/0", file.Bytes()))
	opts := table.ScanOptions{Columns: []string{table.FileColumn, table.PositionColumn, "n"}, Where: table.Compare("n", ">", 20)}
	if got := tt.Must(tt.Scan(t, f.snapshot(), opts))(t); !slices.Equal(got, []string{"k=a/0|3|21", "k=a/0|4|30", "k=a/0|5|31"}) {
		t.Errorf("got %q", got)
	}
	if _, err := tt.Scan(t, f.snapshot(), table.ScanOptions{}); err == nil {
		t.Error("the first row group is not damaged")
	}
}

func TestOtherWritersBoundsAreNotTakenAtTheirWord(t *testing.T) {
	long := strings.Repeat("m", 32)
	for _, c := range []struct {
		kind, least, most string
		may, mayNot       table.Predicate
	}{
		{"double", "1", "2", table.Compare("x", ">", 5), table.Compare("x", "=", 5)}, // it may have a NaN
		{"double", `"NaN"`, `"NaN"`, table.Compare("x", "=", 5), table.IsNull("x")},
		{"string", `"a"`, `"` + long + `"`, table.Compare("x", "=", long+"z"), table.Compare("x", ">", "n")},
		{"string", `"a"`, `"` + long + "\x7f" + `"`, table.Compare("x", ">", long+"é"), table.Compare("x", "<", "a")},
		{"timestamp", `"2026-03-01T09:00:00.000+01:00"`, `"2026-03-01T08:00:00.000Z"`,
			table.Compare("x", "=", "2026-03-01 08:00:00.000999"), table.Compare("x", ">=", "2026-03-01 08:00:00.001")},
		{"decimal(30,0)", "1", "1e22", table.Compare("x", "=", "10000000000000000000001"), table.IsNull("x")},
		{"bigint", "1", "9007199254740993", table.Compare("x", "=", int64(9007199254740993)), table.Compare("x", ">", int64(9007199254740993))},
		{"int", `"1"`, "null", table.Compare("x", "<", 0), table.IsNull("x")},
	} {
		store := memstore.New()
		tbl := tt.Create(t, store, "x "+c.kind)
		stats := fmt.Sprintf(`{"numRecords":2,"minValues":{"x":%s},"maxValues":{"x":%s},"nullCount":{"x":0}}`, c.least, c.most)
		entry := tt.Must(json.Marshal(map[string]any{"add": map[string]any{"path": "part-0.parquet", "size": 1, "stats": stats}}))(t)
		testenv.Check(t, store.Put(t.Context(), "_delta_log/00000000000000000001.json", entry))
		snapshot := tt.Must(tbl.Snapshot(t.Context()))(t)
		if may, mayNot := tt.Must(snapshot.FilesWhere(c.may))(t), tt.Must(snapshot.FilesWhere(c.mayNot))(t); len(may) != 1 || len(mayNot) != 0 {
			t.Errorf("%s with %s: %d files may match and %d may not; want 1 and 0", c.kind, stats, len(may), len(mayNot))
		}
	}
}

func TestAPredicateIsAReadSet(t *testing.T) {
	for other, conflicts := range map[string]bool{"5|a": false, "200|a": true, "200|new": true} {
		f := newFixture(t, "1|a")
		tx := f.pending(table.Append, "2|b")
		testenv.Check(t, tx.DependOn(table.Compare("n", ">", 100)))
		f.append(other)
		if _, err := tx.Commit(t.Context()); conflicts {
			wantConflict(t, err, "k="+strings.Split(other, "|")[1])
		} else {
			testenv.Check(t, err)
		}
	}
}

func TestOptimizeDoesNotVouchForKeysThatAnotherEngineDerived(t *testing.T) {
	type row struct {
		N int32 `parquet:"n"`
	}
	var file bytes.Buffer
	testenv.Check(t, parquet.Write(&file, []row{{3}}))
	store := memstore.New()
	tbl := tt.Create(t, store, "n int", "k=pmod(n, 2)")
	testenv.Check(t, store.Put(t.Context(), "k=0/part-0.parquet", file.Bytes())) // 3 belongs in k=1
	add := fmt.Sprintf(`{"add":{"path":"k=0/part-0.parquet","partitionValues":{"k":"0"},"size":%d}}`, file.Len())
	testenv.Check(t, store.Put(t.Context(), "_delta_log/00000000000000000001.json", []byte(add)))
	tt.Must(tbl.Append(t.Context(), tt.Rows(t, "n int", "2", "1", "5"), table.WriteOptions{}))(t)
	for range 2 {
		tt.Must(tbl.Optimize(t.Context(), table.OptimizeOptions{Full: true}))(t)
		snapshot := tt.Must(table.New(store).Snapshot(t.Context()))(t)
		if got := tt.Must(tt.Scan(t, snapshot, table.ScanOptions{Where: table.Compare("n", "=", 3)}))(t); !slices.Equal(got, []string{"3|0"}) {
			t.Errorf("got %q; want the other engine's row", got)
		}
		if files := tt.Must(snapshot.FilesWhere(table.Compare("n", "=", 2)))(t); len(files) != 1 {
			t.Errorf("%d files may have 2; want k=1 to be ruled out by its key", len(files))
		}
	}
}
