"""Declaring a step: a function that says what it makes from what.

The function's name is the asset's name, and its parameters say what it needs:

- another step's name: that step's output, as a `pa.Table`, `State`, `Stored`, `WithMargin`,
  `WithNotes`, or a list of one of the last three, with an entry for each site and month. `| None`
  makes it optional, and `Annotated` adds one of the marks below;
- a settings section, by its type;
- `Annotated[..., an ExternalInput]`: something from outside the graph, such as landed files;
- `part`, `trial`, `notes`, `recording`, `snapshot` and `is_simulated`, by name.

A step that reads samples is daily: it gets one day of its inputs, so that its work follows the
change. Rows that start outside a step's day or month are cut off.
"""

import inspect
import re
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel

from grid_pipeline.errors import GridError
from grid_pipeline.lake.code_version import code_version, lake_version
from grid_pipeline.lake.files import Notes, Stamp
from grid_pipeline.lake.layout import Lake, digest_of
from grid_pipeline.lake.parts import Part
from grid_pipeline.lake.schema import Table
from grid_pipeline.settings import Section
from grid_pipeline.settings.file import Settings
from grid_pipeline.settings.operations import TrainingSettings

Stage = Literal["land", "ingest", "collate", "report", "train", "score", "publish", "study"]
STAGES: tuple[Stage, ...] = get_args(Stage)
MONTHLY_STAGES = ("ingest", "report", "score")
GROUPS = ("start_here", "neso", "neso_learning", "pmu", "pmu_learning", "reports", "studies")
PROVIDED = ("part", "trial", "notes", "recording", "snapshot", "is_simulated")
STEPS: dict[str, Step] = {}


class Unread(GridError):
    """An external input cannot answer until it has been prepared."""


class ExternalInput:
    """Something from outside the graph that a step reads."""

    def prepare(self, lake: Lake) -> None:
        """The slow work that `parts` and `fetch` need. It is done for a build, never for a look."""

    def parts(self, lake: Lake, month: str | None) -> set[Part]:
        """The parts for which it has data, in one month or in all."""
        return set()

    def fetch(self, lake: Lake, part: Part) -> tuple[dict[str, str], Any]:
        """Digests by name, and the argument for the step. Raises Absent if there is nothing."""
        raise TypeError(f"{type(self).__name__} must define fetch")


@dataclass(frozen=True)
class Earlier:
    """Marks an input as the step's own month together with this many months before it."""

    months: int


class Around(Earlier):
    """The same, with as many months after it."""


class IfCurrent:
    """Marks an input that is never waited for: what is absent or stale of it is left out."""


class EveryDay:
    """Marks an input of which a trained step reads even the newest, unfinished day."""


@dataclass(frozen=True)
class Check:
    """A quality check, judged from the notes so that it costs nothing when a step is skipped."""

    name: str
    description: str
    passes: Callable[[Notes], bool]
    shows: str | None = None
    """A note that lists what is wrong, in words."""


@dataclass(frozen=True)
class Input:
    name: str
    form: Any
    is_list: bool
    is_optional: bool
    mark: Any = None

    @property
    def source(self) -> Step:
        return STEPS[self.name]

    @property
    def reach(self) -> tuple[int, int]:
        """How many months it takes before the step's own, and after it."""
        before = self.mark.months if isinstance(self.mark, Earlier) else 0
        return before, before if isinstance(self.mark, Around) else 0

    @property
    def is_awaited(self) -> bool:
        return not isinstance(self.mark, IfCurrent)


