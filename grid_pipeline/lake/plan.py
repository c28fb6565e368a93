"""Deciding what a step would read, and whether its output is current."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa

from grid_pipeline.arrays import State
from grid_pipeline.errors import Absent, GridError, first_few
from grid_pipeline.lake import seals, training
from grid_pipeline.lake.files import Recipe, Stamp, read_stamp
from grid_pipeline.lake.layout import Lake, digest_of, read_json
from grid_pipeline.lake.months import shift_month
from grid_pipeline.lake.outputs import find_file, gather, neighbours, orphans, parts, parts_within
from grid_pipeline.lake.parts import Part
from grid_pipeline.lake.step import Input, Stage, Step, Unread
from grid_pipeline.lake.stored import Stored, WithMargin
from grid_pipeline.lake.versions import Choice, choice

Job = tuple[Stage, str | None]
"""A stage and, if it is monthly, a month: the work of one Dagster run."""


@dataclass(frozen=True)
class Verdict:
    """`outdated` is a settled model whose data or code has changed: it waits for `retrain`."""

    state: Literal["current", "stale", "outdated", "absent", "failed"]
    reason: str = ""
    needs: frozenset[Job] = field(default=frozenset(), compare=False)
    """Where its inputs, and theirs, are stale or have failed."""

    @property
    def is_due(self) -> bool:
        return self.state in ("stale", "failed")


CURRENT = Verdict("current")


@dataclass
class _Known:
    """Verdicts by part, and what `sealed_digest` found by month."""

    verdicts: dict[tuple[Step, Part], Verdict] = field(default_factory=dict)
    months: dict[tuple[Step, str | None], str | None] = field(default_factory=dict)


def _known(lake: Lake) -> tuple[_Known, _Known]:
    """What stays as it is, and what a write may change."""
    return lake.remember("known", lambda: (_Known(), _Known()))


def reconsider(lake: Lake) -> None:
    """After a write, only what was due can have another verdict."""
    _known(lake)[1].verdicts.clear()
    _known(lake)[1].months.clear()


def verdict(lake: Lake, step: Step, part: Part) -> Verdict:
    """A part's state. What reads a stale part is stale, and what reads a failed one has failed."""
    if (step, part) not in _known(lake)[0].verdicts and bool(part.month) == step.is_monthly:
        sealed_digest(lake, step, part.month)
    return _cached_verdict(lake, step, part)


def _cached_verdict(lake: Lake, step: Step, part: Part) -> Verdict:
    final, due = _known(lake)
    if (found := final.verdicts.get((step, part)) or due.verdicts.get((step, part))) is None:
        found = Task(lake, step, part).verdict()
        (due if found.is_due else final).verdicts[step, part] = found
    return found


def sealed_digest(lake: Lake, step: Step, month: str | None) -> str | None:
    """A digest of the step's files for a month, if nothing is due or left over there."""
    final, due = _known(lake)
    if (step, month) in due.months or (step, month) in final.months:
        return final.months.get((step, month))
    own = parts(lake, step, month) if bool(month) == step.is_monthly else []
    listing, key = seals.listing(lake, step, month) if own else "nothing", None
    if own and step.output != "model" and (key := seals.key(lake, step, month, sealed_digest)):
        key += listing
    if key and (absences := seals.recall(lake, step, month, key)) is not None:
        for part in own:
            reason = absences.get(str(part))
            final.verdicts[step, part] = Verdict("absent", reason) if reason else CURRENT
    elif _has_work(lake, step, month, own):
        due.months[step, month] = None
        return None
    elif key:
        found = {str(part): _cached_verdict(lake, step, part) for part in own}
        absences = {name: each.reason for name, each in found.items() if each.state == "absent"}
        seals.keep(lake, step, month, key, absences)
    final.months[step, month] = listing
    return listing


def _has_work(lake: Lake, step: Step, month: str | None, own: list[Part]) -> bool:
    is_due = any(_cached_verdict(lake, step, part).is_due for part in own or [Part(month)])
    return is_due or bool(orphans(lake, step, month))


