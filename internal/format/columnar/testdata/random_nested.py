"""Save tables of random nested types in many ways: random_nested.py OUT_DIR

Table N is N.want, an Arrow stream with plain lists. Every other file N.* has the same rows.
"""

import itertools
import random
import sys

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

rng, out = random.Random(1), sys.argv[1]
LEAVES = {
    pa.int32(): lambda: rng.randrange(-9, 9),
    pa.int64(): lambda: rng.getrandbits(60),
    pa.float64(): rng.random,
    pa.bool_(): lambda: rng.random() < 0.5,
    pa.string(): lambda: "é" * rng.randrange(20),
}


def some_field(name, depth):
    return pa.field(name, some_type(depth), nullable=rng.random() < 0.8)


def some_type(depth):
    match rng.randrange(4) if depth else 0:
        case 0:
            return rng.choice(list(LEAVES))
        case 1:
            return pa.list_(some_field("element", depth - 1))
        case 2:
            return pa.map_(pa.string(), some_field("value", depth - 1))
    return pa.struct([some_field(name, depth - 1) for name in "abc"[: rng.randint(1, 3)]])


def some_value(field):
    t, size = field.type, rng.choice([0, 1, 2, 4])
    if field.nullable and rng.random() < 0.2:
        return None
    if pa.types.is_map(t):
        return [(str(key), some_value(t.item_field)) for key in range(size)]
    if pa.types.is_list(t):
        return [some_value(t.value_field) for _ in range(size)]
    if pa.types.is_struct(t):
        return {member.name: some_value(member) for member in t}
    return LEAVES[t]()


def disguise(arr):
    """Returns the same values in other forms of list, with dictionaries and views at any depth."""
    t, mask = arr.type, arr.is_null()
    if pa.types.is_struct(t):
        same = pa.StructArray.from_arrays([disguise(arr.field(f.name)) for f in t], [f.name for f in t], mask=mask)
    elif pa.types.is_map(t):
        same = pa.MapArray.from_arrays(arr.offsets, arr.keys, disguise(arr.items), mask=mask)
    elif pa.types.is_list(t):
        same = disguise_list(arr.offsets.to_pylist(), arr.values, mask)
    else:
        same = arr.cast(rng.choice([pa.string(), pa.large_string(), pa.string_view()])) if t == pa.string() else arr
    if rng.random() < 0.15:
        return pa.DictionaryArray.from_arrays(pa.array(range(len(arr)), pa.int32()), same)
    return same


def disguise_list(offsets, values, mask):
    form = rng.choice([pa.ListArray, pa.LargeListArray, pa.ListViewArray, pa.LargeListViewArray])
    if form in (pa.ListArray, pa.LargeListArray):
        return form.from_arrays(offsets, disguise(values), mask=mask)
    sizes = [end - start for start, end in itertools.pairwise(offsets)]
    starts = [start + rng.choice([0, len(values)]) for start in offsets[:-1]]  # in either of two copies
    return form.from_arrays(starts, sizes, disguise(pa.concat_arrays([values, values])), mask=mask)


def save_arrow(name, table, rows=None, **options):
    with pa.ipc.new_stream(name, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=rows)


for n in range(12):
    schema = pa.schema([some_field(name, 4) for name in "wxyz"])
    table = pa.Table.from_pylist([{f.name: some_value(f) for f in schema} for _ in range(300)], schema)
    save_arrow(f"{out}/{n}.want", table)
    for version in "1.0", "2.0":
        pq.write_table(
            table,
            f"{out}/{n}.v{version}.parquet",
            data_page_version=version,
            use_dictionary=n % 2 == 0,
            data_page_size=100,
            write_batch_size=7,
            row_group_size=170,
        )
    duckdb.sql(f"COPY (FROM '{out}/{n}.v1.0.parquet') TO '{out}/{n}.duckdb.parquet'")
    if "map" not in str(schema):  # Polars has none
        pl.from_arrow(table).write_parquet(f"{out}/{n}.polars.parquet")
        pl.from_arrow(table).write_ipc(f"{out}/{n}.polars.arrow")
    disguised = pa.table({name: disguise(table[name].chunk(0)) for name in schema.names})
    save_arrow(f"{out}/{n}.whole.arrow", disguised)
    save_arrow(f"{out}/{n}.tiny.arrow", disguised, 37, compression="lz4")
