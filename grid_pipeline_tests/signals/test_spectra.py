import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from statsmodels.regression.linear_model import yule_walker

from grid_pipeline.signals.screening.ar_order import check_order
from grid_pipeline.signals.spectra import (
    FLOOR_DB,
    PEAK_BINS,
    Spectra,
    differenced_windows,
    spectrogram,
    yule_walker_psd,
)


def oracle_psd(window, order, bins):
    phi, sigma = yule_walker(window, order, method="mle", result_object=False)
    _, response = signal.freqz(1, [1, *-phi], worN=np.linspace(0, 5, bins), fs=10)
    return 10 * np.log10(sigma**2 * np.abs(response) ** 2 / 10)


def peaks_of(series):
    spectra = Spectra(differenced_windows(series), order=10, rate_hz=10)
    return spectra.fft_peak, spectra.peak_db()


def wander(samples, seed=0):
    return 50 + np.cumsum(np.random.default_rng(seed).normal(0, 1e-3, samples))


@given(st.integers(0, 999), st.integers(1, 20), st.integers(41, 120))
def test_spectra_equal_statsmodels_at_any_order_and_length(seed, order, length):
    windows = np.random.default_rng(seed).normal(3, 1, (2, length)).cumsum(axis=1)
    expected = [oracle_psd(window, order, 33) for window in windows]
    np.testing.assert_allclose(
        yule_walker_psd(windows, order=order, rate_hz=10, bins=33), expected, atol=1e-6
    )


def test_peaks_equal_a_loop_over_the_differenced_windows():
    series = wander(30_020)
    windows = [np.diff(series[start : start + 101]) for start in range(0, 29_901, 50)]
    fft_peak, peak_db = peaks_of(series)
    np.testing.assert_allclose(fft_peak, [np.abs(np.fft.rfft(w)).max() for w in windows])
    np.testing.assert_allclose(peak_db, [oracle_psd(w, 10, PEAK_BINS).max() for w in windows])


def test_a_tone_peaks_at_its_frequency_in_each_of_32_spectra():
    series = wander(1651) + 0.05 * np.sin(2 * np.pi * 1.2 * np.arange(1651) / 10)
    spectra = spectrogram(np.stack([series, series]).astype(np.float32), rate_hz=10, bins=51)
    assert spectra.shape == (2, 32, 51)
    assert (spectra.argmax(axis=-1) == 12).all()


def test_only_the_windows_that_hold_a_gap_are_null():
    series = wander(401)
    series[175] = np.nan
    for peaks in peaks_of(series):
        assert np.flatnonzero(np.isnan(peaks)).tolist() == [2, 3]


def test_a_constant_window_lies_on_the_floor():
    fft_peak, peak_db = peaks_of(np.full(101, 50.0))
    assert (fft_peak.tolist(), peak_db.tolist()) == ([0], [FLOOR_DB])


@pytest.mark.parametrize("samples", [0, 1, 100])
def test_a_series_shorter_than_a_window_has_no_spectra(samples):
    assert peaks_of(wander(samples))[0].shape == (0,)
    assert spectrogram(wander(samples), rate_hz=10, bins=8).shape == (0, 8)


def test_aic_finds_the_order_of_a_known_process_and_a_lower_order_fails_whiteness():
    noise = np.random.default_rng(0).normal(size=(100, 400))
    windows = signal.lfilter([1], [1, -0.5, 0.3, -0.6], noise)
    orders, right_p = np.transpose([check_order(window, order=3) for window in windows])
    too_low_p = np.array([check_order(window, order=2).whiteness_p for window in windows])
    assert np.median(orders) == 3
    assert (right_p < 0.05).mean() < 0.2
    assert (too_low_p < 0.05).mean() > 0.95


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("window", [np.arange(100) == 50, np.arange(100) == 0, np.arange(100) % 2])
def test_a_coarse_window_that_barely_varies_is_judged_without_a_warning(window):
    order, whiteness_p = check_order(0.01 * window, order=10)
    assert 0 <= order <= 20
    assert 0 <= whiteness_p <= 1
