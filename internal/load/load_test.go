package load_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/load"
	"github.com/skeplake/skep/internal/testkit/columntest"
	"github.com/skeplake/skep/internal/warehouse"
	"github.com/skeplake/skep/table"
)

var name = warehouse.Name{Database: warehouse.DefaultDatabase, Table: "t"}

type fixture struct {
	*testing.T
	dir string
	w   *warehouse.Warehouse
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	dir := t.TempDir()
	w, err := warehouse.Open(t.Context(), dir, warehouse.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return fixture{T: t, dir: dir, w: w}
}

func by(keys ...string) load.Options { return load.Options{PartitionBy: keys} }

func (f fixture) try(text string, opts load.Options) (load.Result, error) {
	opts.Stdin = strings.NewReader(text)
	return load.Run(f.Context(), f.w, name, []string{"-"}, opts)
}

func (f fixture) load(text string, opts load.Options) load.Result {
	f.Helper()
	result, err := f.try(text, opts)
	if err != nil {
		f.Fatal(err)
	}
	return result
}

// refuses checks that a load fails as told and leaves every file as it was.
func (f fixture) refuses(text string, opts load.Options, parts ...string) {
	f.Helper()
	before := f.files()
	_, err := f.try(text, opts)
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			f.Errorf("got %v; want an error with %q", err, part)
		}
	}
	if after := f.files(); !slices.Equal(before, after) {
		f.Errorf("the files were %q, and are %q", before, after)
	}
}

func (f fixture) files() (paths []string) {
	_ = filepath.WalkDir(f.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	})
	return paths
}

