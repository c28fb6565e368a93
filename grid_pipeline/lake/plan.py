"""Deciding what a step would read, and whether its output is current."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from grid_pipeline.errors import Absent
from grid_pipeline.lake.files import Recipe, Stamp, read_stamp
from grid_pipeline.lake.layout import Lake, digest_of, read_json
from grid_pipeline.lake.months import shift_month
from grid_pipeline.lake.step import STEPS, Input, Step
from grid_pipeline.lake.stored import Part, Stored
from grid_pipeline.settings.operations import TrainingSettings

SETTLED_DAYS = 28
"""A model with fewer days of data behind it is provisional, and follows its data."""


@dataclass(frozen=True)
class Verdict:
    """`outdated` is a settled model whose data or code has changed: it waits for `retrain`."""

    state: Literal["current", "stale", "outdated", "absent", "failed"]
    reason: str = ""


def parts(lake: Lake, step: Step, month: str | None = None) -> list[Part]:
    """The parts that a step should have, given what is landed: in one month, or in all."""
    if step.runs:
        return [Part(run=run) for run in step.runs(lake.settings)]
    if not step.is_monthly:
        return [Part()]

    def find() -> list[Part]:
        found = {part for feed in step.feeds.values() for part in feed.parts(lake, month)}
        for needed in step.inputs:
            if STEPS[needed.name].is_monthly:
                found.update(parts(lake, STEPS[needed.name], month))
        return sorted({part if step.is_per_site else Part(part.month) for part in found}, key=str)

    return lake.remember(f"parts {step.name} {month}", find)


def aside(lake: Lake, kind: str, path: Path) -> Path:
    """Where the cache keeps something of this kind about the output at `path`."""
    return lake.cache / kind / path.relative_to(lake.root)


def find_stored(lake: Lake, step: Step, part: Part) -> Stored | None:
    """The step's output, if it is there and whole."""
    path = step.path(lake, part)
    stamp, margin_path = read_stamp(path), None
    if stamp and step.table and step.table.margin is not None:
        margin_path = aside(lake, "margins", path)
        margin = read_stamp(margin_path)
        if margin is None or margin.digest != stamp.notes["margin_digest"]:
            return None
    return Stored(path, stamp, part, step.table, margin_path) if stamp else None


def is_settled(stamp: Stamp) -> bool:
    return stamp.notes["days"] >= SETTLED_DAYS or stamp.notes.get("is_pinned", False)


def input_key(name: str, part: Part) -> str:
    return f"{name} {part}".strip()


