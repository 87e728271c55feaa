#!/usr/bin/env python3
"""The upsert workload, and the rewrite by which a peer applies it to partitioned Parquet.

upsert.py changes ORDERS.arrow OUT.parquet       1% of the orders changed, and a tenth as many new ones
upsert.py result ORDERS.arrow CHANGES OUT.arrow  the rows that the upsert should leave
upsert.py duckdb|polars TABLE_DIR CHANGES OUT    prints the seconds, without Python's start or imports
"""

import importlib
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet


def write_changes(orders_path: str, out: str) -> None:
    orders = pa.ipc.open_file(pa.memory_map(orders_path)).read_all()
    picked = orders.take(np.random.default_rng(3).choice(len(orders), len(orders) // 100, replace=False))
    changed = picked.set_column(picked.column_names.index("quantity"), "quantity", pc.negate(picked["quantity"]))
    fresh = picked.slice(0, len(picked) // 10)
    fresh = fresh.set_column(0, "order_id", pc.add(fresh["order_id"], len(orders)))
    pyarrow.parquet.write_table(pa.concat_tables([changed, fresh]), out)


def write_result(orders_path: str, changes_path: str, out: str) -> None:
    orders = pa.ipc.open_file(pa.memory_map(orders_path)).read_all()
    changes = pyarrow.parquet.read_table(changes_path).cast(orders.schema)
    with pa.ipc.new_file(out, orders.schema) as writer:
        writer.write_table(orders.filter(pc.invert(pc.is_in(orders["order_id"], changes["order_id"]))))
        writer.write_table(changes)


def with_duckdb(files: str, changes: str, out: str) -> None:
    import duckdb

    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("SET enable_progress_bar = false")
    db.execute(f"""COPY (SELECT t.* FROM read_parquet('{files}', hive_partitioning = true) t
                         ANTI JOIN '{changes}' c USING (order_id) UNION ALL BY NAME FROM '{changes}')
                   TO '{out}' (FORMAT parquet, COMPRESSION snappy, PARTITION_BY (shop))""")


def with_polars(files: str, changes: str, out: str) -> None:
    import polars as pl

    new = pl.scan_parquet(changes)
    old = pl.scan_parquet(files, hive_partitioning=True, hive_schema={"shop": pl.Int32})
    pl.concat([old.join(new, on="order_id", how="anti"), new], how="diagonal").sink_parquet(
        pl.PartitionBy(out, key="shop", include_key=False), compression="snappy", mkdir=True
    )


def main() -> None:
    verb, *paths = sys.argv[1:]
    if verb == "changes":
        write_changes(*paths)
        return
    if verb == "result":
        write_result(*paths)
        return
    importlib.import_module(verb)
    start = time.perf_counter()
    {"duckdb": with_duckdb, "polars": with_polars}[verb](f"{paths[0]}/shop=*/*.parquet", paths[1], paths[2])
    print(round(time.perf_counter() - start, 3))


if __name__ == "__main__":
    main()
