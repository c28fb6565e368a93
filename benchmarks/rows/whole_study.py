"""The first paper's study on six simulated months.

The baseline does the paper's part only: one encoder, and six splits of two sets of features. In
full it takes too long to repeat, so one of its ten epochs and one of its six splits are timed and
multiplied. Ours runs whole. It also trains a second encoder, scores the by-time split and both
controls, and draws the report, but by default its epochs are samples of the windows.
"""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.baselines.pandas_ingest import plain_neso_clean
from benchmarks.baselines.plain_tctss import plain_classifiers, plain_embeddings, plain_training
from benchmarks.case import Case
from benchmarks.processes import Cost, grid_pipeline, landed_lake
from grid_pipeline.learning.tctss.encoder import untrained_encoder
from grid_pipeline.settings.tctss import EncoderSettings
from grid_pipeline.sources.simulator.files import write_neso
from grid_pipeline.sources.simulator.national import simulate_gb

EPOCHS, SPLITS = 10, 6


def plain_study(files: list[Path]) -> tuple[dict[str, float], Cost]:
    marks = [time.perf_counter()]
    months = [plain_neso_clean(path, path.with_suffix(".parquet")) for path in files]
    minutes = pd.concat(months).frequency_hz.to_numpy().reshape(-1, 60)
    labels = ((minutes < 49.8) | (minutes > 50.2)).any(axis=1)
    windows = (minutes - 50).astype(np.float32)
    marks.append(time.perf_counter())
    _, state = plain_training(windows, EncoderSettings(epochs=1), untrained_encoder(0))
    marks.append(time.perf_counter())
    embeddings = plain_embeddings(state, windows)
    marks.append(time.perf_counter())
    rows = np.arange(len(labels))
    train, test = train_test_split(rows, test_size=0.2, stratify=labels, random_state=0)
    for features in (windows, embeddings):
        scores = plain_classifiers(features[train], labels[train], features[test])
    marks.append(time.perf_counter())
    areas = {name: roc_auc_score(labels[test], score) for name, score in scores.items()}
    return areas, Cost(float(np.diff(marks) @ [1, EPOCHS, 1, SPLITS]), np.nan)


def no_worse(lake: Path, rival: dict[str, float]) -> None:
    scores = pd.read_parquet(lake / "tables/classifier_scores")
    own = scores.query("split == 'holdout' and features == 'tctss'").set_index("classifier").roc_auc
    assert all(own[name] >= area - 0.002 for name, area in rival.items()), (own, rival)


def cases(scratch: Path) -> Iterator[Case]:
    files = write_neso(scratch, simulate_gb(181 * 86_400, seed=4), start="2023-01-01")

    def ours() -> tuple:
        lake = landed_lake(scratch, "neso", files)
        return lake, grid_pipeline(lake, "run", "--select", "classifier_report")

    yield Case(
        work="the first paper's study on six simulated months, files to report",
        rival="the pandas, PyTorch and scikit-learn baselines, scaled from a sample",
        target=8,
        ours=ours,
        baseline=lambda: plain_study(files),
        agree=no_worse,
        repeats=1,
    )
