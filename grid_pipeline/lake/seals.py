"""Remembering that a step's month had nothing due, so that years need not be planned day by day.

A seal holds while the step is unchanged, as are the sizes and times of its files and its inputs'.
"""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake, digest_of, read_json
from grid_pipeline.lake.months import shift_month
from grid_pipeline.lake.outputs import parts
from grid_pipeline.lake.parts import Part
from grid_pipeline.lake.step import Step
from grid_pipeline.lake.stored import WithMargin

Absences = dict[str, str]
"""Why the parts that are absent are so. The rest are current."""


def listing(lake: Lake, step: Step, month: str | None) -> str:
    """A digest of the parts that a step should have, and of its files' sizes and times."""
    found = []
    with suppress(FileNotFoundError):
        files = (
            os.scandir(step.folder(lake, month)) if step.table else [step.path(lake, Part(month))]
        )
        found = [(file.name, (stat := file.stat()).st_size, stat.st_ctime_ns) for file in files]
    return digest_of([sorted(found), list(map(str, parts(lake, step, month)))])


def key(
    lake: Lake,
    step: Step,
    month: str | None,
    sealed_digest: Callable[[Lake, Step, str | None], str | None],
) -> str | None:
    """A digest of all that the verdicts rest on, or None while an input has something due."""
    found: list[object] = [step.code, step.settings(lake)]
    for needed in step.inputs:
        months: list[str | None] = [None]
        if needed.source.is_monthly and month:
            before, after = needed.reach
            if needed.form is WithMargin:
                before, after = before + 1, after + 1
            months = [shift_month(month, by) for by in range(-before, after + 1)]
        elif needed.source.is_monthly:
            months += sorted({str(part.month) for part in parts(lake, needed.source)})
        for each in months:
            found.append(sealed_digest(lake, needed.source, each))
            if found[-1] is None:
                return None
    try:
        own = parts(lake, step, month)
        found += [
            external.fetch(lake, part)[0] for external in step.externals.values() for part in own
        ]
    except GridError:
        return None
    return digest_of(found)


def _path(lake: Lake, step: Step, month: str | None) -> Path:
    return lake.cache / f"seals/{step.name}-{month}.json"


def recall(lake: Lake, step: Step, month: str | None, seal: str) -> Absences | None:
    return (read_json(_path(lake, step, month)) or {}).get(seal)


def keep(lake: Lake, step: Step, month: str | None, seal: str, absences: Absences) -> None:
    with suppress(OSError):  # one that is lost or cut short only costs time
        _path(lake, step, month).parent.mkdir(parents=True, exist_ok=True)
        _path(lake, step, month).write_text(json.dumps({seal: absences}))
