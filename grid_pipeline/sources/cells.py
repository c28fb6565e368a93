"""Delimited text or Parquet, as blocks of cells."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from grid_pipeline.arrays import Bools, Ints
from grid_pipeline.sources import limits
from grid_pipeline.sources.columns import FNET, Layout, find_layout
from grid_pipeline.sources.containers import Member, check_size
from grid_pipeline.sources.options import ReadOptions, Source, Unreadable

HEAD_BYTES = 256 << 10
BLOCK_BYTES = 7 << 20
BLOCK_CELLS = 2 << 20
FNET_LINE = re.compile(r"\s*\S+\s+\d{5,6}\s+\d{1,6}\s+\d\d?(\s+[-+]?[\d.]+){4}\s*")


@dataclass(frozen=True)
class Block:
    """Cells by column index, each row's line, and the lines that had the wrong number of cells."""

    cells: dict[int, pa.Array]
    lines: Ints
    ragged: list[int]

    def is_blank(self, layout: Layout, rows: Ints) -> Bools:
        """Which of these rows are empty, or the header again, as a restarted logger writes it."""
        is_blank = np.ones(len(rows), bool)
        for index in (layout.time[0], next(iter(layout.channels[0].values.values()))):
            text = self.cells[index].take(rows).cast(pa.string()).fill_null("")
            matches = pc.is_in(pc.utf8_trim(text, " \t\ufeff"), pa.array(["", layout.names[index]]))
            is_blank &= matches.to_numpy(zero_copy_only=False)
        return is_blank


def open_cells(member: Member, source: Source, options: ReadOptions) -> "TextCells | ParquetCells":
    with member.open() as stream:
        head = stream.read(HEAD_BYTES)
    if head.startswith(b"PAR1"):
        return ParquetCells(member, source, options)
    return TextCells(member, source, options, head)


def _no_header(source: Source, found: str) -> Unreadable:
    if source == "labels":
        return Unreadable(
            f"it needs the columns site, time and label, but begins {found[:80]!r}", 1
        )
    return Unreadable(
        f"no header names a time and a frequency column; the file begins {found[:80]!r}. "
        "If it has them, name them with --time-column and --frequency-column",
        1,
    )


class ParquetCells:
    def __init__(self, member: Member, source: Source, options: ReadOptions) -> None:
        self.member, self.source = member, source
        with member.open() as stream:
            names = pq.read_schema(stream).names
        layout = find_layout(names, source, options)
        if layout is None:
            raise _no_header(source, ",".join(names))
        self.layout, self._names = layout, names

    def blocks(
        self, types: Mapping[int, pa.DataType], *, head_only: bool = False
    ) -> Iterator[Block]:
        used, row = self.layout.used, 1
        with self.member.open() as stream:
            file = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            check_size(file.metadata.num_rows, self.member.packed_bytes, self.source)
            rows = 4096 if head_only else BLOCK_CELLS // len(used)
            for batch in file.iter_batches(rows, columns=[self._names[index] for index in used]):
                cells = {index: batch[self._names[index]] for index in used}
                yield Block(cells, np.arange(row, row + len(batch)), [])
                row += len(batch)
                if head_only:
                    return


