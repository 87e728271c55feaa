#!/usr/bin/env python3
"""Write the benchmark's input: shop orders in time order, so the partition key arrives shuffled.

    workload.py ROWS PARTITIONS OUT.arrow|OUT.csv|OUT.parquet [SHAPE]

A shape reworks the orders, so that no tuning fits one data set.
"""

import base64
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

BATCH_ROWS = 65_536
TINY_BATCH_ROWS = 100
START_MICROS = 1_767_225_600_000_000
SCHEMA = pa.schema(
    [
        ("order_id", pa.int64()),
        ("placed_at", pa.timestamp("us", "UTC")),
        ("customer_id", pa.int64()),
        ("product", pa.string()),
        ("quantity", pa.int32()),
        ("price", pa.float64()),
        ("note", pa.string()),
        ("shop", pa.int32()),
    ]
)


def words(rng: np.random.Generator, count: int) -> pa.Array:
    letters = np.array(list("etaoinshrdlucmfwypvbg"))
    return pa.array(["".join(rng.choice(letters, rng.integers(4, 11))) for _ in range(count)])


def batches(rows: int, partitions: int) -> Iterator[pa.RecordBatch]:
    rng = np.random.default_rng(1)
    vocabulary = words(rng, 2_000)
    products = pc.binary_join_element_wise(words(rng, 5_000), words(rng, 5_000), "-")
    for first in range(0, rows, BATCH_ROWS):
        n = min(BATCH_ROWS, rows - first)
        ids = np.arange(first, first + n)
        note = pc.binary_join_element_wise(*(vocabulary.take(rng.integers(0, 2_000, n)) for _ in range(4)), " ")
        yield pa.record_batch(
            [
                ids,
                pa.array(START_MICROS + ids * 1_000 + rng.integers(0, 1_000, n), SCHEMA[1].type),
                rng.integers(0, 1_000_000, n),
                products.take(np.minimum(rng.zipf(1.2, n), 5_000) - 1),
                rng.integers(1, 20, n, dtype=np.int32),
                rng.integers(99, 50_000, n) / 100,
                pc.if_else(rng.random(n) < 0.1, None, note),
                rng.integers(0, partitions, n, dtype=np.int32),
            ],
            schema=SCHEMA,
        )


@dataclass
class Source:
    """What a shape may draw on."""

    rows: int
    partitions: int
    rng: np.random.Generator


def replace(batch: pa.RecordBatch, **columns: pa.Array) -> pa.RecordBatch:
    return pa.record_batch(dict(zip(batch.schema.names, batch.columns, strict=True)) | columns)


def string_key(batch: pa.RecordBatch, _: Source) -> pa.RecordBatch:
    return replace(batch, shop=pc.binary_join_element_wise("high-street", batch["shop"].cast(pa.string()), "-"))


