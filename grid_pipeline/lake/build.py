"""The one write path: skip what is current, compute, validate, stamp and publish."""

import inspect
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from grid_pipeline.arrays import State
from grid_pipeline.errors import Absent
from grid_pipeline.lake.files import (
    MODEL,
    Notes,
    Recipe,
    Stamp,
    read_stamp,
    read_state,
    state_to_rows,
    write_page,
    write_parquet,
)
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.months import Time, month_bounds
from grid_pipeline.lake.plan import Task, Verdict, aside, parts
from grid_pipeline.lake.schema import Table
from grid_pipeline.lake.step import STEPS, Input, Step
from grid_pipeline.lake.stored import Part, Stored, between, read_all

SITES_AT_ONCE = 2
"""More would make a step's memory grow with the number of sites."""


@dataclass(frozen=True)
class Outcome:
    part: Part
    verdict: Verdict
    stored: Stored | None
    was_built: bool = False


def build(lake: Lake, step: Step, month: str | None = None) -> list[Outcome]:
    """Bring one step up to date, for one month if it is monthly."""
    wanted = parts(lake, step, month) or [Part(month)]
    if step.is_per_site:
        # A site's matrices are small, and BLAS threads would only spin while they wait.
        threads = min(SITES_AT_ONCE, lake.threads)
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
            outcomes = list(pool.map(lambda part: build_part(lake, step, part), wanted))
    else:
        outcomes = [build_part(lake, step, part) for part in wanted]
    if orphans(lake, step, month):
        lake.forget()  # another run may have landed and built a site since this one looked
        for path in orphans(lake, step, month):
            _withdraw(lake, path)
    if month and not any(outcome.stored for outcome in outcomes):
        with suppress(OSError):  # an empty month leaves no folder
            step.folder(lake, month).rmdir()
    return outcomes


def orphans(lake: Lake, step: Step, month: str | None) -> set[Path]:
    """Files of sites that have left the lake, or of runs no longer asked for. A study keeps its."""
    if not (step.is_per_site or step.runs) or step.stage == "study":
        return set()
    expected = {step.path(lake, part) for part in parts(lake, step, month)}
    return set(step.folder(lake, month).glob("*.parquet")) - expected


def build_part(lake: Lake, step: Step, part: Part) -> Outcome:
    task = Task(lake, step, part)
    if not step.is_monthly:
        build_scored_inputs(task)
    was_built = False
    if task.verdict().state == "stale":
        with lake.lock(task.path):
            task = Task(lake, step, part)  # another run may have built it while this one waited
            if was_built := task.verdict().state == "stale":
                _rebuild(task)
                task = Task(lake, step, part)
    return Outcome(part, task.verdict(), task.stored, was_built)


def build_scored_inputs(task: Task) -> None:
    """Training comes before the monthly scoring, so it builds what it needs from that stage."""
    for needed in task.step.inputs:
        source = STEPS[needed.name]
        if source.stage == "score" and task.step.stage == "train":
            for part in task.wanted(needed):
                build_part(task.lake, source, part)


def _rebuild(task: Task) -> None:
    try:
        fingerprint = task.fingerprint
    except Absent:
        _withdraw(task.lake, task.path)
        return
    try:
        notes: Notes = {}
        publish(task, compute(task, notes), notes)
        task.absence_path.unlink(missing_ok=True)
    except Absent as absence:
        task.lake.write_json(
            task.absence_path, {"fingerprint": fingerprint, "reason": str(absence)}
        )
        _withdraw(task.lake, task.path)


def _withdraw(lake: Lake, path: Path) -> None:
    path.unlink(missing_ok=True)
    aside(lake, "margins", path).unlink(missing_ok=True)


def compute(task: Task, notes: Notes, until: Time | None = None) -> Any:
    """Call the step's function, hiding from it any rows from `until` on."""
    return call(task.step.function, task, notes, until)


def call(
    function: Callable[..., Any], task: Task, notes: Notes, until: Time | None, **extra: Any
) -> Any:
    step = task.step
    provided = {
        "part": task.part,
        "run": task.part.run,
        "notes": notes,
        "snapshot": _Snapshot(task.lake, _snapshot_path(task), f"{task.fingerprint} {until}"),
        "is_simulated": task.lake.is_simulated,
        **task.fed,
        **{name: task.lake.settings[section] for name, section in step.sections.items()},
        **{needed.name: _load(needed, task.found[needed.name], until) for needed in step.inputs},
        **extra,
    }
    return function(**{name: provided[name] for name in inspect.signature(function).parameters})


