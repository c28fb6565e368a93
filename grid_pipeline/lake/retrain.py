"""Retraining a model against the one in use, and going back to an earlier one."""

import numpy as np

from grid_pipeline.errors import Absent, GridError
from grid_pipeline.lake import training, versions
from grid_pipeline.lake.build import build, call, new_stamp, publish, update_inputs
from grid_pipeline.lake.files import Stamp, read_state
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.months import Time
from grid_pipeline.lake.parts import Part
from grid_pipeline.lake.plan import Task, changes, verdict
from grid_pipeline.lake.step import Step

HELD_OUT_SHARE = 0.2
HELD_OUT_DAYS = 14


def retrain(lake: Lake, step: Step, *, is_forced: bool = False) -> str:
    """Train on all but the latest data, and keep the new model if it does no worse on that.

    A model with no judge follows another, and is fitted again on that one's months.
    """
    if step.output != "model":
        return "skipped: it is not a model. `grid-pipeline run` keeps it in step with its model."
    had_one = versions.choice(lake, step.name) is not None
    build(lake, step)
    if (found := verdict(lake, step, Part())).state != "current":
        raise Absent(found.reason)
    if not had_one:
        return "trained: there was no model yet."
    if not step.judge and (step.name, None) in lake.built:
        return "replaced: the model that it follows, or its data, had changed."
    update_inputs([Task(lake, step, Part(), is_retraining=True)])
    with lake.lock(step.folder(lake)) as lock:
        task = Task(lake, step, Part(), is_retraining=True)
        stamp, until, said = new_stamp(task), None, "by a model trained on all its months."
        assert task.in_use is not None
        if step.judge:
            until = _held_out_from(task)
            try:
                old = call(step.judge, task, stamp, model=read_state(task.path), since=until)
            except Absent as absence:
                if not is_forced:
                    return f"kept: the models cannot be compared. {absence} --force replaces it."
                until = None
        elif not changes(task.in_use.recipe, task.recipe):
            return "kept: it follows another model, and nothing that it learns from has changed."
        candidate = call(step.function, task, stamp, until)
        if step.judge and until is not None:
            new = call(step.judge, task, stamp, model=candidate, since=until)
            said = f"from {until} on, the new model scores {new:.4f} and the old {old:.4f}."
            if new < old and not is_forced:
                return f"kept: {said} --force replaces it anyway."
            stamp.notes.update(held_out_from=str(until), held_out_score=new, previous_score=old)
        publish(task, candidate, stamp, lock)
    lake.forget()
    lake.built.append((step.name, None))
    return f"replaced: {said}"


def _held_out_from(task: Task) -> Time:
    """The start of the last fifth of the first input's rows, at most two weeks before their end."""
    first = next(needed for needed in task.step.inputs if needed.source.is_monthly)
    latest = sorted({stored.part.month or "" for stored in task.inputs(first)})[-3:]
    times = np.concatenate(
        [
            stored.read([stored.table.time]).column(0).to_numpy()
            for stored in task.inputs(first)
            if stored.part.month in latest and stored.table and stored.table.time
        ]
    )
    if not len(times):
        raise Absent("The latest months hold nothing to compare models on.")
    fifth = np.sort(times)[int(len(times) * (1 - HELD_OUT_SHARE))]
    return max(fifth, times.max() - np.timedelta64(HELD_OUT_DAYS, "D")).astype("datetime64[s]")


def restore(lake: Lake, step: Step, stamp: Stamp) -> None:
    """Put an earlier model back in use. It stays until its labels, settings or features change."""
    with lake.lock(step.folder(lake)):
        now = Task(lake, step, Part()).outline
        if reason := training.misfit(step, stamp.recipe, now):
            raise GridError(f"Since that model was trained, {reason}. Put that back first.")
        chosen = versions.Choice(stamp, is_restored=True)
        versions.publish(lake, step.name, training.adopted(step, chosen, now))
    lake.forget()
