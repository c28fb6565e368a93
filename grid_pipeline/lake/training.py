"""What a trained step learns from, and when a model stays in use though its data has changed."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from grid_pipeline.lake.code_version import code_version
from grid_pipeline.lake.files import Recipe, read_stamp
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.parts import Part
from grid_pipeline.lake.step import STEPS, EveryDay, Input, Step
from grid_pipeline.lake.versions import Choice, choice
from grid_pipeline.settings.operations import TrainingSettings

FEWEST_EARLIER_DAYS = 3
"""With this many days before it, the newest is left out until it is over."""
CHANGED_DEFAULTS = {"encoder.epoch_windows": (40_320, 4096)}
"""Then and now. A new default is no reason to replace a model that the user may have restored."""


def features(model: Step) -> dict[str, str]:
    """The code of the steps that apply a model, and of those that make what it is applied to."""
    appliers = [
        step
        for step in STEPS.values()
        if step.stage == "score" and step.table and model in (n.source for n in step.inputs)
    ]
    makers = [n.source for step in appliers for n in step.inputs if n.source in model.lineage]
    return {s.name: code_version(s.function) for s in (*appliers, *makers) if s.is_monthly}


def _whole(step: Step, inputs: Mapping[str, str]) -> dict[str, str | None]:
    """The versions of a step's labels and models."""
    return {n.name: inputs.get(n.name) for n in step.inputs if not n.source.is_monthly}


def misfit(model: Step, then: Recipe, now: Recipe) -> str | None:
    """Why a model that was trained under one recipe cannot be applied under another."""
    for name, value in then.settings.items():
        current = now.settings.get(name, value)
        if current != value and (value, current) != CHANGED_DEFAULTS.get(name):
            return f"{name} changed from {value} to {current}"
    for name, code in then.features.items():
        if now.features.get(name, code) != code:
            return f"the code of {name} changed, and with it the model's features"
    for name, version in _whole(model, then.inputs).items():
        if model.output == STEPS[name].output == "model" and now.inputs.get(name) != version:
            return f"{name} changed from {version} to {now.inputs.get(name)}"
    return None


def adopted(model: Step, chosen: Choice, now: Recipe) -> Choice:
    """The same choice, with today's labels and code of features taken as its own."""
    then = chosen.stamp.recipe
    whole = _whole(model, now.inputs)
    inputs = {name: version for name, version in (then.inputs | whole).items() if version}
    recipe = replace(then, inputs=inputs, features=now.features)
    return replace(chosen, stamp=replace(chosen.stamp, recipe=recipe))


def held(lake: Lake, model: Step, now: Recipe) -> Choice | None:
    """The model in use, if it is settled, and its settings, features and labels are unchanged."""
    chosen = choice(lake, model.name)
    if not (chosen and chosen.is_settled) or misfit(model, chosen.stamp.recipe, now):
        return None
    if chosen.is_migrated:
        return adopted(model, chosen, now)
    is_same = _whole(model, chosen.stamp.recipe.inputs) == _whole(model, now.inputs)
    return chosen if is_same else None


def months(lake: Lake, step: Step, now: Recipe, *, is_retraining: bool) -> list[str] | None:
    """The months that a trained step reads. None stands for all."""
    if told := lake.settings[TrainingSettings].months:
        return sorted(told)
    followed = [choice(lake, n.name) for n in step.inputs if n.source.output == "model"]
    if leader := next(filter(None, followed), None):
        return leader.stamp.recording.months if leader.is_settled else None
    own = choice(lake, step.name)
    if is_retraining or not (own and own.is_settled):
        return None
    # New labels may lie in new months, so they reopen the choice.
    is_same = own.is_migrated or _whole(step, own.stamp.recipe.inputs) == _whole(step, now.inputs)
    return own.stamp.recording.months if is_same else None


def finished(lake: Lake, needed: Input, parts: list[Part]) -> list[Part]:
    """Less the newest day while it may still grow, or each minute would train the model again."""
    days = sorted({part.day for part in parts if part.day})
    if len(days) <= FEWEST_EARLIER_DAYS or isinstance(needed.mark, EveryDay):
        return parts
    newest = [part for part in parts if part.day == days[-1]]
    raw = min(
        (step for step in needed.source.lineage if step.is_daily), key=lambda s: len(s.lineage)
    )
    stamps = [read_stamp(raw.path(lake, part)) for part in newest]
    midnight = newest[0].bounds[1] - np.timedelta64(30, "s")
    if any(stamp and stamp.recording.last >= midnight for stamp in stamps):
        return parts
    return [part for part in parts if part.day != days[-1]]