@dataclass
class Task:
    """One part of one step, with its inputs as they are now."""

    lake: Lake
    step: Step
    part: Part
    is_retraining: bool = False
    external_values: dict[str, Any] = field(default_factory=dict)
    """The arguments that its external inputs gave."""
    _inputs: dict[str, list[Stored]] = field(default_factory=dict)

    @cached_property
    def path(self) -> Path:
        return self.step.path(self.lake, self.part)

    def aside(self, kind: str) -> Path:
        """Where the cache keeps something of this kind about the output."""
        return self.lake.cache / f"{kind}/{self.step.name}/{digest_of(repr(self.part))}"

    @cached_property
    def outline(self) -> Recipe:
        """The recipe, less all that is monthly or comes from outside the graph."""
        step = self.step
        whole = [needed for needed in step.inputs if not needed.source.is_monthly]
        features = training.features(step) if step.output == "model" else {}
        return Recipe(step.code, step.settings(self.lake), self._versions(whole), features)

    @cached_property
    def held(self) -> Choice | None:
        """The settled model that stays in use, whatever has become of its training months."""
        if self.step.output != "model" or self.is_retraining:
            return None
        return training.held(self.lake, self.step, self.outline)

    @cached_property
    def training_months(self) -> list[str] | None:
        if not self.step.is_trained:
            return None
        return training.months(self.lake, self.step, self.outline, is_retraining=self.is_retraining)

    def wanted(self, needed: Input) -> tuple[list[Part], list[Part]]:
        """The parts of an input that the task reads, and those of which it reads a margin."""
        lake, source, month = self.lake, needed.source, self.part.month
        if not source.is_monthly:
            return parts(lake, source), []
        if month is None:
            own = [] if self.step.is_monthly else parts(lake, source)
            if self.training_months is not None:
                own = [part for part in own if part.month in self.training_months]
            if self.step.is_trained:
                own = training.finished(lake, needed, own)
            spans = list(dict.fromkeys(part._replace(day=None) for part in own))
        else:
            before, after = needed.reach
            spans = [self.part]
            if before:
                shifts = range(-before, after + 1)
                spans = [Part(shift_month(month, by), self.part.site) for by in shifts]
            own = [part for span in spans for part in parts_within(lake, source, span)]
        if needed.form is not WithMargin:
            return own, []
        beside = [each for span in spans for each in neighbours(source, span)]
        return own, [part for span in beside for part in parts_within(lake, source, span)]

    def awaited(self, needed: Input) -> list[Part]:
        """The parts that must be current first."""
        if needed.source.is_monthly and self.held:
            return []
        own, beside = self.wanted(needed)
        return [*(own or [self._placeholder(needed.source)]), *beside]

    def _placeholder(self, source: Step) -> Part:
        """The part that an input would have here. Its verdict says why there is none."""
        month = self.part.month if source.is_monthly else None
        return Part(month, day=self.part.day if source.is_daily else None)

    def _find(self, needed: Input) -> list[Stored]:
        """What there is to read. Another month's failure is left out, so that it fails alone."""
        lake, source = self.lake, needed.source
        usable = ("current", "stale") if needed.is_awaited else ("current",)
        own, beside = (
            [
                file
                for part in some
                if (file := find_file(lake, source, part))
                and verdict(lake, source, part).state in usable
            ]
            for some in self.wanted(needed)
        )
        form = Stored if needed.form in (pa.Table, State) else needed.form
        return gather(source, own, self.part.day, form, beside)

    def _versions(self, inputs: list[Input]) -> dict[str, str]:
        found = ((needed.name, stored) for needed in inputs for stored in self.inputs(needed))
        return {f"{name} {stored.part}".strip(): stored.version for name, stored in found}

    def inputs(self, needed: Input) -> list[Stored]:
        if needed.name not in self._inputs:
            self._inputs[needed.name] = self._find(needed)
        return self._inputs[needed.name]

    @cached_property
    def recipe(self) -> Recipe:
        """The fingerprint that the output should have. Raises Absent if an input is lacking."""
        step = self.step
        inputs: dict[str, str] = {}
        for name, external in step.externals.items():
            digests, self.external_values[name] = external.fetch(self.lake, self.part)
            inputs |= digests
        has_data = not step.is_monthly or self.part in parts_within(self.lake, step, self.part)
        for needed in sorted(step.awaited, key=lambda needed: not needed.source.is_monthly):
            if not (self.inputs(needed) or (needed.is_optional and has_data)):
                raise Absent(self._why_lacking(needed))
        if not has_data:
            raise Absent(f"There is nothing to make {step.name} from.")
        return replace(self.outline, inputs=inputs | self._versions(step.inputs))

    def _why_lacking(self, needed: Input) -> str:
        source, own = needed.source, self.wanted(needed)[0]
        if not own and parts(self.lake, source) and self.training_months:
            return (
                f"The training months ({', '.join(self.training_months)}) have no {source.name}. "
                "Land them, or change `months` under [training] in settings.toml."
            )
        part = own[0] if own else self._placeholder(source)
        return verdict(self.lake, source, part).reason or f"There is no {source.name} then."

    @property
    def fingerprint(self) -> str:
        return digest_of(vars(self.recipe))

    def verdict(self) -> Verdict:
        needs: set[Job] = set()
        waits = None
        for needed in self.step.awaited:
            for part in self.awaited(needed):
                upstream = verdict(self.lake, needed.source, part)
                if upstream.is_due:
                    its = upstream.needs | {(needed.source.stage, part.month)}
                    if upstream.state == "stale":
                        needs |= its
                        waits = waits or _waiting(needed.name, part, upstream)
                    elif part.month in (None, self.part.month):
                        return replace(upstream, needs=its)
        if waits is None:
            return self._own_verdict()
        if (stamp := read_stamp(self.path)) is None:
            return Verdict("stale", "not built yet", frozenset(needs))
        changed = training.misfit(self.step, stamp.recipe, self.outline)
        return Verdict("stale", changed or waits, frozenset(needs))

    def _own_verdict(self) -> Verdict:
        stamp = read_stamp(self.path)
        if self.held:
            is_in_place = _is_same(stamp, self.held.stamp) and not self.held.is_migrated
            return Verdict("current") if is_in_place else Verdict("stale", "it is not in place yet")
        try:
            recipe = self.recipe
        except Absent as absence:
            if self.path.exists():
                return Verdict("stale", "its inputs have left the lake")
            return Verdict("absent", str(absence))
        except GridError as error:
            return Verdict("stale" if isinstance(error, Unread) else "failed", str(error))
        if self.step.output == "model" and not _is_same(stamp, self.in_use):
            return Verdict("stale", "it is not in place yet")
        if stamp and stamp.recipe == recipe:
            return Verdict("current")
        outcome = read_json(self.aside("outcomes"))
        if outcome and outcome["fingerprint"] == self.fingerprint:
            return Verdict(outcome["state"], outcome["reason"])
        if stamp:
            then = stamp.recipe
            return Verdict(
                "stale", training.misfit(self.step, then, recipe) or changes(then, recipe)
            )
        return Verdict("stale", "its file is damaged" if self.path.exists() else "not built yet")

    @property
    def in_use(self) -> Stamp | None:
        chosen = choice(self.lake, self.step.name)
        return chosen.stamp if chosen else None


def _is_same(one: Stamp | None, other: Stamp | None) -> bool:
    return (one and (one.digest, one.recipe)) == (other and (other.digest, other.recipe))


def _waiting(name: str, part: Part, upstream: Verdict) -> str:
    """The first cause is passed on, since it is what a user can recognise."""
    if upstream.reason.startswith("it reads "):
        return upstream.reason
    return f"it reads {f'{name} {part}'.strip()}, which is stale ({upstream.reason})"


def changes(old: Recipe, new: Recipe) -> str:
    reasons = []
    for key in new.inputs | old.inputs:
        if key not in old.inputs:
            reasons.append(f"{key} is new")
        elif key not in new.inputs:
            reasons.append(f"{key} is gone")
        elif old.inputs[key] != new.inputs[key]:
            reasons.append(f"{key} changed")
    if (old.code, old.features) != (new.code, new.features) or old.settings != new.settings:
        reasons.insert(0, "the code changed")
    return first_few(reasons, 3, "; ")