def _load(needed: Input, found: list[Stored], until: Time | None) -> Any:
    if not found:
        return None
    if needed.form == State:
        return found[0].state()
    handles = [needed.handle(replace(stored, until=until)) for stored in found]
    if needed.form is pa.Table:
        return read_all(handles)
    return handles if needed.is_list else handles[0]


def publish(task: Task, value: Any, notes: Notes) -> None:
    """Write a step's result with its stamp, in one atomic move."""
    lake, step = task.lake, task.step

    def stamp(digest: str, rows: int) -> Stamp:
        return Stamp(task.recipe, digest, rows, _coverage(task) | notes)

    with lake.writing(task.path) as file:
        if step.output == "page":
            write_page(file, value, stamp)
        elif step.output == "model":
            write_parquet(file, MODEL, [state_to_rows(value)], stamp)
        else:
            write_parquet(file, step.output, _chunks(task, step.output, value, notes), stamp)
    _snapshot_path(task).unlink(missing_ok=True)
    if step.output == "model":
        _keep_checkpoint(task)


def _chunks(task: Task, table: Table, value: Any, notes: Notes) -> Iterator[pa.Table]:
    """The step's rows, validated and cut to the month. Those just outside it go to its margin."""
    chunks: Iterable[Any] = [value] if isinstance(value, pa.Table | Mapping) else value
    conformed = (table.conform(chunk, task.part.site) for chunk in chunks)
    if task.part.month is None or table.time is None:
        yield from conformed
        return
    start, stop = month_bounds(task.part.month)
    margins = []
    for rows in conformed:
        yield (own := between(rows, table.time, start, stop))
        if table.margin is not None and len(own) < len(rows):
            for span in ((start - table.margin, start), (stop, stop + table.margin)):
                edge = between(rows, table.time, *span)
                margins.append(edge.take(np.arange(len(edge))))  # a view would pin the whole chunk
    if table.margin is not None:
        with task.lake.writing(aside(task.lake, "margins", task.path)) as file:
            stamp = write_parquet(file, table, margins, _bare_stamp(task.fingerprint))
        notes["margin_digest"] = stamp.digest


def _coverage(task: Task) -> Notes:
    """The months and days of data behind an output. Sites that record at once count once."""
    days: dict[str, float] = {}
    for stored in (stored for found in task.found.values() for stored in found):
        if month := stored.part.month:
            days[month] = max(days.get(month, 0), stored.stamp.notes["days"])
    if task.part.month:
        return {"days": days.get(task.part.month, 0)}
    return {"days": sum(days.values()), "months": sorted(days), "made": str(np.datetime64("now"))}


def checkpoint_folder(lake: Lake, step: Step) -> Path:
    return lake.models / "checkpoints" / step.name


def _keep_checkpoint(task: Task) -> None:
    stamp = read_stamp(task.path)
    assert stamp is not None
    copy = checkpoint_folder(task.lake, task.step) / f"{stamp.digest}.parquet"
    with task.path.open("rb") as source, task.lake.writing(copy) as file:
        shutil.copyfileobj(source, file)


def _bare_stamp(fingerprint: str) -> Callable[[str, int], Stamp]:
    return lambda digest, rows: Stamp(Recipe(fingerprint, {}, {}), digest, rows)


def _snapshot_path(task: Task) -> Path:
    return aside(task.lake, "snapshots", task.path)


@dataclass(frozen=True)
class _Snapshot:
    """A training loop's progress, valid for one fingerprint."""

    lake: Lake
    path: Path
    fingerprint: str

    def load(self) -> State | None:
        stamp = read_stamp(self.path)
        return read_state(self.path) if stamp and stamp.recipe.code == self.fingerprint else None

    def save(self, state: State) -> None:
        with self.lake.writing(self.path) as file:
            write_parquet(file, MODEL, [state_to_rows(state)], _bare_stamp(self.fingerprint))
