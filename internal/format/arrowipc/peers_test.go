package arrowipc_test

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/skeplake/skep/internal/data/column"
	"github.com/skeplake/skep/internal/format/arrowipc"
	"github.com/skeplake/skep/internal/format/columnar"
	"github.com/skeplake/skep/internal/testkit/columntest"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

func open(ctx context.Context, data []byte) (array.RecordReader, error) {
	r, err := arrowipc.OpenFile(ctx, bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	return r.ReadColumns(ctx, columnar.All(r), columnar.Options{})
}

func openPipe(ctx context.Context, pipe io.Reader) (array.RecordReader, error) {
	r, err := arrowipc.OpenStream(ctx, pipe)
	if err != nil {
		return nil, err
	}
	return r.ReadColumns(ctx, columnar.All(r), columnar.Options{})
}

// content is the rows of a stream as text, with the size of its largest batch.
type content struct {
	rows    []string
	batches int
	largest int64
}

func drain(r array.RecordReader, err error) (c content, _ error) {
	if err != nil {
		return c, err
	}
	defer r.Release()
	for r.Next() {
		rec := r.Record()
		c.batches, c.largest = c.batches+1, max(c.largest, column.Size(rec))
		c.rows = append(c.rows, linesOf(rec)...)
	}
	return c, r.Err()
}

func linesOf(rec arrow.Record) []string {
	if rec.NumCols() == 1 && column.IsNested(rec.Column(0).DataType()) {
		return columntest.Values(rec.Column(0))
	}
	return columntest.BatchLines(rec, "|")
}

// writeVariants saves one table in many ways, and as "canonical" with the types that skep gives it.
const writeVariants = `
import decimal, sys
import numpy as np, polars as pl, pyarrow as pa
rng, out, n = np.random.default_rng(1), sys.argv[1], 3000
def some(values, type=None):
    return pa.array(values, type, mask=rng.random(n) < 0.2)
text = some(["é" * v + str(v) for v in rng.integers(0, 30, n)])
money = some([decimal.Decimal(int(v)) / 100 for v in rng.integers(-99999, 99999, n)], pa.decimal128(7, 2))
day, at = some(rng.integers(0, 99999, n, "i4"), pa.date32()), some(rng.integers(0, 2**31, n) * 10**6, pa.timestamp("us", "UTC"))
small = some(rng.integers(0, 200, n))
columns = {
    "flag": (some(rng.random(n) < 0.5), pa.bool_()), "row": (pa.array(np.arange(n)), pa.int64()),
    "u8": (small.cast("int16"), pa.uint8()), "u32": (small, pa.uint32()), "half": (small.cast("float32"), pa.float16()),
    "text": (text, pa.string()), "large": (text, pa.large_string()), "view": (text, pa.string_view()),
    "bytes": (text.cast("binary"), pa.binary_view()), "fixed": (some([rng.bytes(3) for _ in range(n)]), pa.binary(3)),
    "category": (text, pa.dictionary(pa.int8(), pa.string())),
    "d32": (money, pa.decimal32(7, 2)), "d64": (money, pa.decimal64(7, 2)), "d256": (money, pa.decimal256(7, 2)),
    "day": (day, pa.date64()), "seconds": (at, pa.timestamp("s", "Asia/Tokyo")), "micros": (at, pa.timestamp("us", "+02:00")),
    "nanos": (at, pa.timestamp("ns", "UTC")), "void": (pa.nulls(n), pa.null()),
}
def save(name, table, new, rows=None, **options):
    with new(f"{out}/{name}", table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=rows)
save("canonical", pa.table({name: values for name, (values, _) in columns.items()}), pa.ipc.new_stream)
t = pa.table({name: values.cast(type) for name, (values, type) in columns.items()})
for kind, new in ("arrow", pa.ipc.new_file), ("arrows", pa.ipc.new_stream):
    for codec in None, "lz4", "zstd":
        save(f"{codec}.{kind}", t, new, compression=codec)
        save(f"{codec}-tiny.{kind}", t, new, 37, compression=codec)
    save(f"legacy.{kind}", t, new, use_legacy_format=True)
at = t.schema.get_field_index("category")
recoded = lambda start: text.slice(start, 500).dictionary_encode()
save("replaced.arrows", t.set_column(at, "category", pa.chunked_array(map(recoded, range(0, n, 500)))), pa.ipc.new_stream)
grown = lambda start: text.slice(0, start + 20).dictionary_encode().slice(start)
save("deltas.arrows", t.set_column(at, "category", pa.chunked_array(map(grown, range(0, n, 20)))), pa.ipc.new_stream, emit_dictionary_deltas=True)
frame = pl.from_arrow(t.set_column(t.schema.get_field_index("d256"), "d256", money)).with_columns(pl.col("day").cast(pl.Date))
frame.write_ipc(f"{out}/polars.arrow")
frame.write_ipc_stream(f"{out}/polars.arrows", compression="zstd")
`

func TestEveryWayOfSavingGivesTheSameRows(t *testing.T) {
	dir := t.TempDir()
	if out, err := exec.CommandContext(t.Context(), testenv.Python(t), "-c", writeVariants, dir).CombinedOutput(); err != nil {
		t.Fatalf("python: %v\n%s", err, out)
	}
	canonical, err := os.ReadFile(filepath.Join(dir, "canonical"))
	testenv.Check(t, err)
	want, err := drain(ipc.NewReader(bytes.NewReader(canonical)))
	testenv.Check(t, err)
	paths, err := filepath.Glob(filepath.Join(dir, "*.arrow*"))
	testenv.Check(t, err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		testenv.Check(t, err)
		got, err := drain(open(t.Context(), data))
		if err != nil || len(got.rows) != 3000 || !slices.Equal(got.rows, want.rows) {
			t.Errorf("%s gives %d rows, not the saved ones: %v", filepath.Base(path), len(got.rows), err)
		}
	}
}
