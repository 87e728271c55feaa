// Package parquet_test loads public Parquet files with the real command.
package parquet_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/testkit/testenv"
)

// sameRows compares a file and the table made of it, both as pyarrow reads them.
const sameRows = `
import pathlib, sys
import pyarrow as pa, pyarrow.parquet as pq
for path in map(pathlib.Path, sys.argv[2:]):
    stored = pq.ParquetFile(path, coerce_int96_timestamp_unit="us")
    want = stored.read()
    for i, leaf in enumerate(stored.schema):
        if leaf.physical_type == "INT96":  # an instant, though pyarrow gives it no zone
            want = want.set_column(i, leaf.name, want[i].cast(pa.timestamp("us", "UTC")))
    (written,) = (pathlib.Path(sys.argv[1]) / path.name / "t").glob("*.parquet")
    got = pq.read_table(written)
    assert got.column_names == [name.lower() for name in want.column_names], path
    for mine, theirs in zip(got.columns, want.columns):
        assert mine.type == theirs.type or theirs.type == "uint64", (path, mine.type, theirs.type)
        assert repr(mine.cast(theirs.type).to_pylist()) == repr(theirs.to_pylist()), path
`

func TestPublicFilesLoadWithTheValuesThatPyarrowReads(t *testing.T) {
	// The last value of that file is in the year 290000.
	loadAndCompare(t, testenv.Data(t, "parquet"), sameRows, "int96_from_spark.parquet", "row 6, column a")
}

// loadAndCompare loads each file of a folder, and has a script check the tables. One file must be refused.
func loadAndCompare(t *testing.T, folder, script, refused, refusal string) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(folder, "*.parquet"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no files: %v", err)
	}
	python, skep, dir := testenv.Python(t), testenv.Binary(t), t.TempDir()
	args := []string{"-c", script, dir}
	for _, path := range paths {
		name := filepath.Base(path)
		out, err := exec.CommandContext(t.Context(), skep, "-w", filepath.Join(dir, name), "load", "t", path).CombinedOutput()
		switch {
		case name == refused:
			if err == nil || !strings.Contains(string(out), refusal) {
				t.Errorf("%s gives %v: %s", name, err, out)
			}
		case err != nil:
			t.Errorf("%s: %v: %s", name, err, out)
		default:
			args = append(args, path)
		}
	}
	if out, err := exec.CommandContext(t.Context(), python, args...).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// sameNestedRows is sameRows for nested files. DuckDB reads the one that pyarrow refuses.
const sameNestedRows = `
import pathlib, sys
import duckdb, pyarrow.parquet as pq
letters = lambda names: [name.lower().replace("_", "") for name in names]
def plain(value):  # fields are named in snake case, as columns are
    if isinstance(value, dict):
        return list(zip(letters(value), map(plain, value.values())))
    return type(value)(map(plain, value)) if isinstance(value, (list, tuple)) else value
for path in map(pathlib.Path, sys.argv[2:]):
    if path.name == "incorrect_map_schema.parquet":
        want = duckdb.sql(f"FROM '{path}'").to_arrow_table()
    else:
        want = pq.read_table(path)
    (written,) = (pathlib.Path(sys.argv[1]) / path.name / "t").glob("*.parquet")
    got = pq.read_table(written)
    assert letters(got.column_names) == letters(want.column_names), path
    for mine, theirs in zip(got.columns, want.columns):
        assert plain(mine.to_pylist()) == plain(theirs.to_pylist()), (path, mine.to_pylist(), theirs.to_pylist())
`

func TestPublicNestedFilesLoadWithTheValuesThatPyarrowReads(t *testing.T) {
	// That file has a timestamp in the year 52951.
	loadAndCompare(t, testenv.Data(t, "parquet", "nested"), sameNestedRows, "nested_structs.rust.parquet", "52951")
}
