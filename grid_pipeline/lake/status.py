"""The state of each asset, part by part, and what a run would do about it."""

from collections.abc import Collection, Sequence

from grid_pipeline.errors import GridError
from grid_pipeline.lake.build import orphans
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.plan import Task, Verdict, input_key, parts
from grid_pipeline.lake.step import STEPS, Step
from grid_pipeline.lake.stored import Part

Survey = dict[str, dict[Part, Verdict]]


def months_of(lake: Lake, step: Step) -> list[str]:
    """The months that a monthly step should have, or has files for."""
    folders = step.folder(lake).glob("month=*")
    built = {folder.name.removeprefix("month=") for folder in folders if any(folder.iterdir())}
    pages = {page.stem for page in (lake.reports / step.name).glob("????-??.html")}
    return sorted({part.month for part in parts(lake, step) if part.month} | built | pages)


def survey(lake: Lake, steps: Sequence[Step], months: Collection[str] | None = None) -> Survey:
    """Verdicts for steps given inputs first. What reads a stale part is itself stale."""
    found: Survey = {}
    for step in steps:
        verdicts = found[step.name] = {}
        held = months_of(lake, step) if step.is_monthly else []
        chosen: list[str | None] = [month for month in held if months is None or month in months]
        for month in chosen or [None]:
            wanted = parts(lake, step, month) if month or not step.is_monthly else []
            for part in wanted or [Part(month)]:
                verdicts[part] = _judge(Task(lake, step, part), found)
            if orphans(lake, step, month):
                verdicts[Part(month)] = Verdict("stale", "it holds a site or run that has gone")
    return found


def _judge(task: Task, found: Survey) -> Verdict:
    try:
        own = task.verdict()
    except GridError as error:
        return Verdict("failed", str(error))
    if own.state == "stale" and task.stored:
        return own
    for needed in task.step.inputs:
        is_monthly = STEPS[needed.name].is_monthly
        for part in task.wanted(needed):
            upstream = found.get(needed.name, {}).get(part, Verdict("current"))
            if (
                upstream.state == "failed"
                and is_monthly == task.step.is_monthly
                and part.month == task.part.month
            ):
                return upstream
            if upstream.state == "stale" and not (task.is_settled and is_monthly):
                waits = f"it reads {input_key(needed.name, part)}, which is stale"
                return Verdict("stale", waits if task.stored else "not built yet")
    return own


def pending(
    lake: Lake, steps: Sequence[Step], stage: str, months: Collection[str] | None = None
) -> dict[str | None, dict[str, str]]:
    """What one stage has to do now: for each month, or None, the steps and the reasons."""
    own = [step for step in steps if step.stage == stage]
    read = {needed.name for step in own for needed in step.inputs}
    on_demand = [s for s in steps if stage == "train" and s.stage == "score" and s.name in read]
    found = survey(lake, [step for step in steps if step in own + on_demand], months)
    work: dict[str | None, dict[str, str]] = {}
    for step in own:
        for part, verdict in found[step.name].items():
            if verdict.state in ("stale", "failed") and (part.month or not step.is_monthly):
                work.setdefault(part.month, {})[step.name] = verdict.reason
    return dict(sorted(work.items(), key=lambda item: item[0] or ""))
