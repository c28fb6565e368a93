"""The second paper's Table 4 on the lake's labels, and what the paper left untested."""

from itertools import product
from typing import Any

from grid_pipeline.arrays import Snapshot
from grid_pipeline.lake.schema import Rows
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Stored
from grid_pipeline.settings.file import Settings
from grid_pipeline.settings.operations import StudySettings
from grid_pipeline.settings.ssl import SslSettings
from grid_pipeline.steps.pmu.ssl_trials import SCORES, SslTrial, score_on_labels

PAPERS_METHODS = ("mixmatch", "remixmatch", "fixmatch", "satssl")
PAPERS_FRACTIONS = (0.02, 0.05, 0.125, 0.25, 0.5)
PUBLISHED = {"inputs": "paper", "augmentation": "paper"}
EXTRAS: tuple[dict[str, str], ...] = (
    {"method": "flexmatch"},
    {"method": "doublematch"},
    {"method": "satssl", "augmentation": "paper"},
    *({"method": method, **PUBLISHED} for method in ("satssl", "fixmatch", "supervised")),
    *(
        {"method": method, "pool": "normal"}
        for method in ("satssl", "fixmatch", "flexmatch", "doublematch")
    ),
)
# The label shares, the share at which the extras run, the seeds, and the budget.
PRESETS: dict[str, tuple[tuple[float, ...], float, int, dict[str, Any]]] = {
    "tiny": ((0.5,), 0.5, 1, {"steps": 4, "batch_size": 8}),
    "default": (PAPERS_FRACTIONS, 0.05, 5, {}),
    "paper": (
        PAPERS_FRACTIONS,
        0.05,
        5,
        {"steps": 2**16, "unlabelled_ratio": 7, "depth": 28, "width": 2},
    ),
}


class StudyTrial(SslTrial):
    budget: SslSettings


def method_trials(settings: Settings) -> list[StudyTrial]:
    study = settings[StudySettings]
    fractions, extra_fraction, seeds, budget = PRESETS[study.preset]
    variants: list[dict[str, Any]] = [
        {"method": method, "label_fraction": fraction}
        for fraction, method in product(fractions, (*PAPERS_METHODS, "supervised", "trees"))
    ]
    variants += [{**extra, "label_fraction": extra_fraction} for extra in EXTRAS]
    trials = []
    for seed, variant in product(range(study.seeds or seeds), variants):
        is_halved = "inputs" in variant and study.preset != "paper"
        sized = SslSettings(**budget, stem_stride=2 if is_halved else 1)
        trials.append(StudyTrial(**variant, seed=seed, budget=sized))
    return trials


@step(SCORES, "study", "studies", runs=method_trials)
def ssl_method_scores(
    pmu_label_images: list[Stored], trial: StudyTrial, snapshot: Snapshot
) -> Rows:
    """Every method at the paper's five label shares. At 5% also the ablations, the published
    images and augmentations, and an unlabelled pool that is 90% one class."""
    return score_on_labels(trial, pmu_label_images, trial.budget, snapshot)
