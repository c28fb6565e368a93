"""The second paper's Tables 2 and 3: the same methods on CIFAR-10 and SVHN."""

from itertools import product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from grid_pipeline.arrays import Snapshot
from grid_pipeline.errors import Absent
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.schema import Rows
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Part
from grid_pipeline.settings.file import Settings
from grid_pipeline.settings.operations import StudySettings
from grid_pipeline.settings.ssl import NetworkMethod, SslSettings
from grid_pipeline.sources.image_archives import (
    CLASSES,
    EXPECTED,
    Pictures,
    dataset_of,
    read_pictures,
)
from grid_pipeline.sources.staging.inputs import LandedImages
from grid_pipeline.steps.pmu.ssl_trials import SCORES, SslTrial, score_row

METHODS: tuple[NetworkMethod, ...] = ("supervised", "satssl", "fixmatch", "mixmatch", "remixmatch")
LABEL_COUNTS = {"cifar10": (40, 250, 4000), "svhn": (40, 250, 1000)}
# How many of the label counts, the seeds, and the budget. The paper gives no schedule: its
# preset has FixMatch's.
PRESETS: dict[str, tuple[int, int, dict[str, Any]]] = {
    "tiny": (1, 1, {"steps": 2, "batch_size": 8, "stem_stride": 2}),
    "default": (3, 3, {"steps": 5000, "batch_size": 32, "unlabelled_ratio": 2, "stem_stride": 2}),
    "paper": (3, 5, {"steps": 2**20, "unlabelled_ratio": 7, "depth": 28, "width": 2}),
}


class PictureTrial(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    dataset: str
    method: NetworkMethod
    label_count: int
    seed: int
    budget: SslSettings

    def __str__(self) -> str:
        return f"{self.dataset} {self.method} {self.label_count} labels seed {self.seed}"


class LandedDataset(LandedImages):
    """The files of the trial's own data set, so that landing the other one repeats no trial."""

    def fetch(self, lake: Lake, part: Part) -> tuple[dict[str, str], list[Path]]:
        assert isinstance(part.trial, PictureTrial)
        digests, paths = super().fetch(lake, part)
        own = {
            name: path
            for name, path in zip(digests, paths, strict=True)
            if dataset_of(path) == part.trial.dataset
        }
        if not own:
            raise Absent(f"The lake has no {part.trial.dataset} images. {EXPECTED}")
        return {name: digests[name] for name in own}, list(own.values())


def picture_trials(settings: Settings) -> list[PictureTrial]:
    study = settings[StudySettings]
    counts, seeds, budget = PRESETS[study.preset]
    sized = SslSettings(**budget)
    return [
        PictureTrial(dataset=dataset, method=method, label_count=count, seed=seed, budget=sized)
        for seed, dataset in product(range(study.seeds or seeds), LABEL_COUNTS)
        for count, method in product(LABEL_COUNTS[dataset][:counts], METHODS)
    ]


def _largest_parts(paths: list[Path]) -> Pictures:
    """The largest training and test parts, since a subset may lie beside the whole archive."""
    files = [read_pictures(path) for path in paths]
    parts = []
    for is_test in (False, True):
        file = files[np.argmax([np.sum(file.is_test == is_test) for file in files])]
        parts.append([column[file.is_test == is_test] for column in file])
    return Pictures(*map(np.concatenate, zip(*parts, strict=True)))


@step(SCORES, "study", "studies", runs=picture_trials)
def ssl_picture_scores(
    paths: Annotated[list[Path], LandedDataset()], trial: PictureTrial, snapshot: Snapshot
) -> Rows:
    """Errors on the official test part of CIFAR-10 and SVHN, at the paper's label counts."""
    from grid_pipeline.learning.ssl import protocol
    from grid_pipeline.learning.ssl.augment import picture_augmentation

    pixels, labels, is_test = _largest_parts(paths)
    split = protocol.split_keeping_test(is_test, seed=trial.seed)
    each = np.full(CLASSES, trial.label_count // CLASSES)
    labelled = protocol.first_of_each_class(split.training, labels, each)
    if len(labelled) < trial.label_count or len(split.test) == 0:
        raise Absent(
            f"{trial.dataset} needs a test part and {each[0]} training images of each class. "
            + EXPECTED
        )
    views = picture_augmentation(may_flip=trial.dataset != "svhn")
    result = protocol.evaluate(
        protocol.Examples(pixels, labels, CLASSES, views),
        split,
        labelled,
        method=trial.method,
        settings=trial.budget,
        seed=trial.seed,
        snapshot=snapshot,
    )
    described = SslTrial(
        **trial.model_dump(include={"dataset", "method", "seed"}),
        label_fraction=len(labelled) / len(split.training),
        inputs="paper",
        augmentation="paper",
    )
    return score_row(described, len(labelled), trial.budget, result)
