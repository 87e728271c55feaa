"""skep's upkeep beside deltalake's writes and checkpoints."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from readers import DELTA_READERS, deltalake_sql, duckdb_files, rows_of
from test_log import delete_entries_before


@pytest.mark.parametrize("creator", ["skep", "deltalake"])
@pytest.mark.parametrize(
    "upkeep",
    [
        "alter table t add partition (k='new')",
        "alter table t drop partition (k='empty')",
        "alter table t partition (k='late') rename to partition (k='c')",
        "insert into t partition (k='empty') values (9)",
        "insert overwrite table t partition (k='late') select n from t where false",
        "truncate table t partition (k='late')",
        "optimize t full",
        "vacuum t retain 0 hours",
        "restore table t to version as of 1",
    ],
)
def test_an_append_that_began_before_upkeep_commits(skep, creator, upkeep):
    path, first = skep.path("t"), pa.table({"n": [1], "k": ["a"]})
    if creator == "skep":
        skep.load("t", first, "--partition-by", "k")
    elif upkeep.startswith("truncate"):
        pytest.skip("Hive truncates only managed tables")
    else:
        write_deltalake(path, first, partition_by="k")
    skep.load("t", {"n": [2], "k": ["a"]}, "--overwrite")
    skep.sql("alter table t add partition (k='empty')")

    begun = DeltaTable(path)
    # deltalake gives up an append if any writer, itself included, deletes rows that it saw. So it does not see these.
    skep.load("t", {"n": [4], "k": ["late"]})
    skep.sql(upkeep)
    assert DeltaTable(path).version() == begun.version() + 2
    write_deltalake(begun, pa.table({"n": [3], "k": ["b"]}), mode="append")
    assert skep.sql("select n from t where k = 'b'") == [["3"]]


def test_deltalakes_checkpoints_keep_skeps_state(skep):
    path, rows = skep.path("t"), pa.table({"n": [1], "k": ["a"]})
    write_deltalake(path, rows, partition_by="k", configuration={"delta.setTransactionRetentionDuration": "interval 0 seconds"})
    skep.load("t", rows, "--overwrite")
    skep.sql("""
        alter table t add partition (k='kept') partition (k='dropped') partition (k=NULL);
        alter table t drop partition (k='dropped');
        vacuum t retain 0 hours""")
    table = DeltaTable(path)
    table.create_checkpoint()
    delete_entries_before(path, table.version())
    assert skep.sql("show partitions t") == [["k=__HIVE_DEFAULT_PARTITION__"], ["k=a"], ["k=kept"]]
    assert DeltaTable(path).transaction_version("skep.vacuum.version") == table.version()


def test_deltalake_keeps_files_for_the_retention(skep):
    skep.sql("create table t (n int) tblproperties ('delta.deletedFileRetentionDuration'='29 days 24 hours')")
    with pytest.raises(Exception, match="720 hours"):
        DeltaTable(skep.path("t")).vacuum(retention_hours=200)


@pytest.mark.parametrize("limit", ["'delta.dataSkippingStatsColumns'='n'", "'delta.dataSkippingNumIndexedCols'='1'"])
def test_a_column_without_statistics_can_be_filtered(skep, limit):
    skep.sql(f"create table t (n int, secret string) tblproperties ({limit}); insert into t values (1, 'hidden'), (2, NULL)")
    path = skep.path("t")
    assert "hidden" not in "".join(entry.read_text() for entry in Path(path, "_delta_log").glob("*.json"))
    dataset = DeltaTable(path).to_pyarrow_dataset()
    assert dataset.count_rows(ds.field("secret") == "hidden") == dataset.count_rows(ds.field("secret").is_null()) == 1
    assert deltalake_sql(path, "secret = 'hidden'").num_rows == 1
    skep.sql(f"alter table t unset tblproperties ({limit.partition('=')[0]})")
    assert DeltaTable(path).to_pyarrow_dataset().count_rows(ds.field("secret") == "hidden") == 1


def test_readers_agree_on_a_padded_key(skep):
    skep.sql("create table t (n int) partitioned by (k char(4)); insert into t partition (k='ab') values (1)")
    write_deltalake(skep.path("t"), pa.table({"n": pa.array([2], pa.int32()), "k": ["ab  "]}), mode="append")
    for name, read in DELTA_READERS.items():
        assert rows_of(read(skep.path("t"))) == [("ab  ", 1), ("ab  ", 2)], name
    assert skep.sql("insert overwrite table t partition (k='ab') values (3); select n from t") == [["3"]]


@pytest.mark.parametrize("deleter", ["skep", "deltalake"])
def test_an_erased_value_is_nowhere_and_the_table_still_reads(skep, deleter):
    path, rows = skep.path("t"), pa.table({"email": ["ann@", "bob@", "ann@"], "login": ["ann@", "bob@", "bob@"]})
    properties = ["--property", "delta.logRetentionDuration=0 hours", "--property", "parquet.compression=none"]
    skep.load("t", rows, "--partition-by", "login", *properties)
    DeltaTable(path).create_checkpoint()
    if deleter == "skep":
        skep.sql("delete from t where email = 'ann@'")
    else:
        DeltaTable(path).delete("email = 'ann@'")  # which records its condition
    skep.sql("vacuum t retain 0 hours")

    for file in Path(path).rglob("*"):
        content = b"" if file.is_dir() else file.read_bytes()
        if file.suffix == ".parquet":
            content += str(pq.ParquetFile(file).read().to_pylist()).encode()
        assert not re.search(b"ann[@%]", bytes(file.relative_to(path)) + content), file
    for read in DELTA_READERS.values():
        assert rows_of(read(path)) == [("bob@", "bob@")]
    assert rows_of(duckdb_files(skep.files("t")), ["email"]) == [("bob@",)]
    write_deltalake(path, rows, mode="append")
    assert skep.sql("select count(*) from t") == [["4"]]
