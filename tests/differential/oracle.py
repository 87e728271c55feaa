"""Answer queries with DuckDB.

Standard input is JSON: {"setup": [SQL, ...], "queries": [SQL, ...]}. Standard output is a
JSON list with {"rows": [[text or null, ...], ...]} or {"error": text} for each query.
"""

import json
import sys

import duckdb


def text(value: object) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | dict):
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return None if value is None else str(value)


def answer(db: duckdb.DuckDBPyConnection, query: str) -> dict[str, object]:
    try:
        return {"rows": [[text(value) for value in row] for row in db.execute(query).fetchall()]}
    except duckdb.Error as error:
        return {"error": str(error)}


def main() -> None:
    request = json.load(sys.stdin)
    db = duckdb.connect(config={"threads": 1, "default_null_order": "nulls_first_on_asc_last_on_desc"})
    for statement in request["setup"]:
        db.execute(statement)
    json.dump([answer(db, query) for query in request["queries"]], sys.stdout)


if __name__ == "__main__":
    main()
