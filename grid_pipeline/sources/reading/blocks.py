"""A table's rows as they come from a file: a block at a time, and not yet interpreted."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from grid_pipeline.arrays import Ints
from grid_pipeline.sources.reading.timestamps import TimeFormat

Types = Mapping[int, pa.DataType | TimeFormat]
"""What the columns are expected to hold, by their index. The others are text."""


@dataclass(frozen=True)
class Block:
    """Fields by column index, each row's line, and the lines with too many or too few."""

    fields: dict[int, pa.Array]
    lines: Ints
    ragged: list[int] = field(default_factory=list)
    line_count: int = 0


def arrow_type(types: Types, index: int) -> pa.DataType:
    expected = types.get(index)
    return (expected.arrow_type if isinstance(expected, TimeFormat) else expected) or pa.string()
