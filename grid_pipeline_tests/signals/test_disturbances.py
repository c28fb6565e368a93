import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grid_pipeline.signals.disturbance_measures import measure, median_trace, without_spikes
from grid_pipeline.signals.disturbances.groups import Sighting
from grid_pipeline.signals.disturbances.merge import Episode, from_sites, with_slow_series
from grid_pipeline.signals.events import find_events

ONSET = 6000
TIME = np.arange(9000) / 10


def since(delay_s=0):
    return np.maximum(TIME - (ONSET - 1) / 10 - delay_s, 0)


def fall(delay_s=0, size_hz=0.2):
    return -size_hz * (1 - np.exp(-since(delay_s) / 4))


def swing(size_hz, mode_hz=0.6, delay_s=0):
    return size_hz * np.exp(-since(delay_s) / 5) * np.sin(2 * np.pi * mode_hz * since(delay_s))


def spike(delay_s=0, size_hz=0.1):
    return size_hz * (np.arange(len(TIME)) == ONSET + round(10 * delay_s))


def wander(seed=0):
    return 50 + np.random.default_rng(seed).normal(0, 2e-4, len(TIME)).cumsum()


def disturbances(*added, is_one_grid=True):
    """What the screen and the grouping make of sites that have these signals added."""
    sightings = []
    for number, signal in enumerate(added):
        noise = np.random.default_rng([1, number]).normal(0, 3e-4, len(TIME))
        series = wander(0 if is_one_grid else number) + noise + signal
        onsets, stops, _ = find_events(series, rate_hz=10)
        sightings += [
            Sighting(f"s{number}", *span, 0, series) for span in zip(onsets, stops, strict=True)
        ]
    return sorted(from_sites(sightings, within_s=5), key=lambda one: one.start_s)


def test_a_ramp_down_and_back_has_the_figures_worked_out_by_hand():
    series = np.interp(TIME, [600, 604, 610, 700, 710], [50, 49.6, 49.9, 49.9, 50])
    figures = measure(series, ONSET, ONSET + 100, rate_hz=10)
    assert figures == pytest.approx((50, 49.6, ONSET + 40, 49.9, -0.1, -0.1, -0.1, 110))


def test_what_the_recording_cannot_tell_is_nan():
    series = 50 + fall()[::10]
    figures = measure(series[590:645], 10, 30, rate_hz=1)
    assert np.isnan([figures.before_hz, figures.settled_hz, figures.rocof_500ms_hz_per_s]).all()
    assert figures.rocof_1s_hz_per_s < 0
    assert measure(np.full(100, np.nan), 20, 30, rate_hz=1).extreme_at == -1


@given(st.floats(-0.5, 0.5), st.floats(0, 3))
def test_a_spike_is_no_part_of_the_rate_of_change(size_hz, delay_s):
    series = 50 - 0.1 * np.minimum(since(), 6) + spike(delay_s, size_hz)
    assert measure(series, ONSET, ONSET + 100, rate_hz=10)[4:7] == pytest.approx(
        [-0.1] * 3, abs=0.021
    )


@pytest.mark.parametrize("signal", [swing(0.2, 0.3), swing(0.2, 1.5), -0.1 * (since() > 0)])
def test_swings_and_cliffs_are_not_spikes(signal):
    np.testing.assert_array_equal(without_spikes(50 + signal, rate_hz=10), 50 + signal)


def test_a_swing_through_the_old_level_is_no_recovery():
    series = 50 - 0.03 * (since() > 0) - swing(0.15)
    assert np.isnan(measure(series, ONSET, ONSET + 200, rate_hz=10).recovery_s)


@given(st.integers(1, 6), st.integers(0, 99))
def test_the_median_is_numpys(sites, seed):
    rng = np.random.default_rng(seed)
    traces = np.where(rng.random((sites, 40)) < 0.3, np.nan, rng.normal(size=(sites, 40)))
    expected = np.ma.median(np.ma.masked_invalid(traces), axis=0).filled(np.nan)
    np.testing.assert_allclose(median_trace(traces), expected)


