"""Yule–Walker and FFT peaks of a PMU day."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.baselines.pandas_ingest import plain_spectra
from benchmarks.case import Case
from grid_pipeline.arrays import Floats
from grid_pipeline.constants import PMU_RATE_HZ
from grid_pipeline.signals.spectra import (
    ORDER,
    Spectra,
    differenced_windows,
)
from grid_pipeline.sources.simulator.sites import simulate_sites


def batched(frequency_hz: Floats) -> tuple[Floats, Floats]:
    spectra = Spectra(differenced_windows(frequency_hz), order=ORDER, rate_hz=PMU_RATE_HZ)
    return spectra.fft_peak, spectra.peak_db()


def cases(scratch: Path) -> Iterator[Case]:
    day = simulate_sites(["A"], 86_400, seed=0)[0]["A"]
    yield Case(
        work="Yule–Walker and FFT peaks of a simulated PMU day",
        rival="a statsmodels loop",
        target=75,
        ours=lambda: batched(day),
        baseline=lambda: plain_spectra(day),
        agree=lambda ours, theirs: np.testing.assert_allclose(ours, theirs, rtol=1e-7),
        repeats=7,
    )
