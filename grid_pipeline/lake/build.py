"""The one write path: bring the inputs up to date, skip what is current, compute and publish."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from filelock import BaseFileLock

from grid_pipeline.arrays import State
from grid_pipeline.errors import Absent, GridError
from grid_pipeline.lake import versions
from grid_pipeline.lake.files import (
    Recipe,
    Stamp,
    read_stamp,
    read_state,
    write_page,
    write_parquet,
    write_state,
)
from grid_pipeline.lake.layout import Lake, move
from grid_pipeline.lake.months import Time
from grid_pipeline.lake.outputs import orphans, parts
from grid_pipeline.lake.parts import Part, Recording
from grid_pipeline.lake.plan import Task, reconsider, verdict
from grid_pipeline.lake.schema import Table
from grid_pipeline.lake.step import Input, Step
from grid_pipeline.lake.stored import between, read_all
from grid_pipeline.parallel import in_threads, release_memory
from grid_pipeline.progress import progress

PARTS_AT_ONCE = 2
"""More would make a step's memory grow with the number of cores."""
ATTEMPTS = 3
"""Files may land during a build, and make its inputs stale again."""


def build(lake: Lake, step: Step, month: str | None = None) -> None:
    """Bring a step up to date, for one month if it is monthly, and first all that it waits for.

    A fault that the user can mend is not raised: it becomes the verdict of the parts that it hit.
    """
    for _ in range(ATTEMPTS):
        _prepare(lake, step)
        _update(lake, step, month)
        if not any(verdict(lake, step, part).state == "stale" for part in parts(lake, step, month)):
            return


def _prepare(lake: Lake, step: Step) -> None:
    for each in step.lineage:
        for external in each.externals.values():
            external.prepare(lake)


def _update(lake: Lake, step: Step, month: str | None, only: list[Part] | None = None) -> None:
    def due() -> Iterator[Part]:
        chosen = only or parts(lake, step, month) or [Part(month)]
        return (part for part in chosen if verdict(lake, step, part).is_due)

    if orphans(lake, step, month) or (step.externals and next(due(), None)):
        lake.forget()  # or an old listing could undo what another run has built since
        _prepare(lake, step)
    waiting = list(due())
    if not (waiting or orphans(lake, step, month)):
        return
    update_inputs([Task(lake, step, part) for part in waiting])
    with lake.lock(step.folder(lake, month)) as lock:
        reconsider(lake)  # another run may have built it while this one waited
        gone = orphans(lake, step, month)
        if gone and not any(verdict(lake, step, part).state == "failed" for part in waiting):
            for path in gone:
                path.unlink()
        tasks = [Task(lake, step, part) for part in waiting]
        most = 1 if step.stage == "study" else PARTS_AT_ONCE  # a study's trials take much memory
        try:
            done = in_threads(partial(_rebuild, lock=lock), tasks, most)
            label = f"{step.name} {month or ''}".strip()
            were_built = list(progress(done, label, len(tasks), unit="part"))
        finally:
            reconsider(lake)
        if any(were_built):
            lake.built.append((step.name, month))
            pa.default_memory_pool().release_unused()
            release_memory()
        if month:
            with suppress(OSError):  # an empty month leaves no folder
                step.folder(lake, month).rmdir()


def update_inputs(tasks: list[Task]) -> None:
    """Build the stale parts that tasks of one step wait for."""
    for needed in tasks[0].step.awaited if tasks else ():
        lake, source = tasks[0].lake, needed.source
        # Each input that is built may change which parts of the next are wanted.
        fresh = [Task(lake, task.step, task.part, task.is_retraining) for task in tasks]
        wanted = dict.fromkeys(part for task in fresh for part in task.awaited(needed))
        stale = [part for part in wanted if verdict(lake, source, part).state == "stale"]
        stale.sort(key=lambda part: part.month or "")
        for month, same in groupby(stale, key=lambda part: part.month):
            _update(lake, source, month, list(same))


