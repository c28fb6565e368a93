"""Keeping one open lake, with all that it has worked out, for as long as its files are the same."""

import os
import time
from contextlib import suppress
from pathlib import Path

from grid_pipeline.api import GridLake
from grid_pipeline.errors import Absent
from grid_pipeline.lake.layout import Lake

SETTLED_NS = 100_000_000
"""File times are coarse, so a second change this soon after one may not show."""


class WatchedLake(GridLake):
    _kept: tuple[dict[Path, int], Lake] | None = None

    def opened(self) -> Lake:
        if not (self.root / "lake.json").exists():
            raise Absent("The lake has no samples yet.")
        changes, kept = _changes(self.root), self._kept
        if kept and kept[0] == changes:
            return kept[1]
        lake = super().opened()
        if time.time_ns() - max(changes.values(), default=0) > SETTLED_NS:
            self._kept = changes, lake
        return lake


def _changes(root: Path) -> dict[Path, int]:
    """When the settings and each folder last changed. The lake writes a file by renaming it."""
    changes = {}
    paths = [root / name for name in ("settings.toml", "models", "tables")]
    paths += [Path(folder) for folder, _, _ in os.walk(root / "landing")]
    for pattern in ("tables/*", "tables/*/month=*", "landing/labels/*"):
        paths += root.glob(pattern)
    for path in paths:
        with suppress(FileNotFoundError):
            changes[path] = path.stat().st_ctime_ns
    return changes
