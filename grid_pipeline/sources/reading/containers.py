"""The tables inside a file: an archive's members, a workbook's sheets, a COMTRADE record."""

import csv
import gzip
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from io import BytesIO
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from grid_pipeline.sources.options import Stray, Unreadable
from grid_pipeline.sources.reading import limits

TABLES = r"(?i)(?!readme|licen).*\.(csv|tsv|txt|dat|log|parquet|gz|xls.?|ods|cfg|cff)"
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
Openers = dict[str, Callable[[], Any]]


@dataclass(frozen=True)
class Member:
    """A file or a part of one, named by its path inside. It may unpack to `limit` bytes."""

    name: str
    open: Callable[[], Any]
    packed_bytes: int
    limit: int
    site: str = ""

    def head(self, size: int = -1) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def check_size(self, unpacked: int, stream: object = None) -> None:
        """A gzip `stream` does not state its size, so it is judged by the part that is read."""
        packed, inner = self.packed_bytes, getattr(stream, "fileobj", None)
        if isinstance(stream, gzip.GzipFile) and inner:
            packed = min(packed, inner.tell())
        if unpacked > self.limit:
            raise Unreadable(f"it holds more than the limit of {self.limit >> 20:,} MiB. Split it")
        if unpacked > max(limits.FREELY_UNPACKED_BYTES, packed * limits.PACKING_RATIO):
            raise Unreadable(f"it unpacks to over {limits.PACKING_RATIO} times its size, the limit")


def is_hidden(path: str) -> bool:
    return any(re.match(r"\.[^.]|~\$|__MACOSX$", part) for part in PurePath(path).parts)


def comtrade_pair(path: Path) -> list[Path]:
    """The .cfg and the .dat, if this is one of them and the other lies beside it."""
    ends = (".CFG", ".DAT") if path.suffix.isupper() else (".cfg", ".dat")
    pair = [path.with_suffix(end) for end in ends if path.suffix in ends]
    return pair if all(map(Path.is_file, pair)) else []


@contextmanager
def unpack(path: Path, limit: int, say: Callable[[str], None]) -> Iterator[list[Member]]:
    """A file's tables, as text or Parquet. Content tells its kind: NESO calls its ZIPs CSV."""
    file = Member("", partial(path.open, "rb"), path.stat().st_size, limit)
    file.check_size(file.packed_bytes)
    with ExitStack() as stack:
        folder = cache(lambda: Path(stack.enter_context(TemporaryDirectory())))
        inside = _archived(file, stack, folder)
        if inside is None:
            beside: Openers = {part.name: partial(part.open, "rb") for part in comtrade_pair(path)}
            yield list(_tables(file, path.name, beside, folder))
            return
        found: list[Member] = []
        refusal = "the archive holds no CSV, text, Parquet, workbook or COMTRADE file"
        for name, opener in inside.items():
            if is_hidden(name) or not re.fullmatch(TABLES, PurePath(name).name):
                say(f"{name} is skipped")
                continue
            try:
                found += _tables(replace(file, name=name, open=opener), name, inside, folder)
            except Stray as fault:
                say(f"{name} is skipped: {fault}")
                refusal = f"{name}: {fault}"
            except Unreadable as fault:
                raise Unreadable(f"{name}: {fault}") from None
        if not found:
            raise Stray(refusal)
        yield found


def _archived(file: Member, stack: ExitStack, folder: Callable[[], Path]) -> Openers | None:
    stream, magic = stack.enter_context(file.open()), file.head(4)
    if magic[:2] == b"PK":
        archive = stack.enter_context(zipfile.ZipFile(stream))
        entries = {entry.filename: entry for entry in archive.infolist() if not entry.is_dir()}
        if any(entry.flag_bits & 1 for entry in entries.values()):
            raise Unreadable("the archive is encrypted. Unpack it first")
        file.check_size(sum(entry.file_size for entry in entries.values()))
        openers: Openers = {name: partial(archive.open, name) for name in entries}
        return None if WORKBOOK_PARTS & entries.keys() else openers
    if magic == b"7z\xbc\xaf":
        import py7zr

        with library_faults(), py7zr.SevenZipFile(stream) as seven:
            sizes = {entry.filename: entry.uncompressed for entry in seven.list() if entry.is_file}
            file.check_size(sum(sizes.values()))
            seven.extract(folder() / "7z", list(sizes))
        return {name: partial((folder() / "7z" / name.lstrip("/")).open, "rb") for name in sizes}
    return None


def _tables(member: Member, name: str, beside: Openers, folder: Callable) -> Iterator[Member]:
    magic, (stem, _, suffix) = member.head(4), name.rpartition(".")
    whole = replace(member, limit=min(member.limit, limits.WHOLE_BYTES))
    if magic[:2] == b"\x1f\x8b":
        yield replace(member, open=partial(_gunzip, member))
    elif magic[:2] == b"PK" or magic == b"\xd0\xcf\x11\xe0":
        yield from _sheets(whole, Path(mkdtemp(dir=folder())))
    elif suffix.lower() in ("cfg", "cff"):
        from grid_pipeline.sources.reading.comtrade import read_record

        data = beside.get(f"{stem}.dat") or beside.get(f"{stem}.DAT")
        yield read_record(whole, suffix.lower(), data, Path(mkdtemp(dir=folder())))
    elif suffix.lower() != "dat" or not {f"{stem}.cfg", f"{stem}.CFG"} & beside.keys():
        yield member


@contextmanager
def _gunzip(member: Member) -> Iterator[gzip.GzipFile]:
    with member.open() as packed, gzip.GzipFile(fileobj=packed) as stream:
        yield stream


@contextmanager
def library_faults() -> Iterator[None]:
    """These libraries raise errors of every type on a broken file."""
    try:
        yield
    except Unreadable, OSError:
        raise
    except Exception as fault:
        raise Unreadable(f"it is broken, encrypted or cut short ({str(fault)[:200]})") from None


def _sheets(member: Member, folder: Path) -> Iterator[Member]:
    from python_calamine import load_workbook

    content = member.head(member.limit + 1)
    member.check_size(len(content))
    with library_faults():
        if content[:2] == b"PK":
            member.check_size(
                sum(p.file_size for p in zipfile.ZipFile(BytesIO(content)).infolist())
            )
        book, size = load_workbook(BytesIO(content)), 0
        sheets = [book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names]
        sheets = [sheet for sheet in sheets if sheet.height]
        for number, sheet in enumerate(sheets):
            with (folder / str(number)).open("w", encoding="utf-8", newline="") as text:
                writer = csv.writer(text, delimiter="\t")
                for row in sheet.iter_rows():
                    member.check_size(size := size + writer.writerow(map(_text, row)))
            name = str(PurePath(member.name, sheet.name)) if len(sheets) > 1 else member.name
            yield replace(member, name=name, open=partial((folder / str(number)).open, "rb"))
    if not sheets:
        raise Stray("it is empty")


def _text(cell: object) -> str:
    return str(cell).removesuffix(".0") if type(cell) is float else " ".join(str(cell).splitlines())
