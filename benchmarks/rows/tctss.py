"""TC-TSS: training, embeddings and the classifiers, on simulated windows."""

import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.baselines.plain_tctss import plain_classifiers, plain_embeddings, plain_training
from benchmarks.case import Case
from grid_pipeline.arrays import Bools, Floats
from grid_pipeline.learning.classifiers import fit_classifiers, predict
from grid_pipeline.learning.evaluation import Windows
from grid_pipeline.learning.splits import holdout
from grid_pipeline.learning.tctss.encoder import embed, untrained_encoder
from grid_pipeline.learning.tctss.train import train_encoder
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.settings.tctss import EncoderSettings, SplitSettings
from grid_pipeline.signals.summaries.excursions import is_outside
from grid_pipeline.sources.simulator.national import simulate_gb

PAPER_WINDOWS, MONTH_WINDOWS, TRAINING_WINDOWS = 260_640, 43_200, 10_240


def cases(scratch: Path) -> Iterator[Case]:
    minutes = simulate_gb(60 * PAPER_WINDOWS, seed=0).reshape(-1, 60)
    labels = is_outside(minutes, 49.8, 50.2).any(axis=1)
    windows = Windows((minutes - 50).astype(np.float32), labels, 60 * np.arange(len(labels)))
    deviations, excess = windows.deviations_hz, windows.excess_hz(BandSettings())
    week, month = deviations[:TRAINING_WINDOWS], deviations[:MONTH_WINDOWS]
    state = train_encoder(week, EncoderSettings())
    one_epoch = EncoderSettings(epochs=1, epoch_windows=len(week))
    best_batch = min(
        (64, 128, 256, 512, 1024),
        key=lambda size: timeit.timeit(partial(plain_embeddings, state, week, size), number=2),
    )

    def classify(features: Floats) -> dict[str, Floats]:
        (fold,) = holdout(labels[: len(features)], SplitSettings())
        model = fit_classifiers(features[fold.train], labels[fold.train], excess[fold.train])
        return predict(model, features[fold.test])

    yield Case(
        work=f"TC-TSS training, batch 128, an epoch of {len(week):,} windows",
        rival="PyTorch with a per-item Dataset",
        target=5,
        ours=lambda: train_encoder(week, one_epoch)["loss"][0],
        baseline=lambda: plain_training(week, one_epoch, untrained_encoder(0))[0],
        agree=lambda a, b: np.testing.assert_allclose(np.mean(a), np.mean(b), rtol=0.01),
        repeats=5,
    )
    yield Case(
        work=f"embeddings of a month's {len(month):,} windows",
        rival=f"PyTorch at its best batch size, {best_batch}",
        target=3,
        ours=lambda: embed(state, month),
        baseline=lambda: plain_embeddings(state, month, best_batch),
        agree=partial(np.testing.assert_allclose, atol=1e-3),
        repeats=5,
    )

    embeddings = embed(state, deviations)
    (fold,) = holdout(labels, SplitSettings())

    def same_classifiers(ours: dict[str, Floats], theirs: dict[str, Floats]) -> None:
        assert_close(labels[fold.test], ours, theirs, roc_auc_score, 0.002)
        assert_close(labels[fold.test], ours, theirs, average_precision_score, 0.01)

    yield Case(
        work=f"the four classifiers on {len(labels):,} embeddings, one split of the study",
        rival="scikit-learn on all rows",
        target=15,
        ours=lambda: classify(embeddings),
        baseline=lambda: plain_classifiers(
            embeddings[fold.train], labels[fold.train], embeddings[fold.test]
        ),
        agree=same_classifiers,
        repeats=1,
    )


def assert_close(
    truth: Bools, ours: dict, theirs: dict, metric: Callable[..., float], tolerance: float
) -> None:
    for name in theirs:
        figures = metric(truth, ours[name]), metric(truth, theirs[name])
        np.testing.assert_allclose(*figures, rtol=0, atol=tolerance, err_msg=name)