@dataclass(frozen=True, eq=False)
class Step:
    function: Callable[..., Any]
    output: Table | Literal["model", "page"]
    stage: Stage
    group: str
    is_daily: bool = False
    is_per_site: bool = False
    is_trained: bool = False
    runs: Callable[[Settings], Sequence[BaseModel]] | None = None
    checks: Sequence[Check] = ()
    figures: Callable[[Stamp], Notes] | None = None
    """Notes that do not add up, such as shares, worked out from those that do."""
    preview: str | None = None
    judge: Callable[..., float] | None = None
    inputs: list[Input] = field(default_factory=list)
    sections: dict[str, type[Section]] = field(default_factory=dict)
    externals: dict[str, ExternalInput] = field(default_factory=dict)

    @cached_property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def table(self) -> Table | None:
        return self.output if isinstance(self.output, Table) else None

    @property
    def is_monthly(self) -> bool:
        return self.stage in MONTHLY_STAGES

    @cached_property
    def code(self) -> str:
        """A model is not outdated by a change to the lake, which only stores it."""
        own = code_version(self.function)
        return own if self.output == "model" else digest_of([own, lake_version()])

    @cached_property
    def awaited(self) -> list[Input]:
        """Inputs that must be current first. Whole ones lead, since a model picks the months."""
        awaited = [needed for needed in self.inputs if needed.is_awaited]
        return sorted(awaited, key=lambda needed: needed.source.is_monthly)

    @cached_property
    def lineage(self) -> set[Step]:
        """The step, and all that it waits for."""
        return {self}.union(*(needed.source.lineage for needed in self.awaited))

    def settings(self, lake: Lake) -> dict[str, Any]:
        """The values that it takes, by their full names."""
        sections = list(self.sections.values())
        if self.is_trained:
            sections.append(TrainingSettings)
        return lake.remember(
            ("settings", self),
            lambda: {
                f"{section.section_name}.{name}": value
                for section in sections
                for name, value in lake.settings[section].model_dump(mode="json").items()
            },
        )

    def folder(self, lake: Lake, month: str | None = None) -> Path:
        """Where a table's files lie."""
        return lake.tables / self.name / (f"month={month}" if month else "")

    def path(self, lake: Lake, part: Part) -> Path:
        return lake.remember((self, part), lambda: self._path(lake, part))

    def _path(self, lake: Lake, part: Part) -> Path:
        if self.output == "model":
            return lake.models / f"{self.name}.parquet"
        if self.output == "page":
            return lake.reports / (
                f"{self.name}/{part}.html" if part.month else f"{self.name}.html"
            )
        names = [part.day] if part.day else []
        if part.site is not None:
            names.insert(0, _site_in_name(part.site))
        if part.trial is not None:
            names = [f"run-{digest_of(part.trial.model_dump(mode='json'))}"]
        folder = f"{self.name}/month={part.month}" if part.month else self.name
        return lake.tables / f"{folder}/{'-'.join(names) or 'part'}.parquet"


@cache
def _site_in_name(site: str) -> str:
    """The digest keeps apart names that a file system would confuse."""
    return f"site-{re.sub('[^A-Za-z0-9]+', '_', site)[:40]}-{digest_of(site)[:8]}"


def step(
    output: Table | Literal["model", "page"], stage: Stage, group: str, **options: Any
) -> Callable[[Callable[..., Any]], Step]:
    """Register a function as a step. `options` are the optional fields of `Step`."""

    def register(function: Callable[..., Any]) -> Step:
        declared = Step(function, output, stage, group, **options)
        for parameter in inspect.signature(function).parameters.values():
            if parameter.name not in PROVIDED:
                _declare(declared, parameter)
        STEPS[declared.name] = declared
        return declared

    return register


def _declare(declared: Step, parameter: inspect.Parameter) -> None:
    form, mark = parameter.annotation, None
    if get_origin(form) is Annotated:
        form, mark = get_args(form)
    if isinstance(mark, ExternalInput):
        declared.externals[parameter.name] = mark
    elif get_origin(form) is None and issubclass(form, Section):
        declared.sections[parameter.name] = form
    else:
        is_optional = isinstance(form, types.UnionType)
        form = get_args(form)[0] if is_optional else form
        is_list = get_origin(form) is list
        form = get_args(form)[0] if is_list else form
        declared.inputs.append(Input(parameter.name, form, is_list, is_optional, mark))
