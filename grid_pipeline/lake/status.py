"""The state of each asset by month and site, and what is to be done next."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from grid_pipeline.errors import Absent, first_few
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.outputs import find_file, gather, parts
from grid_pipeline.lake.parts import Part
from grid_pipeline.lake.plan import Job, Task, Verdict, changes, sealed_digest, verdict
from grid_pipeline.lake.step import STAGES, Check, Step
from grid_pipeline.lake.stored import Stored
from grid_pipeline.lake.versions import SETTLED_DAYS

WORST_FIRST = ("failed", "stale", "outdated", "current", "absent")
Survey = dict[str, dict[Part, Verdict]]


def months_of(lake: Lake, step: Step) -> list[str]:
    """The months that a monthly step should have, or has files for."""
    folders = step.folder(lake).glob("month=*")
    built = {folder.name.removeprefix("month=") for folder in folders if any(folder.iterdir())}
    pages = {page.stem for page in (lake.reports / step.name).glob("????-??.html")}
    return sorted({part.month for part in parts(lake, step) if part.month} | built | pages)


def worst(verdicts: Collection[Verdict]) -> Verdict:
    first = min(verdicts, key=lambda each: WORST_FIRST.index(each.state))
    return replace(first, needs=first.needs.union(*(each.needs for each in verdicts)))


def verdicts(lake: Lake, step: Step, month: str | None) -> dict[Part, Verdict]:
    """A verdict for each site of a month, each run of a study, or the whole."""
    own = parts(lake, step, month) if month or not step.is_monthly else []
    found = {
        part: worst([verdict(lake, step, day) for day in days])
        for part, days in groupby(own or [Part(month)], lambda part: part._replace(day=None))
    }
    if not (sealed_digest(lake, step, month) or any(each.is_due for each in found.values())):
        found[Part(month)] = Verdict("stale", "it holds a day, site or run that has gone")
    return found


@dataclass(frozen=True)
class Outcome:
    """What a step has for one month, or in all."""

    verdict: Verdict
    stored: list[Stored]

    def faults(self, check: Check) -> str | None:
        """Where a check fails, or what it finds wrong. None if it passes."""
        failing = [stored for stored in self.stored if not check.passes(stored.stamp.notes)]
        faults = [
            str(fault)
            for stored in failing
            for fault in (stored.stamp.notes[check.shows] if check.shows else [stored.part])
        ]
        if not failing:
            return None
        return first_few([fault for fault in faults if fault], 10, "; ") or check.description


def outcome(lake: Lake, step: Step, month: str | None) -> Outcome:
    files = [find_file(lake, step, part) for part in parts(lake, step, month)]
    found = worst(verdicts(lake, step, month).values())
    return Outcome(_of_model(lake, step, found), gather(step, files))


def _of_model(lake: Lake, step: Step, found: Verdict) -> Verdict:
    """What a person should know of a model that the planner calls current."""
    if step.output != "model" or found.state != "current":
        return found
    task = Task(lake, step, Part())
    if not task.held:
        return Verdict("current", f"provisional: under {SETTLED_DAYS} days")
    try:
        reason = changes(task.held.stamp.recipe, task.recipe)
    except Absent as absence:
        reason = str(absence)
    return Verdict("outdated", reason) if reason else found


def _chosen(lake: Lake, step: Step, months: Collection[str] | None) -> list[str | None]:
    held = months_of(lake, step) if step.is_monthly else []
    return [month for month in held if months is None or month in months] or [None]


def survey(lake: Lake, steps: Sequence[Step], months: Collection[str] | None = None) -> Survey:
    return {
        step.name: {
            part: _of_model(lake, step, found)
            for month in _chosen(lake, step, months)
            for part, found in verdicts(lake, step, month).items()
        }
        for step in steps
    }


def next_work(
    lake: Lake,
    steps: Sequence[Step],
    months: Collection[str] | None = None,
    held: Collection[Job] = (),
) -> dict[Job, list[str]]:
    """The earliest stage that has something to do, as the steps that are due in each month.

    Jobs that are `held`, because they are running or have stopped, are left alone. So is all that
    waits for one of them.
    """
    for stage in STAGES:
        work: dict[Job, list[str]] = {}
        for step in (step for step in steps if step.stage == stage):
            for month in _chosen(lake, step, months):
                if (stage, month) not in held and (month or not step.is_monthly):
                    found = worst(verdicts(lake, step, month).values())
                    if found.is_due and found.needs.isdisjoint(held):
                        work.setdefault((stage, month), []).append(step.name)
        if work:
            return dict(sorted(work.items(), key=lambda item: item[0][1] or ""))
    return {}
