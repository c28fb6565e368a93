import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from grid_pipeline.settings.screen import ScreenSettings
from grid_pipeline.signals.cleaning.cleaner import clean
from grid_pipeline.signals.disturbances.groups import group_events
from grid_pipeline.signals.event_measures import measure_event
from grid_pipeline.signals.events import CONTEXT_S, MAX_EVENT_S, find_events
from grid_pipeline.signals.screening.screens import published_screen
from grid_pipeline.sources.simulator.sites import simulate_sites

HOUR = 36_000


def ambient(samples, seed=0, scale=1.0):
    rng = np.random.default_rng(seed)
    return 50 + scale * (np.cumsum(rng.normal(0, 3e-4, samples)) + rng.normal(0, 5e-4, samples))


def since(onset, samples):
    """Seconds since the sample before the onset, and 0 until then."""
    return np.maximum(np.arange(samples) - onset + 1, 0) / 10


def fall(onset, samples, size_hz=0.2):
    time = since(onset, samples)
    return -size_hz * (np.exp(-time / 40) - np.exp(-time / 3))


def ringdown(onset, samples, mode_hz=0.6, damping_ratio=0.05, size_hz=0.03):
    phase = 2 * np.pi * mode_hz * since(onset, samples)
    return size_hz * np.exp(-damping_ratio * phase / np.sqrt(1 - damping_ratio**2)) * np.sin(phase)


def spike(onset, samples, size_hz=0.05):
    return size_hz * (np.arange(samples) == onset)


def onsets(series, **options):
    return find_events(series, rate_hz=10, **options).onset.tolist()


def test_the_published_screen_needs_both_peaks_beyond_three_deviations():
    fft_peak, peak_db = np.zeros((2, 200))
    fft_peak[[5, 6]], peak_db[[6, 7]], fft_peak[9] = 1, 1, np.nan
    assert np.flatnonzero(published_screen(fft_peak, peak_db)).tolist() == [6]
    assert not published_screen(np.full(3, np.nan), np.full(3, np.nan)).any()


@pytest.mark.parametrize("shape", [spike, ringdown, fall])
@pytest.mark.parametrize("samples", [1000, HOUR])
@pytest.mark.parametrize("scale", [0.3, 1, 10])
def test_one_disturbance_is_one_event_at_its_onset(shape, samples, scale):
    onset = samples // 2 + 17
    series = ambient(samples, scale=scale) + scale * shape(onset, samples)
    assert onsets(series) == [pytest.approx(onset, abs=3)]


@pytest.mark.parametrize("scale", [0, 0.05, 1, 20])
def test_calm_recordings_in_millihertz_steps_have_no_events(scale):
    assert onsets(np.round(ambient(6 * HOUR, scale=scale) + 10, 3)) == []


def test_a_late_fast_recovery_belongs_to_its_fall_but_a_spike_does_not():
    series = ambient(HOUR) - 0.3 * np.clip(since(9000, HOUR) / 5, 0, 1)
    series += 0.06 * np.clip(since(9900, HOUR) / 6, 0, 1) + spike(10_500, HOUR)
    events = find_events(series, rate_hz=10)
    assert events.onset.tolist() == pytest.approx([9000, 10_500], abs=3)
    assert events.stop[0] > 9900


def test_the_start_of_an_oscillation_that_lasts_for_hours_is_found():
    series = ambient(3 * HOUR) + 0.02 * np.sin(2 * np.pi * 0.7 * since(HOUR, 3 * HOUR))
    assert onsets(series) == [pytest.approx(HOUR, abs=3)]


def test_strictness_and_the_least_size_each_drop_a_small_event():
    series = ambient(HOUR) + spike(9000, HOUR, 0.03) + spike(20_000, HOUR, 0.3)
    assert onsets(series) == [9000, 20_000]
    assert onsets(series, settings=ScreenSettings(strictness=8)) == [20_000]
    assert onsets(series, settings=ScreenSettings(min_size_hz=0.1)) == [20_000]


def test_modest_steps_are_events_until_they_are_routine_and_large_ones_always_are():
    def steps(times):
        return sum(0.012 * (-1) ** n * np.minimum(since(t, HOUR), 1) for n, t in enumerate(times))

    others = ambient(HOUR) + fall(17_000, HOUR) + spike(26_000, HOUR, 0.03)
    rare, routine = [3000, 33_000], range(1000, HOUR, 3000)
    assert onsets(others + steps(rare)) == pytest.approx([3000, 17_000, 26_000, 33_000], abs=5)
    assert onsets(others + steps(routine)) == pytest.approx([17_000, 26_000], abs=5)
    assert len(onsets(others + steps(routine), settings=ScreenSettings(routine_rise=1))) >= 13


