package table_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/testkit/memstore"
	tt "github.com/skeplake/skep/internal/testkit/tabletest"
	"github.com/skeplake/skep/internal/testkit/testenv"
	"github.com/skeplake/skep/table"
)

func TestOverwriteReplacesOnlyTouchedPartitions(t *testing.T) {
	f := newFixture(t, "1|a", "2|b")
	for i := range 3 {
		f.append(fmt.Sprint(10+i, "|a"))
	}
	got := f.overwrite("3|a", "4|c")
	f.want("3|a", "2|b", "4|c")
	want := table.Result{Version: 5, Rows: 2, RowsRemoved: 4, Untouched: 1, FilesAdded: 2, FilesRemoved: 4, Changes: []table.Change{
		{Key: table.Key{"a"}, Name: "k=a", Replaced: true, RowsBefore: 4, RowsAfter: 1},
		{Key: table.Key{"c"}, Name: "k=c", New: true, RowsAfter: 1},
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v; want %+v", got, want)
	}
}

func TestOverwriteTellsApartKeysThatShareAPrefix(t *testing.T) {
	const columns = "n int, state int, year int"
	tbl := tt.Create(t, memstore.New(), columns, "state", "year")
	for _, row := range []string{"1|15|2018", "2|15|2019", "3|1|52018"} {
		tt.Must(tbl.Overwrite(t.Context(), tt.Rows(t, columns, row), table.WriteOptions{}))(t)
	}
	tt.WantRows(t, tbl, "1|15|2018", "2|15|2019", "3|1|52018")

	opts := table.WriteOptions{Mode: table.OverwriteAll, Partition: map[string]string{"STATE": "015"}}
	tt.Must(tbl.Overwrite(t.Context(), tt.Rows(t, "n int, year int", "4|2020"), opts))(t)
	tt.WantRows(t, tbl, "4|15|2020", "3|1|52018")
}

func TestOverwriteWithoutRows(t *testing.T) {
	store := tt.Local(t)
	f := fixtureOn(t, store, "1|a", "2|b")
	if got := f.overwrite(); got.Version != 1 || len(got.Changes) > 0 {
		t.Errorf("a dynamic overwrite with no rows gave %+v", got)
	}
	for _, key := range []string{"a", "new"} {
		tt.Must(f.Overwrite(t.Context(), tt.Rows(t, "n int"), table.WriteOptions{Partition: map[string]string{"k": key}}))(t)
	}
	f.want("2|b")
	tt.WantPartitions(t, f.Table, "k=a", "k=b", "k=new")
	tt.Must(os.Stat(filepath.Join(store.Location(), "k=new")))(t)

	tt.Must(f.Overwrite(t.Context(), tt.Rows(t, keyed, "3|c"), table.WriteOptions{Mode: table.OverwriteAll}))(t)
	tt.WantPartitions(t, f.Table, "k=c")

	plain := tt.Create(t, memstore.New(), keyed)
	tt.Must(plain.Append(t.Context(), tt.Rows(t, keyed, "1|a"), table.WriteOptions{}))(t)
	tt.Must(plain.Overwrite(t.Context(), tt.Rows(t, keyed), table.WriteOptions{}))(t)
	tt.WantRows(t, plain)
}

func TestAwkwardKeysStayDistinctAndInsideTheTable(t *testing.T) {
	var rows []string
	for i, key := range []string{"a", "A", "a/", "/a", "a?", "aé", "a%2F", "..", "../..", "a.", "__0x41__", "NULL", "null", " ", "a b", "a+b", "x\ny", tt.Null} {
		rows = append(rows, fmt.Sprint(i, "|", key))
	}
	f := fixtureOn(t, tt.Local(t), rows...)
	f.want(rows...)
	if got := len(f.snapshot().Partitions()); got != len(rows) {
		t.Errorf("%d keys made %d partitions", len(rows), got)
	}
	f.wantDataFiles(len(rows))
}

func TestEmptyAndNullKeysShareAPartition(t *testing.T) {
	f := newFixture(t, "1|", `2|\N`, "3|a")
	tt.WantPartitions(t, f.Table, "k=__HIVE_DEFAULT_PARTITION__", "k=a")
	if got := tt.Must(tt.Scan(t, f.snapshot(), table.ScanOptions{Partitions: only("")}))(t); !slices.Equal(got, []string{`1|\N`, `2|\N`}) {
		t.Errorf("the null partition has %q", got)
	}
	f.overwrite(`4|\N`)
	f.want(`4|\N`, "3|a")
}

func TestEqualKeysSpeltDifferentlyAreOnePartition(t *testing.T) {
	tbl := tt.Create(t, memstore.New(), "n int, price decimal(10,2)", "price")
	tt.Must(tbl.Append(t.Context(), tt.Rows(t, "n int, price string", "1|1.5", "2|1.50", "3|0"), table.WriteOptions{}))(t)
	tt.WantPartitions(t, tbl, "price=0.00", "price=1.50")
}

func TestColumnsMatchByNameAndCastWithoutLoss(t *testing.T) {
	tbl := tt.Create(t, memstore.New(), "id bigint, price decimal(6,2), note string, k date", "k")
	tt.Must(tbl.Append(t.Context(), tt.Rows(t, "K string, PRICE int, id smallint", "2026-03-01|7|1"), table.WriteOptions{}))(t)
	tt.WantRows(t, tbl, `1|7.00|\N|2026-03-01`)
}

func TestRefusedRowsLeaveNothingBehind(t *testing.T) {
	const columns = "n int!, code varchar(2), k string!"
	for _, c := range []struct {
		columns, row string
		want         []string
	}{
		{"n bigint, k string", "3000000000|a", []string{"row 2, column n", "3000000000"}},
		{"n double, k string", "1.5|a", []string{"row 2, column n"}},
		{"n int, k string", `\N|a`, []string{"row 2, column n", "NOT NULL"}},
		{"n int, k string", `1|`, []string{"row 2, column k", "NOT NULL"}},
		{"n int, k string", "1|\xff", []string{"column k", "UTF-8"}},
		{"n int, k string", "1|__HIVE_DEFAULT_PARTITION__", []string{"__HIVE_DEFAULT_PARTITION__"}},
		{"n int, k string, code string", "1|a|abc", []string{"row 2, column code", "abc"}},
		{"n int, k string, kode string", "1|a|b", []string{"no column kode", "did you mean code"}},
		{"n int, k string, N int", "1|a|1", []string{"two columns"}},
		{"n int, code string", "1|a", []string{"partition column k"}},
		{"k string", "a", []string{"column n", "NOT NULL"}},
	} {
		store := tt.Local(t)
		tbl := tt.Create(t, store, columns, "k")
		_, err := tbl.Append(t.Context(), tt.Rows(t, c.columns, "1|1|1", c.row), table.WriteOptions{})
		tt.WantError(t, err, c.want...)
		if left := tt.Must(os.ReadDir(store.Location()))(t); len(left) != 1 || len(tt.Keys(t, store, "")) != 1 {
			t.Errorf("%v left %v behind", err, left)
		}
	}
}

func TestNullInANotNullDecimalIsRefusedHoweverLate(t *testing.T) {
	for _, before := range []int{0, 1_000_000} {
		store := memstore.New()
		tbl, schema := tt.Create(t, store, "price decimal(12,2)!"), tt.Schema(t, "price decimal(12,2)")
		distinct := make([]decimal128.Num, before)
		for i := range distinct {
			distinct[i] = decimal128.FromI64(int64(i))
		}
		var batches []arrow.Record
		for _, arr := range []arrow.Array{column.FromValues(schema.Field(0).Type, distinct, nil), column.Nulls(schema.Field(0).Type, 1)} {
			batches = append(batches, array.NewRecord(schema, []arrow.Array{arr}, int64(arr.Len())))
		}
		_, err := tbl.Append(t.Context(), tt.Must(array.NewRecordReader(schema, batches))(t), table.WriteOptions{})
		if bad, ok := errors.AsType[*table.ValueError](err); !ok || bad.Column != "price" || bad.Row != int64(before) {
			t.Errorf("after %d values got %v", before, err)
		}
		if left := tt.Keys(t, store, ""); len(left) != 1 {
			t.Errorf("the store has %q", left)
		}
	}
}

func TestCommitFailsAfterAFailedWrite(t *testing.T) {
	f := newFixture(t)
	tx := f.pending(table.Append, "1|a")
	tt.WantError(t, tx.Write(t.Context(), tt.Rows(t, "n int"), table.WriteOptions{}), "partition column k")
	_, err := tx.Commit(t.Context())
	tt.WantError(t, err, "a write failed")
	f.want()
	f.wantDataFiles(0)
}

func TestCancelledCommitRemovesItsFiles(t *testing.T) {
	f := newFixture(t)
	tx := f.pending(table.Append, "1|a")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := tx.Commit(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("Commit() = %v", err)
	}
	f.wantDataFiles(0)
}

func TestWritesOfOneTransactionDoNotReplaceEachOther(t *testing.T) {
	f := newFixture(t, "1|a")
	tx := f.pending(table.OverwriteTouched, "2|a")
	testenv.Check(t, tx.Write(t.Context(), tt.Rows(t, keyed, "3|a"), table.WriteOptions{Mode: table.OverwriteTouched}))
	tt.Must(tx.Commit(t.Context()))(t)
	f.want("2|a", "3|a")
}

func TestAddColumnsGrowsTheSchemaInTheSameCommit(t *testing.T) {
	f := newFixture(t, "1|a")
	result := tt.Must(f.Append(t.Context(), tt.Rows(t, "at timestamp_ntz!, n int, k string", "2026-01-02 03:04:05|2|a"), table.WriteOptions{AddColumns: true}))(t)
	if result.Version != 2 {
		t.Errorf("the write made version %d", result.Version)
	}
	f.want(`1|\N|a`, "2|2026-01-02 03:04:05|a")
}

func TestDerivedKeysAreRememberedAndEnforced(t *testing.T) {
	store := memstore.New()
	tt.Create(t, store, "at timestamp", "day=to_date(at)")
	tbl := table.New(store)
	tt.Must(tbl.Append(t.Context(), tt.Rows(t, "at timestamp", "2026-03-01 23:59:59", tt.Null), table.WriteOptions{}))(t)
	tt.Must(tbl.Append(t.Context(), tt.Rows(t, "at timestamp, day date", "2026-03-02|2026-03-02"), table.WriteOptions{}))(t)
	tt.WantPartitions(t, tbl, "day=2026-03-01", "day=2026-03-02", "day=__HIVE_DEFAULT_PARTITION__")

	_, err := tbl.Append(t.Context(), tt.Rows(t, "at timestamp, day date", "2026-03-02|2026-03-03"), table.WriteOptions{})
	tt.WantError(t, err, "column day", "to_date(at)")
}

func TestTxnIsCommittedOnce(t *testing.T) {
	f := newFixture(t)
	write := func(version int64, row string) *table.Tx {
		tx := f.begin()
		testenv.Check(t, tx.Write(t.Context(), tt.Rows(t, keyed, row), table.WriteOptions{Txn: table.Txn{AppID: "app", Version: version}}))
		return tx
	}
	first, racing := write(2, "1|a"), write(2, "2|a")
	for i, tx := range []*table.Tx{first, racing} {
		if got := tt.Must(tx.Commit(t.Context()))(t); got.Skipped != (i == 1) {
			t.Errorf("commit %d gave %+v", i, got)
		}
	}
	for i := range 12 { // past a checkpoint
		f.alter(func(tx *table.Tx) error { return tx.SetProperties(map[string]string{"i": fmt.Sprint(i)}) })
	}
	f.Table = table.New(f.store)
	if got := tt.Must(write(1, "3|a").Commit(t.Context()))(t); !got.Skipped {
		t.Errorf("an older version gave %+v", got)
	}
	tt.Must(write(3, "4|a").Commit(t.Context()))(t)
	f.want("1|a", "4|a")
	f.wantDataFiles(2)
}

func TestScanProjectsAndPrunes(t *testing.T) {
	const columns = "k string, a int, j int, b string"
	store := memstore.New()
	tbl := tt.Create(t, store, columns, "j", "k")
	tt.Must(tbl.Append(t.Context(), tt.Rows(t, columns, "x|1|7|p", "y|2|8|q"), table.WriteOptions{}))(t)
	snapshot := tt.Must(tbl.Snapshot(t.Context()))(t)
	testenv.Check(t, store.Delete(t.Context(), snapshot.Files()[1].Path))
	for want, columns := range map[string][]string{"1|p|7|x": nil, "x|p|7|p": {"K", "b", "j", "b"}, "x": {"k"}, "": {}} {
		if got := tt.Must(tt.Scan(t, snapshot, table.ScanOptions{Columns: columns, Partitions: only("7")}))(t); !slices.Equal(got, []string{want}) {
			t.Errorf("the columns %q gave %q; want %q", columns, got, want)
		}
	}
	_, err := tt.Scan(t, snapshot, table.ScanOptions{Columns: []string{"a"}})
	tt.WantError(t, err, "j=8/k=y/skep-", "missing")
}

func TestTxnNeedsAnAppID(t *testing.T) {
	f := newFixture(t)
	_, err := f.Append(t.Context(), tt.Rows(t, keyed, "1|a"), table.WriteOptions{Txn: table.Txn{Version: 3}})
	tt.WantError(t, err, "no AppID")
	f.want()
}

func TestOptionsThatACallCannotHonourAreErrors(t *testing.T) {
	type row struct {
		N int32
		K string
	}
	f := newFixture(t, "1|a")
	for want, opts := range map[string]table.WriteOptions{
		"call Overwrite": {Mode: table.OverwriteAll},
		"contradict":     {V1Encodings: true, V2Encodings: true},
		"kept by skep":   {Txn: table.Txn{AppID: "skep.vacuum.version"}},
		`"lzma"`:         {Compression: "lzma"},
	} {
		_, err := table.AppendRows(t.Context(), f.Table, []row{{2, "b"}}, opts)
		tt.WantError(t, err, want)
	}
	_, err := table.OverwriteRows(t.Context(), f.Table, []row{{2, "b"}}, table.WriteOptions{Mode: 7})
	tt.WantError(t, err, "7 is not a Mode")
	_, err = f.CommitFragments(t.Context(), nil, 7)
	tt.WantError(t, err, "7 is not a Mode")
	_, err = f.Optimize(t.Context(), table.OptimizeOptions{Compression: "lzma"})
	tt.WantError(t, err, `"lzma"`)
	_, err = table.Collect(table.ScanRows[row](t.Context(), f.snapshot(), table.ScanOptions{Columns: []string{"n"}}))
	tt.WantError(t, err, "leave Columns nil")
	tt.Must(table.Collect(table.ScanRows[row](t.Context(), f.snapshot(), table.ScanOptions{Columns: []string{"K", "n"}})))(t)
	f.want("1|a")
}

func TestChangesForetellTheCommit(t *testing.T) {
	f := newFixture(t, "1|a", "2|a", "3|b")
	tx := f.pending(table.OverwriteTouched, "4|a", "5|c")
	foretold := tt.Must(tx.Changes())(t)
	if done := tt.Must(tx.Commit(t.Context()))(t).Changes; len(done) != 2 || !reflect.DeepEqual(foretold, done) {
		t.Errorf("Changes() = %+v, and the commit made %+v", foretold, done)
	}
}

func TestOpenOrCreateGivesRacingCallersOneTable(t *testing.T) {
	location := memstore.New().Location()
	def := table.Definition{Schema: tt.Schema(t, keyed), PartitionBy: []string{"k"}}
	var callers sync.WaitGroup
	for n := range 4 {
		callers.Go(func() {
			tbl, err := table.OpenOrCreate(t.Context(), location, def)
			if err == nil {
				_, err = tbl.Append(t.Context(), tt.Rows(t, keyed, fmt.Sprint(n, "|a")), table.WriteOptions{})
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	tt.WantRows(t, tt.Must(table.Open(t.Context(), location))(t), "0|a", "1|a", "2|a", "3|a")
	for want, other := range map[string]table.Definition{
		"partitioned by (k), not by ()": {Schema: def.Schema},
		"no column extra":               {Schema: tt.Schema(t, keyed+", extra int"), PartitionBy: def.PartitionBy},
		"n is int, not date":            {Schema: tt.Schema(t, "n date, k string"), PartitionBy: def.PartitionBy},
	} {
		_, err := table.OpenOrCreate(t.Context(), location, other)
		tt.WantError(t, err, want)
	}
}

func TestAReaderMayFillTheSameMemoryAgain(t *testing.T) {
	const batches, perBatch = 20, 20_000
	type row struct {
		N int64 `skep:"n"`
	}
	tbl, numbers, next := tt.Create(t, memstore.New(), "n bigint"), make([]int64, perBatch), int64(0)
	schema := tt.Must(table.SchemaOf[row]())(t)
	rows := column.NewReader(schema, func() (arrow.Record, error) {
		if next == batches*perBatch {
			return nil, io.EOF
		}
		for i := range numbers {
			numbers[i] = next
			next++
		}
		return array.NewRecord(schema, []arrow.Array{column.FromValues(arrow.PrimitiveTypes.Int64, numbers, nil)}, perBatch), nil
	}, nil)
	defer rows.Release()
	tt.Must(tbl.Append(t.Context(), rows, table.WriteOptions{}))(t)

	stored := tt.Must(table.Collect(table.ScanRows[row](t.Context(), tt.Must(tbl.Snapshot(t.Context()))(t), table.ScanOptions{})))(t)
	for i, r := range stored {
		if r.N != int64(i) || len(stored) != batches*perBatch {
			t.Fatalf("row %d of %d is %d", i, len(stored), r.N)
		}
	}
}
