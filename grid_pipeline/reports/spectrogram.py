"""Spectrograms as pictures: an event's, and the colours that the month's shares with it."""

import io

import numpy as np
from PIL import Image

from grid_pipeline.arrays import Floats
from grid_pipeline.reports.charts import Chart
from grid_pipeline.reports.disturbances import Trace
from grid_pipeline.reports.pages import png_uri
from grid_pipeline.signals.spectra import WINDOW, spectrogram

BINS, STEP, SHADES, MOST_COLUMNS = 48, 5, 63, 744
QUIET_SHARE, DARKEST_DB, BRIGHTEST_DB = 0.25, -3, (18, 50)
_DARK_TO_BRIGHT = (12, 16, 48), (44, 70, 142), (34, 150, 140), (150, 212, 80), (255, 245, 170)


def _palette() -> np.ndarray:
    """Red, green, blue and opacity for each shade. Shade 0 is clear."""
    shades, places = np.arange(SHADES + 1), np.linspace(1, SHADES, len(_DARK_TO_BRIGHT))
    channels = [np.interp(shades, places, channel) for channel in np.transpose(_DARK_TO_BRIGHT)]
    return np.column_stack([*channels, np.where(shades, 255, 0)]).astype(np.uint8)


PALETTE = _palette()


def to_shades(power_db: Floats, darkest_db: float, brightest_db: float) -> np.ndarray:
    """A byte for each value: 0 for NaN, else 1 to SHADES."""
    shades = np.interp(power_db, (darkest_db, brightest_db), (1, SHADES))
    return np.nan_to_num(shades).astype(np.uint8)


def picture(shades: np.ndarray) -> str:
    """Shades by time and frequency, as a data URI."""
    image, png = Image.fromarray(shades.T[::-1]), io.BytesIO()
    image.putpalette(PALETTE.tobytes(), "RGBA")
    image.save(png, "png")
    return png_uri(png)


def event_shades(
    frequency_hz: Floats, rate_hz: int, step: int = STEP, *, is_lasting: bool = False
) -> np.ndarray:
    """By window and bin, how far the power rises over the quiet at its frequency.

    What lasts is its own frequency's quiet, so it is set against the quiet of all frequencies.
    """
    power_db = spectrogram(frequency_hz, rate_hz=rate_hz, bins=BINS, step=step)
    known_db = power_db[~np.isnan(power_db[:, 0])]
    if not len(known_db):
        return np.zeros(power_db.shape, np.uint8)
    rise_db = power_db - np.quantile(known_db, QUIET_SHARE, axis=None if is_lasting else 0)
    return to_shades(rise_db, DARKEST_DB, np.clip(np.nanmax(rise_db), *BRIGHTEST_DB))


def spectrogram_chart(
    trace: Trace, rate_hz: int, span_s: tuple[float, float], *, is_lasting: bool
) -> Chart | None:
    """None if no window is whole. The trace must reach half a window beyond the span."""
    seconds, frequency_hz = trace
    step = int(np.clip(len(seconds) // MOST_COLUMNS, STEP, WINDOW // 2))
    found = event_shades(frequency_hz, rate_hz, step, is_lasting=is_lasting)
    middles_s = seconds[WINDOW // 2 + step * np.arange(len(found))]
    shown = np.flatnonzero((middles_s >= span_s[0]) & (middles_s <= span_s[1]) & found.any(axis=1))
    if len(shown) < 2:
        return None
    chart = Chart(
        "Frequency of the swing, Hz",
        height=180,
        x_span=(middles_s[shown[0]], middles_s[shown[-1]]),
        y_span=(0, rate_hz / 2),
        image=picture(found[shown[0] : shown[-1] + 1]),
    )
    chart.rule("grey", x=0)
    return chart
