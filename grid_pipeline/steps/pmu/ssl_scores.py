"""The everyday comparison of methods on people's labels."""

from itertools import product
from typing import Annotated

from grid_pipeline.arrays import Snapshot
from grid_pipeline.lake.schema import Rows
from grid_pipeline.lake.step import EveryDay, step
from grid_pipeline.lake.stored import Stored
from grid_pipeline.settings.file import Settings
from grid_pipeline.settings.ssl import ComparisonSettings, SslSettings
from grid_pipeline.steps.pmu.ssl_runs import SCORES, Run, score_on_labels


def comparison_runs(settings: Settings) -> list[Run]:
    chosen = settings[ComparisonSettings]
    grid = product(range(chosen.seeds), chosen.label_fractions, chosen.methods)
    runs = [Run(method=method, label_fraction=share, seed=seed) for seed, share, method in grid]
    most = max(chosen.label_fractions)
    published = [
        Run(method="satssl", label_fraction=most, seed=seed, inputs="paper", augmentation="paper")
        for seed in range(chosen.published_seeds)
    ]
    return list(dict.fromkeys(runs + published))


@step(SCORES, "train", "pmu_learning", is_trained=True, runs=comparison_runs)
def ssl_scores(
    pmu_label_images: Annotated[list[Stored], EveryDay()],
    satssl_model: Stored,
    settings: SslSettings,
    run: Run,
    snapshot: Snapshot,
) -> Rows:
    """Test errors under the paper's 7:1:2 protocol, on the labels in the classifier's training
    months. Each run trains a model of its own."""
    if run.inputs == "paper":  # at full size, this one run would take as long as twenty others
        settings = settings.model_copy(update={"stem_stride": 2})
    return score_on_labels(run, pmu_label_images, settings, snapshot)
