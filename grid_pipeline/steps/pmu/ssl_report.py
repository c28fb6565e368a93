"""The event classifier's report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from grid_pipeline.constants import LABELS
from grid_pipeline.lake.months import Time
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Part, Stored, WithMargin, read_all
from grid_pipeline.signals.spans import find_spans
from grid_pipeline.steps.pmu.classifier import Provenance
from grid_pipeline.steps.series import read_series

HALF_BLOCK = np.timedelta64(450, "s")
SAMPLED_WINDOWS = 8000


def _sampled_windows(screens: list[Stored]) -> pa.Table:
    every = 1 + sum(stored.stamp.rows for stored in screens) // SAMPLED_WINDOWS
    columns = ["fft_peak", "yule_walker_peak_db", "is_paper_flagged", "is_flagged"]
    tables = (stored.read(columns) for stored in screens)
    return pa.concat_tables([rows.take(np.arange(0, len(rows), every)) for rows in tables])


def _site_rows(orders: pa.Table) -> Iterator[dict[str, Any]]:
    """Each site's latest month."""
    from grid_pipeline.reports.words import month_name, number

    for row in orders.to_pylist():
        yield {
            "Site": row["site"],
            "Month": month_name(row["sampled_month"]),
            "AR order used": row["ar_order"],
            "Median order by AIC": number(row["aic_order_median"], 0),
            "90th percentile": number(row["aic_order_90th_percentile"], 0),
            "Share with white residuals": number(row["white_share"], 2),
        }


def _surest(classes: pa.Table, label: str) -> tuple[str, Time] | None:
    rows = classes.filter(classes["label"].to_numpy() == label)
    if len(rows) == 0:
        return None
    row = rows[f"{label}_probability"].to_numpy().argmax()
    return rows["site"][row].as_py(), rows["start_time"].to_numpy()[row]


def _calmest(screen: Stored) -> tuple[str, Time] | None:
    """The middle of the longest stretch with no flag, since few events are `normal`."""
    times, is_flagged = (c.to_numpy() for c in screen.read(["start_time", "is_flagged"]).columns)
    starts, stops = find_spans(~is_flagged)
    if len(starts) == 0:
        return None
    longest = (stops - starts).argmax()
    return str(screen.part.site), times[(starts[longest] + stops[longest]) // 2]


@step("page", "train", "reports", is_trained=True)
def ssl_report(
    satssl_model: Stored,
    ssl_scores: pa.Table | None,
    pmu_event_classes: list[Stored],
    pmu_clean: list[WithMargin],
    pmu_ar_orders: pa.Table,
    pmu_screen: list[Stored],
    is_simulated: bool,
) -> str:
    """What the event classifier learnt from, what it finds, and how the methods compare."""
    from grid_pipeline.reports import ssl_report as figures
    from grid_pipeline.reports.pages import render
    from grid_pipeline.reports.ssl_scores import METHOD_NAMES, comparisons
    from grid_pipeline.reports.words import dates
    from grid_pipeline.signals.images import event_images

    classes = read_all(pmu_event_classes)
    clean = {stored.part: stored for stored in pmu_clean}
    examples = {}
    for label in LABELS:
        chosen = _calmest(pmu_screen[0]) if label == "normal" else _surest(classes, label)
        if chosen:
            site, onset = chosen
            stored = clean[Part(str(onset.astype("datetime64[M]")), site)]
            frequency_hz = read_series(stored, onset - HALF_BLOCK, onset + HALF_BLOCK).frequency_hz
            image = event_images(frequency_hz, np.array([len(frequency_hz) // 2]))[0]
            caption = f"{site[:20]}, {onset.item():%Y-%m-%d %H:%M:%S}"
            examples[label] = figures.Example(caption, frequency_hz, image)
    contoured = examples.get("transient") or next(iter(examples.values()), None)
    names = dict.fromkeys([*LABELS, *classes["label"].to_pylist()])
    counts = [
        {"Site": site, **{label: int((rows.label == label).sum()) for label in names}}
        for site, rows in classes.to_pandas().groupby("site", observed=True)
    ]
    provenance = Provenance.of(satssl_model)
    return render(
        "ssl_report.html",
        title="PMU event classifier",
        is_simulated=is_simulated,
        model=satssl_model.stamp.notes,
        when=dates(
            min(str(stored.recording.first) for stored in pmu_clean),
            max(str(stored.recording.last) for stored in pmu_clean),
        ),
        method=METHOD_NAMES[provenance.method],
        label_source=provenance.label_source,
        counts=counts,
        examples=figures.class_examples(examples),
        spectrogram=contoured and figures.spectrogram_contours(contoured),
        screen=figures.screen_scatter(_sampled_windows(pmu_screen).to_pandas()),
        sites=list(_site_rows(pmu_ar_orders)),
        training=figures.training_curves(satssl_model.state()),
        comparisons=comparisons(ssl_scores) if ssl_scores else [],
    )
