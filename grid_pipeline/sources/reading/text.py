"""Delimited text, as blocks of fields."""

import csv
import mmap
import re
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from grid_pipeline.lake.prefetch import prefetched
from grid_pipeline.sources.options import SERIES, ReadOptions, Source, Stray, Unreadable
from grid_pipeline.sources.reading import limits
from grid_pipeline.sources.reading.blocks import Block, Types, arrow_type
from grid_pipeline.sources.reading.containers import Member
from grid_pipeline.sources.reading.header import find_header
from grid_pipeline.sources.reading.plain_text import WORKLOAD, parse_plain
from grid_pipeline.sources.reading.roles import ColumnRoles
from grid_pipeline.sources.reading.values import to_numbers

HEAD_BYTES = 256 << 10
BLOCK_BYTES = 7 << 20
SAMPLED_LETTERS = 2 * limits.SITE_NAME
NULLS = [*arrow_csv.ConvertOptions().null_values, "#NaN"]


class TextTable:
    def __init__(self, member: Member, source: Source, options: ReadOptions) -> None:
        self.member, self._is_prose = member, not SERIES[source].steps_s
        head = member.head(HEAD_BYTES)
        self._encoding = _encoding(head)
        text = head.decode(self._encoding, "replace").removeprefix("\ufeff")
        lines = re.split(r"\r\n?|\n", text, maxsplit=400)[:400]
        if not (filled := [line for line in lines if line.strip()]):
            raise Stray("it is empty")
        if "\0" in filled[0]:
            raise Stray(
                "it is not text, Parquet, a workbook or an archive. Save it as CSV in UTF-8"
            )
        if re.match(r"\s*<(!doctype|html|\?xml)", filled[0], re.IGNORECASE):
            raise Stray("it is a web page, not data. Download the file again", 1)
        for number, line in enumerate(lines, 1):
            if len(line) > limits.LINE_BYTES:
                raise _too_long(number)
        marks = [mark for mark in "\t;|" if mark in text] + [","]
        if not re.search("[\t;|,]", filled[len(filled) // 2]):
            marks.append(" ")
        splits = {mark: [_split(line, mark) for line in lines] for mark in marks}
        self._header = find_header(splits, source, options)
        self.roles = ColumnRoles(self._header, source, options)
        first = self.roles.sample[next(iter(self.roles.sites[0].columns.values()))]
        has_commas = re.search(r"\d,\d", " ".join(first))
        is_continental = self._is_prose and self._header.delimiter == ";"
        self.decimal = "," if has_commas or is_continental else "."

    def blocks(self, types: Types, *, head_only: bool = False) -> Iterator[Block]:
        """Fields come as `types` where a whole block allows it, and otherwise as text."""
        if head_only:
            return islice(self._blocks(types, HEAD_BYTES), 1)
        return prefetched(self._blocks(types, BLOCK_BYTES))

    def _blocks(self, types: Types, size: int) -> Iterator[Block]:
        """Each fill of the buffer is parsed from `start` to `cut`. The `rest` begins the next."""
        line, unpacked, rest, encoding = self._header.lines_above + 1, 0, b"", self._encoding
        buffer = mmap.mmap(-1, size)  # used again for each block, and only as far as it is filled
        view = memoryview(buffer)
        with self.member.open() as file:
            stream = file
            if encoding.startswith(("utf-16", "utf-32")):
                stream = pa.transcoding_input_stream(pa.PythonFile(file, "r"), encoding, "utf-8")
                encoding = "utf-8"
            while end := len(rest) + stream.readinto(view[len(rest) :]):
                view[: len(rest)], start, cut = rest, 0, end
                if not unpacked:
                    top = buffer[: min(end, HEAD_BYTES)]
                    start = sum(map(len, top.splitlines(True)[: line - 1]))
                    start = start or len(top) - len(top.removeprefix("\ufeff".encode()))
                unpacked += end - len(rest)
                self.member.check_size(unpacked, file)
                if end == size:  # a CR at the very end may be half of a CRLF
                    cut = buffer.rfind(b"\n", 0) + 1 or buffer.rfind(b"\r", 0, end - 1) + 1
                if end - cut > limits.LINE_BYTES:
                    raise _too_long(line + buffer[start:cut].count(b"\n"))
                rest, last_rows = buffer[cut:end], buffer[max(start, cut - 9999) : cut]
                torn = 0 if self._is_prose else self._torn_bytes(last_rows)
                cut -= torn
                if start < cut:
                    block = self._parse(view[start:cut], line, types, encoding)
                    if buffer.find(b'"', start, cut) >= 0:
                        self._check_quotes(buffer[start:cut], line, block)
                    line += block.line_count
                    if torn:
                        block.ragged.append(line)
                    yield block

    def _torn_bytes(self, text: bytes) -> int:
        """The length of a last row whose last number was cut off as it was being written."""
        rows = [] if text.endswith((b"\n", b"\r")) else text.decode("latin-1").splitlines()[-30:]
        fields = [row.rpartition(self._header.delimiter)[2] for row in rows[1:]]
        if len(fields) < 5 or len(fields[-1]) >= len(fields[-2]) or not fields[-1][:1].isdigit():
            return 0
        steps = abs(np.diff(to_numbers(pa.array(fields))[0]))
        is_torn = len(set(map(len, fields[:-1]))) == 1 or steps[-1] > 2 * steps[:-1].max()
        decimals = len(re.sub(r"^\d+[.,]?", "", fields[-1]))
        is_real_change = decimals and steps[-1] > 2 * 0.1**decimals  # more than lost digits make
        return len(rows[-1]) if is_torn and not is_real_change else 0

    def _check_quotes(self, text: bytes, line: int, block: Block) -> None:
        """An open quote swallows the lines that follow. Only a note may span several."""
        rows = text.splitlines()
        if block.line_count < len(rows) and (not self._is_prose or text.count(b'"') % 2):
            odd = next((index for index, row in enumerate(rows) if row.count(b'"') % 2), 0)
            raise Unreadable("a quote opens and is not closed on its line", line + odd)

    def _parse(self, text: bytes | memoryview, line: int, types: Types, encoding: str) -> Block:
        if encoding != "utf-8":
            text = str(text, encoding, "replace").encode()
        if self._header.delimiter == " ":
            text = b"\n".join(b" ".join(row.split()) for row in bytes(text).splitlines()) + b"\n"
        WORKLOAD.parsed_bytes += len(text)
        if types and WORKLOAD.is_large and not self._is_prose:
            layout = self.roles.used, len(self.roles.names), self._header.delimiter, self.decimal
            if fields := parse_plain(text, types, *layout):
                count = len(fields[self.roles.time[0]])
                return Block(fields, np.arange(line, line + count), [], count)
        return self._parse_any(text, line, types)

    def _parse_any(self, text: bytes | memoryview, line: int, types: Types) -> Block:
        skipped: list[int] = []
        ragged: list[int] = []

        def skip(row: arrow_csv.InvalidRow) -> str:
            skipped.append(row.number - 1)
            if row.text.strip(" \t,;|\x1a") and not row.text.startswith("#"):
                ragged.append(line + row.number - 1)
            return "skip" if len(ragged) < 100_000 else "error"

        try:
            table = self._read(text, types, None)
        except pa.ArrowInvalid:
            try:
                table = self._read(str(text, errors="replace").encode(), {}, skip)
            except pa.ArrowInvalid:
                cause = f"its rows do not have the header's {len(self.roles.names)} fields"
                raise Unreadable(cause, ragged[0] if ragged else line) from None
        lines = np.arange(line, line + len(table) + len(skipped))
        fields = {index: table[str(index)].combine_chunks() for index in self.roles.used}
        return Block(fields, np.delete(lines, skipped) if skipped else lines, ragged, len(lines))

    def _read(self, text: bytes | memoryview, types: Types, skip: Callable | None) -> pa.Table:
        names = [str(index) for index in range(len(self.roles.names))]
        used = {str(index): arrow_type(types, index) for index in self.roles.used}
        content = pa.py_buffer(text)
        if len(text) <= HEAD_BYTES:  # a thread that lets go of Python's memory at exit aborts it
            content = pa.allocate_buffer(len(text))
            memoryview(content).cast("B")[:] = text
        return arrow_csv.read_csv(
            content,
            # Threads are faster, but only a single one knows the lines of ragged rows.
            arrow_csv.ReadOptions(column_names=names, use_threads=not skip),
            arrow_csv.ParseOptions(
                delimiter=self._header.delimiter,
                newlines_in_values=self._is_prose,
                ignore_empty_lines=False,
                invalid_row_handler=skip,
            ),
            arrow_csv.ConvertOptions(
                column_types=used,
                include_columns=[*used],
                null_values=NULLS,
                decimal_point=self.decimal,
            ),
        )


def _encoding(head: bytes) -> str:
    if head.isascii():  # the import takes longer than reading most files
        return "utf-8"
    from bs4.dammit import UnicodeDammit

    whole = head.rstrip(bytes(range(128, 256)))  # not half a character
    decoded = UnicodeDammit(whole, user_encodings=["utf-8", "windows-1252", "latin-1"])
    return decoded.original_encoding or "utf-8"


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        line = " ".join(line.split())
    if line and '"' not in line:
        fields = line.split(delimiter)
    else:
        fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [field.strip()[:SAMPLED_LETTERS] for field in fields]


def _too_long(line: int) -> Unreadable:
    return Unreadable(f"the line is longer than the limit of {limits.LINE_BYTES:,} bytes", line)
