"""MiniRocket and QUANT on the folds that score_peers.py saves. Runs in aeon's own environment."""

import sys
import time

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
from aeon.classification.interval_based import QUANTClassifier


def minirocket(training, labels, test):
    """Its `predict_proba` is all zeros and ones, so the ridge's margin ranks the windows."""
    model = MiniRocketClassifier(class_weight="balanced", random_state=0).fit(training, labels)
    return model.pipeline_.decision_function(test)


def quant(training, labels, test):
    model = QUANTClassifier(class_weight="balanced", random_state=0).fit(training, labels)
    return model.predict_proba(test)[:, 1]


def main(given_path, results_path):
    given, results = np.load(given_path), {}
    windows, labels = given["windows"][:, None], given["labels"].astype(int)
    for method in (minirocket, quant):
        method(windows[:20], np.arange(20) % 2, windows[:2])  # compilation is not timed
        for split in ("holdout", "by_time"):
            train, test = given[f"{split} train"], given[f"{split} test"]
            start = time.process_time()
            results[f"{method.__name__} {split}"] = method(
                windows[train], labels[train], windows[test]
            )
            results[f"{method.__name__} {split} s"] = time.process_time() - start
    np.savez(results_path, **results)


if __name__ == "__main__":
    main(*sys.argv[1:])