func (f fixture) snapshot() *table.Snapshot {
	f.Helper()
	tbl, err := f.w.Table(f.Context(), name)
	if err != nil {
		f.Fatal(err)
	}
	snapshot, err := tbl.Snapshot(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	return snapshot
}

// holds compares the table's columns, and its distinct rows in sorted order.
func (f fixture) holds(count int, want ...string) {
	f.Helper()
	rows, err := f.snapshot().Scan(f.Context(), table.ScanOptions{})
	if err != nil {
		f.Fatal(err)
	}
	defer rows.Release()
	var columns []string
	for _, field := range rows.Schema().Fields() {
		columns = append(columns, field.Name+":"+column.TypeOf(field).String())
	}
	lines, err := columntest.Lines(rows, " ")
	slices.Sort(lines)
	got := append([]string{strings.Join(columns, " ")}, slices.Compact(slices.Clone(lines))...)
	if err != nil || len(lines) != count || !slices.Equal(got, want) {
		f.Errorf("the table has %d rows %q, %v; want %d %q", len(lines), got, err, count, want)
	}
}

func TestCreatesAppendsAndOverwrites(t *testing.T) {
	f := newFixture(t)
	f.load("Zip Code,Home State\n00501,NY\n90210,CA\n", by("Home State"))
	f.load("HOME_STATE;zipCode\nNY;10001\n", by("home_state"))
	f.holds(3, "zip_code:string home_state:string", "00501 NY", "10001 NY", "90210 CA")
	result := f.load(`{"zip_code":"10002","home_state":"NY"}`, load.Options{Write: overwrite.Write, Allowances: load.Allowances{AllowShrink: true}})
	f.holds(2, "zip_code:string home_state:string", "10002 NY", "90210 CA")
	if result.Version != 2 || result.Rows != 1 {
		t.Errorf("got %+v", result)
	}
}

func TestRefusalsChangeNothing(t *testing.T) {
	f := newFixture(t)
	f.refuses("", load.Options{}, "empty")
	f.refuses("id,shop\n1,2\n", by("shpo"), "did you mean shop?")
	f.refuses("id,shop\n1,2\n", by("day=to_date("), "--partition-by")
	f.refuses("id,shop\n1,2\n", by("abs(id)"), "name=abs(id)")
	f.refuses("id,shop\n1,2\n", by("r=rand()"), "rand")
	f.load("id,shop\n1,2\n", by("shop"))
	f.refuses("id,shop\n1,2\n", by("id"), "partitioned by shop, not by id")
	f.refuses("id\n1\n", load.Options{}, "standard input: line 1", "no column shop")
	f.refuses("id,shop,note\n1,2,x\n", load.Options{}, "line 1, column note", "--add-columns")
	f.refuses("id,shop\n"+strings.Repeat("1,2\n", 400_000)+"1.5,2\n", load.Options{}, "line 400002, column id", "1.5")
}

func TestNamesTheLineOfAValueThatTheTableRefuses(t *testing.T) {
	f := newFixture(t)
	id := column.Field("id", types.Of(types.Int))
	id.Nullable = false
	fields := []arrow.Field{id, column.Field("code", types.Type{Kind: types.Varchar, Length: 3}), column.Field("k", types.Of(types.String))}
	_, err := table.Create(t.Context(), filepath.Join(f.dir, "t"), table.Definition{Schema: arrow.NewSchema(fields, nil), PartitionBy: []string{"k"}})
	if err != nil {
		t.Fatal(err)
	}
	good := "Title\nid,code,k\n\n" + strings.Repeat("1,\"a\nb\",k\n", 150_000)
	f.refuses(good+",a,k\n", load.Options{}, "line 300004, column id")
	f.refuses(good+"1,long,k\n", load.Options{}, "line 300004, column code")
	f.refuses(good+"1,a,__HIVE_DEFAULT_PARTITION__\n", load.Options{}, "line 300004, column k")

	dir := t.TempDir()
	err = errors.Join(os.WriteFile(filepath.Join(dir, "a.csv"), []byte(good), 0o666),
		os.WriteFile(filepath.Join(dir, "b.json"), []byte("[\n{\"id\":1,\"k\":\"k\"},\n{\"k\":\"k\"}]"), 0o666))
	if err == nil {
		_, err = load.Run(t.Context(), f.w, name, []string{dir}, load.Options{})
	}
	if err == nil || !strings.Contains(err.Error(), "b.json: line 3, column id") {
		t.Errorf("got %v", err)
	}
}

func TestLateRowOnStandardInputLeavesOneCommitAndNoOtherFile(t *testing.T) {
	f := newFixture(t)
	opts, done, total := by("k"), int64(0), int64(0)
	opts.Progress = func(d, of int64) { done, total = d, of }
	text := "v,k\n" + strings.Repeat("1.50,a\n", 300_000) + "soon,b\n"
	f.load(text, opts)
	f.holds(300_001, "v:string k:string", "1.50 a", "soon b")
	if files := f.files(); len(files) != 3 || done != total || total != int64(len(text)) {
		t.Errorf("the files are %q, and progress ended at %d of %d", files, done, total)
	}
}

func TestAddsColumnsInTheSameCommit(t *testing.T) {
	f := newFixture(t)
	f.load("id\n1\n", load.Options{})
	result := f.load("id,Paid On\n2,31 Jan 2024\n", load.Options{Write: table.WriteOptions{AddColumns: true}})
	f.holds(2, "id:bigint paid_on:date", "1 NULL", "2 2024-01-31")
	if result.Version != 1 {
		t.Errorf("got version %d", result.Version)
	}
}

func TestTableRemembersDerivedKeys(t *testing.T) {
	f := newFixture(t)
	const header = "Placed At,Shop\n"
	f.load(header+"2024-01-31 10:00,ab\n", by("Day=to_date(`Placed At`),s=substr(Shop, 1, 1)"))
	f.load(header+"2024-02-01 10:00,cd\n", load.Options{})
	f.load(header+"2024-02-01 10:00,cd\n", by("day", "s = SUBSTR(shop,1,1)"))
	f.load("placed_at,shop,day\n2024-02-01 10:00,cd,2024-02-01\n", load.Options{})
	f.holds(4, "placed_at:timestamp shop:string day:date s:string", "2024-01-31 10:00:00 ab 2024-01-31 a", "2024-02-01 10:00:00 cd 2024-02-01 c")
	f.refuses(header+"2024-02-01 10:00,cd\n", by("day,s=substr(shop,1,2)"), "partitioned by")
	f.refuses("shop\nab\n", load.Options{}, "no column placed_at")
	f.refuses("placed_at,shop,day\n2024-02-01 10:00,cd,2024-02-02\n", load.Options{}, "line 2, column day")
}

func TestEmptyInputAddsNoRows(t *testing.T) {
	f := newFixture(t)
	f.load("a,k\n", by("k"))
	f.load("", load.Options{})
	f.load("[]", load.Options{})
	f.holds(0, "a:string k:string")
}

func race(n int, run func(i int)) {
	var racers sync.WaitGroup
	for i := range n {
		racers.Go(func() { run(i) })
	}
	racers.Wait()
}

func TestRacingCreatorsAllLand(t *testing.T) {
	for range 5 {
		f := newFixture(t)
		race(4, func(i int) {
			if _, err := f.try(fmt.Sprintf("id,k\n%d,a\n", i), by("k")); err != nil {
				t.Error(err)
			}
		})
		f.holds(4, "id:bigint k:string", "0 a", "1 a", "2 a", "3 a")
	}
}

func TestRacingRetriesLandOnce(t *testing.T) {
	f := newFixture(t)
	for version := range int64(3) {
		skipped := make([]bool, 4)
		race(4, func(i int) {
			result, err := f.try("id\n1\n", load.Options{Write: table.WriteOptions{Txn: table.Txn{AppID: "job", Version: version}}})
			if skipped[i] = result.Skipped; err != nil {
				t.Error(err)
			}
		})
		f.holds(int(version)+1, "id:bigint", "1")
		if n := len(slices.DeleteFunc(skipped, func(s bool) bool { return s })); n != 1 {
			t.Errorf("%d loads said that they had written version %d", n, version)
		}
	}
}

func TestStagingCreatesTheTableButShowsNoRows(t *testing.T) {
	f := newFixture(t)
	fragments := make([]*table.Fragment, 3)
	race(3, func(i int) {
		opts := by("k")
		opts.Stdin = strings.NewReader(fmt.Sprintf("id,k\n%d,a\n", i))
		var err error
		if fragments[i], _, err = load.Stage(t.Context(), f.w, name, []string{"-"}, opts); err != nil {
			t.Error(err)
		}
	})
	f.holds(0, "id:bigint k:string")
	tbl, err := f.w.Table(t.Context(), name)
	if err == nil {
		_, err = tbl.CommitFragments(t.Context(), fragments, table.Append)
	}
	if err != nil {
		t.Fatal(err)
	}
	f.holds(3, "id:bigint k:string", "0 a", "1 a", "2 a")
}

func TestArrowPipedToATableNeedsNoCopy(t *testing.T) {
	f := newFixture(t)
	f.load("id,k\n1,a\n", by("k"))
	type row struct {
		ID int32
		K  string
	}
	rows, err := table.NewReader(table.Infallible(slices.Values([]row{{2, "a"}, {3, "b"}})))
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Release()
	var stream strings.Builder
	w := ipc.NewWriter(&stream, ipc.WithSchema(rows.Schema()))
	rows.Next()
	if err := errors.Join(w.Write(rows.Record()), w.Close()); err != nil {
		t.Fatal(err)
	}
	for _, variable := range []string{"TMPDIR", "TMP"} {
		t.Setenv(variable, filepath.Join(f.dir, "absent"))
	}
	f.refuses(stream.String()[:stream.Len()-8], load.Options{}, "standard input", "end-of-stream")
	f.load(stream.String(), load.Options{})
	f.holds(3, "id:bigint k:string", "1 a", "2 a", "3 b")
}

func TestCancellingLeavesNothing(t *testing.T) {
	f := newFixture(t)
	ctx, cancel := context.WithCancel(t.Context())
	opts := load.Options{Stdin: strings.NewReader("a,b\n" + strings.Repeat("1,2\n", 2_000_000)), Progress: func(int64, int64) { cancel() }}
	if _, err := load.Run(ctx, f.w, name, []string{"-"}, opts); !errors.Is(err, context.Canceled) || len(f.files()) > 0 {
		t.Errorf("got %v and the files %q", err, f.files())
	}
}