def two_level(batch: pa.RecordBatch, _: Source) -> pa.RecordBatch:
    shop = batch["shop"].to_numpy()
    countries = pa.array(["DE", "FR", "GB", "IN", "JP", "MX", "NG", "PL", "SE", "US"])
    day = pa.array(20_454 + shop // 10, pa.date32())
    return replace(batch, country=countries.take(shop % 10), day=day).drop_columns("shop")


def skewed(batch: pa.RecordBatch, source: Source) -> pa.RecordBatch:
    return replace(batch, shop=pa.array((source.rng.zipf(1.5, len(batch)) - 1) % source.partitions, pa.int32()))


def in_key_order(batch: pa.RecordBatch, source: Source) -> pa.RecordBatch:
    return replace(batch, shop=pa.array(batch["order_id"].to_numpy() * source.partitions // source.rows, pa.int32()))


def wide(batch: pa.RecordBatch, source: Source) -> pa.RecordBatch:
    n, rng = len(batch), source.rng
    states = pa.array(["new", "paid", "packed", "shipped", "delivered", "returned"])
    columns = {}
    for i in range(23):
        columns[f"count_{i}"] = pa.array(rng.integers(0, 2 ** (i + 1), n, dtype=np.int32))
        columns[f"score_{i}"] = pa.array(rng.normal(size=n), mask=rng.random(n) < i / 25)
        columns[f"state_{i}"] = states.take(rng.integers(0, len(states), n))
        columns[f"flag_{i}"] = pa.array(rng.random(n) < 0.5)
    return replace(batch, **columns)


def decimals(batch: pa.RecordBatch, source: Source) -> pa.RecordBatch:
    def draw(low: int, high: int, precision: int, scale: int) -> pa.Array:
        unscaled = pa.array(source.rng.integers(low, high, len(batch))).cast(pa.decimal128(38, 0))
        return unscaled.view(pa.decimal128(precision, scale))

    return replace(batch, price=draw(99, 50_000, 9, 2), total=draw(0, 10**9, 18, 4), balance=draw(-(10**18), 10**18, 38, 10))


def high_entropy(batch: pa.RecordBatch, source: Source) -> pa.RecordBatch:
    def tokens(text: bytes) -> pa.Array:
        fixed = pa.Array.from_buffers(pa.binary(len(text) // len(batch)), len(batch), [None, pa.py_buffer(text)])
        return fixed.cast(pa.binary()).cast(pa.string())

    return replace(
        batch,
        product=tokens(base64.b16encode(source.rng.bytes(16 * len(batch)))),
        note=tokens(base64.b64encode(source.rng.bytes(33 * len(batch)))),
    )


def export(batch: pa.RecordBatch, source: Source) -> pa.RecordBatch:
    """Trips between depots: narrow columns of few values, and a key of which some values are far commoner than others."""
    n, rng = len(batch), source.rng
    codes = pa.array(["".join(chr(65 + i * 7_919 // 26**place % 26) for place in range(3)) for i in range(source.partitions)])
    weights = 1 / (np.arange(source.partitions) + 4) ** 1.4
    origin, destination = rng.choice(source.partitions, (2, n), p=weights / weights.sum())
    hour = batch["order_id"].to_numpy() * 180 * 24 // source.rows
    return pa.record_batch(
        {
            "departed_at": pa.array(START_MICROS + hour * 3_600_000_000, SCHEMA[1].type),
            "carrier": pc.utf8_slice_codeunits(codes.take((origin + rng.integers(0, 4, n)) % min(14, len(codes))), 0, 2),
            "delay": pa.array((rng.exponential(18, n) - rng.exponential(9, n)).astype(np.int64), mask=rng.random(n) < 0.02),
            "distance": 60 + (origin + 1) * (destination + 1) * 37 % 2_700,
            "destination": codes.take(destination),
            "origin": codes.take(origin),
        }
    )


SHAPES: dict[str, Callable[[pa.RecordBatch, Source], pa.RecordBatch]] = {
    "orders": lambda batch, _: batch,
    "string-key": string_key,
    "two-level": two_level,
    "skewed": skewed,
    "sorted": in_key_order,
    "wide": wide,
    "decimals": decimals,
    "high-entropy": high_entropy,
    "tiny-batches": lambda batch, _: batch,
    "export": export,
}
WRITERS = {"arrow": pa.ipc.new_file, "csv": pyarrow.csv.CSVWriter, "parquet": pyarrow.parquet.ParquetWriter}


def main() -> None:
    rows, partitions, path = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
    shape = sys.argv[4] if len(sys.argv) > 4 else "orders"
    source = Source(rows, partitions, np.random.default_rng(2))
    shaped = (SHAPES[shape](batch, source) for batch in batches(rows, partitions))
    if shape == "export" and path.endswith(".parquet"):  # with pyarrow's own row groups, of about a million rows
        pyarrow.parquet.write_table(pa.Table.from_batches(shaped), path)
        return
    step = TINY_BATCH_ROWS if shape == "tiny-batches" else BATCH_ROWS
    first = next(shaped)
    with WRITERS[path.rsplit(".", 1)[1]](path, first.schema) as out:
        for batch in chain([first], shaped):
            for start in range(0, len(batch), step):
                out.write_batch(batch.slice(start, step))


if __name__ == "__main__":
    main()
