"""The studies' pages, on made-up scores that differ everywhere, as a tiny study's do not."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from grid_pipeline.reports.tctss_studies import levels_page, variants_page
from grid_pipeline_tests.pages import figures_saved, table_after

CLASSIFIERS = {"logistic": 0.1, "svm": 0.2, "mlp": 0.3, "forest": 0.4}
ORIGIN = {"is_simulated": True}


def scores(**shares):
    """Each score adds a share for its classifier, seed, fold and each of the other columns.

    Seeds add 0 and 0.02, and folds 0 and 0.002. A third fold could not be scored.
    """
    shares |= {"classifier": CLASSIFIERS, "seed": {0: 0, 1: 0.02}, "fold": {0: 0, 1: 0.002, 2: 9}}
    rows = pd.DataFrame(product(*shares.values()), columns=list(shares))
    total = sum(rows[name].map(each) for name, each in shares.items())
    reason = np.where(rows.fold == 2, "it has no disturbance", None)
    return rows.assign(
        average_precision=total, roc_auc=1 - total, split="by_time", reason=reason, days=1, epochs=1
    )


def test_variants_are_averaged_over_folds_and_spread_over_seeds():
    rows = scores(variant={"jitter": 0, "crop": 0.5}, features={"tctss": 0})
    with figures_saved() as figures:
        page = variants_page(rows, "Augmentations", "", ORIGIN)
    assert table_after("Average precision, by time", page).SVM["crop"] == "0.7110 ± 0.0141"
    assert table_after("ROC-AUC, by time", page).Forest["jitter"] == "0.5890 ± 0.0141"
    assert "it has no disturbance" in page
    first, *_, forest = figures[0].axes
    names = {tick.get_position()[1]: tick.get_text() for tick in first.get_yticklabels()}
    dots = {names[line.get_ydata()[0]]: list(line.get_xdata()) for line in forest.lines[::2]}
    assert forest.get_title("left") == "Forest"
    assert dots == {"jitter": pytest.approx([0.401, 0.421]), "crop": pytest.approx([0.901, 0.921])}


def test_levels_are_drawn_in_order_for_each_kind_of_features():
    rows = scores(
        variant={"noise": 0}, level={0.1: 0, 0.02: 0.3}, features={"tctss": 0.2, "raw": 0}
    )
    with figures_saved() as figures:
        page = levels_page(rows, "Robustness", "", ORIGIN)
    table = table_after("Average precision, by time", page)
    assert table["TC-TSS"].to_dict() == {"0.02": "0.7610 ± 0.0141", "0.1": "0.4610 ± 0.0141"}
    curves = {bars.get_label(): bars[0].get_data() for bars in figures[0].axes[0].containers}
    assert list(curves["Raw windows"][0]) == ["0.02", "0.1"]
    assert list(curves["Raw windows"][1]) == pytest.approx([0.411, 0.111])
