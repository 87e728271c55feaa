package columnar_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/skeplake/skep/internal/data/types"
	"github.com/skeplake/skep/internal/format/arrowipc"
	"github.com/skeplake/skep/internal/format/columnar"
	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/internal/testkit/columntest"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

// saveWithPython runs Python with a new folder as its last argument, and returns that folder.
func saveWithPython(t *testing.T, args ...string) string {
	t.Helper()
	dir := t.TempDir()
	if out, err := exec.CommandContext(t.Context(), testenv.Python(t), append(args, dir)...).CombinedOutput(); err != nil {
		t.Fatalf("python: %v\n%s", err, out)
	}
	return dir
}

func contentOf(t *testing.T, path string) *bytes.Reader {
	t.Helper()
	data, err := os.ReadFile(path)
	testenv.Check(t, err)
	return bytes.NewReader(data)
}

func open(t *testing.T, path string) (columnar.File, error) {
	t.Helper()
	data := contentOf(t, path)
	if strings.HasSuffix(path, ".parquet") {
		return decode.Open(data, data.Size())
	}
	return arrowipc.OpenFile(t.Context(), data, data.Size())
}

// read returns the values of some columns of a file, or of all.
func read(t *testing.T, path string, indexes ...int) ([][]string, error) {
	t.Helper()
	file, err := open(t, path)
	if err != nil {
		return nil, err
	}
	wanted := columnar.All(file)
	if indexes != nil {
		wanted = nil
		for _, i := range indexes {
			wanted = append(wanted, columnar.Wanted{Index: i})
		}
	}
	rows, err := file.ReadColumns(t.Context(), wanted, columnar.Options{})
	if err != nil {
		return nil, err
	}
	return valuesOf(rows)
}

func valuesOf(rows array.RecordReader) ([][]string, error) {
	defer rows.Release()
	columns := make([][]string, rows.Schema().NumFields())
	for rows.Next() {
		for i, arr := range rows.Record().Columns() {
			columns[i] = append(columns[i], columntest.Values(arr)...)
		}
	}
	return columns, rows.Err()
}

func TestRandomNestedColumnsReadBackHoweverTheyAreSaved(t *testing.T) {
	dir := saveWithPython(t, filepath.Join("testdata", "random_nested.py"))
	paths, err := filepath.Glob(filepath.Join(dir, "*.*.*"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no files: %v", err)
	}
	for _, path := range paths {
		name := filepath.Base(path)
		number, _, _ := strings.Cut(name, ".")
		reference, err := ipc.NewReader(contentOf(t, filepath.Join(dir, number+".want")))
		testenv.Check(t, err)
		want, err := valuesOf(reference)
		testenv.Check(t, err)
		if got, err := read(t, path); err != nil || !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%s gives other rows: %v", name, err)
		}
		if got, err := read(t, path, 3, 1); err != nil || !slices.EqualFunc(got, [][]string{want[3], want[1]}, slices.Equal) {
			t.Errorf("two columns of %s give other rows: %v", name, err)
		}
	}
}

