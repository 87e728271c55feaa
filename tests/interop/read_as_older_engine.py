"""Reads Parquet files with Spark 3.5 or fastparquet, which need a Python of their own, and pickles the columns.

read_as_older_engine.py ENGINE OUT FILE...
"""

import pickle
import sys
from pathlib import Path


def spark(files):
    from pyspark.sql import Row, SparkSession

    def plain(value):
        if isinstance(value, Row):
            return {name: plain(part) for name, part in value.asDict().items()}
        if isinstance(value, dict):
            return sorted((key, plain(part)) for key, part in value.items())
        if isinstance(value, list):
            return [plain(part) for part in value]
        return bytes(value) if isinstance(value, bytearray) else value

    builder = SparkSession.builder.master("local[1]")
    settings = {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.session.timeZone": "UTC",
    }
    with builder.config(map=settings).getOrCreate() as session:
        frame = session.read.parquet(*files)
        rows = frame.collect()
    return {name: [plain(row[name]) for row in rows] for name in frame.columns}


def fastparquet(files):
    import pandas as pd
    from fastparquet import ParquetFile

    def plain(value):
        if isinstance(value, pd.Timestamp):
            return value.to_pydatetime()
        return None if pd.isna(value) else value

    columns = {}
    for file in files:
        for name, values in ParquetFile(file).to_pandas().items():
            columns.setdefault(name, []).extend(map(plain, values.tolist()))
    return columns


if __name__ == "__main__":
    engine, out, *files = sys.argv[1:]
    Path(out).write_bytes(pickle.dumps({"spark": spark, "fastparquet": fastparquet}[engine](files)))
