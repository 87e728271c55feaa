package decode_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/data/stats"
	"github.com/skeplake/skep/internal/format/parquet/decode"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

// toArrow saves what pyarrow reads from each Parquet file in one folder as an Arrow stream in another.
const toArrow = `
import pathlib, sys
import pyarrow as pa, pyarrow.parquet as pq
for path in pathlib.Path(sys.argv[1]).glob("*.parquet"):
    stored = pq.ParquetFile(path, coerce_int96_timestamp_unit="us")
    table = stored.read()
    for i, leaf in enumerate(stored.schema):
        if leaf.physical_type == "INT96":  # an instant, though pyarrow gives it no zone
            table = table.set_column(i, leaf.name, table[i].cast(pa.timestamp("us", "UTC")))
    with pa.ipc.new_stream(f"{sys.argv[2]}/{path.name}.arrows", table.schema) as out:
        out.write_table(table)
`

func python(t *testing.T, script string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Python(t), append([]string{"-c", script}, args...)...)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("python: %v\n%s", err, out)
	}
}

func matchPyarrow(t *testing.T, dir string, correct func(name string, want [][]string)) {
	t.Helper()
	streams := t.TempDir()
	python(t, toArrow, dir, streams)
	paths, err := filepath.Glob(filepath.Join(dir, "*.parquet"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no Parquet files in %s: %v", dir, err)
	}
	for _, path := range paths {
		name := filepath.Base(path)
		t.Run(name, func(t *testing.T) {
			reference, err := ipc.NewReader(bytes.NewReader(readFile(t, filepath.Join(streams, name+".arrows"))))
			testenv.Check(t, err)
			wantSchema, err := canonicalSchema(reference.Schema())
			testenv.Check(t, err)
			want, err := cells(reference)
			testenv.Check(t, err)
			correct(name, want)

			data := readFile(t, path)
			schema, got, err := readAll(t.Context(), data)
			testenv.Check(t, err)
			for i, field := range wantSchema.Fields() {
				if mine := schema.Field(i); mine.Name != field.Name || !arrow.TypeEqual(mine.Type, field.Type) {
					t.Errorf("column %d is %s, want %s", i, mine, field)
				}
			}
			sameCells(t, got, want)
			testenv.Check(t, decode.Check(bytes.NewReader(data), int64(len(data))))
		})
	}
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	testenv.Check(t, err)
	return data
}

func TestPublicFilesHoldWhatPyarrowReads(t *testing.T) {
	matchPyarrow(t, testenv.Data(t, "parquet"), func(name string, want [][]string) {
		if name == "int96_from_spark.parquet" { // pyarrow overflows on the last value
			last := column.FromValues(&arrow.TimestampType{Unit: arrow.Microsecond}, []int64{9089380393200000000}, nil)
			want[0][5] = texts(last)[0]
		}
	})
}

const writeVariants = `
import decimal, sys
import duckdb, numpy as np, polars as pl, pyarrow as pa, pyarrow.parquet as pq
rng, out = np.random.default_rng(1), sys.argv[1]
def table(n):
    def some(values, type=None):
        return pa.array(values, type, mask=rng.random(n) < 0.2)
    ints = lambda dtype: some(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, n, dtype))
    decimals = lambda p: some([decimal.Decimal(f"{int(v) * 10 ** (p - 5)}e-2") for v in rng.integers(-99999, 99999, n)], pa.decimal128(p, 2))
    columns = {np.dtype(t).name: ints(t) for t in "i1 i2 i4 i8 u1 u2 u4 u8".split()}
    columns |= {f"decimal{p}": decimals(p) for p in (5, 18, 19, 38)}
    return pa.table(columns | {
        "flag": some(rng.random(n) < 0.5), "single": some(rng.random(n, "f4")), "double": some(rng.random(n)),
        "text": some(["é" * v + str(v) for v in rng.integers(0, 60, n)]), "bytes": some([rng.bytes(v) for v in rng.integers(0, 9, n)]),
        "fixed": some([rng.bytes(3) for _ in range(n)], pa.binary(3)), "day": some(rng.integers(-9999, 99999, n, "i4"), pa.date32()),
        "millis": some(rng.integers(0, 2**40, n), pa.timestamp("ms", "UTC")), "nanos": some(rng.integers(0, 2**50, n) * 1000, pa.timestamp("ns")),
        "row": np.arange(n), "missing": pa.nulls(n, pa.string()),
    })
t = table(3000)
small = dict(data_page_size=700, write_batch_size=37, row_group_size=1700, write_page_checksum=True, store_schema=False)
for codec in "none snappy gzip brotli zstd lz4".split():
    for version in "1.0", "2.0":
        pq.write_table(t, f"{out}/{codec}-{version}.parquet", compression=codec, data_page_version=version, dictionary_pagesize_limit=2000, **small)
integers = ["int8", "int32", "int64", "uint32", "uint64", "row", "day"]
for encoding, names in {
    "DELTA_BINARY_PACKED": integers, "DELTA_LENGTH_BYTE_ARRAY": ["text", "bytes", "missing"], "RLE": ["flag"],
    "DELTA_BYTE_ARRAY": ["text", "bytes", "fixed", "decimal38"], "BYTE_STREAM_SPLIT": integers + ["single", "double", "fixed", "decimal19"],
}.items():
    pq.write_table(t, f"{out}/{encoding}.parquet", use_dictionary=False, column_encoding=dict.fromkeys(names, encoding), **small)
pq.write_table(t, f"{out}/int96.parquet", use_deprecated_int96_timestamps=True, store_decimal_as_integer=True, **small)
pq.write_table(t.slice(0, 0), f"{out}/empty.parquet")
pq.write_table(pa.table({"half": rng.random(99).astype("f2"), "void": pa.nulls(99)}), f"{out}/half.parquet")
pl.from_arrow(t).write_parquet(f"{out}/polars.parquet")
for version in "V1", "V2":
    duckdb.sql(f"COPY t TO '{out}/duckdb.{version}' (FORMAT parquet, PARQUET_VERSION {version})")
duckdb.sql(f"COPY t TO '{out}/duckdb.parquet'")
`

func TestFilesOfOtherWritersHoldWhatPyarrowReads(t *testing.T) {
	dir := t.TempDir()
	python(t, writeVariants, dir)
	matchPyarrow(t, dir, func(string, [][]string) {})

	// pyarrow cannot read the 33-bit deltas that DuckDB writes for 32-bit integers.
	_, want, err := readAll(t.Context(), readFile(t, filepath.Join(dir, "duckdb.V1")))
	testenv.Check(t, err)
	_, got, err := readAll(t.Context(), readFile(t, filepath.Join(dir, "duckdb.V2")))
	testenv.Check(t, err)
	sameCells(t, got, want)
}

func TestMissingStatisticsAreNotTakenForZero(t *testing.T) {
	f := open(t, readFile(t, testenv.Data(t, "parquet", "alltypes_plain.parquet")))
	got, err := f.Bounds(schemaOf(t, "id int"))
	if testenv.Check(t, err); got[0] != (stats.Column{}) {
		t.Errorf("got %+v, want no count and no bounds", got[0])
	}
}

func TestDamageToPublicFilesIsCaughtByChecks(t *testing.T) {
	paths, err := filepath.Glob(testenv.Data(t, "parquet", "*.parquet"))
	testenv.Check(t, err)
	nested, err := filepath.Glob(testenv.Data(t, "parquet", "nested", "*.parquet"))
	testenv.Check(t, err)
	rng, rounds := rand.New(rand.NewPCG(1, 2)), 100
	if testenv.Full() {
		rounds = 2000
	}
	for _, path := range append(paths, nested...) {
		whole := readFile(t, path)
		for range rounds {
			data := bytes.Clone(whole)
			for range 1 + rng.IntN(3) {
				data[rng.IntN(len(data))] ^= byte(1 + rng.IntN(255))
			}
			_ = survive(t, data)
		}
	}
}

// canonicalSchema returns schema with canonical types, keeping names and metadata.
func canonicalSchema(schema *arrow.Schema) (*arrow.Schema, error) {
	fields := schema.Fields()
	for i, field := range fields {
		t, err := column.TypeFor(field.Type)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", field.Name, err)
		}
		fields[i].Type = column.ArrowType(t)
	}
	return arrow.NewSchema(fields, nil), nil
}
