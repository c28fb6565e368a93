"""Spectra of each site's windows."""

import numpy as np
import pyarrow as pa

from grid_pipeline.durations import SECOND
from grid_pipeline.lake.schema import FLOAT, SITE, TIME, Column, Rows, Table
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import WithMargin
from grid_pipeline.settings.screen import SpectraSettings
from grid_pipeline.signals.spectra import STEP, Spectra, differenced_windows
from grid_pipeline.steps.series import held_hours, read_series

BINS = 26
WINDOW = 10 * SECOND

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


@step(PMU_SPECTRA, "ingest", "pmu", is_daily=True, is_per_site=True, preview="fft_peak")
def pmu_spectra(pmu_clean: WithMargin, settings: SpectraSettings) -> Rows:
    """The Yule–Walker spectrogram and FFT peak of every window that has no null sample."""
    first, last = held_hours(pmu_clean)
    series = read_series(pmu_clean, first, last + WINDOW)
    windows = differenced_windows(series.frequency_hz)
    spectra = Spectra(windows, order=settings.order, rate_hz=series.rate_hz)
    kept = np.flatnonzero(~np.isnan(spectra.fft_peak))
    return {
        "start_time": series.times(STEP * kept),
        "fft_peak": spectra.fft_peak[kept],
        "yule_walker_peak_db": spectra.peak_db()[kept],
        "psd_db": np.rint(spectra.psd_db(BINS, np.float32)[kept]).astype(np.int16),
    }