def test_a_spike_of_eleven_deviations_is_found_in_steady_noise():
    series = ambient(6 * HOUR) + np.random.default_rng(2).normal(0, 0.003, 6 * HOUR)
    series[HOUR : HOUR + 2] += 0.033
    assert onsets(series) == [HOUR]


@given(st.lists(st.tuples(st.integers(0, 5999), st.integers(1, 900), st.floats(-1, 1)), max_size=9))
def test_no_gap_becomes_an_event_whatever_jump_it_hides(gaps):
    noise = np.random.default_rng(1).normal(0, 0.01, 6000)
    series = ambient(6000) + noise + 0.03 * np.sin(np.arange(6000) / 3)
    for start, length, jump_hz in gaps:
        series[start:] += jump_hz
        series[start + length : start + length + 1] += jump_hz
        series[start : start + length] = np.nan
    assert onsets(series) == []


def test_a_spike_a_second_before_a_dropout_is_still_found():
    series = ambient(6000) + spike(3020, 6000)
    series[3030:3200] = np.nan
    assert onsets(series) == [3020]


@pytest.mark.parametrize("series", [np.empty(0), ambient(1), ambient(99), np.full(5000, np.nan)])
def test_too_few_samples_give_no_events(series):
    assert onsets(series) == []


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(5, 400))
def test_events_are_ordered_apart_and_the_same_in_any_part_with_enough_context(seed, count):
    rng = np.random.default_rng(seed)
    series = ambient(5 * HOUR, seed)
    for onset in rng.integers(0, len(series) - 3000, count):
        shape = [spike, ringdown, fall][rng.integers(3)]
        series[onset : onset + 3000] += rng.lognormal() * shape(1, 3000)
    series[rng.integers(0, len(series), 20)] = np.nan
    whole = find_events(series, rate_hz=10)
    assert (whole.onset < whole.stop).all()
    assert (whole.stop[:-1] <= whole.onset[1:]).all()
    assert (whole.stop - whole.onset <= (MAX_EVENT_S + 15) * 10).all()

    first = 2 * HOUR - 10 * CONTEXT_S
    part = find_events(series[first:-first], rate_hz=10)
    in_whole, in_part = whole.onset // HOUR == 2, (part.onset + first) // HOUR == 2
    np.testing.assert_array_equal(whole.onset[in_whole], part.onset[in_part] + first)
    np.testing.assert_array_equal(whole.stop[in_whole], part.stop[in_part] + first)


def test_simulated_events_are_found_and_little_else():
    series, truth = simulate_sites(["a", "b"], 6 * 3600, seed=5, nominal_hz=60)
    for site, frequency_hz in series.items():
        expected = [t.onset for t in truth if t.site == site and t.label != "normal"]
        assert onsets(frequency_hz) == pytest.approx(expected, abs=300)


@pytest.mark.parametrize(("mode_hz", "damping_ratio"), [(0.2, 0.1), (0.6, 0.05), (1.8, 0.02)])
def test_a_ringdown_gives_its_frequency_and_damping(mode_hz, damping_ratio):
    series = ambient(2000) + ringdown(1000, 2000, mode_hz, damping_ratio, 0.06)
    measures = measure_event(series, 1000, 1250, rate_hz=10)
    assert measures.oscillation_hz == pytest.approx(mode_hz, rel=0.02)
    assert measures.damping_ratio == pytest.approx(damping_ratio, rel=0.15)


def test_a_growing_oscillation_has_negative_damping():
    series = ambient(1300) + ringdown(1000, 1300, 0.5, -0.02, 0.01)
    measures = measure_event(series, 1000, 1300, rate_hz=10)
    assert measures.damping_ratio == pytest.approx(-0.02, rel=0.1)


def test_a_ramp_is_measured_to_its_end_and_has_no_mode():
    series = ambient(2000, scale=0.1) - 0.02 * np.minimum(since(1000, 2000), 15)
    size_hz, rocof, mode_hz, _ = measure_event(series, 1000, 1050, rate_hz=10)
    assert (size_hz, rocof) == pytest.approx((-0.3, 0.02), rel=0.03)
    assert np.isnan(mode_hz)


def test_groups_take_one_event_from_each_site_and_do_not_chain():
    onsets_s = np.array([100.4, 100.0, 103.0, 107.0, 500.0, 501.0])
    groups = group_events(onsets_s, np.array([1, 0, 2, 3, 0, 0]), within_s=5)
    assert groups.tolist() == [0, 0, 0, 1, 2, 3]


