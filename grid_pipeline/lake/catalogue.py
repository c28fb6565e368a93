"""SQL over the lake: DuckDB, with one view for each table."""

import csv
import glob
import re
from collections.abc import Iterable
from typing import TextIO

import duckdb
import pyarrow as pa

from grid_pipeline.lake.formulas import FORMULA, guard
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.schema import CATEGORY, TEXT
from grid_pipeline.lake.step import Step


def connect(
    lake: Lake, steps: Iterable[Step], query: str | None = None
) -> duckdb.DuckDBPyConnection:
    """A connection with views of the tables. Given a query, only those that it may need."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'")
    tables = {step: step.table for step in steps if step.table}
    words = set(re.findall(r"\w+", (query or "").lower()))
    named = {step: table for step, table in tables.items() if step.name in words}
    for step, table in (named or tables).items():
        files = sorted(
            step.folder(lake).glob("month=*/*.parquet" if step.is_monthly else "*.parquet")
        )
        if files:
            paths = [glob.escape(str(path)) for path in files]
            rows = connection.read_parquet(
                paths, hive_partitioning=step.is_monthly, union_by_name=True
            )
        else:
            types = {c.name: TEXT if c.type == CATEGORY else c.type for c in table.columns}
            empty = pa.schema(types | ({"month": TEXT} if step.is_monthly else {})).empty_table()
            rows = connection.from_arrow(empty)
        rows.create_view(step.name)
    return connection


def write_csv(result: duckdb.DuckDBPyRelation, out: TextIO) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    fields = [
        rf"regexp_replace(#{number}, $${FORMULA.pattern}$$, $$'\0$$)"
        if kind == "VARCHAR"
        else f"#{number}::VARCHAR"
        for number, kind in enumerate(map(str, result.types), 1)
    ]
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(guard, result.columns))
    for batch in result.select(", ".join(fields)).to_arrow_reader(50_000):
        writer.writerows(zip(*(column.to_pylist() for column in batch.columns), strict=True))