def _rebuild(task: Task, lock: BaseFileLock) -> bool:
    lake, step, found = task.lake, task.step, task.verdict()
    if found.needs or not found.is_due:
        return False
    if task.held:
        versions.publish(lake, step.name, task.held)
        return True
    try:
        recipe = task.recipe
    except Absent:
        return _withdraw(task)
    except GridError:
        return False
    try:
        if step.output == "model" and task.in_use and task.in_use.recipe == recipe:
            versions.publish(lake, step.name, versions.Choice(task.in_use))  # from a backup
        else:
            stamp = new_stamp(task)
            publish(task, call(step.function, task, stamp), stamp, lock)
        task.aside("outcomes").unlink(missing_ok=True)
    except GridError as error:
        state = "absent" if isinstance(error, Absent) else "failed"
        if state == "absent":
            _withdraw(task)
        outcome = {"fingerprint": task.fingerprint, "state": state, "reason": str(error)}
        lake.write_json(task.aside("outcomes"), outcome)
    return True


def _withdraw(task: Task) -> bool:
    task.path.unlink(missing_ok=True)
    if task.step.output == "model":
        versions.choose(task.lake, task.step.name, None)
    return True


def new_stamp(task: Task) -> Stamp:
    """The stamp for the step to fill in. Its recording is that of the first input with data."""
    recipe = task.recipe
    inputs = sorted(task.step.awaited, key=lambda needed: not needed.source.is_monthly)
    found = next(filter(None, map(task.inputs, inputs)), [])
    files = [file for stored in found for file in stored.files]
    recording = Recording.joined([(file.part, file.stamp.recording) for file in files])
    if task.part.month:
        return Stamp(recipe, recording)
    made = str(np.datetime64("now"))
    return Stamp(
        recipe, recording, {"days": recording.days, "months": recording.months, "made": made}
    )


def call(
    function: Callable[..., Any], task: Task, stamp: Stamp, until: Time | None = None, **extra: Any
) -> Any:
    """Call a step's function or its judge, hiding from it any rows from `until` on."""
    step = task.step
    provided = {
        "part": task.part,
        "trial": task.part.trial,
        "notes": stamp.notes,
        "recording": stamp.recording,
        "snapshot": _Snapshot(task, until),
        "is_simulated": task.lake.is_simulated,
        **task.external_values,
        **{name: task.lake.settings[section] for name, section in step.sections.items()},
        **{needed.name: _load(task, needed, until) for needed in step.inputs},
        **extra,
    }
    return function(**{name: provided[name] for name in inspect.signature(function).parameters})


def _load(task: Task, needed: Input, until: Time | None) -> Any:
    found = [replace(stored, until=until) for stored in task.inputs(needed)]
    if not found:
        return None
    if needed.form == State:
        return found[0].state()
    if needed.form is pa.Table:
        return read_all(found)
    return found if needed.is_list else found[0]


def publish(task: Task, value: Any, stamp: Stamp, lock: BaseFileLock) -> None:
    """Write a step's result with its stamp, in one atomic move."""
    lake, step = task.lake, task.step
    if isinstance(value, Path):  # a file that is stamped already, with this very recipe
        move(value, task.path)
    elif step.output == "model":
        versions.add_version(lake, step.name, value, stamp)
    else:
        with lake.writing(task.path, lock) as file:
            if step.output == "page":
                write_page(file, value, stamp)
            else:
                write_parquet(
                    file, step.output, _rows(step.output, value, task.part), stamp, task.part
                )
    if not step.is_monthly:
        task.aside("snapshots").unlink(missing_ok=True)


def _rows(table: Table, value: Any, part: Part) -> pa.Table:
    """The step's rows, validated and cut to its day or month."""
    chunks: Iterable[Any] = [value] if isinstance(value, pa.Table | Mapping) else value
    conformed = [table.conform(chunk, part.site) for chunk in chunks]
    rows = pa.concat_tables(conformed or [table.schema.empty_table()])
    return between(rows, table.time, *part.bounds) if part.month and table.time else rows


@dataclass(frozen=True)
class _Snapshot:
    """A training loop's progress, valid for one fingerprint."""

    task: Task
    until: Time | None

    @property
    def _recipe(self) -> Recipe:
        return Recipe(f"{self.task.fingerprint} {self.until}")

    def load(self) -> State | None:
        stamp = read_stamp(path := self.task.aside("snapshots"))
        return read_state(path) if stamp and stamp.recipe == self._recipe else None

    def save(self, state: State) -> None:
        with self.task.lake.writing(self.task.aside("snapshots")) as file:
            write_state(file, state, Stamp(self._recipe))
