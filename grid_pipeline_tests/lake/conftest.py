"""A small graph of its own, so that the write path is tested apart from any real step."""

from types import SimpleNamespace
from typing import Annotated

import numpy as np
import pytest

from grid_pipeline.arrays import State
from grid_pipeline.errors import Absent
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.schema import FLOAT, TIME, Column, Table
from grid_pipeline.lake.status import survey
from grid_pipeline.lake.step import STEPS, ExternalInput, step
from grid_pipeline.lake.stored import Part, Stored, read_all
from grid_pipeline.settings.grid import WindowSettings
from grid_pipeline.steps.graph import graph
from grid_pipeline_tests.support import build_all

VALUES = Table(Column("time", TIME, ""), Column("value", FLOAT, ""))


@pytest.fixture
def toy(lake):
    """`toy.data[month]` is a value for each day. The model is their mean, times a setting."""
    toy = SimpleNamespace(data={}, calls=[], hook=lambda snapshot: None)
    known = dict(graph())

    class Days(ExternalInput):
        def parts(self, lake, month):
            return {Part(each) for each in toy.data if month in (None, each)}

        def fetch(self, lake, part):
            if part.month not in toy.data:
                raise Absent("Land some days.")
            return {"the data": str(toy.data[part.month])}, toy.data[part.month]

    @step(VALUES, "ingest", "neso")
    def days(values: Annotated[list, Days()], part, recording):
        toy.calls.append(f"days {part}")
        recording.days, recording.months = len(values), [part.month]
        times = np.datetime64(part.month, "D") + np.arange(len(values))
        return {"time": times.astype("datetime64[us]"), "value": np.array(values, float)}

    def closeness(model, since, days):
        later = np.concatenate([stored.read(None, since)["value"] for stored in days])
        return -abs(later.mean() - model["mean"].item())

    @step("model", "train", "neso", is_trained=True, judge=closeness)
    def mean(days: list[Stored], settings: WindowSettings, snapshot):
        toy.calls.append("mean")
        toy.hook(snapshot)
        values = read_all(days)["value"].to_numpy()
        if len(values) < 2:
            raise Absent("Two days are needed.")
        return {"mean": np.array(values.mean() * settings.length_s / 60)}

    @step(VALUES, "score", "neso")
    def excess(days: Stored, mean: State, part):
        toy.calls.append(f"excess {part}")
        rows = days.read()
        return {"time": rows["time"], "value": rows["value"].to_numpy() - mean["mean"]}

    def run(root=lake.root):
        toy.calls.clear()
        assert build_all(Lake(root), toy.steps) == []
        return list(toy.calls)

    def status():
        found = survey(Lake(lake.root), toy.steps)
        return {
            f"{name} {part}".strip(): v
            for name, parts in found.items()
            for part, v in parts.items()
        }

    toy.steps, toy.run, toy.status, toy.model = [days, mean, excess], run, status, mean
    yield toy
    for name in STEPS.keys() - known.keys():
        del STEPS[name]
