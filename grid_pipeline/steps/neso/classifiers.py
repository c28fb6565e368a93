"""The classifiers on TC-TSS embeddings, and each month's scores from them."""

import numpy as np
import pyarrow as pa

from grid_pipeline.arrays import Bools, Floats, State
from grid_pipeline.errors import Absent
from grid_pipeline.lake.files import Notes, Stamp
from grid_pipeline.lake.schema import BOOL, FLOAT32, TIME, Column, Rows, Table, to_matrix
from grid_pipeline.lake.step import Check, step
from grid_pipeline.lake.stored import Stored
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.settings.tctss import EncoderSettings, SampleSettings
from grid_pipeline.steps.neso.training_windows import read_embeddings, read_windows

MIN_CLASS_WINDOWS = 5
SCORE_COLUMNS = (
    Column("logistic", FLOAT32, "Logistic regression's score, 0 to 1. Above 0.5: a disturbance."),
    Column("svm", FLOAT32, "The SVM's margin, squashed to the same range."),
    Column("mlp", FLOAT32, "The MLP's score."),
    Column("forest", FLOAT32, "The share of the forest's trees that vote for a disturbance."),
)
NESO_SCORES = Table(
    Column("start_time", TIME, "The window's first second."),
    Column("is_disturbance", BOOL, "Whether any sample is strictly outside the band."),
    *SCORE_COLUMNS,
)
AGREES = Check(
    "agreement",
    "Most of the classifiers agree with the band rule on at least 99% of the windows.",
    lambda notes: notes["agreement"] >= 0.99,
)


@step("model", "train", "neso_learning", is_trained=True)
def classifiers(
    tctss_encoder: Stored,
    neso_windows: list[Stored],
    neso_embeddings: list[Stored],
    band: BandSettings,
    sample: SampleSettings,
    settings: EncoderSettings,
    notes: Notes,
) -> State:
    """Logistic regression, an RBF SVM, an MLP and a forest, fitted on the training embeddings."""
    from grid_pipeline.learning.classifiers import fit_classifiers

    windows = read_windows(neso_windows, sample)
    normal, disturbed = np.bincount(windows.labels, minlength=2).tolist()
    if min(normal, disturbed) < MIN_CLASS_WINDOWS:
        raise Absent(
            f"The classifiers need {MIN_CLASS_WINDOWS} disturbed and {MIN_CLASS_WINDOWS} normal "
            f"windows, and have {disturbed} and {normal}. Add more 1 Hz data, or change [band] in "
            "settings.toml."
        )
    notes |= {"normal": normal, "disturbed": disturbed, "encoder": tctss_encoder.stamp.digest}
    embeddings = read_embeddings(neso_embeddings, windows)
    return fit_classifiers(embeddings, windows.labels, windows.excess_hz(band), seed=settings.seed)


def score_figures(stamp: Stamp) -> Notes:
    return {"agreement": stamp.notes["agreed_windows"] / stamp.rows}


@step(
    NESO_SCORES,
    "score",
    "neso_learning",
    is_daily=True,
    checks=[AGREES],
    figures=score_figures,
    preview="forest",
)
def neso_scores(
    neso_windows: Stored, neso_embeddings: Stored, classifiers: State, notes: Notes
) -> Rows:
    """Each complete window's score from each stored classifier.

    The scores of a training month are not held out: judge the models by `classifier_scores`.
    """
    from grid_pipeline.learning.classifiers import predict

    rows = neso_windows.read(["start_time", "is_disturbance", "is_complete"])
    rows = rows.filter(rows["is_complete"])
    scores = predict(classifiers, to_matrix(neso_embeddings.read()["embedding"]))
    columns = {name: values.astype(np.float32) for name, values in scores.items()}
    labels, flags = rows["is_disturbance"].to_numpy(), is_flagged(columns)
    notes |= {"flagged_windows": flags.sum(), "agreed_windows": np.sum(flags == labels)}
    return {"start_time": rows["start_time"], "is_disturbance": labels} | columns


def is_flagged(scores: pa.Table | dict[str, Floats]) -> Bools:
    """Where most of the classifiers say disturbance."""
    return np.median([scores[column.name] for column in SCORE_COLUMNS], axis=0) > 0.5
