"""The whole graph: every step declared in this package, inputs first."""

import importlib
import pkgutil
from collections.abc import Iterable, Sequence
from functools import cache
from graphlib import TopologicalSorter

from grid_pipeline import steps
from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.outputs import parts
from grid_pipeline.lake.step import STEPS, Step


@cache
def graph() -> dict[str, Step]:
    for module in pkgutil.walk_packages(steps.__path__, f"{steps.__name__}."):
        importlib.import_module(module.name)
    needs = {name: [needed.name for needed in step.inputs] for name, step in STEPS.items()}
    return {name: STEPS[name] for name in TopologicalSorter(needs).static_order()}


def with_inputs(names: Iterable[str]) -> list[Step]:
    """The named steps and all that they wait for, inputs first."""
    wanted = {step for name in ("landed_files", *names) for step in graph()[name].lineage}
    return [step for step in graph().values() if step in wanted]


def trained_steps(names: Sequence[str] = ()) -> list[Step]:
    """The named trained steps, or else every model, each after those that it follows."""
    models = [step for step in graph().values() if step.output == "model"]
    for name in names:
        if name not in graph() or not graph()[name].is_trained:
            known = ", ".join(step.name for step in models)
            raise GridError(f"There is no model {name}. The models are {known}.")
    return [step for step in graph().values() if step.name in names] or models


def default_steps() -> list[Step]:
    """What `run` builds: everything but the studies."""
    return [step for step in graph().values() if step.stage != "study"]


def landed_months(lake: Lake) -> list[str]:
    """The months for which either source has files."""
    raw = [step for step in graph().values() if step.is_monthly and step.externals]
    return sorted({part.month for step in raw for part in parts(lake, step) if part.month})
