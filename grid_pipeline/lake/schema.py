"""Table schemas. One declaration yields the writer's check, the UI's columns and the docs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

TIME = pa.timestamp("us", tz="UTC")
TEXT = pa.string()
CATEGORY = pa.dictionary(pa.int8(), pa.string())
"""Text with few distinct values. It is plain text in the file."""
FLOAT = pa.float64()
FLOAT32 = pa.float32()
INT = pa.int64()
BOOL = pa.bool_()
VECTOR = pa.list_(pa.float32())

type Rows = pa.Table | Mapping[str, Any]
"""Columns by name: arrays, lists or constants. NaN becomes null, and a matrix a list column."""


@dataclass(frozen=True)
class Column:
    name: str
    type: pa.DataType
    description: str
    is_nullable: bool = False


SITE = Column("site", CATEGORY, "The PMU site.")


class Table:
    """A table's columns. Its first TIME column, if it has one, places a row in its day."""

    def __init__(self, *columns: Column) -> None:
        self.columns = columns
        self.time = next((column.name for column in columns if column.type == TIME), None)

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema(pa.field(c.name, c.type, c.is_nullable) for c in self.columns)

    def conform(self, rows: Rows, site: str | None = None) -> pa.Table:
        """The rows in this schema, or a ValueError that says how they depart from it."""
        names = rows.column_names if isinstance(rows, pa.Table) else list(rows)
        given = {name: rows[name] for name in names} | ({} if site is None else {"site": site})
        if set(given) != set(self.schema.names):
            raise ValueError(f"Expected the columns {self.schema.names}, not {list(given)}.")
        length = next((len(values) for values in given.values() if not _is_constant(values)), 1)
        arrays = [_array(given[column.name], column, length) for column in self.columns]
        return pa.Table.from_arrays(arrays, schema=self.schema)


def _is_constant(values: Any) -> bool:
    return values is None or np.isscalar(values)


def _array(values: Any, column: Column, length: int) -> pa.Array:
    if values is None and column.is_nullable:
        return _nulls(length, column.type)
    if _is_constant(values):
        one = _array([values], column, 1)
        if column.type == CATEGORY:
            return pa.DictionaryArray.from_arrays(np.zeros(length, np.int8), one.dictionary)
        return pa.repeat(one[0], length)
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if isinstance(values, np.ndarray) and values.ndim > 1:
        offsets = np.arange(len(values) + 1, dtype=np.int32) * np.prod(values.shape[1:])
        values = pa.ListArray.from_arrays(offsets, values.ravel())
    if type(values) is np.ndarray and values.dtype == np.float64 and column.type == FLOAT:
        values = _from_floats(values)
    if not isinstance(values, pa.Array):
        values = pa.array(values, None if len(values) else column.type, from_pandas=True)
    if values.null_count and not column.is_nullable:
        raise ValueError(f"The column {column.name} holds nulls.")
    return values if values.type == column.type else values.cast(column.type)


def _from_floats(values: np.ndarray) -> pa.Array:
    """With null for NaN. Arrow's own search for those is ten times slower."""
    is_valid = np.packbits(values == values, bitorder="little")
    buffers = [pa.py_buffer(each) for each in (is_valid, np.ascontiguousarray(values))]
    return pa.Array.from_buffers(FLOAT, len(values), buffers)


def _nulls(length: int, kind: pa.DataType) -> pa.Array:
    """Arrow's own would fill a buffer of values that nothing reads."""
    if kind not in (FLOAT, INT):
        return pa.nulls(length, kind)
    is_valid, values = np.zeros(length // 8 + 1, np.uint8), np.empty(length)
    return pa.Array.from_buffers(kind, length, [*map(pa.py_buffer, (is_valid, values))], length)


def to_matrix(column: pa.ChunkedArray) -> np.ndarray:
    """A list column whose rows are equally long, as a matrix."""
    values = column.combine_chunks().flatten().to_numpy(zero_copy_only=False)
    return values.reshape(len(column), -1 if len(column) else 0)


def as_columns(rows: Iterable[Mapping[str, Any]], table: Table) -> Rows:
    """Rows as the table's columns. What a row lacks is null, and what else it has is dropped."""
    rows = list(rows)
    return {name: [row.get(name) for row in rows] for name in table.schema.names}
