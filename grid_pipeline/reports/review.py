"""The labelling page. The browser draws its plots, so building it costs no figure."""

import base64
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np

from grid_pipeline.lake.formulas import guard
from grid_pipeline.lake.months import Time
from grid_pipeline.reports import charts
from grid_pipeline.reports.disturbances import Trace
from grid_pipeline.reports.pages import render
from grid_pipeline.reports.spectrogram import BINS, PALETTE, STEP, event_shades
from grid_pipeline.signals.spectra import WINDOW

BEFORE_S, AFTER_S = 25, 65
"""Half a spectrum's window more than is shown, on each side."""
HINTS = {
    "normal": "The usual wander or noise",
    "impulse": "A brief spike, then as before",
    "transient": "An oscillation",
    "rise_fall": "A lasting move up or down",
}


def event_view(
    site: str, onset: Time, trace: Trace, rate_hz: int, guess: str, confidence: float
) -> dict[str, Any]:
    """What the page needs of one event, as plain JSON. `fields` begin its line in a labels file."""
    seconds, frequency_hz = trace
    time = np.datetime_as_string(onset, "ms")
    quoted_site = guard(site).replace('"', '""')
    return {
        "site": site,
        "time": time.replace("T", " ")[:-2],
        "fields": f'"{quoted_site}",{time}Z',
        "guess": guess,
        "confidence": round(float(confidence), 2),
        "firstS": float(seconds[0]),
        "rateHz": rate_hz,
        "hz": [None if np.isnan(hz) else hz for hz in frequency_hz.round(5).tolist()],
        "shades": base64.b64encode(event_shades(frequency_hz, rate_hz).tobytes()).decode(),
    }


def labelling_page(
    views: list[dict[str, Any]],
    labels: Sequence[str],
    unlabelled: int,
    *,
    lake: str,
    is_simulated: bool,
) -> str:
    return render(
        "review.html",
        title="Review events",
        is_simulated=is_simulated,
        events=views,
        spectra={"bins": BINS, "step": STEP, "window": WINDOW, "palette": PALETTE.tolist()},
        shown_s=[5 - BEFORE_S, AFTER_S - 5],
        hints={label: HINTS.get(label, "Declared in this lake’s settings") for label in labels},
        colours=dict(zip(labels, cycle(["grey", *charts.PALETTE]))),
        unlabelled=unlabelled,
        lake=lake,
    )
