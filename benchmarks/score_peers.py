"""TC-TSS with logistic regression beside MiniRocket and QUANT, for score and processor time.

    python -m venv .venv-aeon && .venv-aeon/bin/pip install aeon torch
    python -m benchmarks.score_peers NESO_FILE .venv-aeon/bin/python

The file must be whole minutes at 1 Hz, with no gap.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

from grid_pipeline.learning.classifiers import fit_classifiers, predict
from grid_pipeline.learning.splits import by_time, holdout
from grid_pipeline.learning.tctss.encoder import embed
from grid_pipeline.learning.tctss.train import train_encoder
from grid_pipeline.settings.tctss import EncoderSettings, SplitSettings
from grid_pipeline.signals.summaries.excursions import is_outside


def main(neso_file: str, peer_python: str) -> None:
    minutes = pd.read_csv(neso_file).f.to_numpy().reshape(-1, 60)
    windows, labels = (minutes - 50).astype(np.float32), is_outside(minutes, 49.8, 50.2).any(axis=1)
    splits = SplitSettings(time_folds=1)
    folds = holdout(labels, splits) + by_time(60 * np.arange(len(labels)), 60, splits)
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "given.npz"), Path(folder, "found.npz")
        rows = {f"{f.split} {part}": getattr(f, part) for f in folds for part in ("train", "test")}
        np.savez(given, windows=windows, labels=labels, **rows)
        script = Path(__file__).parent / "baselines/aeon_peer.py"
        subprocess.run([peer_python, script, given, found], check=True)
        results = dict(np.load(found))

    for split, _, train, test in folds:
        start = time.process_time()
        features = embed(train_encoder(windows[train], EncoderSettings()), windows)
        peaks = abs(windows[train]).max(axis=1)
        model = fit_classifiers(features[train], labels[train], peaks, names=["logistic"])
        results[f"tctss {split}"] = predict(model, features[test])["logistic"]
        results[f"tctss {split} s"] = time.process_time() - start
        for method in ("tctss", "minirocket", "quant"):
            truth, scores = labels[test], results[f"{method} {split}"]
            roc_auc, precision = (
                roc_auc_score(truth, scores),
                average_precision_score(truth, scores),
            )
            seconds = results[f"{method} {split} s"]
            print(f"{split:8} {method:10} AUC {roc_auc:.4f}  AP {precision:.3f}  {seconds:5.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
