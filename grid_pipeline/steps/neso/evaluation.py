"""How well the classifiers do on windows that they were not fitted on."""

from grid_pipeline.arrays import Snapshot, State
from grid_pipeline.errors import Absent
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.schema import FLOAT, INT, TEXT, VECTOR, Column, Rows, Table, as_columns
from grid_pipeline.lake.step import Check, step
from grid_pipeline.lake.stored import Stored, read_all
from grid_pipeline.lake.versions import SETTLED_DAYS
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.settings.tctss import EncoderSettings, SampleSettings, SplitSettings
from grid_pipeline.steps.neso.training_windows import read_embeddings, read_windows

FOLD_COLUMNS = (
    Column("features", TEXT, "`raw`, `tctss`, or the controls `untrained` (encoder) and `rule`."),
    Column("classifier", TEXT, "`logistic`, `svm`, `mlp`, `forest`, or the rule's `threshold`."),
    Column("split", TEXT, "`holdout`, `stratified_cv` or `by_time`."),
    Column("fold", INT, "The fold, from 0."),
    Column("roc_auc", FLOAT, "The area under the ROC curve.", is_nullable=True),
    Column("average_precision", FLOAT, "The area under precision and recall.", is_nullable=True),
    Column("f1", FLOAT, "The harmonic mean of precision and recall.", is_nullable=True),
    Column("reason", TEXT, "Why the fold has no scores.", is_nullable=True),
)
CLASSIFIER_SCORES = Table(
    *FOLD_COLUMNS,
    Column("accuracy", FLOAT, "The share of test windows classed rightly.", is_nullable=True),
    Column("precision", FLOAT, "The share of flags that are right, if any.", is_nullable=True),
    Column("recall", FLOAT, "The share of disturbances flagged.", is_nullable=True),
    Column("true_positives", INT, "Disturbances flagged.", is_nullable=True),
    Column("false_positives", INT, "Normal windows flagged.", is_nullable=True),
    Column("false_negatives", INT, "Disturbances missed.", is_nullable=True),
    Column("true_negatives", INT, "Normal windows left alone.", is_nullable=True),
    Column("training_windows", INT, "Windows in the training part."),
    Column("test_windows", INT, "Windows in the test part."),
    Column("test_disturbances", INT, "Disturbed windows in the test part."),
    Column(
        "roc_curve",
        VECTOR,
        "Recall at a false-positive rate of 0, then at 81 rates from 0.0001 to 1 on a log scale.",
        is_nullable=True,
    ),
    Column("precision_curve", VECTOR, "Precision at recalls 0, 0.01, ... 1.", is_nullable=True),
)
HAS_HEADLINE = Check(
    "scored_by_time",
    "At least one by-time fold has disturbances both to learn from and to find.",
    lambda notes: "by_time_roc_auc" in notes,
)


@step("model", "train", "neso_learning", is_trained=True)
def by_time_encoder(
    tctss_encoder: Stored,
    neso_windows: list[Stored],
    sample: SampleSettings,
    settings: EncoderSettings,
    splits: SplitSettings,
    snapshot: Snapshot,
) -> State:
    """The encoder's twin for the by-time scores: it has seen only the earlier half of the data."""
    from grid_pipeline.learning.tctss.train import train_encoder

    windows = read_windows(neso_windows, sample)
    early = windows.time_folds(splits)[0].train
    if len(early) < 2:
        raise Absent("There are too few windows to split by time. Add more 1 Hz data.")
    return train_encoder(windows.deviations_hz[early], settings, snapshot=snapshot)


@step(CLASSIFIER_SCORES, "train", "neso_learning", is_trained=True, checks=[HAS_HEADLINE])
def classifier_scores(
    tctss_encoder: Stored,
    by_time_encoder: State | None,
    neso_windows: list[Stored],
    neso_embeddings: list[Stored],
    band: BandSettings,
    sample: SampleSettings,
    settings: EncoderSettings,
    splits: SplitSettings,
    notes: Notes,
) -> Rows:
    """Each classifier's held-out scores on raw windows and on embeddings, beside two controls."""
    from grid_pipeline.learning.evaluation import evaluate_classifiers
    from grid_pipeline.learning.tctss.encoder import untrained_encoder

    windows = read_windows(neso_windows, sample)
    rows = evaluate_classifiers(
        windows,
        band,
        splits,
        embeddings=read_embeddings(neso_embeddings, windows),
        untrained=untrained_encoder(settings.seed),
        by_time_encoder=by_time_encoder,
    )
    notes |= {"windows": len(windows.labels), "disturbed": windows.labels.sum()}
    for split in ("by_time", "stratified_cv"):
        chosen = [row for row in rows if (row["features"], row["split"]) == ("tctss", split)]
        if areas := [row["roc_auc"] for row in chosen if "roc_auc" in row]:
            notes[f"{split}_roc_auc"] = sum(areas) / len(areas)
    return as_columns(rows, CLASSIFIER_SCORES)


@step("page", "train", "neso_learning", is_trained=True)
def classifier_report(
    tctss_encoder: Stored,
    classifier_scores: Stored,
    neso_days: list[Stored],
    band: BandSettings,
    is_simulated: bool,
) -> str:
    """How well the classifiers tell disturbed minutes from calm ones, and on what data."""
    from grid_pipeline.reports.classifiers import classifier_page

    encoder = tctss_encoder.stamp
    facts = encoder.notes | classifier_scores.stamp.notes
    facts |= {"checkpoint": encoder.digest, "is_provisional": encoder.recording.days < SETTLED_DAYS}
    scores, loss = classifier_scores.read().to_pandas(), tctss_encoder.state()["loss"]
    days = read_all(neso_days, ["day", "outline_s", "outline_hz"]).to_pandas()
    return classifier_page(
        scores,
        days,
        loss,
        band,
        facts,
        is_simulated=is_simulated,
        is_neso=encoder.recording.is_neso,
    )