class TextCells:
    def __init__(self, member: Member, source: Source, options: ReadOptions, head: bytes) -> None:
        self.member, self.source = member, source
        lines = head.splitlines(keepends=True)[: 2 * limits.TITLE_LINES]
        texts = [line.decode("utf-8-sig", "replace").rstrip("\r\n") for line in lines]
        first = next((text for text in texts if text.strip()), None)
        if first is None:
            raise Unreadable("it is empty")
        if "\0" in first:
            raise Unreadable("it is not UTF-8 text, Parquet, ZIP or gzip. Save it as CSV in UTF-8")
        if re.match(r"\s*<(!doctype|html|\?xml)", first, re.IGNORECASE):
            raise Unreadable("it is a web page, not data. Download the file again", 1)
        for number, line in enumerate(lines, 1):
            if len(line) > limits.LINE_BYTES:
                raise _too_long(number)
        self.layout, self._delimiter, self._skip = self._find_header(texts, first, options)
        self._offset = sum(map(len, lines[: self._skip]))
        self._width = len(self.layout.names)
        rows = [self._split(text, self._delimiter) for text in texts[self._skip :] if text.strip()]
        if rows:  # some exports end each row, or only the header, with a separator
            usual = sorted(rows, key=len)[len(rows) // 2]
            extra = usual[self._width :] + self.layout.names[len(usual) :]
            self._width = self._width if any(extra) else len(usual)

    def _find_header(
        self, texts: list[str], first: str, options: ReadOptions
    ) -> tuple[Layout, str, int]:
        for number, text in enumerate(texts[: limits.TITLE_LINES]):
            if self.source == "pmu" and FNET_LINE.fullmatch(text):
                return FNET, " ", number
            for delimiter in sorted(",;\t|", key=text.count, reverse=True):
                names = self._split(text, delimiter)
                if len(names) > 1 and (layout := find_layout(names, self.source, options)):
                    return layout, delimiter, number + 1
        raise _no_header(self.source, first)

    @staticmethod
    def _split(text: str, delimiter: str) -> list[str]:
        return next(csv.reader([text.strip(" ")], delimiter=delimiter, skipinitialspace=True), [])

    def blocks(
        self, types: Mapping[int, pa.DataType], *, head_only: bool = False
    ) -> Iterator[Block]:
        """Cells come as `types` where a whole block allows it, and otherwise as text."""
        line, unpacked = self._skip + 1, 0
        size = HEAD_BYTES if head_only else BLOCK_BYTES
        with self.member.open() as stream:
            stream.read(self._offset)
            rest = b""
            while (data := stream.read(size)) or rest:
                unpacked += len(data)
                check_size(unpacked, self.member.packed_bytes, self.source)
                # A CR at the very end may be half of a CRLF.
                cut = (data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1) if data else 0
                if len(data) < size:
                    cut = len(data)
                if len(data) - cut > limits.LINE_BYTES:
                    raise _too_long(line + data.count(b"\n"))
                text, rest = b"".join((rest, memoryview(data)[:cut])), data[cut:]
                block, line = self._parse(text, line, types)
                yield block
                if head_only:
                    return

    def _parse(self, text: bytes, line: int, types: Mapping[int, pa.DataType]) -> tuple[Block, int]:
        """The block that starts on this line, and the line after it."""
        if self.layout.is_fnet:
            text = b"\n".join(b" ".join(row.split()) for row in text.splitlines()) + b"\n"
        skipped: list[int] = []
        ragged: list[int] = []

        def skip(row: arrow_csv.InvalidRow) -> str:
            skipped.append(line + row.number - 1)
            if row.text.strip(" \t,;|\x1a"):
                ragged.append(skipped[-1])
            return "skip" if len(ragged) < 100_000 else "error"

        try:
            table = self._read(text, types, None)
        except pa.ArrowInvalid:
            try:
                table = self._read(text.decode(errors="replace").encode(), {}, skip)
            except pa.ArrowInvalid:
                cause = f"its rows do not have the header's {self._width} cells"
                raise Unreadable(cause, ragged[0] if ragged else line) from None
        count = len(table) + len(skipped)
        if b'"' in text and count < len(rows := text.splitlines()):
            odd = next((index for index, row in enumerate(rows) if row.count(b'"') % 2), 0)
            raise Unreadable("a quote opens and is not closed on its line", line + odd)
        lines = np.arange(line, line + count)
        cells = {index: table[str(index)].combine_chunks() for index in self.layout.used}
        if skipped:
            lines = np.delete(lines, np.subtract(skipped, line))
        return Block(cells, lines, ragged), line + count

    def _read(
        self,
        text: bytes,
        types: Mapping[int, pa.DataType],
        skip: Callable[[arrow_csv.InvalidRow], str] | None,
    ) -> pa.Table:
        return arrow_csv.read_csv(
            pa.py_buffer(text),
            # Threads are faster, but only a single one knows the lines of ragged rows.
            arrow_csv.ReadOptions(
                column_names=[str(index) for index in range(self._width)], use_threads=not skip
            ),
            arrow_csv.ParseOptions(
                delimiter=self._delimiter, ignore_empty_lines=False, invalid_row_handler=skip
            ),
            arrow_csv.ConvertOptions(
                column_types={
                    str(index): types.get(index, pa.string()) for index in self.layout.used
                },
                include_columns=[str(index) for index in self.layout.used],
            ),
        )


def _too_long(line: int) -> Unreadable:
    return Unreadable(f"the line is longer than the limit of {limits.LINE_BYTES:,} bytes", line)


def to_numbers(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Cells as floats, NaN where there is none, and which cells hold other text."""
    if pa.types.is_float64(cells.type) or pa.types.is_integer(cells.type):
        values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return values, np.zeros(len(cells), bool)
    # float32 goes through text as well, so that its 49.8 is not read as 49.79999924.
    text = pc.replace_substring(pc.utf8_trim_whitespace(cells.cast(pa.string())), ",", ".")
    is_number = pc.match_substring_regex(text, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
    values = pc.if_else(is_number, text, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    is_junk = np.isnan(values)
    is_blank = pc.match_substring_regex(text.filter(is_junk), r"(?i)^#?(nan|n/?a|null|none|-|)$")
    is_junk[is_junk] = ~is_blank.fill_null(True).to_numpy(zero_copy_only=False)
    return values, is_junk
