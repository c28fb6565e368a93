"""What the lake's tables hold, found by their files, so that no question waits for a run."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from grid_pipeline.durations import SECOND
from grid_pipeline.lake.files import read_stamp
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.months import Time, month_of, month_range
from grid_pipeline.lake.plan import sealed_digest
from grid_pipeline.lake.stored import File, Part, Stored
from grid_pipeline.steps.graph import graph

FIRST, LAST = np.datetime64("0001-01-01", "us"), np.datetime64("9999-12-31", "us")
_DAY_LENGTH = len("2025-01-31")
_SITES_BY_PREFIX: dict[str, str] = {}


def around(centre: Time, span_s: tuple[float, float]) -> tuple[Time, Time]:
    """Whole seconds that hold a span of seconds from `centre`."""
    return centre + int(span_s[0] - 1) * SECOND, centre + int(span_s[1] + 1) * SECOND


def is_current(lake: Lake, name: str, start: Time, stop: Time) -> bool:
    """False if any of the table is stale or has failed in the months that a span touches."""
    months = month_range(month_of(start), month_of(stop))
    return all(sealed_digest(lake, graph()[name], month) for month in months)


def files_between(lake: Lake, name: str, start: Time = FIRST, stop: Time = LAST) -> Iterator[File]:
    """The table's files that have rows, of the days or months that a span touches, oldest first."""
    step, first, last = graph()[name], str(start)[:_DAY_LENGTH], str(stop)[:_DAY_LENGTH]
    for folder in sorted(step.folder(lake).glob("month=*")):
        month = folder.name.removeprefix("month=")
        if not month_of(start) <= month <= month_of(stop):
            continue
        for path in sorted(folder.glob("*.parquet")):
            prefix, day = path.stem, None
            if step.is_daily:
                prefix, day = path.stem[:-_DAY_LENGTH], path.stem[-_DAY_LENGTH:]
                if not first <= day <= last:
                    continue
            if (stamp := read_stamp(path)) and stamp.rows:
                site = _site_of(path, prefix) if step.is_per_site else None
                yield File(Part(month, site, day=day), path, stamp)


def _site_of(path: Path, prefix: str) -> str:
    """A file's name has only a digest of its site, so one row is read for each site."""
    if prefix not in _SITES_BY_PREFIX:
        with pq.ParquetFile(path) as file:
            _SITES_BY_PREFIX[prefix] = next(file.iter_batches(1, [0], ["site"]))[0][0].as_py()
    return _SITES_BY_PREFIX[prefix]


def by_site(
    lake: Lake, name: str, start: Time = FIRST, stop: Time = LAST
) -> dict[str | None, Stored]:
    """Each site's files as one, whichever months they lie in. A table with no sites has None."""
    step, files = graph()[name], defaultdict(list)
    for file in files_between(lake, name, start, stop):
        files[file.part.site].append(file)
    return {
        site: Stored(Part(site=site), own, step.table, step.figures) for site, own in files.items()
    }


def rows_between(lake: Lake, name: str, start: Time, stop: Time) -> pa.Table:
    table = graph()[name].table
    assert table is not None
    found = [each.read(None, start, stop) for each in by_site(lake, name, start, stop).values()]
    return pa.concat_tables(found or [table.schema.empty_table()])


def find_sources(lake: Lake, start: Time = FIRST, stop: Time = LAST) -> dict[str | None, Stored]:
    """The clean series that have rows near a span: the sites by name, then the slow one as None."""
    sites = by_site(lake, "pmu_clean", start, stop)
    in_order = dict(sorted(sites.items(), key=lambda item: str(item[0]).casefold()))
    return in_order | by_site(lake, "neso_clean", start, stop)
