"""The first paper's study on six simulated months. The baseline takes some twenty minutes.

The baseline does the paper's part only: one encoder, and six splits of two sets of features. Ours
also trains a second encoder, scores the by-time split and both controls, and draws the report, but
by default its epochs are samples of the windows. Its scores must be no worse.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, train_test_split

from benchmarks.case import Case
from benchmarks.plain_ingest import plain_neso_clean
from benchmarks.plain_tctss import plain_classifiers, plain_embeddings, plain_training
from benchmarks.processes import grid_pipeline, landed_lake
from grid_pipeline.learning.tctss.encoder import untrained_encoder
from grid_pipeline.settings.tctss import EncoderSettings
from grid_pipeline.sources.simulator.files import write_neso
from grid_pipeline.sources.simulator.national import simulate_gb


def plain_study(files: list[Path]) -> pd.Series:
    months = [plain_neso_clean(path, path.with_suffix(".parquet")) for path in files]
    minutes = pd.concat(months).frequency_hz.to_numpy().reshape(-1, 60)
    labels = ((minutes < 49.8) | (minutes > 50.2)).any(axis=1)
    windows = (minutes - 50).astype(np.float32)
    _, state = plain_training(windows, EncoderSettings(), untrained_encoder(0))
    splits = [
        train_test_split(np.arange(len(labels)), test_size=0.2, stratify=labels, random_state=0),
        *StratifiedKFold(5, shuffle=True, random_state=0).split(labels, labels),
    ]
    scores = [
        (name, classifier, roc_auc_score(labels[test], predicted))
        for name, features in {"raw": windows, "tctss": plain_embeddings(state, windows)}.items()
        for train, test in splits
        for classifier, predicted in plain_classifiers(
            features[train], labels[train], features[test]
        ).items()
    ]
    table = pd.DataFrame(scores, columns=["features", "classifier", "roc_auc"])
    return table.groupby(["features", "classifier"]).roc_auc.mean()


def no_worse(lake: Path, rival: pd.Series) -> None:
    scores = pd.read_parquet(lake / "tables/classifier_scores").query("split != 'by_time'")
    own = scores.groupby(["features", "classifier"]).roc_auc.mean()
    assert (own["tctss"] >= rival["tctss"] - 0.002).all(), (own, rival)


def cases(scratch: Path) -> Iterator[Case]:
    files = write_neso(scratch, simulate_gb(181 * 86_400, seed=4), start="2023-01-01")

    def ours() -> tuple:
        lake = landed_lake(scratch, "neso", files)
        return lake, grid_pipeline(lake, "run", "--select", "classifier_report")

    yield Case(
        work="the first paper's study on six simulated months, files to report",
        rival="the pandas, PyTorch and scikit-learn baselines together",
        target=8,
        ours=ours,
        baseline=lambda: plain_study(files),
        agree=no_worse,
        repeats=1,
    )
