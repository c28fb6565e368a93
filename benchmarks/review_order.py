"""Error against label count, for the review page's order and for a random one.

    python -m benchmarks.review_order LAKE LABELS.csv

LAKE holds the planted benchmark, built as far as `pmu_images`, and LABELS.csv is its truth, which
stands in for the person. Each seed holds out half of the events. From one model trained with no
labels, each order labels some of the other half, retrains as the lake would, and goes on.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
import pandas as pd

from grid_pipeline.arrays import Floats, Ints, State
from grid_pipeline.constants import LABELS
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.plan import Task
from grid_pipeline.lake.stored import Part, Stored, read_all
from grid_pipeline.learning.review import doubt, review_order
from grid_pipeline.learning.ssl.event_classifier import train_event_classifier
from grid_pipeline.learning.ssl.training import predict
from grid_pipeline.settings.screen import ScreenSettings
from grid_pipeline.settings.ssl import SslSettings
from grid_pipeline.steps.graph import graph
from grid_pipeline.steps.label_matching import nearest_onsets
from grid_pipeline.steps.pmu.classifier import plant_examples
from grid_pipeline.steps.pmu.images import images_of

LABEL_COUNTS = (10, 25, 50, 100)


def read_events(pmu_images: list[Stored], truth: pd.DataFrame) -> tuple[Floats, Ints]:
    """Every event's image and class. An event where nothing was planted is `normal`."""
    events = read_all(pmu_images, ["site", "start_time", "image"]).sort_by("start_time")
    classes = np.zeros(len(events), int)
    for site, planted in truth.groupby("site"):
        rows = np.flatnonzero(events["site"].to_numpy() == site)
        onsets = events["start_time"].to_numpy()[rows]
        centres = nearest_onsets(planted.time.to_numpy("datetime64[us]"), onsets)
        _, found, given = np.intersect1d(onsets, centres, return_indices=True)
        classes[rows[found]] = planted.label.map(LABELS.index).to_numpy()[given]
    return images_of(events), classes


@dataclass
class Trial:
    """One seed's split, planted examples and training, which both orders share."""

    images: Floats
    classes: Ints
    planted: tuple[Floats, Ints]
    settings: SslSettings

    def __post_init__(self) -> None:
        shuffled = np.random.default_rng(self.settings.seed).permutation(len(self.classes))
        self.pool, self.held_out = np.array_split(shuffled, 2)
        self.first_model = self.train(self.pool[:0])

    def train(self, labelled: Ints) -> State:
        people = self.images[labelled], self.classes[labelled]
        return train_event_classifier(
            self.images[self.pool], planted=self.planted, people=people, settings=self.settings
        )

    def error_percent(self, model: State) -> float:
        probabilities, _ = predict(model, self.images[self.held_out])
        return 100 * np.mean(probabilities.argmax(axis=1) != self.classes[self.held_out])

    def pick(self, order: str, model: State, unlabelled: Ints, count: int) -> Ints:
        if order == "random":
            return unlabelled[:count]  # the pool is shuffled
        probabilities, embeddings = predict(model, self.images[unlabelled])
        return unlabelled[review_order(doubt(probabilities), embeddings, count)]

    def curve(self, order: str) -> Iterator[tuple[int, float]]:
        model, labelled = self.first_model, self.pool[:0]
        yield 0, self.error_percent(model)
        for count in LABEL_COUNTS:
            unlabelled = self.pool[~np.isin(self.pool, labelled)]
            picks = self.pick(order, model, unlabelled, count - len(labelled))
            labelled = np.append(labelled, picks)
            model = self.train(labelled)
            yield count, self.error_percent(model)


def trials(root: Path, labels: Path, seeds: int) -> Iterator[Trial]:
    lake = Lake(root)
    task = Task(lake, graph()["satssl_model"], Part())
    found = {needed.name: task.inputs(needed) for needed in task.step.inputs}
    if not found["pmu_images"]:
        raise click.ClickException("Build pmu_images in the lake first.")
    truth = pd.read_csv(labels, dtype={"site": str}, parse_dates=["time"])
    images, classes = read_events(found["pmu_images"], truth)
    for seed in range(seeds):
        screen = lake.settings[ScreenSettings]
        planted = plant_examples(found["pmu_clean"], found["pmu_events"], screen, seed)
        settings = lake.settings[SslSettings].model_copy(update={"seed": seed})
        yield Trial(images, classes, planted, settings)


@click.command(help=__doc__)
@click.argument("lake", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("labels", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--seeds", type=click.IntRange(1), default=5, show_default=True)
def main(lake: Path, labels: Path, seeds: int) -> None:
    rows = [
        (trial.settings.seed, order, *point)
        for trial in trials(lake, labels, seeds)
        for order in ("review", "random")
        for point in trial.curve(order)
    ]
    errors = pd.DataFrame(rows, columns=["seed", "order", "labels", "error"]).pivot(
        index=["labels", "seed"], columns="order", values="error"
    )
    errors["gain"] = errors["random"] - errors["review"]
    summary = errors.groupby("labels").agg(["mean", "std"])
    summary["seeds won"] = (errors["gain"] > 0).groupby("labels").sum()
    click.echo(f"Error on the held-out events, %\n{summary.round(2).to_string()}")


if __name__ == "__main__":
    main()
