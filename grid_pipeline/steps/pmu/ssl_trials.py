"""One trial of the semi-supervised protocol, as `ssl_scores` and the studies record it."""

from typing import Literal

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from grid_pipeline.arrays import Snapshot, State
from grid_pipeline.constants import LABELS
from grid_pipeline.errors import Absent
from grid_pipeline.lake.schema import FLOAT, INT, TEXT, VECTOR, Column, Rows, Table, to_matrix
from grid_pipeline.lake.stored import Stored, read_all
from grid_pipeline.settings.ssl import Method, SslSettings
from grid_pipeline.steps.pmu.images import classes_of, images_of

FEWEST_LABELS = 20
SAME_EVENT_S = 30
UNEVEN_SHARE = 0.9
MOST_PASSES = 100
"""A small data set is learnt well before the last step, so trials stop after this many passes."""

SCORES = Table(
    Column("dataset", TEXT, "`pmu` for the lake's labelled events, `cifar10` or `svhn`."),
    Column("method", TEXT, "`satssl`, `fixmatch`, `supervised`, `trees` or another rival."),
    Column("inputs", TEXT, "The images: `default`, or `paper` for the published ones."),
    Column("augmentation", TEXT, "`default`, or `paper` for flip, shift and RandAugment."),
    Column("pool", TEXT, "The unlabelled pool: the `whole` training part, or 90% `normal`."),
    Column("label_fraction", FLOAT, "The share of the training part whose labels were kept."),
    Column("label_count", INT, "How many labels that is."),
    Column("seed", INT, "Trials with one seed share their split, labels and first weights."),
    Column("error_rate", FLOAT, "The share of the test part that was named wrongly."),
    Column("validation_error_rate", FLOAT, "The same for the validation part."),
    Column("budget", TEXT, "The network, steps and batch."),
    Column("confusion", pa.list_(INT), "Test counts, row by row, with the truth in rows."),
    Column("step", pa.list_(INT), "The steps at which the curves are taken. Empty for trees."),
    Column("loss", VECTOR, "The method's mean training loss since the last such step."),
    Column("validation_loss", VECTOR, "Cross-entropy on the validation part."),
    Column("accepted_share", VECTOR, "The share of pseudo-labels accepted. NaN if none are made."),
    Column("thresholds", VECTOR, "Each class's confidence threshold, step by step."),
)


class SslTrial(BaseModel):
    """The fields are columns of the table."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    method: Method
    label_fraction: float
    seed: int
    dataset: str = "pmu"
    inputs: Literal["default", "paper"] = "default"
    augmentation: Literal["default", "paper"] = "default"
    pool: Literal["whole", "normal"] = "whole"

    def __str__(self) -> str:
        changes = self.model_dump(include={"inputs", "augmentation", "pool"}, exclude_defaults=True)
        words = [f"{self.method} {100 * self.label_fraction:g}% seed {self.seed}"]
        return ", ".join(words + [f"{value} {name}" for name, value in changes.items()])


def score_row(trial: SslTrial, label_count: int, settings: SslSettings, result: State) -> Rows:
    stem = " with a halving stem" if settings.stem_stride > 1 else ""
    budget = (
        f"WRN-{settings.depth}-{settings.width}{stem}, {settings.steps:,} steps of "
        f"{settings.batch_size} labelled and {settings.batch_size * settings.unlabelled_ratio} "
        "unlabelled images"
    )
    lists = [column.name for column in SCORES.columns if pa.types.is_list(column.type)]
    return {
        **trial.model_dump(include=set(SslTrial.model_fields)),
        "label_count": label_count,
        "error_rate": float(result["error_rate"]),
        "validation_error_rate": float(result["validation_error_rate"]),
        "budget": "Extra trees" if trial.method == "trees" else budget,
        **{name: result.get(name, np.empty(0)).reshape(1, -1) for name in lists},
    }


def score_on_labels(
    trial: SslTrial, label_images: list[Stored], settings: SslSettings, snapshot: Snapshot
) -> Rows:
    """Train and test on people's labels alone: planted examples take no part."""
    from grid_pipeline.learning.ssl import augment, protocol
    from grid_pipeline.signals.disturbances.groups import group_events

    column = "image" if trial.inputs == "default" else "published_image"
    rows = read_all(label_images, ["site", "start_time", "label", "screen_statistics", column])
    rows = rows.filter(np.isin(rows["label"].to_numpy(), LABELS))
    labels = classes_of(rows)
    groups = group_events(
        rows["start_time"].to_numpy().view(np.int64) / 1e6,
        np.unique(rows["site"].to_numpy(), return_inverse=True)[1],
        within_s=SAME_EVENT_S,
    )
    split = protocol.split_by_group(labels, groups, seed=trial.seed)
    kinds = len(set(labels[split.training]))
    is_enough = kinds >= 2 and len(labels) >= FEWEST_LABELS and all(map(len, split))
    if not is_enough or trial.label_fraction * len(split.training) < kinds:
        raise Absent(
            f"{len(labels)} labels of {len(set(labels))} classes are too few to test a method with "
            f"{trial.label_fraction:.1%} of them. Add more with `grid-pipeline add labels`."
        )
    labelled = protocol.labelled_share(split.training, labels, trial.label_fraction)
    if trial.pool == "normal":
        if 0 not in labels[split.training]:
            raise Absent("An uneven pool needs `normal` labels, and there are none.")
        pool = protocol.uneven_pool(split.training, labels, common=0, share=UNEVEN_SHARE)
        split = split._replace(training=pool)

    views = augment.EVENT_AUGMENTATION
    if trial.augmentation == "paper":
        is_picture = trial.inputs == "paper"
        views = augment.picture_augmentation() if is_picture else augment.EVENTS_AS_PICTURES
    statistics = to_matrix(rows["screen_statistics"])
    examples = protocol.Examples(images_of(rows, column), labels, len(LABELS), views, statistics)
    steps = min(settings.steps, -(-MOST_PASSES * len(labels) // settings.batch_size))
    settings = settings.model_copy(update={"steps": steps})
    result = protocol.evaluate(
        examples,
        split,
        labelled,
        method=trial.method,
        settings=settings,
        seed=trial.seed,
        snapshot=snapshot,
    )
    return score_row(trial, len(labelled), settings, result)
