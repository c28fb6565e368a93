"""The lake's series, found by their clean files, so that no request waits for a landed file."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np

from grid_pipeline.lake.files import read_stamp
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.parts import Part, Recording
from grid_pipeline.lake.stored import read_rows
from grid_pipeline.steps.graph import graph
from grid_pipeline.steps.overview import CLEAN, RECORDED

SLOW = "neso"
"""The slow series' name in an address."""


@dataclass(frozen=True)
class Source:
    """A site or, with none, the slow series."""

    lake: Lake
    site: str | None
    days: dict[str, Recording]

    @cached_property
    def recording(self) -> Recording:
        return Recording.joined([(Part(day=day), each) for day, each in self.days.items()])

    @property
    def units(self) -> dict[str, str]:
        """Of each channel that it has."""
        return {CLEAN: "Hz", RECORDED: "Hz"} | self.recording.units

    def path(self, form: str, day: str) -> Path:
        """Of a day's `raw`, `clean` or `overview` file."""
        step = graph()[f"pmu_{form}" if self.site else f"neso_{form}"]
        return step.path(self.lake, Part(day[:7], self.site, day=day))

    def days_between(self, start_us: int, stop_us: int) -> list[str]:
        first, last = (str(np.datetime64(int(us), "us"))[:10] for us in (start_us, stop_us - 1))
        return [day for day in self.days if first <= day <= last]


def find_sources(lake: Lake) -> dict[str, Source]:
    """By name: the slow series, and then the sites."""
    found = {}
    for name in ("neso_clean", "pmu_clean"):
        paths = sorted(graph()[name].folder(lake).glob("month=*/*.parquet"), key=lambda p: p.name)
        for _, own in groupby(paths, key=lambda path: path.stem[:-10]):  # a name ends in its day
            stamps = {path: stamp for path in own if (stamp := read_stamp(path)) and stamp.rows}
            if stamps:
                site = _site_of(next(iter(stamps))) if graph()[name].is_per_site else None
                days = {path.stem[-10:]: stamp.recording for path, stamp in stamps.items()}
                found[site or SLOW] = Source(lake, site, days)
    return dict(sorted(found.items(), key=lambda item: (item[1].site or "").casefold()))


@lru_cache(10_000)
def _site_of(path: Path) -> str:
    stamp = read_stamp(path)
    assert stamp is not None
    first = stamp.recording.first
    return read_rows(path, "time", ["site"], first, first + 1)["site"][0].as_py()
