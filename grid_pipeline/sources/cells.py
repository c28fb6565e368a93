"""Delimited text or Parquet, as blocks of cells."""

import csv
import mmap
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from grid_pipeline.arrays import Bools, Ints
from grid_pipeline.lake.ahead import ahead
from grid_pipeline.sources import limits
from grid_pipeline.sources.columns import FNET, Layout, find_layout
from grid_pipeline.sources.containers import Member, check_size, packed_so_far
from grid_pipeline.sources.options import ReadOptions, Source, Unreadable

HEAD_BYTES = 256 << 10
BLOCK_BYTES = 7 << 20
BLOCK_CELLS = 2 << 20
Text = bytes | memoryview
FNET_LINE = re.compile(r"\s*\S+\s+\d{5,6}\s+\d{1,6}\s+\d\d?(\s+[-+]?[\d.]+){4}\s*")


@dataclass(frozen=True)
class Block:
    """Cells by column index, each row's line, and the lines that had the wrong number of cells."""

    cells: dict[int, pa.Array]
    lines: Ints
    ragged: list[int]
    next_line: int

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
        names, row = {index: self._names[index] for index in self.layout.used}, 1
        columns = list(names.values())
        with self.member.open() as stream:
            file = pq.ParquetFile(
                stream, read_dictionary=columns, buffer_size=1 << 20, pre_buffer=False
            )
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            size = sum(max(group.total_byte_size, 16 * group.num_rows) for group in groups)
            check_size(size, self.member.packed_bytes, self.source)
            rows = 4096 if head_only else BLOCK_CELLS // max(4, len(names))
            for batch in file.iter_batches(rows, columns=columns):
                cells = {index: _spelled_out(batch[name], row) for index, name in names.items()}
                yield Block(cells, np.arange(row, row + len(batch)), [], row + len(batch))
                row += len(batch)
                if head_only:
                    return


def _spelled_out(cells: pa.Array, row: int) -> pa.Array:
    """Text is read as a dictionary first, since one long entry could stand for every row."""
    if not pa.types.is_dictionary(cells.type):
        return cells
    lengths = pc.binary_length(cells.dictionary).take(cells.indices)
    if (pc.mean(lengths).as_py() or 0) > limits.CELL_BYTES:
        raise Unreadable(f"its cells are longer than the limit of {limits.CELL_BYTES} bytes", row)
    return cells.dictionary_decode()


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
        if head_only:
            return islice(self._blocks(types, HEAD_BYTES), 1)
        return ahead(self._blocks(types, BLOCK_BYTES))

    def _blocks(self, types: Mapping[int, pa.DataType], size: int) -> Iterator[Block]:
        line, unpacked, rest = self._skip + 1, 0, b""
        buffer = mmap.mmap(-1, size)  # used again for each block, and only as far as it is filled
        view = memoryview(buffer)
        with self.member.open() as stream:
            stream.read(self._offset)
            while end := len(rest) + stream.readinto(view[len(rest) :]):
                view[: len(rest)], cut = rest, end
                unpacked += end - len(rest)
                check_size(unpacked, packed_so_far(self.member, stream), self.source)
                if end == size:  # a CR at the very end may be half of a CRLF
                    cut = buffer.rfind(b"\n", 0) + 1 or buffer.rfind(b"\r", 0, end - 1) + 1
                if end - cut > limits.LINE_BYTES:
                    raise _too_long(line + buffer[:cut].count(b"\n"))
                rest = buffer[cut:end]
                block = self._parse(view[:cut], line, types)
                if buffer.find(b'"', 0, cut) >= 0:
                    _check_quotes(buffer[:cut], line, block.next_line)
                line = block.next_line
                yield block

    def _parse(self, text: Text, line: int, types: Mapping[int, pa.DataType]) -> Block:
        if self.layout.is_fnet:
            text = b"\n".join(b" ".join(row.split()) for row in bytes(text).splitlines()) + b"\n"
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
                table = self._read(str(text, errors="replace").encode(), {}, skip)
            except pa.ArrowInvalid:
                cause = f"its rows do not have the header's {self._width} cells"
                raise Unreadable(cause, ragged[0] if ragged else line) from None
        count = len(table) + len(skipped)
        lines = np.arange(line, line + count)
        cells = {index: table[str(index)].combine_chunks() for index in self.layout.used}
        if skipped:
            lines = np.delete(lines, np.subtract(skipped, line))
        return Block(cells, lines, ragged, line + count)

    def _read(
        self,
        text: Text,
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


def _check_quotes(text: bytes, line: int, next_line: int) -> None:
    """An open quote swallows the following lines, which then give fewer rows than they should."""
    if next_line - line < len(rows := text.splitlines()):
        odd = next((index for index, row in enumerate(rows) if row.count(b'"') % 2), 0)
        raise Unreadable("a quote opens and is not closed on its line", line + odd)


def _too_long(line: int) -> Unreadable:
    return Unreadable(f"the line is longer than the limit of {limits.LINE_BYTES:,} bytes", line)
