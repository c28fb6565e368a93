"""A Parquet file, as blocks of fields."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from grid_pipeline.sources.options import ReadOptions, Source, Unreadable
from grid_pipeline.sources.reading import limits
from grid_pipeline.sources.reading.blocks import Block, Types
from grid_pipeline.sources.reading.containers import Member
from grid_pipeline.sources.reading.header import Header
from grid_pipeline.sources.reading.roles import ColumnRoles

BLOCK_FIELDS = 2 << 20


class ParquetTable:
    decimal = "."

    def __init__(self, member: Member, source: Source, options: ReadOptions) -> None:
        self.member = member
        with member.open() as stream:
            schema = pq.read_schema(stream)
        self._names = schema.names
        self._flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
        head = next(self._batches(self._names[: limits.COLUMNS], 300), None)
        sample = [[str(field)[:99] if field.is_valid else "" for field in c] for c in head or ()]
        header = Header(self._names, sample or [[] for _ in self._names])
        self.roles = ColumnRoles(header, source, options)

    def _batches(self, names: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        with self.member.open() as stream:
            file = pq.ParquetFile(
                stream, read_dictionary=self._flat, buffer_size=1 << 20, pre_buffer=False
            )
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            self.member.check_size(sum(max(g.total_byte_size, 16 * g.num_rows) for g in groups))
            yield from file.iter_batches(rows, columns=names)

    def blocks(self, types: Types, *, head_only: bool = False) -> Iterator[Block]:
        names, row = {index: self._names[index] for index in self.roles.used}, 1
        rows = 4096 if head_only else BLOCK_FIELDS // max(4, len(names))
        for batch in islice(self._batches([*names.values()], rows), 1 if head_only else None):
            fields = {index: batch[name] for index, name in names.items()}
            for index, column in fields.items():
                if pa.types.is_dictionary(column.type):  # one long entry could stand for every row
                    lengths = pc.binary_length(column.dictionary).take(column.indices)
                    if (pc.mean(lengths).as_py() or 0) > limits.FIELD_BYTES:
                        cause = (
                            f"its fields are longer than the limit of {limits.FIELD_BYTES} bytes"
                        )
                        raise Unreadable(cause, row)
                    if index not in self.roles.site:
                        fields[index] = column.dictionary_decode()
            yield Block(fields, np.arange(row, row + len(batch)))
            row += len(batch)
