"""Other engines read skep's nested columns, and skep reads theirs."""

import random
import subprocess
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from readers import DELTA_READERS, FILE_READERS, deltalake_sql
from test_older_engines import read_with

ITEM = pa.struct([("sku", pa.string()), ("price", pa.decimal128(9, 2)), ("sizes", pa.list_(pa.int16()))])
PLACE = pa.struct([("city", pa.string()), ("since", pa.date32())])
BUYER = pa.struct([("n", pa.int64()), ("seen", pa.timestamp("us", "UTC")), ("tags", pa.list_(pa.string())), ("home", PLACE)])
SCHEMA = pa.schema(
    [
        ("id", pa.int64()),
        ("buyer", BUYER),
        ("items", pa.list_(ITEM)),
        ("grid", pa.list_(pa.list_(pa.bool_()))),
        ("counts", pa.map_(pa.string(), pa.list_(pa.float64()))),
        ("k", pa.int32()),
    ]
)


def nested_rows(count):
    """NULL, empty and a list of NULLs occur at every level."""
    rng = random.Random(count)

    def value(kind):
        if rng.random() < 0.15:
            return None
        if pa.types.is_struct(kind):
            return {field.name: value(field.type) for field in kind}
        if pa.types.is_map(kind):
            return [(f"key {n}", value(kind.item_type)) for n in range(rng.randrange(3))]
        if pa.types.is_list(kind):
            return [value(kind.value_type) for _ in range(rng.randrange(4))]
        n = rng.randrange(1, 1000)
        by_type = {
            pa.string(): f"é{n}",
            pa.bool_(): n % 2 == 0,
            pa.float64(): n / 7,
            pa.decimal128(9, 2): Decimal(n).scaleb(-2),
            pa.date32(): date(2000 + n % 30, 1, 2),
            pa.timestamp("us", "UTC"): datetime(2024, 1, 2, microsecond=n, tzinfo=UTC),
        }
        return by_type.get(kind, n)

    rows = [{field.name: value(field.type) for field in SCHEMA} | {"id": i, "k": i % 3} for i in range(count)]
    return pa.Table.from_pylist(rows, SCHEMA)


def plain(value):
    """One form for each engine's: a map is a list of pairs, a struct is a list of values, and a time has no zone."""
    match value:
        case dict():
            return [plain(part) for part in value.values()]
        case list() | tuple():
            return [plain(part) for part in value]
        case datetime():
            return value.replace(tzinfo=None)
    return value


def rows_by_id(table):
    return sorted(plain(pa.table(table).select([name for name in SCHEMA.names if name != "k"]).to_pylist()))


def scanned(skep, name):
    done = subprocess.run(["skep", "-w", skep.root, "scan", name], capture_output=True, check=True)
    return pa.ipc.open_stream(done.stdout).read_all()


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_nested_columns_read_back_equal(skep, version):
    given = nested_rows(3_000)
    skep.load("t", given, "--partition-by", "k", "--property", f"parquet.writer.version={version}")
    want = rows_by_id(given)
    for name, read in DELTA_READERS.items():
        assert rows_by_id(read(skep.path("t"))) == want, name
    for name, read in FILE_READERS.items():
        assert rows_by_id(read(skep.files("t"))) == want, name


def test_spark_3_reads_nested_columns_equal(skep):
    given = nested_rows(6_000)
    skep.load("t", given)
    assert rows_by_id(pa.table(read_with("spark", skep, "t"), SCHEMA)) == rows_by_id(given)


def test_other_engines_read_added_fields_as_null(skep):
    skep.load("t", {"id": [1], "s": [{"a": 1}], "l": [[{"a": 2}, None]]})
    skep.sql("alter table t add columns (s struct<b:string>, l array<struct<b:string>>)")
    skep.load("t", {"id": [2], "s": [{"b": "x"}], "l": [[{"b": "y"}]]})
    want = [[1, [1, None], [[2, None], None]], [2, [None, "x"], [[None, "y"]]]]
    for name in "deltalake", "polars":
        assert sorted(plain(DELTA_READERS[name](skep.path("t")).to_pylist())) == want, name
    dataset = DeltaTable(skep.path("t")).to_pyarrow_dataset()
    for field in "a", "b":
        assert dataset.count_rows(ds.field("s", field).is_null()) == 1, field
    skep.sql("optimize t full")  # deltalake's SQL fails on a file that lacks a field within a list, in its own tables too
    assert sorted(plain(deltalake_sql(skep.path("t")).to_pylist())) == want


def test_statistics_of_structs_never_hide_a_row(skep):
    wide = {f"f{n}": n for n in range(40)}
    skep.load("t", {"l": [[1], [2]], "s": [wide, None], "after": [1, 2], "last": [{"n": 5}, {"n": None}]})
    path = skep.path("t")
    dataset = DeltaTable(path).to_pyarrow_dataset()
    for *names, value in [("s", "f0", 0), ("s", "f30", 30), ("s", "f31", 31), ("s", "f39", 39), ("after", 2), ("last", "n", 5)]:
        assert dataset.count_rows(ds.field(*names) == value) == 1, names
        assert deltalake_sql(path, f"{'.'.join(['t', *names])} = {value}").num_rows == 1, names
        column = pl.col(names[0]) if len(names) == 1 else pl.col(names[0]).struct.field(names[1])
        assert pl.scan_delta(path).filter(column == value).collect().height == 1, names
    for name, nulls in {"s": 1, "l": 0, "last": 0}.items():
        assert dataset.count_rows(ds.field(name).is_null()) == nulls, name
        assert dataset.count_rows(ds.field(name).is_valid()) == 2 - nulls, name


def test_a_nested_table_of_deltalake_is_read_pruned_and_appended_to(skep):
    given = nested_rows(300)
    write_deltalake(skep.path("t"), given, partition_by=["k"])
    assert rows_by_id(scanned(skep, "t")) == rows_by_id(given)
    numbers = [buyer and buyer["n"] for buyer in given["buyer"].to_pylist()]
    greatest = max(filter(None, numbers))
    for condition, want in {"is null": numbers.count(None), f"= {greatest}": numbers.count(greatest)}.items():
        assert skep.sql(f"select count(*) from t where buyer.n {condition}") == [[str(want)]]

    more = given.set_column(0, "id", pa.array(range(300, 600)))
    skep.load("t", more)
    skep.sql("optimize t")
    assert rows_by_id(deltalake_sql(skep.path("t"))) == rows_by_id(pa.concat_tables([given, more]))


WRITERS = {
    "duckdb": lambda rows, path: duckdb.from_arrow(rows).write_parquet(path),
    "pyarrow": pq.write_table,
    "polars": lambda rows, path: pl.DataFrame(rows).write_parquet(path),
}


@pytest.mark.parametrize("engine", WRITERS)
def test_nested_files_of_other_engines_load_equal(skep, engine):
    given, path = nested_rows(300), str(skep.folder / "theirs.parquet")
    WRITERS[engine](given, path)
    skep.run("load", "t", path)
    assert rows_by_id(scanned(skep, "t")) == rows_by_id(given)
