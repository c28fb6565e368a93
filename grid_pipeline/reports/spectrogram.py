"""An event's spectrogram as shades, each by how far it rises over the quiet at its frequency."""

import io

import numpy as np
from matplotlib import colormaps
from PIL import Image

from grid_pipeline.arrays import Floats
from grid_pipeline.reports.charts import Chart
from grid_pipeline.reports.disturbances import Trace
from grid_pipeline.reports.pages import png_uri
from grid_pipeline.signals.spectra import WINDOW, spectrogram

BINS, STEP, SHADES = 48, 5, 255
QUIET_SHARE, DARKEST_DB, BRIGHTEST_DB = 0.25, -3, (18, 50)
PALETTE = np.insert(colormaps["magma"](np.linspace(0, 1, SHADES), bytes=True), 0, 0, axis=0)
"""Red, green, blue and opacity for each shade."""


def shades(frequency_hz: Floats, rate_hz: int) -> np.ndarray:
    """A byte for each window and bin: 0 in a gap, else 1 to SHADES."""
    power_db = spectrogram(frequency_hz, rate_hz=rate_hz, bins=BINS, step=STEP)
    is_known = ~np.isnan(power_db[:, 0])
    found = np.zeros(power_db.shape, np.uint8)
    if is_known.any():
        rise_db = power_db[is_known] - np.quantile(power_db[is_known], QUIET_SHARE, axis=0)
        brightest_db = np.clip(rise_db.max(), *BRIGHTEST_DB)
        found[is_known] = np.interp(rise_db, (DARKEST_DB, brightest_db), (1, SHADES))
    return found


def spectrogram_chart(trace: Trace, rate_hz: int, span_s: tuple[float, float]) -> Chart | None:
    """None if no window is whole. The trace must reach half a window beyond the span."""
    seconds, frequency_hz = trace
    found = shades(frequency_hz, rate_hz)
    middles_s = seconds[WINDOW // 2 + STEP * np.arange(len(found))]
    shown = np.flatnonzero((middles_s >= span_s[0]) & (middles_s <= span_s[1]) & found.any(axis=1))
    if len(shown) < 2:
        return None
    found, span_s = found[shown[0] : shown[-1] + 1], (middles_s[shown[0]], middles_s[shown[-1]])
    png = io.BytesIO()
    Image.fromarray(PALETTE[found.T[::-1]]).save(png, "png")
    chart = Chart(
        "Oscillation, Hz",
        height=180,
        x_span=span_s,
        y_span=(0, rate_hz / 2),
        image=png_uri(png),
    )
    chart.rule("grey", x=0)
    return chart
