"""How each month stands to the models of the slow series: its drift, and how they did on it."""

import numpy as np
import pyarrow as pa

from grid_pipeline.lake.schema import BOOL, FLOAT, INT, Column, Rows, Table, to_matrix
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Part, Stored, read_all
from grid_pipeline.signals.summaries.drift import distance
from grid_pipeline.steps.neso.classifiers import is_flagged
from grid_pipeline.steps.neso.days import DISTRIBUTIONS

HORIZON = np.timedelta64(300, "s")
DISTANCE = "The Kolmogorov–Smirnov distance from the training months"
NESO_DRIFT = Table(
    Column("is_training_month", BOOL, "Whether the encoder was trained on this month."),
    Column("level_distance", FLOAT, f"{DISTANCE}, of the deviation.", is_nullable=True),
    Column("step_distance", FLOAT, f"{DISTANCE}, of the one-second steps.", is_nullable=True),
    *DISTRIBUTIONS,
    Column("agreement", FLOAT, "The share of windows on which classifiers and band agree.", True),
    Column("alarm_share", FLOAT, "The share of time in band with a five-minute warning.", True),
    Column("excursions", INT, "Rows of `neso_events`."),
    Column("excursions_warned", INT, "Those with a warning in the five minutes before.", True),
)


@step(Table(*DISTRIBUTIONS), "train", "neso_learning", is_trained=True)
def neso_reference(tctss_encoder: Stored, neso_days: pa.Table) -> Rows:
    """The distributions of `neso_days`, added up over the encoder's training months."""
    return {
        column.name: to_matrix(neso_days[column.name]).sum(axis=0, keepdims=True)
        for column in DISTRIBUTIONS
    }


@step(NESO_DRIFT, "score", "neso_learning")
def neso_drift(
    neso_reference: Stored,
    neso_days: Stored,
    neso_events: pa.Table,
    neso_scores: Stored | None,
    neso_warnings: Stored | None,
    part: Part,
) -> Rows:
    """One row for each month: how far it lies from the training months, and how the models did."""
    names = [column.name for column in DISTRIBUTIONS]
    days, reference = neso_days.read(names), neso_reference.read()
    row = dict.fromkeys(NESO_DRIFT.schema.names) | {
        "is_training_month": part.month in neso_reference.recording.months,
        "excursions": len(neso_events),
    }
    for name in names:
        trained = to_matrix(reference[name])[0]
        counts = to_matrix(days[name]).reshape(-1, len(trained)).sum(axis=0)
        row |= {name: counts[None], name.replace("counts", "distance"): distance(counts, trained)}
    if neso_scores and len(scores := neso_scores.read()):
        row["agreement"] = np.mean(is_flagged(scores) == scores["is_disturbance"].to_numpy())
    if neso_warnings and neso_warnings.stamp.rows:
        times, is_alarm = (c.to_numpy() for c in neso_warnings.read(["time", "is_alarm_300s"]))
        starts = neso_events["start_time"].to_numpy()
        first, last = np.searchsorted(times[is_alarm], [starts - HORIZON, starts])
        row |= {"alarm_share": is_alarm.mean(), "excursions_warned": np.sum(last > first)}
    return row


@step("page", "publish", "neso_learning")
def drift_report(neso_drift: list[Stored], neso_reference: Stored, is_simulated: bool) -> str:
    """Whether the grid has changed since the models were trained, and how they did each month."""
    from grid_pipeline.reports.drift import drift_page

    months = read_all(neso_drift).to_pandas().set_axis([stored.part.month for stored in neso_drift])
    return drift_page(
        months.sort_index(),
        neso_reference.read().to_pandas().iloc[0],
        neso_reference.recording.months,
        is_simulated=is_simulated,
        is_neso=any(stored.recording.is_neso for stored in neso_drift),
    )