const saveSpecialCases = `
import sys, uuid
import duckdb, pyarrow as pa, pyarrow.parquet as pq
def save(name, formats, **columns):
    table = pa.table(columns)
    if "parquet" in formats:
        pq.write_table(table, f"{sys.argv[1]}/{name}.parquet")
    if "arrow" in formats:
        options = pa.ipc.IpcWriteOptions(compression="zstd")
        with pa.ipc.new_file(f"{sys.argv[1]}/{name}.arrow", table.schema, options=options) as out:
            out.write_table(table)
second = pa.array([False, True])
nanos = lambda *values: pa.array(values, pa.timestamp("ns"))
save("others", "arrow",
     interval=pa.array([(1, 2, 3), None], pa.month_day_nano_interval()),
     dense=pa.UnionArray.from_dense(pa.array([0, 1], "int8"), pa.array([0, 0], "int32"), [pa.array([1]), pa.array(["x"])]),
     sparse=pa.UnionArray.from_sparse(pa.array([0, 0], "int8"), [pa.array(["x", "y"], pa.string_view())]),
     runs=pa.RunEndEncodedArray.from_arrays([2], ["x"]), empty=pa.array([{}, {}], pa.struct([])),
     inner=pa.array([[(1, 2, 3)], None], pa.list_(pa.month_day_nano_interval())),
     fine=nanos(1, 2).dictionary_encode(), n=[1, 2])
duckdb.sql(f"""COPY (SELECT INTERVAL 1 DAY AS interval, [INTERVAL 1 DAY] AS "inner", n FROM range(1, 3) t(n))
               TO '{sys.argv[1]}/others.parquet'""")
save("fixed", "arrow parquet", v=pa.array([[[1, None], [3, 4]], [], [[5, 6]]], pa.list_(pa.list_(pa.int32(), 2))))
save("inner", "arrow parquet", v=pa.StructArray.from_arrays([
    pa.array([uuid.UUID(int=1).bytes], pa.uuid()), pa.array([[1500, None]], pa.list_(pa.duration("ms"))),
    pa.array([[("k", 61)]], pa.map_(pa.string(), pa.time32("s"))), pa.array([[None]]),
], ["id", "waits", "times", "void"]))
save("hidden", "arrow",
     member=pa.StructArray.from_arrays([pa.ListArray.from_arrays([0, 1, 2], nanos(0, 1))], ["l"], mask=second),
     fixed=pa.FixedSizeListArray.from_arrays(nanos(0, 1), 1, mask=second),
     gap=pa.ListViewArray.from_arrays([2, 0], [1, 1], nanos(0, 1, 0)),
     entry=pa.MapArray.from_arrays([0, 1, 2], ["j", "k"], nanos(0, 1), mask=second))
save("shown", "arrow parquet", v=pa.array([[], None, [{"at": 0}, {"at": 1}]], pa.list_(pa.struct({"at": pa.timestamp("ns")}))))
`

func TestSpecialCases(t *testing.T) {
	dir := saveWithPython(t, "-c", saveSpecialCases)
	const (
		fixed = "[[[[1 NULL] [3 4]] [] [[5 6]]]]"
		inner = "[[{00000000-0000-0000-0000-000000000001 [PT1.5S NULL] [{k 00:01:01}] [NULL]}]]"
		shown = "row 3, column v: field element.at: 1970-01-01 00:00:00.000000001 has nanoseconds"
		epoch = "1970-01-01 00:00:00Z"
	)
	for _, c := range []struct {
		file    string
		columns []int
		want    string
	}{
		{"others.arrow", []int{7}, "[[1 2]]"},
		{"others.arrow", []int{0}, "column interval: the type INTERVAL is not supported"},
		{"others.arrow", []int{4}, "column empty: the type STRUCT with no fields is not supported"},
		{"others.arrow", []int{5}, "column inner: field element: the type INTERVAL is not supported"},
		{"others.parquet", []int{2}, "[[1 2]]"},
		{"others.parquet", []int{1}, "column inner: field element: the type INTERVAL is not supported"},
		{"fixed.arrow", nil, fixed},
		{"fixed.parquet", nil, fixed},
		{"inner.arrow", nil, inner},
		{"inner.parquet", nil, inner},
		{"hidden.arrow", nil, strings.ReplaceAll("[[{[@]} NULL] [[@] NULL] [[@] [@]] [[{j @}] NULL]]", "@", epoch)},
		{"shown.arrow", nil, shown},
		{"shown.parquet", nil, shown},
	} {
		values, err := read(t, filepath.Join(dir, c.file), c.columns...)
		got := fmt.Sprint(values)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("columns %v of %s give %s; want %s", c.columns, c.file, got, c.want)
		}
	}
}

func TestATargetReachesIntoNestedTypes(t *testing.T) {
	file, err := open(t, filepath.Join(saveWithPython(t, "-c", saveSpecialCases), "inner.parquet"))
	testenv.Check(t, err)
	for target, want := range map[string]string{
		"struct<ID:binary>":           "struct<id:binary,waits:array<string>,times:map<string,string>,void:array<void>>",
		"struct<waits:array<bigint>>": "field waits.element: a duration loads as a string",
	} {
		parsed, err := types.Parse(target)
		testenv.Check(t, err)
		if got, err := file.Columns()[0].TypeFor(parsed); got.String() != want && !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("for %s: got %s, %v; want %s", target, got, err, want)
		}
	}
}
