"""The tables inside a file: itself, its gzipped content, or the members of a ZIP."""

import gzip
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import cast

from grid_pipeline.sources import limits
from grid_pipeline.sources.options import Source, Unreadable


@dataclass(frozen=True)
class Member:
    """One table of rows: the file itself, or one file in a ZIP."""

    name: str
    open: Callable[[], BufferedIOBase]
    packed_bytes: int
    has_siblings: bool = False


def members(path: Path, source: Source) -> Iterator[Member]:
    """Containers are told by their content, since NESO's portal calls its ZIPs CSV."""
    size = path.stat().st_size
    with path.open("rb") as file:
        magic = file.read(4)
    if magic[:2] == b"PK":
        with zipfile.ZipFile(path) as archive:
            if "xl/workbook.xml" in archive.namelist():
                raise Unreadable("it is a spreadsheet workbook. Save the sheet as CSV")
            inside = [entry for entry in archive.infolist() if _is_data(entry)]
            if not inside:
                raise Unreadable("the archive holds no CSV, text or Parquet file")
            if any(entry.flag_bits & 1 for entry in inside):
                raise Unreadable("the archive is encrypted. Unpack it first")
            check_size(sum(entry.file_size for entry in inside), size, source)
            for entry in inside:
                unpack = cast(Callable[[], BufferedIOBase], partial(archive.open, entry))
                yield Member(entry.filename, unpack, size, len(inside) > 1)
    elif magic[:2] == b"\x1f\x8b":
        yield Member(path.name, partial(gzip.GzipFile, path), size)
    else:
        check_size(size, size, source)
        yield Member(path.name, lambda: path.open("rb"), size)


def _is_data(entry: zipfile.ZipInfo) -> bool:
    name = Path(entry.filename.lower())
    is_about_the_data = name.name.startswith((".", "readme", "licen"))
    return name.suffix in (".csv", ".tsv", ".txt", ".dat", ".parquet") and not is_about_the_data


def packed_so_far(member: Member, stream: BufferedIOBase) -> int:
    """A gzip file does not state its size, so it is judged by the part that has been read."""
    packed = stream.fileobj if isinstance(stream, gzip.GzipFile) else None
    return cast(BufferedIOBase, packed).tell() if packed else member.packed_bytes


def check_size(unpacked: int, packed: int, source: Source) -> None:
    if unpacked > limits.UNPACKED_BYTES[source]:
        limit = limits.UNPACKED_BYTES[source] >> 20
        raise Unreadable(f"it holds more than the limit of {limit:,} MiB. Split it")
    if unpacked > max(limits.FREELY_UNPACKED_BYTES, packed * limits.PACKING_RATIO):
        raise Unreadable(f"it unpacks to over {limits.PACKING_RATIO} times its size, the limit")
