"""The TC-TSS encoder, and each month's embeddings."""

from grid_pipeline.arrays import Snapshot, State
from grid_pipeline.errors import Absent
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.months import Time
from grid_pipeline.lake.schema import TIME, VECTOR, Column, Rows, Table, to_matrix
from grid_pipeline.lake.step import Check, step
from grid_pipeline.lake.stored import Stored
from grid_pipeline.settings.grid import WindowSettings
from grid_pipeline.settings.tctss import EncoderSettings, SampleSettings
from grid_pipeline.steps.neso.measured import epoch_seconds
from grid_pipeline.steps.neso.training_windows import read_windows

NESO_EMBEDDINGS = Table(
    Column("start_time", TIME, "The window's first second."),
    Column("embedding", VECTOR, "The 64 numbers that the encoder gives the window."),
)
NOT_COLLAPSED = Check(
    "not_collapsed",
    "The last epoch's loss is well below that of an encoder that gives all windows one embedding.",
    lambda notes: notes["final_loss"] < 0.95 * notes["collapse_loss"],
)


def judge_encoder(
    model: State, since: Time, neso_windows: list[Stored], sample: SampleSettings
) -> float:
    """Average precision from `since` on, of a logistic regression fitted on earlier embeddings."""
    from grid_pipeline.learning.classifiers import fit_classifiers, predict
    from grid_pipeline.learning.evaluation import lacking
    from grid_pipeline.learning.metrics import binary_scores
    from grid_pipeline.learning.tctss.encoder import embed

    windows = read_windows(neso_windows, sample)
    labels, peaks = windows.labels, abs(windows.deviations_hz).max(axis=1)
    later = windows.starts_s >= epoch_seconds(since)
    earlier = windows.starts_s + windows.deviations_hz.shape[1] <= epoch_seconds(since)
    if reason := lacking(labels[earlier], "training") or lacking(labels[later], "held-out"):
        raise Absent(f"The encoders cannot be compared: there is {reason}.")
    features = embed(model, windows.deviations_hz)
    fitted = fit_classifiers(features[earlier], labels[earlier], peaks[earlier], names=["logistic"])
    scores = predict(fitted, features[later])["logistic"]
    return binary_scores(labels[later], scores)["average_precision"]


@step(
    "model",
    "train",
    "neso_learning",
    is_trained=True,
    checks=[NOT_COLLAPSED],
    preview="epoch_loss",
    judge=judge_encoder,
)
def tctss_encoder(
    neso_windows: list[Stored],
    shape: WindowSettings,
    sample: SampleSettings,
    settings: EncoderSettings,
    snapshot: Snapshot,
    notes: Notes,
) -> State:
    """A convolutional encoder of windows, trained with no labels to tell each from the others."""
    from grid_pipeline.learning.tctss.train import collapse_loss, train_encoder

    deviations_hz = read_windows(neso_windows, sample).deviations_hz
    state = train_encoder(deviations_hz, settings, snapshot=snapshot)
    epoch_loss = state["loss"].mean(axis=1)
    notes |= {
        "windows": len(deviations_hz),
        "window_length_s": shape.length_s,
        "collapse_loss": collapse_loss(min(settings.batch_size, len(deviations_hz))),
        "final_loss": float(epoch_loss[-1]),
    }
    return state | {"epoch_loss": epoch_loss}


@step(NESO_EMBEDDINGS, "score", "neso_learning", is_daily=True)
def neso_embeddings(neso_windows: Stored, tctss_encoder: State) -> Rows:
    """The embedding of each complete window."""
    from grid_pipeline.learning.tctss.encoder import embed

    rows = neso_windows.read()
    if not len(rows := rows.filter(rows["is_complete"])):
        raise Absent(f"{neso_windows.part} has no complete window. Add more of its 1 Hz data.")
    embeddings = embed(tctss_encoder, to_matrix(rows["deviation_hz"]))
    return {"start_time": rows["start_time"], "embedding": embeddings}
