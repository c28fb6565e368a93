"""The lake's state in words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from grid_pipeline.errors import first_few
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.outputs import find_stored
from grid_pipeline.lake.plan import Verdict
from grid_pipeline.lake.status import outcome, survey
from grid_pipeline.lake.step import GROUPS, STAGES, Step
from grid_pipeline.lake.stored import Part
from grid_pipeline.sources.staging.cache import READ_SOURCES, unread_files
from grid_pipeline.steps.graph import default_steps, graph, landed_months, with_inputs
from grid_pipeline.steps.landed import FIRST_STEP, all_parsed


def status_lines(lake: Lake, months: Sequence[str] | None) -> Iterator[str]:
    yield f"Lake: {lake.root}" + (" (simulated data)" if lake.is_simulated else "")
    found = survey(lake, default_steps(), months)
    is_read = not any(unread_files(lake, source) for source in READ_SOURCES)
    if is_read and (empty := sorted({*(months or ())} - {*landed_months(lake)})):
        yield f"Nothing is landed for {', '.join(empty)}. `grid-pipeline run MONTH` downloads one."
        if not any(part.month for verdicts in found.values() for part in verdicts):
            return
    said: dict[str, str] = {}
    for step in sorted(
        default_steps(), key=lambda s: (GROUPS.index(s.group), STAGES.index(s.stage))
    ):
        words = {part: _words(lake, step, part, each) for part, each in found[step.name].items()}
        for month, same in groupby(words, key=lambda part: part.month):
            sites = defaultdict(list)
            for part in same:
                sites[words[part]].append(part.site)
            for text, names in sites.items():
                if text.startswith("absent") and said.setdefault(text, step.name) != step.name:
                    text = f"absent, like {said[text]}"
                if len(sites) > 1 and any(names):
                    text += f" [{', '.join(filter(None, names))}]"
                yield f"{step.name:24} {month or '':8} {text}"
    yield from (f"Unreadable: {parsed.error}" for parsed in all_parsed(lake) if parsed.error)
    yield from _unused_input(lake, default_steps())


def _unused_input(lake: Lake, steps: Sequence[Step]) -> Iterator[str]:
    """What the checks of whole tables list, such as labels that match nothing."""
    for step in (step for step in steps if step.stage == "collate"):
        for check in (check for check in step.checks if check.shows):
            if faults := outcome(lake, step, None).faults(check):
                yield f"{step.name}: {faults}"


def _words(lake: Lake, step: Step, part: Part, verdict: Verdict) -> str:
    reason = verdict.reason
    if verdict.state == "outdated":
        reason += f". It stays in use until `grid-pipeline retrain {step.name}`"
    if verdict.state == "current" and step.name.endswith("_clean"):
        stored = find_stored(lake, step, part)
        reason = f"{stored.coverage:.1%} coverage" if stored else ""
    return f"{verdict.state}: {reason}" if reason else verdict.state


def closing_lines(lake: Lake, months: Sequence[str] | None, select: Sequence[str]) -> Iterator[str]:
    """What a finished run could not build and why, and where its pages are."""
    if not all_parsed(lake) and not select:
        yield FIRST_STEP
        return
    steps = with_inputs(set(select) & graph().keys()) if select else default_steps()
    reasons: dict[str, list[str]] = defaultdict(list)
    for name, verdicts in survey(lake, steps, months).items():
        for state in ("absent", "outdated"):
            if all(verdict.state == state for verdict in verdicts.values()):
                part, verdict = next(iter(verdicts.items()))
                reasons[_words(lake, graph()[name], part, verdict)].append(name)
    for reason, names in reasons.items():
        yield f"{first_few(names, 2)}: {reason}"
    yield from _unused_input(lake, steps)
    pages = [s.path(lake, Part()) for s in steps if s.output == "page" and not s.is_monthly]
    yield from (f"Report: {page}" for page in pages if page.exists())
    yield "Done."
