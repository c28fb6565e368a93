"""A shortcut for blocks of text in which every field is plain, four times as fast as pyarrow.

Plain is: no quotes, decimals of up to 15 digits, and stamps with `:MM:SS`. One row that is not
sends its whole block to the general parser. Dates, hours and zones are not interpreted here: the
file's `TimeFormat` reads the first stamp of each hour, and the rest are counted on from it.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from grid_pipeline.arrays import Ints
from grid_pipeline.sources.reading.blocks import Types, arrow_type
from grid_pipeline.sources.reading.timestamps import NO_TIME, TimeFormat

WORTHWHILE_BYTES = 128 << 20
"""Loading numba takes as long as the shortcut saves on this much text."""


@dataclass
class Workload:
    """How much text this process has to parse. It decides which parser runs, never the result."""

    parsed_bytes: int = 0
    expected_bytes: int = 0

    @property
    def is_large(self) -> bool:
        return max(self.parsed_bytes, self.expected_bytes) >= WORTHWHILE_BYTES


WORKLOAD = Workload()


def parse_plain(
    text: bytes | memoryview, types: Types, used: list[int], width: int, delimiter: str, point: str
) -> dict[int, pa.Array] | None:
    """The `used` columns of whole lines that have `width` fields each, if all are plain."""
    from grid_pipeline.sources.reading import scanner

    content = np.frombuffer(memoryview(text).toreadonly(), np.uint8)
    if delimiter == point or content[-1] != scanner.LF:
        return None
    rows = scanner.count_lines(content)
    if not 0 < rows * width <= len(content):  # or empty lines would each claim a row's memory
        return None
    numeric = [index for index in used if arrow_type(types, index) == pa.float64()]
    textual = [index for index in used if index not in numeric]
    kinds, slots, counts = np.zeros((3, width), np.int64)
    kinds[numeric], slots[numeric] = scanner.NUMBER, range(len(numeric))
    kinds[textual], slots[textual] = scanner.TEXT, range(len(textual))
    stamps = {i: t for i, t in types.items() if isinstance(t, TimeFormat) and t.has_plain_clock}
    kinds[list(stamps)] = scanner.STAMP
    numbers, micros = np.empty((len(numeric), rows)), np.empty(rows, np.int64)
    changes = np.empty((len(textual), rows, 3), np.int32)
    marks = ord(delimiter), ord(point)
    if not scanner.scan(content, *marks, kinds, slots, numbers, micros, changes, counts):
        return None

    fields = {i: pa.array(numbers[slots[i]], from_pandas=bool(counts[i])) for i in numeric}
    for index in textual:
        own = changes[slots[index], : counts[index]]
        firsts = own[:, scanner.ROW]
        repeats = np.diff(firsts, append=rows)
        try:
            texts = _texts(content, own[:, scanner.START :])
        except pa.ArrowInvalid:  # not UTF-8
            return None
        if index in stamps:
            times, is_utc = stamps[index].parse(texts)
            if (times == NO_TIME).any() or is_utc.any() != is_utc.all():
                return None
            micros += np.repeat(times - micros[firsts], repeats)
            fields[index] = pa.array(micros, pa.timestamp("us", "UTC" if is_utc[0] else None))
        else:
            coded = texts.dictionary_encode()
            codes = np.repeat(coded.indices.to_numpy(), repeats)
            column = pa.DictionaryArray.from_arrays(codes, coded.dictionary, safe=False)
            fields[index] = (
                column if types.get(index) == column.type else column.dictionary_decode()
            )
    return fields


def _texts(content: Ints, spans: Ints) -> pa.Array:
    """The text from each start to its stop."""
    buffers = [None, pa.py_buffer(spans.ravel()), pa.py_buffer(content)]
    with_gaps = pa.Array.from_buffers(pa.binary(), spans.size - 1, buffers)
    return with_gaps.take(np.arange(0, spans.size, 2)).cast(pa.string())
