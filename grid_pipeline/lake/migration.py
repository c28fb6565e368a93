"""Bringing a lake of format 1 to format 2. Each move is safe to repeat after a kill.

Its tables stay as they are, and can be queried, until a run replaces each month's files by days.
"""

import hashlib
import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import xxhash

from grid_pipeline.lake import versions
from grid_pipeline.lake.files import Stamp, read_stamp, read_state, write_state
from grid_pipeline.lake.layout import Lake, read_json
from grid_pipeline.lake.parts import Recording


def from_format_1(lake: Lake) -> None:
    _record_files(lake)
    for path in [*lake.models.glob("checkpoints/*/*.parquet"), *lake.models.glob("*.parquet")]:
        if stamp := read_stamp(path):
            is_in_use = path.parent == lake.models
            name, stamp = path.stem if is_in_use else path.parent.name, _typed(stamp)
            with lake.writing(versions.folder(lake, name) / f"{stamp.digest}.parquet") as file:
                write_state(file, read_state(path), stamp)
            if is_in_use:
                is_restored = stamp.notes.get("is_pinned", False)
                versions.choose(lake, name, versions.Choice(stamp, is_restored, is_migrated=True))
    for folder in ("models/checkpoints", "cache/parsed", "cache/margins", "cache/absent"):
        shutil.rmtree(lake.root / folder, ignore_errors=True)


def _typed(stamp: Stamp) -> Stamp:
    recording = Recording(days=stamp.notes["days"], months=stamp.notes["months"])
    return replace(stamp, recording=recording)


def _record_files(lake: Lake) -> None:
    """Write beside each file what its rows depended on, and this format does not work out alike."""
    sites: dict[str, set[str]] = defaultdict(set)
    for stamp in filter(None, map(read_stamp, lake.tables.glob("pmu_raw/*/*.parquet"))):
        for name in stamp.recipe.inputs:
            sites[name.replace("the file ", "pmu/", 1)].add(stamp.notes["site"])
    for source in ("neso", "pmu", "labels"):
        for path in list((lake.landing / source).rglob("*")):
            if path.is_file() and not path.name.endswith(".options.json"):
                sidecar = path.with_name(path.name + ".options.json")
                record = _with_order(path, read_json(sidecar) or {})
                if len(had := sites[path.relative_to(lake.landing).as_posix()]) == 1:
                    record["site_was"] = min(had)  # which its labels name
                if source == "neso":
                    record["options"].pop("site", None)  # it picked no series
                if record != read_json(sidecar):
                    lake.write_json(sidecar, record)


def _with_order(path: Path, record: dict[str, Any]) -> dict[str, Any]:
    """A file that was dropped by hand took its order from its time, which a copy loses."""
    stat, options = path.stat(), record.setdefault("options", {})
    if stat.st_mtime <= record.get("added", 0) and stat.st_size == record.get("bytes"):
        return record
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
    if record.get("digest") == digest:
        return record
    return {"options": options, "digest": digest, "bytes": stat.st_size, "added": stat.st_mtime}
