"""Bringing a lake of format 1 to format 2. Each move is safe to repeat after a kill.

Its tables stay as they are, and can be queried, until a run replaces each month's files by days.
"""

import hashlib
import shutil
from dataclasses import replace

import xxhash

from grid_pipeline.lake import versions
from grid_pipeline.lake.files import Stamp, read_stamp, read_state, write_state
from grid_pipeline.lake.layout import Lake, read_json
from grid_pipeline.lake.parts import Recording


def from_format_1(lake: Lake) -> None:
    _record_file_times(lake)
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


def _record_file_times(lake: Lake) -> None:
    """Files that were dropped by hand took their order from their times, which a copy loses."""
    for source in ("neso", "pmu", "labels"):
        for path in list((lake.landing / source).rglob("*")):
            if path.is_file() and not path.name.endswith(".options.json"):
                sidecar, stat = path.with_name(path.name + ".options.json"), path.stat()
                record = read_json(sidecar) or {}
                if not record or stat.st_mtime > record["added"] or stat.st_size != record["bytes"]:
                    with path.open("rb") as file:
                        digest = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
                    if record.get("digest") != digest:
                        found = {"digest": digest, "bytes": stat.st_size, "added": stat.st_mtime}
                        lake.write_json(sidecar, {"options": record.get("options", {})} | found)
