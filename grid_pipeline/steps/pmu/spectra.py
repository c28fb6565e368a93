"""Spectra of each site's windows."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.schema import FLOAT, SITE, TIME, Column, Rows, Table
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import WithMargin
from grid_pipeline.settings.screen import SpectraSettings
from grid_pipeline.steps.series import read_days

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


@step(PMU_SPECTRA, "ingest", "pmu", is_per_site=True, preview="fft_peak")
def pmu_spectra(pmu_clean: WithMargin, settings: SpectraSettings, notes: Notes) -> Iterator[Rows]:
    """The Yule–Walker spectrogram and FFT peak of every window that has no null sample."""
    from grid_pipeline.signals.ar_order import check_order
    from grid_pipeline.signals.spectra import STEP, Spectra, differenced_windows

    orders: list[int] = []
    is_white: list[bool] = []
    for start, stop, series in read_days(pmu_clean, WINDOW):
        windows = differenced_windows(series.frequency_hz)
        spectra = Spectra(windows, order=settings.order, rate_hz=series.rate_hz)
        times = series.times(STEP * np.arange(len(windows)))
        keep = (times >= start) & (times < stop) & ~np.isnan(spectra.fft_peak)
        yield {
            "start_time": times[keep],
            "fft_peak": spectra.fft_peak[keep],
            "yule_walker_peak_db": spectra.peak_db()[keep],
            "psd_db": np.rint(spectra.psd_db(BINS)[keep]).astype(np.int16),
        }
        varying = np.flatnonzero(keep & (spectra.fft_peak > 0))
        sample = varying[:: len(varying) // SAMPLED_PER_DAY + 1]
        check = check_order(windows[sample], order=settings.order)
        orders += check.aic_order.tolist()
        is_white += (check.whiteness_p >= 0.05).tolist()
    notes |= {
        "order": settings.order,
        "sampled_windows": len(orders),
        "aic_order_median": np.median(orders) if orders else None,
        "aic_order_90th_percentile": np.percentile(orders, 90) if orders else None,
        "white_share": np.mean(is_white) if orders else None,
    }
