"""Retraining a model against the current one, and going back to an earlier one."""

from dataclasses import replace

import numpy as np

from grid_pipeline.errors import Absent, GridError
from grid_pipeline.lake.build import build_scored_inputs, call, checkpoint_folder, compute, publish
from grid_pipeline.lake.files import (
    MODEL,
    Notes,
    Stamp,
    read_stamp,
    read_state,
    state_to_rows,
    write_parquet,
)
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.months import Time
from grid_pipeline.lake.plan import Task
from grid_pipeline.lake.step import Step
from grid_pipeline.lake.stored import Part

HELD_OUT_SHARE = 0.2
HELD_OUT_DAYS = 14


def checkpoints(lake: Lake, step: Step) -> list[Stamp]:
    """Every model that the step has published, oldest first."""
    stamps = map(read_stamp, checkpoint_folder(lake, step).glob("*.parquet"))
    return sorted(filter(None, stamps), key=lambda stamp: stamp.notes["made"])


def retrain(lake: Lake, step: Step, *, is_forced: bool = False) -> str:
    """Train on all but the latest data, and keep the new model if it does no worse on that."""
    assert step.judge is not None
    with lake.lock(step.path(lake, Part())):
        task = Task(lake, step, Part(), is_retraining=True)
        build_scored_inputs(task)
        if task.fingerprint and task.stored is None:  # the fingerprint says if data is lacking
            raise Absent("There is no model yet. `grid-pipeline run` trains the first.")
        assert task.stored is not None
        since = _held_out_from(task)
        try:
            current = call(step.judge, task, {}, None, model=task.stored.state(), since=since)
        except Absent as absence:
            if not is_forced:
                return f"kept: the models cannot be compared. {absence} --force replaces it anyway."
            notes: Notes = {}
            publish(task, compute(task, notes), notes)
            return "replaced, with no comparison, by a model trained on all the data."
        notes = {"held_out_from": str(since)}
        candidate = compute(task, notes, since)
        score = call(step.judge, task, {}, None, model=candidate, since=since)
        figures = f"from {since} on, the new model scores {score:.4f} and the old {current:.4f}."
        if score < current and not is_forced:
            return f"kept: {figures} --force replaces it anyway."
        publish(task, candidate, notes | {"held_out_score": score, "previous_score": current})
        return f"replaced: {figures}"


def _held_out_from(task: Task) -> Time:
    """The start of the last fifth of the first input's rows, at most two weeks before their end."""
    monthly = next(found for found in task.found.values() if found and found[0].part.month)
    latest = sorted({stored.part.month or "" for stored in monthly})[-3:]
    times = np.concatenate(
        [
            stored.read([stored.table.time]).column(0).to_numpy()
            for stored in monthly
            if stored.part.month in latest and stored.table and stored.table.time
        ]
    )
    if not len(times):
        raise Absent("The latest months hold nothing to compare models on.")
    fifth = np.sort(times)[int(len(times) * (1 - HELD_OUT_SHARE))]
    return max(fifth, times.max() - np.timedelta64(HELD_OUT_DAYS, "D")).astype("datetime64[s]")


def restore(lake: Lake, step: Step, stamp: Stamp) -> None:
    """Put an earlier model back in use. It stays until its labels or settings change."""
    with lake.lock(step.path(lake, Part())):
        task = Task(lake, step, Part())
        now = task.recipe
        if changed := [n for n, v in stamp.recipe.settings.items() if now.settings.get(n, v) != v]:
            then = ", ".join(f"{name} = {stamp.recipe.settings[name]}" for name in changed)
            raise GridError(f"That model was trained with {then}. Put that in settings.toml first.")
        whole = {needed.name for needed in step.inputs}
        inputs = {key: value for key, value in stamp.recipe.inputs.items() if key not in whole}
        inputs |= {key: value for key, value in now.inputs.items() if key in whole}
        pinned = replace(
            stamp,
            recipe=replace(stamp.recipe, inputs=inputs),
            notes=stamp.notes | {"is_pinned": True},
        )
        state = read_state(checkpoint_folder(lake, step) / f"{stamp.digest}.parquet")
        with lake.writing(task.path) as file:
            write_parquet(file, MODEL, [state_to_rows(state)], lambda *_: pinned)
