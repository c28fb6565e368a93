"""Which parts a step should have, given what is landed, and finding those that it has."""

from collections.abc import Iterable
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np

from grid_pipeline.lake.files import read_stamp
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.months import shift_month
from grid_pipeline.lake.parts import Part
from grid_pipeline.lake.step import Step
from grid_pipeline.lake.stored import File, Stored, WithMargin


def parts(lake: Lake, step: Step, month: str | None = None) -> list[Part]:
    """The parts of one month or of all, by month, site and day."""

    def find() -> list[Part]:
        if step.runs:
            return [Part(trial=trial) for trial in step.runs(lake.settings)]
        if not step.is_monthly:
            return [Part()]
        found = {
            part for external in step.externals.values() for part in external.parts(lake, month)
        }
        for source in (needed.source for needed in step.awaited):
            lacks_days = step.is_daily and not source.is_daily
            lacks_sites = step.is_per_site and not source.is_per_site
            if source.is_monthly and not lacks_days and not lacks_sites:
                found.update(parts(lake, source, month))
        own = {_at_grain(step, part) for part in found}
        return sorted(own, key=lambda part: (part.month, part.site or "", part.day or ""))

    return lake.remember(("parts", step, month), find)


def _at_grain(step: Step, part: Part) -> Part:
    """Less its site or its day, where the step has no parts for those."""
    site = part.site if step.is_per_site else None
    day = part.day if step.is_daily else None
    return Part(part.month, site, day=day)


def parts_within(lake: Lake, step: Step, span: Part) -> list[Part]:
    """The parts that hold a day or a month, of its site if it names one."""

    def index() -> dict[Part, list[Part]]:
        found: dict[Part, list[Part]] = {}
        for part in parts(lake, step, span.month):
            for site in {None, part.site}:
                for day in {None, part.day}:
                    found.setdefault(Part(part.month, site, day=day), []).append(part)
        return found

    return lake.remember(("index", step, span.month), index).get(_at_grain(step, span), [])


def neighbours(step: Step, span: Part) -> list[Part]:
    """The step's parts just before and just after a day or a month, whether or not they exist."""
    if not step.is_daily:
        return [Part(shift_month(str(span.month), by), span.site) for by in (-1, 1)]
    return [Part(day[:7], span.site, day=day) for day in _days_beside(span._replace(site=None))]


@cache
def _days_beside(span: Part) -> list[str]:
    start, stop = span.bounds
    return [str(edge)[:10] for edge in (start - np.timedelta64(1, "D"), stop)]


def orphans(lake: Lake, step: Step, month: str | None) -> set[Path]:
    """Files of days or sites that have left the lake, or of trials no longer asked for."""
    if not step.table or step.stage == "study" or (step.is_monthly and not month):
        return set()
    expected = {step.path(lake, part) for part in parts(lake, step, month) or [Part(month)]}
    return set(step.folder(lake, month).glob("*.parquet")) - expected


def find_file(lake: Lake, step: Step, part: Part) -> File | None:
    path = step.path(lake, part)
    return File(part, path, stamp) if (stamp := read_stamp(path)) else None


def gather(
    step: Step,
    files: Iterable[File | None],
    day: str | None = None,
    form: type[Stored] = Stored,
    around: Iterable[File | None] = (),
) -> list[Stored]:
    """Files that are in order, as one `Stored` for each month and site, or for each run."""
    beside = {file.part: file for file in around if file}
    gathered = []
    for part, same in groupby(filter(None, files), lambda file: file.part._replace(day=None)):
        part = part._replace(day=day) if step.is_daily else part
        before, after = map(beside.get, neighbours(step, part)) if beside else (None, None)
        gathered.append(form(part, list(same), step.table, step.figures, before, after))
    return gathered


def find_stored(lake: Lake, step: Step, part: Part, form: type[Stored] = Stored) -> Stored | None:
    """What the step has published for a part or a site's month, current or not."""
    own = parts_within(lake, step, part) if step.is_daily and part.month else [part]
    around = neighbours(step, part) if form is WithMargin else []
    files, beside = ([find_file(lake, step, each) for each in some] for some in (own, around))
    return next(iter(gather(step, files, part.day, form, beside)), None)