def to_10_hz(seconds, frequency_hz):
    frames = np.round(seconds * 30).astype(int)
    series = np.full(frames.max() // 3 * 3 + 3, np.nan)
    series[frames] = frequency_hz
    return series.reshape(-1, 3).mean(axis=1)


def test_great_britains_routine_steps_are_not_events(real_data):
    days_hz = pd.read_csv(real_data / "neso/fnew-2026-6.zip").f.to_numpy()[-2 * 86_400 :]
    series = 50 + signal.resample_poly(days_hz - 50, 10, 1, padtype="edge")
    series += np.random.default_rng(0).normal(0, 5e-4, len(series))
    assert len(onsets(series, settings=ScreenSettings(routine_rise=1))) > 3 * 48
    assert len(onsets(series)) <= 48


def test_the_nordic_trip_is_one_event_down_to_its_nadir(real_data):
    rows = pd.read_csv(real_data / "pmu/fingrid_trip.csv")
    series = rows.Value.to_numpy()
    (onset,), (stop,), _ = find_events(series, rate_hz=10)
    assert rows.Time[onset].startswith("2026-06-01 17:44:06")
    size_hz = measure_event(series, onset, stop, rate_hz=10).size_hz
    assert series[onset - 5] + size_hz == pytest.approx(49.648, abs=0.005)


def test_oklahoma_has_a_dip_and_two_steps_up_and_none_of_its_gaps(real_data):
    rows = pd.read_csv(real_data / "pmu/oklahoma.csv", parse_dates=["Timestamp"])
    series = to_10_hz((rows.Timestamp - rows.Timestamp[0]).dt.total_seconds(), rows.Frequency)
    events = find_events(series, rate_hz=10)
    sizes = [
        measure_event(series, a, b, rate_hz=10).size_hz for a, b, _ in zip(*events, strict=True)
    ]
    assert np.sign(sizes).tolist() == [-1, 1, 1]
    dip_s = (pd.Timestamp("2010-10-30 05:27:53.8") - rows.Timestamp[0]).total_seconds()
    assert events.onset[0] / 10 == pytest.approx(dip_s, abs=1)


@pytest.mark.parametrize("bus", ["Bus1.F", "Bus2.F"])
def test_a_ringdown_and_a_fall_forty_seconds_apart_are_two_events(real_data, bus):
    rows = pd.read_csv(real_data / "pmu/gmlc_events.csv")
    assert onsets(to_10_hz(rows.Time, rows[bus])) == pytest.approx([200, 630], abs=12)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("frames", [1, 3])
def test_a_fall_recorded_in_steps_of_ten_millihertz_is_the_only_event(seed, frames):
    walk = np.cumsum(np.random.default_rng(seed).normal(0, 3e-4, 6000))
    places = np.arange(6000 * frames) / frames
    recorded = np.interp(places, np.arange(6000), 50 + walk + fall(3000, 6000)).round(2)
    times_us = np.round(places * 1e5).astype(int)
    series = clean(times_us, recorded, rate_hz=10, nominal_hz=50, max_gap_s=1, stuck_s=30)
    assert onsets(series.frequency_hz) == [pytest.approx(3000, abs=5)]


@pytest.mark.parametrize("digit_hz", [0.002, 0.003, 0.005])
@pytest.mark.parametrize("gain", [0.6, 1, 1.7])
def test_rounding_a_real_ambient_makes_no_events_of_its_switching(real_data, digit_hz, gain):
    rows = pd.read_parquet(real_data / "pmu/ambient_10hz.parquet")
    series = 50 + gain * rows.groupby("recording").frequency_hz.diff().dropna().cumsum().to_numpy()
    rounded = (np.round(series / digit_hz) * digit_hz).round(3)
    assert len(onsets(rounded)) <= len(onsets(series)) + 2


def test_a_spike_of_five_digits_is_found_wherever_the_last_digit_flickers():
    places = np.arange(2000, HOUR, 4000)
    series = ambient(HOUR, scale=1.3) + sum(spike(place, HOUR, 0.05) for place in places)
    assert onsets(series.round(2)) == pytest.approx(places, abs=3)


def test_one_step_in_a_noiseless_series_is_an_event_and_not_its_resolution():
    assert onsets(np.where(np.arange(6000) < 3000, 50.0, 49.9)) == [3000]


@pytest.mark.parametrize("rate_hz", [1, 10])
@pytest.mark.parametrize(("ramp_s", "held_s"), [(3, 50), (30, 70), (10, 500)])
def test_an_island_is_one_event_until_it_returns(rate_hz, ramp_s, held_s):
    corners = np.cumsum([300, ramp_s, held_s, ramp_s]) * rate_hz
    series = ambient(1500 * rate_hz) - np.interp(np.arange(1500 * rate_hz), corners, [0, 6, 6, 0])
    (onset,), (stop,), _ = find_events(series, rate_hz=rate_hz)
    assert onset == pytest.approx(corners[0], abs=1.5 * rate_hz)
    assert stop >= corners[-1]
