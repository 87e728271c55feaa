#!/usr/bin/env python3
"""Write partitioned Parquet with a peer, and print the seconds.

    peer.py duckdb|polars|pyarrow OUT_DIR KEY[,KEY...] --file INPUT | --query QUERY [--compression CODEC]

A query is SQL for DuckDB, and for Polars a Python expression that gives a LazyFrame.
The clock covers reading the input and writing the output, not Python's start or its imports.
"""

import argparse
import importlib
import time
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset as ds

# By default pyarrow would read the orders' times as nanoseconds, and a NULL note as an empty one.
CSV_TYPES = pyarrow.csv.ConvertOptions(strings_can_be_null=True, column_types={"placed_at": pa.timestamp("us", "UTC")})
FORMATS = {".csv": ds.CsvFileFormat(convert_options=CSV_TYPES), ".jsonl": "json", ".parquet": "parquet"}


def mapped(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def arrow_source(path: Path) -> pa.Table | ds.Dataset:
    return mapped(path) if path.suffix == ".arrow" else ds.dataset(path, format=FORMATS[path.suffix])


def with_duckdb(job: argparse.Namespace) -> None:
    import duckdb

    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("SET enable_progress_bar = false")
    query = job.query or f"FROM '{job.file}'"
    if job.file and job.file.suffix == ".arrow":
        db.register("source", mapped(job.file))
        query = "FROM source"
    Path(job.out).parent.mkdir(exist_ok=True)
    db.execute(f"COPY ({query}) TO '{job.out}' (FORMAT parquet, COMPRESSION {job.compression}, PARTITION_BY ({job.keys}))")


def with_polars(job: argparse.Namespace) -> None:
    import polars as pl

    def replaced(old: pl.LazyFrame, new: pl.LazyFrame, key: str) -> pl.LazyFrame:
        return pl.concat([old.join(new, on=key, how="anti"), new], how="diagonal")

    frame: Any
    if job.query:
        frame = eval(f"({job.query})", {"pl": pl, "replaced": replaced})
    elif job.file.suffix == ".csv":
        frame = pl.scan_csv(job.file, try_parse_dates=True)
    else:
        scans: dict[str, Any] = {".arrow": pl.scan_ipc, ".jsonl": pl.scan_ndjson, ".parquet": pl.scan_parquet}
        frame = scans[job.file.suffix](job.file)
    target = pl.PartitionBy(job.out, key=job.keys.split(","), include_key=False)
    frame.sink_parquet(target, compression=job.compression, mkdir=True)


def with_pyarrow(job: argparse.Namespace) -> None:
    ds.write_dataset(
        arrow_source(job.file),
        job.out,
        format="parquet",
        file_options=ds.ParquetFileFormat().make_write_options(compression=job.compression),
        partitioning=job.keys.split(","),
        partitioning_flavor="hive",
        max_partitions=200_000,
    )


PEERS = {"duckdb": with_duckdb, "polars": with_polars, "pyarrow": with_pyarrow}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in ["peer", "out", "keys", "--query"]:
        parser.add_argument(name)
    parser.add_argument("--file", type=Path)
    parser.add_argument("--compression", default="snappy")
    job = parser.parse_args()
    importlib.import_module(job.peer)
    start = time.perf_counter()
    PEERS[job.peer](job)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
