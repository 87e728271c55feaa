#!/usr/bin/env python3
"""Write the inputs of the upsert cases.

upsert.py changes ORDERS.arrow OUT.parquet       1% of the orders changed, and a tenth as many new ones
upsert.py result ORDERS.arrow CHANGES OUT.arrow  the rows that the upsert should leave
"""

import sys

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


def main() -> None:
    verb, *paths = sys.argv[1:]
    if verb == "changes":
        write_changes(*paths)
    else:
        write_result(*paths)


if __name__ == "__main__":
    main()
