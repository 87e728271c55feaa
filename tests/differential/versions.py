"""Print the rows of each version of a Delta table, as deltalake reads them: a JSON list of lists of rows."""

import json
import sys

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder
from oracle import text


def rows_at(path: str, version: int) -> list[list[str | None]]:
    query = QueryBuilder().register("t", DeltaTable(path, version=version))
    rows = pa.table(query.execute("select * from t").read_all()).to_pylist()
    return [[text(value) for value in row.values()] for row in rows]


if __name__ == "__main__":
    json.dump([rows_at(sys.argv[1], version) for version in range(DeltaTable(sys.argv[1]).version() + 1)], sys.stdout)
