#!/usr/bin/env python3
"""Write an input of the wide cases: a web server's requests, which have nothing in common with the orders.

    weblog.py ROWS REGIONS OUT

OUT is one of the names in WRITERS. All hold the same rows, or rows that belong with them.
"""

import gzip
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from workload import BATCH_ROWS, START_MICROS, words

PART_ROWS = 200
PART_FOLDERS = 50
HIVE_FILE_ROWS = 1_000
ROWS_PER_ACCOUNT = 40
STATUSES = {200: 0.8, 204: 0.03, 301: 0.04, 304: 0.07, 404: 0.05, 500: 0.01}


def joined(separator: str, *parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, separator)


def requests(rows: int, regions: int) -> pa.Table:
    rng = np.random.default_rng(4)
    vocabulary = words(rng, 1_000)

    def some(count: int) -> pa.Array:
        return vocabulary.take(rng.integers(0, len(vocabulary), count))

    paths = joined("/", "", some(30_000), some(30_000), pa.array(rng.integers(0, 10**6, 30_000)).cast(pa.string()))
    agents = joined(" ", "Mozilla/5.0", some(60), some(60), some(60), some(60))
    weights = 1 / np.arange(3, regions + 3)
    ids = np.arange(rows)
    return pa.table(
        {
            "request_id": 7_000_000_000 + ids * 3,
            "seen_at": pa.array(START_MICROS + (ids * 40 + rng.integers(0, 2_000, rows)) * 1_000, pa.timestamp("us", "UTC")),
            "account": rng.integers(0, rows // ROWS_PER_ACCOUNT, rows) * 11,
            "path": paths.take((rng.zipf(1.1, rows) - 1) % len(paths)),
            "agent": agents.take(pa.array((rng.zipf(1.4, rows) - 1) % len(agents), mask=rng.random(rows) < 0.03)),
            "status": rng.choice(list(STATUSES), rows, p=list(STATUSES.values())),
            "bytes": pa.array(rng.lognormal(8, 2, rows).astype(np.int64), mask=rng.random(rows) < 0.1),
            "seconds": (1 + rng.exponential(120, rows).astype(np.int64)) / 1_000,
            "cached": rng.random(rows) < 0.3,
            "trace": joined("-", "t", pa.array(rng.integers(0, 2**60, rows), mask=rng.random(rows) < 0.6).cast(pa.string())),
            "region": pa.array([f"region-{i}" for i in range(regions)]).take(
                rng.choice(regions, rows, p=weights / weights.sum())
            ),
        }
    )


def write_arrow(table: pa.Table, out: Path) -> None:
    with pa.ipc.new_file(out, table.schema) as writer:
        writer.write_table(table, BATCH_ROWS)


def write_csv(table: pa.Table, out: Path) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.csv.write_csv(table, out, pyarrow.csv.WriteOptions(quoting_style="none"))


def write_gzip(table: pa.Table, out: Path) -> None:
    plain = out.with_suffix("")
    write_csv(table, plain)
    with plain.open("rb") as source, gzip.open(out, "wb", compresslevel=6) as packed:  # the level of gzip itself
        shutil.copyfileobj(source, packed)
    plain.unlink()


def write_zstd(table: pa.Table, out: Path) -> None:
    import polars

    with pa.output_stream(out, compression="zstd") as packed:
        for batch in table.to_batches(BATCH_ROWS):
            packed.write(polars.DataFrame(batch).write_ndjson().encode())


def write_hive_text(table: pa.Table, out: Path) -> None:
    local = table.drop_columns("region").set_column(1, "seen_at", table["seen_at"].cast(pa.timestamp("us")))
    text = pa.table([column.cast(pa.string()).fill_null("\\N") for column in local.columns], local.column_names)
    pyarrow.csv.write_csv(text, out, pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none"))


def write_parts(table: pa.Table, out: Path) -> None:
    count = max(len(table) // PART_ROWS, PART_FOLDERS)
    for i in range(count):
        rows = table[i * len(table) // count : (i + 1) * len(table) // count]
        write_csv(rows, out / f"{i * PART_FOLDERS // count:02}" / f"{i:05}.csv")


def renumbered(table: pa.Table) -> pa.Table:
    return table.set_column(0, "request_id", pc.add(table["request_id"], 1))


def write_new_parts(table: pa.Table, out: Path) -> None:
    rows = min(PART_ROWS, len(table) // 10)
    for i in range(10):
        write_csv(renumbered(table.slice(i * rows, rows)), out / f"{i}.csv")


def write_changes(table: pa.Table, out: Path) -> None:
    picked = table.take(np.random.default_rng(5).choice(len(table), len(table) // 50, replace=False))
    changed = picked.set_column(picked.column_names.index("status"), "status", pc.add(picked["status"], 1))
    pyarrow.parquet.write_table(pa.concat_tables([changed, renumbered(picked.slice(0, len(picked) // 4))]), out)


def write_accounts(table: pa.Table, out: Path) -> None:
    rng, accounts = np.random.default_rng(6), pc.unique(table["account"])
    company = joined(" ", words(rng, 500).take(rng.integers(0, 500, len(accounts))), accounts.cast(pa.string()))
    plan = pa.array(["free", "team", "business"]).take(rng.integers(0, 3, len(accounts)))
    pyarrow.parquet.write_table(pa.table({"account": accounts, "company": company, "plan": plan}), out)


def write_hive(table: pa.Table, out: Path) -> None:
    # pyarrow.dataset would do this, but its threads now and then abort the interpreter as it exits.
    for region in table["region"].unique():
        rows = table.filter(pc.equal(table["region"], region)).drop_columns("region")
        folder = out / f"region={region}"
        folder.mkdir(parents=True)
        for start in range(0, len(rows), HIVE_FILE_ROWS):
            pyarrow.parquet.write_table(rows.slice(start, HIVE_FILE_ROWS), folder / f"part-{start // HIVE_FILE_ROWS}.parquet")


WRITERS: dict[str, Callable[[pa.Table, Path], None]] = {
    "input.arrow": write_arrow,
    "input.parquet": pyarrow.parquet.write_table,
    "input.csv.gz": write_gzip,
    "input.jsonl.zst": write_zstd,
    "input.tsv": write_hive_text,
    "parts": write_parts,
    "new": write_new_parts,
    "changes.parquet": write_changes,
    "accounts.parquet": write_accounts,
    "hive/t": write_hive,
}


def main() -> None:
    rows, regions, name = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
    WRITERS[name](requests(rows, regions), Path(name))


if __name__ == "__main__":
    main()
