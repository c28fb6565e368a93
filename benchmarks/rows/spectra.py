"""Yule–Walker and FFT peaks of a PMU day."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from statsmodels.regression.linear_model import yule_walker

from benchmarks.case import Case
from grid_pipeline.arrays import Floats
from grid_pipeline.signals.spectra import (
    ORDER,
    PEAK_BINS,
    STEP,
    WINDOW,
    Spectra,
    differenced_windows,
)
from grid_pipeline.sources.simulator.sites import RATE_HZ, simulate_sites


def batched(frequency_hz: Floats) -> tuple[Floats, Floats]:
    spectra = Spectra(differenced_windows(frequency_hz), order=ORDER, rate_hz=RATE_HZ)
    return spectra.fft_peak, spectra.peak_db()


def looped(frequency_hz: Floats) -> tuple[Floats, Floats]:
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


def cases(scratch: Path) -> Iterator[Case]:
    day = simulate_sites(["A"], 86_400, seed=0)[0]["A"]
    yield Case(
        work="Yule–Walker and FFT peaks of a simulated PMU day",
        rival="a statsmodels loop",
        target=75,
        ours=lambda: batched(day),
        baseline=lambda: looped(day),
        agree=lambda ours, theirs: np.testing.assert_allclose(ours, theirs, rtol=1e-7),
        repeats=7,
    )
