"""Declaring a step: a function that says what it makes from what.

The function's name is the asset's name, and its parameters say what it needs:

- another step's name: that step's output, as a `pa.Table`, `State`, `Stored`, `WithMargin`,
  `WithNotes`, or a list of one of the last three. `| None` makes it optional;
- a settings section, by its type;
- `Annotated[..., feed]`: something from outside the graph, such as landed files;
- `part`, `run`, `notes`, `snapshot` and `is_simulated`, by name.
"""

import inspect
import re
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import pyarrow as pa
from pydantic import BaseModel

from grid_pipeline.arrays import State
from grid_pipeline.lake.code_version import code_version
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.layout import Lake, digest_of
from grid_pipeline.lake.schema import Table
from grid_pipeline.lake.stored import Part, Stored
from grid_pipeline.settings import Section
from grid_pipeline.settings.file import Settings

Stage = Literal["land", "ingest", "train", "score", "publish", "study"]
STAGES: tuple[Stage, ...] = get_args(Stage)
GROUPS = ("start_here", "neso", "neso_learning", "pmu", "pmu_learning", "reports", "studies")
PROVIDED = ("part", "run", "notes", "snapshot", "is_simulated")
STEPS: dict[str, "Step"] = {}


class Feed:
    """Something from outside the graph that a step reads."""

    def parts(self, lake: Lake, month: str | None) -> set[Part]:
        """The monthly parts for which it has data, in one month or in all."""
        return set()

    def fetch(self, lake: Lake, part: Part) -> tuple[dict[str, str], Any]:
        """Digests by name, and the argument for the step. Raises Absent if there is nothing."""
        raise TypeError(f"{type(self).__name__} must define fetch")


@dataclass(frozen=True)
class Earlier:
    """Marks an input as the step's own month together with this many months before it."""

    months: int


@dataclass(frozen=True)
class Check:
    """A quality check, judged from the notes so that it costs nothing when a step is skipped."""

    name: str
    description: str
    passes: Callable[[Notes], bool]


@dataclass(frozen=True)
class Input:
    name: str
    form: Any
    is_list: bool
    is_optional: bool
    earlier: int = 0

    def handle(self, stored: Stored) -> Stored:
        """The file as the kind of `Stored` that the step asks for."""
        return stored if self.form in (pa.Table, State) else self.form(**vars(stored))


@dataclass(frozen=True, eq=False)
class Step:
    function: Callable[..., Any]
    output: Table | Literal["model", "page"]
    stage: Stage
    group: str
    is_per_site: bool = False
    is_trained: bool = False
    runs: Callable[[Settings], Sequence[BaseModel]] | None = None
    checks: Sequence[Check] = ()
    preview: str | None = None
    judge: Callable[..., float] | None = None
    inputs: list[Input] = field(default_factory=list)
    sections: dict[str, type[Section]] = field(default_factory=dict)
    feeds: dict[str, Feed] = field(default_factory=dict)

    @property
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
        return self.stage in ("ingest", "score")

    @cached_property
    def code(self) -> str:
        return code_version(inspect.getfile(self.function))

    def folder(self, lake: Lake, month: str | None = None) -> Path:
        """Where a table's files lie."""
        return lake.tables / self.name / (f"month={month}" if month else "")

    def path(self, lake: Lake, part: Part) -> Path:
        if self.output == "model":
            return lake.models / f"{self.name}.parquet"
        if self.output == "page":
            return lake.reports / (
                f"{self.name}/{part}.html" if part.month else f"{self.name}.html"
            )
        name = "part"
        if part.site is not None:  # the digest keeps apart names that a file system would confuse
            name = f"site-{re.sub('[^A-Za-z0-9]+', '_', part.site)[:40]}-{digest_of(part.site)[:8]}"
        if part.run is not None:
            name = f"run-{digest_of(part.run.model_dump(mode='json'))}"
        return self.folder(lake, part.month) / f"{name}.parquet"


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
    if isinstance(mark, Feed):
        declared.feeds[parameter.name] = mark
    elif get_origin(form) is None and issubclass(form, Section):
        declared.sections[parameter.name] = form
    else:
        is_optional = isinstance(form, types.UnionType)
        form = get_args(form)[0] if is_optional else form
        is_list = get_origin(form) is list
        form = get_args(form)[0] if is_list else form
        earlier = mark.months if isinstance(mark, Earlier) else 0
        declared.inputs.append(Input(parameter.name, form, is_list, is_optional, earlier))
