"""The landing folder: byte copies of the original files, each with its options beside it."""

import math
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from stat import S_ISREG
from typing import Any, BinaryIO, NamedTuple

import xxhash

from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake, read_json
from grid_pipeline.settings.operations import OperationSettings
from grid_pipeline.sources.options import SOURCES, ReadOptions, Source
from grid_pipeline.sources.reading.sites import sites_in_paths

SIDECAR = ".options.json"
UNFINISHED = (".part", ".partial", ".tmp", ".crdownload", ".filepart")
HIDDEN = re.compile(r"(^|/)(\.|~\$)+")
WHOLE_LINES_REST_S = 3
COPY_PREFIX = "_copy-"
"""Starts the name of a folder that keeps a file apart from another of the same name."""


class Stat(NamedTuple):
    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, stat: os.stat_result) -> Stat:
        return cls(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


Signature = tuple[Stat, Stat | None]
"""Of a file and of its record. While it stays the same, so do they."""


@dataclass(frozen=True)
class Landed:
    """A file's bytes and its record: its options, when it was added, and where it came from."""

    path: Path
    name: str
    source: Source
    digest: str
    record: dict[str, Any]

    @property
    def options(self) -> ReadOptions:
        try:
            return ReadOptions.checked(self.record.get("options", {}))
        except GridError as error:
            raise GridError(f"{self.name}{SIDECAR}: {error} Add the file again.") from None

    @property
    def plain_name(self) -> str:
        """The name that it is read under, whose first folder may say its site."""
        if site := self.record.get("site"):
            return f"{site}/{self.path.name}"
        return self.name.partition("/")[2] if self.name.startswith(COPY_PREFIX) else self.name


def sidecar(path: Path) -> Path:
    return path.with_name(path.name + SIDECAR)


def hash_file(path: Path, copy: BinaryIO | None = None) -> str:
    """The digest of a file's bytes, which are also written to `copy` if there is one."""
    digest, buffer = xxhash.xxh3_128(), memoryview(bytearray(1 << 18))
    with path.open("rb") as file:
        while size := file.readinto(buffer):
            digest.update(buffer[:size])
            if copy:
                copy.write(buffer[:size])
    return digest.hexdigest()


def _scan(lake: Lake, source: Source) -> dict[str, Signature]:
    """The source's files, by their names in its folder. There may be one for every minute."""
    top, stats = lake.landing / source, {}
    for place, _, files in os.walk(top):
        inside = "".join(f"{part}/" for part in Path(place).relative_to(top).parts)
        for file in files:
            with suppress(OSError):  # it is being removed, or is a broken link
                if S_ISREG((stat := os.stat(f"{place}/{file}")).st_mode):  # noqa: PTH116
                    stats[inside + file] = Stat.of(stat)
    return {
        name: (stats[name], stats.get(name + SIDECAR))
        for name in sorted(stats)
        if not (name.endswith((SIDECAR, *UNFINISHED)) or HIDDEN.search(name))
    }


def landed_paths(lake: Lake, source: Source) -> dict[str, Path]:
    """By their names in the source's folder."""
    return {name: lake.landing / source / name for name in _scan(lake, source)}


def landed(lake: Lake, source: Source) -> list[Landed]:
    """The source's files, earliest first. Only those that look changed are hashed again."""
    return lake.remember(("landed", source), lambda: _list(lake, source))


@lru_cache(16)
def _recorded(_folder: Path) -> dict[str, tuple[Signature, Landed]]:
    """The files whose records this process has read, so that listing them again opens none."""
    return {}


def _list(lake: Lake, source: Source) -> list[Landed]:
    memo_path, recorded = _memo_path(lake, source), _recorded(lake.landing / source)
    memo, files = read_json(memo_path) or {}, []
    hashes: dict[str, list[Any]] = {}
    for name, signature in _scan(lake, source).items():
        stat = signature[0]
        if name in recorded and recorded[name][0] == signature:
            files.append(recorded[name][1])
            hashes[name] = [*stat, files[-1].digest]
            continue
        path = lake.landing / source / name
        if lake.is_patient and _is_arriving(lake, path, stat):
            if "added" in (record := read_record(path)):  # until then it is what it was
                files.append(Landed(path, name, source, record["digest"], record))
            continue
        with suppress(FileNotFoundError):  # it is being removed
            known = memo.get(name, [None])
            hashes[name] = known if known[:-1] == [*stat] else [*stat, hash_file(path)]
            record, digest = read_record(path), hashes[name][-1]
            if record.get("digest") != digest:  # dropped or overwritten by hand
                record = {
                    "options": record.get("options", {}),
                    "digest": digest,
                    "bytes": stat.size,
                }
            files.append(Landed(path, name, source, digest, record))
            if "added" in record:
                recorded[name] = signature, files[-1]
    if hashes != memo:
        lake.write_json(memo_path, hashes)
    return sorted(files, key=lambda file: (file.record.get("added", math.inf), file.name))


def remember_hashes(lake: Lake, source: Source, hashes: dict[str, list[Any]]) -> None:
    """Note the `Stat` and digest of files that were just landed, so as not to hash them again."""
    if hashes:
        path = _memo_path(lake, source)
        lake.write_json(path, (read_json(path) or {}) | hashes)


def _memo_path(lake: Lake, source: Source) -> Path:
    return lake.cache / f"hashes-{source}.json"


def record_arrivals(lake: Lake, source: Source) -> list[Landed]:
    """Write down the order of files that were dropped by hand, since a copy loses file times."""
    if not all("added" in file.record for file in landed(lake, source)):
        with lake.lock(lake.landing):
            lake.forget()
            files = landed(lake, source)
            tops = {file.name.partition("/")[0] for file in files if "added" not in file.record}
            near = sorted(file.name for file in files if file.name.partition("/")[0] in tops)
            latest, sites = 0.0, sites_within_folders(near)
            for file in files:
                if "added" not in file.record:
                    file.record["added"] = after(latest)
                    if source == "pmu" and file.name in sites:
                        file.record["site"] = sites[file.name]
                    lake.write_json(sidecar(file.path), file.record)
                latest = file.record["added"]
    return landed(lake, source)


def sites_within_folders(names: list[str]) -> dict[str, str]:
    """The site of each file in a folder that holds several sites."""
    found: dict[str, str] = {}
    for _, group in groupby(names, lambda name: name.partition("/")[0]):
        inside = list(group)
        if len(set(sites := sites_in_paths(inside))) > 1:
            found |= dict(zip(inside, sites, strict=True))
    return found


def after(latest: float) -> float:
    """Now, unless the clock has gone back."""
    return max(time.time(), latest + 0.001)


def read_record(path: Path) -> dict[str, Any]:
    record = read_json(sidecar(path))
    if isinstance(record, dict):
        return record
    if sidecar(path).exists():
        raise GridError(f"{sidecar(path)} is damaged. Delete it and add the file again.")
    return {}


def still_arriving(lake: Lake) -> list[Path]:
    """Files dropped by hand that have changed so lately that they may still be being copied."""
    since_ns = (time.time() - lake.settings[OperationSettings].settle_s) * 1e9
    recent = {
        lake.landing / source / name: stat
        for source in SOURCES
        for name, (stat, _) in _scan(lake, source).items()
        if stat.changed_ns > since_ns
    }
    return [path for path, stat in recent.items() if _is_arriving(lake, path, stat)]


def _is_arriving(lake: Lake, path: Path, stat: Stat) -> bool:
    """Text that ends with a whole line hardly waits: at worst, its later rows are yet to come."""
    rested_s = time.time() - stat.changed_ns / 1e9
    if rested_s >= lake.settings[OperationSettings].settle_s:
        return False
    if read_record(path).get("bytes") == stat.size:
        return False
    with suppress(FileNotFoundError):
        if rested_s < WHOLE_LINES_REST_S or path.suffix.lower() not in (".csv", ".tsv", ".txt"):
            return True
        with path.open("rb") as file:
            file.seek(max(0, stat.size - 1))
            return file.read(1) != b"\n"
    return False
