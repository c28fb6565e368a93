"""The whole graph: every step declared in this package, inputs first."""

import importlib
import pkgutil
from collections.abc import Iterable
from functools import cache
from graphlib import TopologicalSorter

from grid_pipeline import steps
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.plan import parts
from grid_pipeline.lake.step import STEPS, Step


@cache
def graph() -> dict[str, Step]:
    for module in pkgutil.walk_packages(steps.__path__, f"{steps.__name__}."):
        importlib.import_module(module.name)
    needs = {name: [needed.name for needed in step.inputs] for name, step in STEPS.items()}
    return {name: STEPS[name] for name in TopologicalSorter(needs).static_order()}


def with_inputs(names: Iterable[str]) -> list[Step]:
    """The named steps and all that they need, inputs first."""
    wanted = set(names)
    for step in reversed(graph().values()):
        if step.name in wanted:
            wanted.update(needed.name for needed in step.inputs)
    return [step for step in graph().values() if step.name in wanted]


def default_steps() -> list[Step]:
    """What `run` builds: everything but the studies."""
    return [step for step in graph().values() if step.stage != "study"]


def landed_months(lake: Lake) -> list[str]:
    """The months for which either source has files."""
    fed = [step for step in graph().values() if step.is_monthly and step.feeds]
    return sorted({part.month for step in fed for part in parts(lake, step) if part.month})
