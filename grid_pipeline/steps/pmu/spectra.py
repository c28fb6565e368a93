"""Spectra of each site's windows."""

from collections import Counter

import numpy as np
import pyarrow as pa

from grid_pipeline.lake.files import Notes, Stamp
from grid_pipeline.lake.schema import FLOAT, SITE, TIME, Column, Rows, Table
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import WithMargin
from grid_pipeline.settings.screen import SpectraSettings
from grid_pipeline.steps.series import read_part

BINS = 26
SAMPLED_PER_DAY = 100
WINDOW = np.timedelta64(10, "s")

WINDOW_START = Column("start_time", TIME, "The start of a 10 s window. One starts every 5 s.")
PEAKS = {
    "fft_peak": "The largest FFT magnitude of the window's first difference, in hertz.",
    "yule_walker_peak_db": "The peak of its Yule–Walker spectrum, in dB of Hz²/Hz.",
}
PMU_SPECTRA = Table(
    SITE,
    WINDOW_START,
    *(Column(name, FLOAT, description) for name, description in PEAKS.items()),
    Column("psd_db", pa.list_(pa.int16()), "That spectrum at 0, 0.2, ... 5 Hz, to the nearest dB."),
)


def order_figures(stamp: Stamp) -> Notes:
    counts = stamp.notes["aic_orders"]
    orders = np.repeat([int(order) for order in counts], list(counts.values()))
    is_sampled = len(orders) > 0
    return {
        "order": stamp.recipe.settings["spectra.order"],
        "sampled_windows": len(orders),
        "aic_order_median": float(np.median(orders)) if is_sampled else None,
        "aic_order_90th_percentile": float(np.percentile(orders, 90)) if is_sampled else None,
        "white_share": stamp.notes["white_windows"] / len(orders) if is_sampled else None,
    }


@step(
    PMU_SPECTRA,
    "ingest",
    "pmu",
    is_daily=True,
    is_per_site=True,
    figures=order_figures,
    preview="fft_peak",
)
def pmu_spectra(pmu_clean: WithMargin, settings: SpectraSettings, notes: Notes) -> Rows:
    """The Yule–Walker spectrogram and FFT peak of every window that has no null sample."""
    from grid_pipeline.signals.screening.ar_order import check_order
    from grid_pipeline.signals.spectra import STEP, Spectra, differenced_windows

    series, (start, stop) = read_part(pmu_clean, WINDOW), pmu_clean.part.bounds
    windows = differenced_windows(series.frequency_hz)
    spectra = Spectra(windows, order=settings.order, rate_hz=series.rate_hz)
    times = series.times(STEP * np.arange(len(windows)))
    keep = (times >= start) & (times < stop) & ~np.isnan(spectra.fft_peak)
    varying = np.flatnonzero(keep & (spectra.fft_peak > 0))
    sample = varying[:: len(varying) // SAMPLED_PER_DAY + 1]
    check = check_order(windows[sample], order=settings.order)
    notes["aic_orders"] = Counter(map(str, check.aic_order))
    notes["white_windows"] = np.sum(check.whiteness_p >= 0.05)
    return {
        "start_time": times[keep],
        "fft_peak": spectra.fft_peak[keep],
        "yule_walker_peak_db": spectra.peak_db()[keep],
        "psd_db": np.rint(spectra.psd_db(BINS)[keep]).astype(np.int16),
    }