@dataclass
class Task:
    """One part of one step, with its inputs as they are now."""

    lake: Lake
    step: Step
    part: Part
    is_retraining: bool = False
    fed: dict[str, Any] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        return self.step.path(self.lake, self.part)

    @cached_property
    def stored(self) -> Stored | None:
        return find_stored(self.lake, self.step, self.part)

    @cached_property
    def is_settled(self) -> bool:
        return self.step.is_trained and self.stored is not None and is_settled(self.stored.stamp)

    @cached_property
    def training_months(self) -> list[str] | None:
        """The months that a trained step reads. None stands for all."""
        if not self.step.is_trained:
            return None
        if chosen := self.lake.settings[TrainingSettings].months:
            return sorted(chosen)
        whole = {
            needed.name: find_stored(self.lake, STEPS[needed.name], Part())
            for needed in self.step.inputs
            if not STEPS[needed.name].is_monthly
        }
        for name, stored in whole.items():
            if stored and STEPS[name].is_trained and is_settled(stored.stamp):
                return stored.stamp.notes["months"]
        follows_a_model = any(stored and STEPS[name].is_trained for name, stored in whole.items())
        if not (self.stored and self.is_settled) or self.is_retraining or follows_a_model:
            return None
        recorded = self.stored.stamp.recipe.inputs
        # New labels may lie in new months, so they reopen the choice.
        if any(recorded.get(name) != (s and s.stamp.digest) for name, s in whole.items()):
            return None
        return self.stored.stamp.notes["months"]

    def wanted(self, needed: Input) -> list[Part]:
        """The parts of an input that this task reads."""
        source, month = STEPS[needed.name], self.part.month
        if self.step.is_monthly and source.is_monthly and month is None:
            return []
        if month and source.is_monthly:
            months = [shift_month(month, -back) for back in range(needed.earlier, -1, -1)]
            found = [part for each in months for part in parts(self.lake, source, each)]
            return [
                p for p in found if None in (p.site, self.part.site) or p.site == self.part.site
            ]
        months_kept = self.training_months if source.is_monthly else None
        return [
            p for p in parts(self.lake, source) if months_kept is None or p.month in months_kept
        ]

    @cached_property
    def found(self) -> dict[str, list[Stored]]:
        return {
            needed.name: [
                stored
                for part in self.wanted(needed)
                if (stored := find_stored(self.lake, STEPS[needed.name], part))
            ]
            for needed in self.step.inputs
        }

    @cached_property
    def recipe(self) -> Recipe:
        """The fingerprint that the output should have. Raises Absent if an input is lacking."""
        inputs: dict[str, str] = {}
        has_month = self.part.month or not self.step.is_monthly
        for name, feed in self.step.feeds.items():
            digests, self.fed[name] = feed.fetch(self.lake, self.part)
            inputs |= digests
        for needed in self.step.inputs:
            if not (self.found[needed.name] or (needed.is_optional and has_month)):
                raise Absent(self._why_lacking(needed))
            for stored in self.found[needed.name]:
                inputs[input_key(needed.name, stored.part)] = needed.handle(stored).version
        sections = list(self.step.sections.values())
        if self.step.is_trained:
            sections.append(TrainingSettings)
        settings = {
            f"{section.section_name}.{name}": value
            for section in sections
            for name, value in self.lake.settings[section].model_dump(mode="json").items()
        }
        return Recipe(self.step.code, settings, inputs)

    def _why_lacking(self, needed: Input) -> str:
        source, wanted = STEPS[needed.name], self.wanted(needed)
        if not wanted and parts(self.lake, source) and self.training_months:
            return (
                f"The training months ({', '.join(self.training_months)}) have no {source.name}. "
                "Land them, or change `months` under [training] in settings.toml."
            )
        verdict = Task(self.lake, source, wanted[0] if wanted else Part(self.part.month)).verdict()
        if verdict.state == "absent":
            return verdict.reason
        return f"{source.name} is not built. Materialise it first, or use `grid-pipeline run`."

    @property
    def fingerprint(self) -> str:
        return digest_of(vars(self.recipe))

    @property
    def absence_path(self) -> Path:
        """Where a step that found too little in its inputs leaves the reason."""
        return aside(self.lake, "absent", self.path).with_suffix(".json")

    def verdict(self) -> Verdict:
        try:
            recipe = self.recipe
        except Absent as absence:
            if self.is_settled:
                return Verdict("outdated", str(absence))
            if self.path.exists():
                return Verdict("stale", "its inputs have left the lake")
            return Verdict("absent", str(absence))
        if self.stored is None:
            noted = read_json(self.absence_path)
            if self.path.exists():
                return Verdict("stale", "its file is damaged")
            if noted and noted["fingerprint"] == self.fingerprint:
                return Verdict("absent", noted["reason"])
            return Verdict("stale", "not built yet")
        return self._compare(self.stored.stamp.recipe, recipe)

    def _compare(self, old: Recipe, new: Recipe) -> Verdict:
        settings = [
            f"{name} changed from {old.settings[name]} to {value}"
            for name, value in new.settings.items()
            if old.settings.get(name, value) != value
        ]
        inputs = {
            key: "is new"
            if key not in old.inputs
            else "changed"
            if key in new.inputs
            else "is gone"
            for key in new.inputs | old.inputs
            if old.inputs.get(key) != new.inputs.get(key)
        }
        reasons = [*settings, *(f"{key} {change}" for key, change in inputs.items())]
        reasons += ["the code changed"] * (old.code != new.code)
        if not reasons:
            is_provisional = self.step.is_trained and not self.is_settled
            return Verdict("current", f"provisional: under {SETTLED_DAYS} days" * is_provisional)
        whole = {needed.name for needed in self.step.inputs if not STEPS[needed.name].is_monthly}
        is_held = self.is_settled and not settings and not whole & inputs.keys()
        more = f" and {len(reasons) - 3} more" * (len(reasons) > 3)
        return Verdict("outdated" if is_held else "stale", "; ".join(reasons[:3]) + more)
