"""The everyday comparison of methods on people's labels."""

from itertools import product
from typing import Annotated

from grid_pipeline.arrays import Snapshot
from grid_pipeline.lake.schema import Rows
from grid_pipeline.lake.step import EveryDay, step
from grid_pipeline.lake.stored import Stored
from grid_pipeline.settings.file import Settings
from grid_pipeline.settings.ssl import ComparisonSettings, SslSettings
from grid_pipeline.steps.pmu.ssl_trials import SCORES, SslTrial, score_on_labels


def comparison_trials(settings: Settings) -> list[SslTrial]:
    chosen = settings[ComparisonSettings]
    grid = product(range(chosen.seeds), chosen.label_fractions, chosen.methods)
    trials = [
        SslTrial(method=method, label_fraction=share, seed=seed) for seed, share, method in grid
    ]
    most = max(chosen.label_fractions)
    published = [
        SslTrial(
            method="satssl", label_fraction=most, seed=seed, inputs="paper", augmentation="paper"
        )
        for seed in range(chosen.published_seeds)
    ]
    return list(dict.fromkeys(published + trials))  # the longest first, as several go at once


@step(SCORES, "train", "pmu_learning", is_trained=True, runs=comparison_trials)
def ssl_scores(
    pmu_label_images: Annotated[list[Stored], EveryDay()],
    satssl_model: Stored,
    settings: SslSettings,
    trial: SslTrial,
    snapshot: Snapshot,
) -> Rows:
    """Test errors under the paper's 7:1:2 protocol, on the labels in the classifier's training
    months. Each trial trains a model of its own."""
    if trial.inputs == "paper":  # at full size, this one trial would take as long as twenty others
        settings = settings.model_copy(update={"stem_stride": 2})
    return score_on_labels(trial, pmu_label_images, settings, snapshot)
