package dataset_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skeplake/skep/internal/source/dataset"
	"github.com/skeplake/skep/internal/testkit/testenv"
)

// saveStored writes each of some columns, named v, as NAME.parquet and NAME.arrow.
const saveStored = `
import datetime as dt, sys, uuid
from decimal import Decimal as D
import pyarrow as pa, pyarrow.parquet as pq
one, noon = uuid.UUID("00112233-4455-6677-8899-aabbccddeeff").bytes, dt.datetime(2026, 3, 1, 12)
ids = pa.array([one, None], pa.uuid())
columns = {
    "seconds": pa.array([dt.time(9, 30), None], pa.time32("s")),
    "millis": pa.array([1500, 86_400_000], pa.int32()).view(pa.time32("ms")),
    "micros": pa.array([dt.time(23, 59, 59, 999999), dt.time()], pa.time64("us")),
    "nanos": pa.array([1, 10**10], pa.time64("ns")),
    "no_time": pa.array([0, -1], pa.int64()).view(pa.time64("us")),
    "uuid": ids,
    "wide": pa.array([D("1.5"), D("-0.001"), None, D(0), D("-12345678901234567890")], pa.decimal256(76, 38)),
    "whole": pa.array([D(100), D(-7)], pa.decimal256(50, 0)),
    "huge": pa.array([D(1), D("-1" + "0" * 40)], pa.decimal256(50, 2)),
    "wait_s": pa.array([2, -(2**63)], pa.duration("s")),
    "wait_ms": pa.array([2000, -250, None], pa.duration("ms")),
    "wait_ns": pa.array([2 * 10**9, 1], pa.duration("ns")),
    "zoned": pa.array([1772366400000000], pa.timestamp("us", "America/New_York")),
    "fine": pa.array([0, 1700000000122999907, -1, None], pa.timestamp("ns", "UTC")),
    "inner": pa.StructArray.from_arrays([ids, pa.array([[1500], None], pa.list_(pa.duration("ms")))], ["id", "waits"]),
    "inner_fine": pa.array([[], [0, 1000], None, [0, 1]], pa.list_(pa.timestamp("ns", "UTC"))),
}
for name, values in columns.items():
    table = pa.table({"v": values})
    pq.write_table(table, f"{sys.argv[1]}/{name}.parquet")
    with pa.ipc.new_file(f"{sys.argv[1]}/{name}.arrow", table.schema) as out:
        out.write_table(table)
int96 = dict(use_deprecated_int96_timestamps=True, store_schema=False)
pq.write_table(pa.table({"v": [noon]}), f"{sys.argv[1]}/int96.parquet", **int96)
pq.write_table(pa.table({"v": columns["fine"]}), f"{sys.argv[1]}/int96_fine.parquet", **int96)
with pq.ParquetWriter(f"{sys.argv[1]}/hive.parquet", pa.schema({"v": pa.timestamp("us")}), **int96) as out:
    out.write_table(pa.table({"v": [noon]}))
    out.add_key_value_metadata({"writer.time.zone": "Asia/Tokyo"})
`

func TestStoredTypesLoadWithoutLoss(t *testing.T) {
	dir := t.TempDir()
	if out, err := exec.CommandContext(t.Context(), testenv.Python(t), "-c", saveStored, dir).CombinedOutput(); err != nil {
		t.Fatalf("python: %v\n%s", err, out)
	}
	saved := func(extension, names string) files {
		all := files{}
		for name := range strings.FieldsSeq(names) {
			data, err := os.ReadFile(filepath.Join(dir, name+extension))
			testenv.Check(t, err)
			all[name+extension] = string(data)
		}
		return all
	}
	cut := dataset.Options{CutNanoseconds: true}
	as := func(typ string) dataset.Options { return dataset.Options{Types: []string{"v=" + typ}} }
	const (
		id       = "00112233-4455-6677-8899-aabbccddeeff"
		cutTimes = "v:timestamp\n1970-01-01 00:00:00\n2023-11-14 22:13:20.122999\n1969-12-31 23:59:59.999999\nNULL"
	)
	for _, extension := range []string{".parquet", ".arrow"} {
		in := func(names string) files { return saved(extension, names) }
		run(t, []example{
			{name: "times", files: in("micros millis nanos seconds"), want: "v:string\n23:59:59.999999\n00:00:00\n" +
				"00:00:01.5\n24:00:00\n00:00:00.000000001\n00:00:10\n09:30:00\nNULL"},
			{name: "nested", files: in("inner"), want: "v:struct<id:string,waits:array<string>>\n" +
				`{"id":"` + id + `","waits":["PT1.5S"]}` + "\n" + `{"id":null,"waits":null}`},
			{name: "not a time", files: in("no_time"), refusal: says("row 2", "-1us is not a time of day")},
			{name: "uuid", files: in("uuid"), want: "v:string\n" + id + "\nNULL"},
			{name: "uuid into bytes", files: in("uuid"), table: "v:binary",
				want: "v:binary\n\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff\nNULL"},
			{name: "wide decimal", files: in("wide"), want: "v:decimal(38,18)\n1.500000000000000000\n-0.001000000000000000\n" +
				"NULL\n0.000000000000000000\n-12345678901234567890.000000000000000000"},
			{name: "wide decimal with a type", files: in("wide"), opts: as("decimal(38,3)"),
				want: "v:decimal(38,3)\n1.500\n-0.001\nNULL\n0.000\n-12345678901234567890.000"},
			{name: "wide decimal into integers", files: in("whole"), table: "v:int", want: "v:int\n100\n-7"},
			{name: "wide decimal rounded", files: in("wide"), opts: as("decimal(38,2)"), refusal: says("row 2", "-0.001", "--type")},
			{name: "too wide", files: in("huge"), refusal: says("row 2", "does not fit decimal(38,2)", "--type", "string")},
			{name: "too wide as text", files: in("huge"), opts: as("string"), want: "v:string\n1\n-1" + strings.Repeat("0", 40)},
			{name: "durations", files: in("wait_ms wait_ns wait_s"),
				want: "v:string\nPT2S\n-PT0.25S\nNULL\nPT2S\nPT0.000000001S\nPT2S\n-PT9223372036854775808S"},
			{name: "duration into a number", files: in("wait_ms"), table: "v:bigint", refusal: says("duration", "unit (ms)", "--set")},
			{name: "zone", files: in("zoned"), table: "v:timestamp_ntz", refusal: says("column v", "zone", "--set")},
			{name: "nanoseconds", files: in("fine"), refusal: says("row 2", "--cut-nanoseconds")},
			{name: "nanoseconds cut", files: in("fine"), opts: cut, want: cutTimes},
			{name: "nanoseconds in a list", files: in("inner_fine"), refusal: says("row 4", "field element", "--cut-nanoseconds")},
		})
	}
	in := func(names string) files { return saved(".parquet", names) }
	run(t, []example{
		{name: "int96", files: in("int96"), want: "v:timestamp\n2026-03-01 12:00:00"},
		{name: "int96 into clock times", files: in("int96"), table: "v:timestamp_ntz", want: "v:timestamp_ntz\n2026-03-01 12:00:00"},
		{name: "int96 of Hive", files: in("hive"), want: "v:timestamp_ntz\n2026-03-01 21:00:00"},
		{name: "int96 nanoseconds", files: in("int96_fine"), refusal: says("row 2", "--cut-nanoseconds")},
		{name: "int96 nanoseconds cut", files: in("int96_fine"), opts: cut, want: cutTimes},
	})
}
