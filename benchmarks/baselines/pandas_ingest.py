"""Ingestion and spectra as a competent pandas and statsmodels user writes them."""

from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import yule_walker

from grid_pipeline.signals.spectra import ORDER, PEAK_BINS, STEP, WINDOW

RATE_HZ = 10


def plain_neso_clean(path: Path, out: Path, time_format: str | None = None) -> pd.DataFrame:
    rows = pd.read_csv(path, engine="pyarrow")
    if time_format is None:
        times = pd.DatetimeIndex(rows.dtm).tz_localize("UTC")
    else:
        times = pd.DatetimeIndex(
            pd.to_datetime(rows.dtm, format=time_format, utc="%z" in time_format)
        )
    if times.tz is None:
        times = times.tz_localize("Europe/London", ambiguous="infer").tz_convert("UTC")
    series = pd.Series(rows.f.to_numpy(), times)
    series = series[~series.index.duplicated()].sort_index()
    series = series.reindex(pd.date_range(series.index[0], series.index[-1], freq="1s"))
    clean = pd.DataFrame(
        {"frequency_hz": series.interpolate(limit=5), "is_measured": series.notna()}
    )
    clean.rename_axis("time").to_parquet(out)
    return clean


def plain_spectra(frequency_hz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One statsmodels fit a window, with all that can be shared taken out of the loop."""
    steps = np.diff(frequency_hz)
    waves = np.exp(-1j * np.outer(np.linspace(0, np.pi, PEAK_BINS), np.arange(1, ORDER + 1)))
    fft_peak, peak_power = [], []
    for start in range(0, len(steps) - WINDOW + 1, STEP):
        window = steps[start : start + WINDOW]
        phi, sigma = yule_walker(window, ORDER, method="mle", result_object=False)
        fft_peak.append(np.abs(np.fft.rfft(window)).max())
        peak_power.append(sigma**2 / (RATE_HZ * np.abs(1 - waves @ phi).min() ** 2))
    return np.array(fft_peak), 10 * np.log10(peak_power)
