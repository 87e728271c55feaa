#!/usr/bin/env python3
"""Write one input file as partitioned, snappy Parquet with a peer, and print the seconds.

    peer.py duckdb|polars|pyarrow INPUT OUT_DIR KEY[,KEY...]

The clock covers reading the input and writing the output, not Python's start or its imports.
"""

import importlib
import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds

FORMATS = {".arrow": "ipc", ".csv": "csv", ".jsonl": "json", ".parquet": "parquet"}


def mapped(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def arrow_source(path: Path) -> pa.Table | ds.Dataset:
    return mapped(path) if path.suffix == ".arrow" else ds.dataset(path, format=FORMATS[path.suffix])


def with_duckdb(path: Path, out: str, keys: list[str]) -> None:
    import duckdb

    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("SET enable_progress_bar = false")
    source = f"'{path}'"
    if path.suffix == ".arrow":
        db.register("source", mapped(path))
        source = "source"
    db.execute(f"COPY (FROM {source}) TO '{out}' (FORMAT parquet, COMPRESSION snappy, PARTITION_BY ({','.join(keys)}))")


def with_polars(path: Path, out: str, keys: list[str]) -> None:
    import polars as pl

    if path.suffix == ".arrow":
        frame = pl.scan_ipc(path)
    elif path.suffix == ".csv":
        frame = pl.scan_csv(path, try_parse_dates=True)
    elif path.suffix == ".jsonl":
        frame = pl.scan_ndjson(path)
    else:
        frame = pl.scan_parquet(path)
    frame.sink_parquet(pl.PartitionBy(out, key=keys, include_key=False), compression="snappy", mkdir=True)


def with_pyarrow(path: Path, out: str, keys: list[str]) -> None:
    ds.write_dataset(
        arrow_source(path), out, format="parquet", partitioning=keys, partitioning_flavor="hive", max_partitions=200_000
    )


PEERS = {"duckdb": with_duckdb, "polars": with_polars, "pyarrow": with_pyarrow}


def main() -> None:
    peer, path, out, keys = sys.argv[1], Path(sys.argv[2]), sys.argv[3], sys.argv[4].split(",")
    importlib.import_module(peer)
    start = time.perf_counter()
    PEERS[peer](path, out, keys)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
