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
	paths, err := filepath.Glob(testenv.Data(t, "parquet", "*.parquet"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no files: %v", err)
	}
	python, skep, dir := testenv.Python(t), testenv.Binary(t), t.TempDir()
	args := []string{"-c", sameRows, dir}
	for _, path := range paths {
		name := filepath.Base(path)
		out, err := exec.CommandContext(t.Context(), skep, "-w", filepath.Join(dir, name), "load", "t", path).CombinedOutput()
		switch {
		case name == "int96_from_spark.parquet": // its last value is in the year 290000
			if err == nil || !strings.Contains(string(out), "row 6, column a") {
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