@pytest.mark.parametrize("stray_s", [-9, -4, -2])
def test_a_stray_onset_neither_splits_nor_dates_a_trip_seen_by_98_sites(stray_s):
    falls = [fall(delay_s) for delay_s in np.linspace(0, 2.8, 98).round(1)]
    falls[60] = falls[60] + spike(stray_s)
    (trip,) = disturbances(*falls)
    assert (len(trip.sightings), trip.shape, trip.direction) == (98, "step", -1)
    assert trip.start_s == pytest.approx(600, abs=0.2)


def test_a_small_loss_under_large_swings_is_a_step_that_began_where_they_did():
    shares = [(-0.05, 0.3), (-0.25, 0), (0.1, 0.4), (0.04, 0.5)]
    (loss,) = disturbances(*(fall(0, 0.03) + swing(size, delay_s=late) for size, late in shares))
    assert (loss.shape, loss.beginning()[1]) == ("step", "s1")


def test_a_fall_in_coarse_steps_is_followed_to_its_nadir():
    series = np.round(wander() - 0.15 * (1 - np.exp(-since() / 6)), 2)
    (found,) = from_sites([Sighting("a", ONSET, ONSET + 80, 0, series)], within_s=5)
    assert found.figures().extreme_hz == series[ONSET : ONSET + 520].min()


def test_a_trip_that_follows_a_blip_within_one_event_is_a_step_from_its_own_onset():
    series = wander() + spike(size_hz=0.03) + fall(25)
    (found,) = from_sites([Sighting("a", ONSET, ONSET + 400, 0, series)], within_s=5)
    assert (found.shape, found.start_s) == ("step", pytest.approx(625, abs=0.5))


@given(st.integers(1, 300), st.integers(1, 700), st.integers(0, 100), st.integers(1, 3))
def test_a_recording_may_start_end_or_break_anywhere_about_an_onset(before, after, gap, sites):
    series = wander() + fall()
    series[: ONSET - before] = series[ONSET + after :] = np.nan
    series[ONSET + gap + 1 : ONSET + 2 * gap + 1] = np.nan
    stop = ONSET + min(after, 100)
    seen = [Sighting(f"s{site}", ONSET, stop, 0, series) for site in range(sites)]
    found = from_sites(seen, within_s=5)
    assert sum(len(one.sightings) for one in found) == sites
    for one in found:
        assert one.figures().extreme_hz in series[ONSET:]
        assert one.beginning()[1] is None


def test_sites_that_swing_against_each_other_saw_one_oscillation():
    (ringdown,) = disturbances(swing(0.05), swing(-0.05), is_one_grid=False)
    assert (ringdown.shape, ringdown.beginning()[1]) == ("oscillation", None)


@pytest.mark.parametrize(
    ("signals", "is_one_grid", "shapes"),
    [
        ((fall(), -fall()), True, ["step", "step"]),
        ((fall(), spike(1)), True, ["step", "spike"]),
        ((swing(0.05), spike(1)), False, ["oscillation", "spike"]),
    ],
)
def test_events_at_one_time_whose_traces_disagree_stay_apart(signals, is_one_grid, shapes):
    assert [one.shape for one in disturbances(*signals, is_one_grid=is_one_grid)] == shapes


def test_a_trip_its_excursion_and_the_sites_view_are_one_and_a_later_drift_another():
    slow = Sighting("", 0, 0, 0, (wander() + fall(size_hz=0.3))[::10])
    seen = disturbances(fall(size_hz=0.3), fall(0.5, 0.3))
    excursions = [Episode(605, 700, -1, 95), Episode(800, 820, -1, 20)]
    trip, drift = with_slow_series(seen, slow, [Episode(601, 615, -1)], excursions, sudden_hz=0.07)
    assert (len(trip.sightings), trip.is_in_slow_series, trip.seconds_outside) == (2, True, 95)
    assert (trip.start_s, trip.stop_s) == pytest.approx((600, 700), abs=0.2)
    assert (drift.shape, drift.start_s, len(drift.sightings)) == ("drift", 800, 0)
