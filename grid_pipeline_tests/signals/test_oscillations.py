from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from grid_pipeline.signals.oscillations.channels import Channel, on_grid
from grid_pipeline.signals.oscillations.continuity import chain_pieces, follow_modes
from grid_pipeline.signals.oscillations.lasting import find_lasting
from grid_pipeline.signals.oscillations.modes import Forcing, find_modes
from grid_pipeline.signals.oscillations.source import Flow, measure_flow, name_source
from grid_pipeline.signals.oscillations.survey import Site, survey
from grid_pipeline_tests import machines
from grid_pipeline_tests.machines import record, tone

SLOWEST_HZ = machines.modes()[0][0]


def ambient(seconds, rate_hz=10, seed=0):
    rng = np.random.default_rng(seed)
    time = np.arange(seconds * rate_hz) / rate_hz
    drift = np.cumsum(rng.normal(0, 4e-4 / np.sqrt(rate_hz), len(time)))
    return time, 50 + drift + rng.normal(0, 5e-4, len(time))


def lasting(*series, rate_hz=10):
    return find_lasting([Channel.of(values, rate_hz) for values in series])


def surveyed(recorded, events_s=()):
    def site(channels):
        flow = partial(measure_flow, recorded=channels, rate_hz=10, first_s=0)
        return Site(Channel.of(channels["frequency_hz"], 10), channels["frequency_hz"], flow)

    return survey({name: site(channels) for name, channels in recorded.items()}, events_s)


def traces(recorded):
    return [channels["frequency_hz"] for channels in recorded.values()]


@settings(max_examples=30)
@given(
    hz=st.floats(0.1, 4.8),
    size=st.floats(0.003, 0.2),
    start=st.integers(0, 900),
    length=st.integers(120, 1500),
    seed=st.integers(0, 99),
)
def test_a_tone_is_found_once_with_its_frequency_size_and_ends(hz, size, start, length, seed):
    time, values = ambient(2400, seed=seed)
    (wave,) = lasting(values + tone(hz, size, start, start + length)(time))
    assert wave.kind == "sustained"
    assert wave.frequency_hz == pytest.approx(hz, abs=0.003)
    assert wave.amplitude_hz == pytest.approx(size, rel=0.2)
    assert (wave.start_s, wave.stop_s) == pytest.approx((start, start + length), abs=20)


@pytest.mark.parametrize(("rate_hz", "hz"), [(30, 8.3), (50, 22.0), (25, 4.5)])
def test_the_search_goes_as_high_as_the_sampling_allows(rate_hz, hz):
    time, fast = ambient(900, rate_hz)
    channels = [Channel.of(fast + tone(hz, 0.01)(time), rate_hz), Channel.of(ambient(900)[1], 10)]
    assert [wave.frequency_hz for wave in find_lasting(channels)] == pytest.approx([hz], abs=0.001)


@pytest.mark.parametrize("start", [0, 1800])
@pytest.mark.parametrize("reached_hz", [0.003, 0.01, 0.1])
def test_slow_growth_is_found_long_before_it_is_large(reached_hz, start):
    rate = np.log(0.1 / 0.0002) / 3600
    time, values = ambient(start + int(np.log(reached_hz / 0.0002) / rate))
    (wave,) = lasting(values + tone(0.7, 0.0002, start)(time) * np.exp(rate * (time - start)))
    assert wave.kind == "growing"
    assert wave.damping_ratio == pytest.approx(-rate / (2 * np.pi * 0.7), rel=0.15)
    assert wave.amplitude_hz == pytest.approx(reached_hz, rel=0.15)
    assert wave.start_s == pytest.approx(start, abs=240)


def test_growth_that_ends_in_a_trip_is_kept_beside_the_larger_ringdown():
    time, values = ambient(2400)
    values += tone(0.7, 0.03, 600, 1500)(time) * np.exp((time - 1500) / 250)
    values += tone(0.3, 0.2, 1500)(time) * np.exp(-np.abs(time - 1500) / 20)
    assert [wave.kind for wave in lasting(values)] == ["growing", "ringdown"]


def test_a_three_minute_recording_is_enough():
    time, values = ambient(180, 30)
    swell = np.interp(time, [40, 70, 110, 150], [0, 0.02, 0.015, 0])
    (wave,) = lasting(values + swell * np.sin(2 * np.pi * 0.27 * time), rate_hz=30)
    assert wave.kind != "ringdown"
    assert wave.frequency_hz == pytest.approx(0.27, abs=0.003)


@pytest.mark.parametrize("hz", [0.27, 1.13])
def test_a_clip_of_an_uneven_oscillation_is_one_row_over_a_dozen_sites(hz):
    rng, time = np.random.default_rng(2), np.arange(1800) / 10
    swell = np.interp(time, [35, 60, 85, 100, 125, 160], [0, 8, 10, 5, 9, 1]) / 1000
    wander = np.interp(time, np.arange(0, 210, 30), rng.normal(1, 0.015, 7))
    phase = 2 * np.pi * np.cumsum(hz * wander) / 10
    clips = [
        np.round(ambient(180, seed=seed)[1] + rng.uniform(0.3, 1) * swell * np.sin(phase + seed), 3)
        for seed in range(12)
    ]
    (wave,) = lasting(*np.pad(clips, ((0, 0), (9000, 9000)), constant_values=np.nan))
    assert wave.kind != "ringdown"
    assert wave.frequency_hz == pytest.approx(hz, rel=0.02)
    assert (wave.start_s, wave.stop_s) == pytest.approx((935, 1060), abs=25)


def test_a_wandering_beating_oscillation_is_one():
    time, values = ambient(7200)
    phase = 2 * np.pi * np.cumsum(np.interp(time, [0, 3000, 7200], [0.8, 0.9, 0.85])) / 10
    (wave,) = lasting(values + 0.01 * (1 + 0.5 * np.sin(time / 40)) * np.sin(phase))
    assert (wave.kind, wave.start_s, wave.stop_s) == ("sustained", 0, 7200)
    assert wave.frequency_at(3000) == pytest.approx(0.9, abs=0.01)


def test_harmonics_are_one_oscillation_and_unrelated_tones_are_two():
    time, values = ambient(1800)
    square = sum(tone(0.21 * k, 0.02 / k, 300, 1500)(time) for k in (1, 3, 5, 7))
    found = lasting(values + square + tone(1.3, 0.004, 600, 1200)(time))
    assert [wave.frequency_hz for wave in found] == pytest.approx([0.21, 1.3], abs=0.001)


@pytest.mark.parametrize("weak_hz", [0.55, 0.66, 0.72, 1.61])
def test_a_weak_oscillation_beside_a_strong_one_keeps_its_own_figures(weak_hz):
    time, values = ambient(3000)
    values += tone(0.6, 0.05, 300, 2700)(time) + tone(weak_hz, 0.005, 900, 1800)(time)
    _, weak = lasting(values)
    assert (weak.frequency_hz, weak.amplitude_hz) == pytest.approx((weak_hz, 0.005), abs=0.0015)
    assert (weak.start_s, weak.stop_s) == pytest.approx((900, 1800), abs=45)


def test_short_gaps_are_bridged_and_long_ones_are_not():
    time, values = ambient(5400)
    values += tone(1.1, 0.005)(time)
    values[(time % 97 < 2) | (abs(time - 1000) < 100) | (abs(time - 3000) < 400)] = np.nan
    spans = [(wave.start_s, wave.stop_s) for wave in lasting(values)]
    np.testing.assert_allclose(spans, [(0, 2600), (3400, 5400)], atol=5)


def test_gaps_that_recur_put_no_second_oscillation_beside_a_strong_one():
    time, values = ambient(2400)
    values += tone(1.15, 0.1, 600, 1800)(time)
    values[time % 10 < 3] = np.nan
    assert [wave.frequency_hz for wave in lasting(values)] == pytest.approx([1.15], abs=0.001)


def test_an_oscillation_outlasts_the_sites_that_see_it():
    recorded = record(2400, drive=tone(SLOWEST_HZ, 8, 300, 2100), site=2)
    first, second, third, fourth = traces(recorded)
    third[9000:], fourth[6000:], second[:8000], first[:] = np.nan, np.nan, np.nan, np.nan
    (wave,) = lasting(first, second, third, fourth)
    assert wave.kind == "sustained"
    assert (wave.start_s, wave.stop_s) == pytest.approx((300, 2100), abs=30)


@pytest.mark.parametrize("step_hz", [0.001, 0.01])
def test_coarse_steps_neither_hide_an_oscillation_nor_make_one(step_hz):
    time, values = ambient(7200)
    values = np.round((values + tone(0.45, 0.008, 3000, 4000)(time)) / step_hz) * step_hz
    assert [wave.frequency_hz for wave in lasting(values)] == pytest.approx([0.45], abs=0.001)


@pytest.mark.parametrize("values", [np.full(600, np.nan), np.full(6000, 50.0), np.full(10, 50.0)])
def test_no_variation_gives_nothing(values):
    assert lasting(values, values) == []
    assert list(find_modes([np.resize(values, 24_000)])) == []


@pytest.mark.parametrize(("hz", "damping"), [(0.2, 0.03), (0.8, 0.02)])
def test_a_lightly_damped_mode_is_no_oscillation(hz, damping):
    time, values = ambient(6 * 3600)
    pole = np.exp((1j - damping) * 2 * np.pi * hz / 10)
    kicks = np.random.default_rng(1).standard_normal(len(time))
    swing = signal.lfilter([1], [1, -2 * pole.real, abs(pole) ** 2], kicks)
    assert lasting(values + 0.003 * swing / swing.std()) == []


def test_real_ambient_recordings_hold_no_oscillation(real_data):
    recordings = pd.read_parquet(real_data / "pmu/ambient_10hz.parquet").groupby("recording")
    for _, values in recordings.frequency_hz:
        assert lasting(values.to_numpy()[: len(values) // 10 * 10]) == []


def test_the_shape_and_source_are_right_where_another_site_swings_most():
    hz = SLOWEST_HZ * 1.01
    (found,) = surveyed(record(1800, drive=tone(hz, 3, 300, 1500), site=0))
    true = 3 * machines.response(hz, 0)[[machines.NAMES.index(name) for name in found.sites]]
    assert (found.sites[0], found.source_site) == ("D", "A")
    np.testing.assert_allclose(found.shape, true * abs(true[0]) / true[0], atol=0.12 * abs(true[0]))
    assert found.energy_shares[found.sites.index("A")] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("site", range(4))
def test_no_source_is_named_when_its_own_site_is_left_out(site):
    recorded = record(1200, drive=tone(SLOWEST_HZ, 5), site=site)
    del recorded[machines.NAMES[site]]
    (found,) = surveyed(recorded)
    assert found.source_site is None


def test_a_site_too_faint_to_be_found_alone_has_its_phase():
    time, strong = ambient(1800)
    faint = ambient(1800, seed=1)[1] - tone(1.7, 0.0002)(time)
    recorded = {"S": {"frequency_hz": strong + tone(1.7, 0.01)(time)}, "F": {"frequency_hz": faint}}
    (found,) = surveyed(recorded)
    assert found.shape[1] == pytest.approx(-0.0002, abs=3e-5)
    assert (found.source_site, found.source_reason) == (None, "No site has power or current.")


@pytest.mark.parametrize(("turn", "volts"), [(360, 230e3), (2 * np.pi, 230.0)])
def test_current_gives_the_same_energy_as_power_in_any_units(turn, volts):
    recorded = record(1200, drive=tone(1.0, 10), site=1)
    (expected,) = surveyed(recorded)
    for channels in recorded.values():
        angle = channels["angle"] + 2 * np.pi * 0.03 * np.arange(12_000) / 10
        power = channels.pop("active_mw") + 40j
        channels |= {
            "angle": (angle * turn / (2 * np.pi) + turn / 2) % turn - turn / 2,
            "current_angle": (angle - np.angle(power)) * turn / (2 * np.pi) % turn,
            "voltage": np.full(12_000, volts),
            "current": np.abs(power) / 230 / np.sqrt(3) * 1000,
        }
    (found,) = surveyed(recorded)
    assert found.source_site == expected.source_site == "B"
    np.testing.assert_allclose(found.energy_shares, expected.energy_shares, atol=0.01)


@pytest.mark.parametrize(
    ("flows", "source"),
    [
        ({"A": (-1, 0.01, 3, 0.01), "B": (-0.3, 0.01, -1, 0.01)}, "A"),
        ({"A": (1, 0.01, 3, 0.01), "B": (0.9, 0.01, -1, 0.01)}, None),
        ({"A": (1, 0.5, 0, 0.01), "B": (-1, 0.01, 0, 0.01)}, None),
    ],
    ids=["an exciter that absorbs", "two that give out", "lost in noise"],
)
def test_a_source_is_named_only_where_it_is_clear(flows, source):
    assert name_source({site: Flow(*flow) for site, flow in flows.items()})[0] == source


def test_a_ringdown_is_one_row_with_the_modes_damping_and_shape():
    hz, damping, shape = machines.modes()[0]
    recorded = record(900, drive=tone(hz, 60, 400, 400 + 1 / hz), site=2)
    (found,) = surveyed(recorded, [(401.5, 430), (401.7, 425)])
    assert (found.wave.kind, found.wave.start_s) == ("ringdown", 401.5)
    assert found.wave.frequency_hz == pytest.approx(hz, rel=0.01)
    assert found.wave.damping_ratio == pytest.approx(damping, abs=0.005)
    true = shape[[machines.NAMES.index(name) for name in found.sites]]
    np.testing.assert_allclose(found.shape / found.shape[0], true / true[0], atol=0.05)


def test_the_screens_events_at_an_oscillations_ends_are_not_ringdowns():
    found = surveyed(record(1200, drive=tone(SLOWEST_HZ, 10, 300, 900)), [(301, 340), (900, 930)])
    assert [one.wave.kind for one in found] == ["sustained"]


@pytest.mark.parametrize("seed", range(3))
def test_ambient_data_gives_every_mode_and_no_other(seed):
    found = [mode.pole for mode in find_modes(traces(record(2400, seed=seed)))]
    assert len(found) == 3
    for pole, (hz, damping, shape) in zip(found, machines.modes(), strict=True):
        assert pole.frequency_hz == pytest.approx(hz, rel=0.01)
        assert abs(pole.damping_ratio - damping) < 3.5 * pole.damping_sd < 0.015
        true = shape / shape[np.abs(pole.shape).argmax()]
        np.testing.assert_allclose(pole.shape / np.abs(pole.shape).max(), true, atol=0.15)


def test_one_site_with_gaps_and_spikes_is_enough_for_a_mode():
    trace = traces(record(2400))[3]
    trace[5000:6000], trace[::1700] = np.nan, 50.2
    hz, damping, _ = machines.modes()[0]
    pole = next(find_modes([trace])).pole
    assert (pole.frequency_hz, pole.damping_ratio) == pytest.approx((hz, damping), abs=0.012)


@pytest.mark.parametrize(
    ("size", "stop", "known"), [(20, 1500, [Forcing(300, 1500, 0.75)]), (0.6, 2400, [])]
)
def test_a_forced_oscillation_is_not_a_mode_even_if_too_faint_to_list(size, stop, known):
    found = find_modes(traces(record(2400, drive=tone(0.75, size, 300, stop), site=3)), known)
    true = [hz for hz, _, _ in machines.modes()]
    assert [mode.pole.frequency_hz for mode in found] == pytest.approx(true, rel=0.015)


def test_a_faint_burst_is_not_a_mode():
    time, values = ambient(2400)
    assert list(find_modes([values + tone(0.66, 0.001, 900, 1100)(time)])) == []


def test_frames_keep_their_order_on_the_grid_whatever_their_offset():
    times = np.delete(np.round((np.arange(60) + 0.5) * 1000 / 30) * 1000, 7).astype(int)
    (grid,) = on_grid(times, [np.delete(np.arange(60.0), 7)], rate_hz=30, seconds=3)
    assert set(np.diff(grid)[~np.isnan(np.diff(grid))]) == {1}
    assert np.count_nonzero(~np.isnan(grid)) == 59


def test_pieces_chain_where_one_takes_over_from_another():
    pieces = [(0, 100, 0.5, 0.6), (50, 100, 1.2, 1.2), (100, 200, 0.6, 0.6), (400, 500, 0.6, 0.6)]
    chains = chain_pieces(*np.transpose(pieces))
    assert [chain.tolist() for chain in chains] == [[0, 2], [1], [3]]


def test_modes_that_cross_in_frequency_are_followed_by_shape():
    rising = np.linspace(0.6, 0.7, 20)
    frequency_hz = np.column_stack([rising, rising[::-1]]).ravel()
    shapes = np.tile([[1, 1, 0.5j], [1, -1, 0.1]], (20, 1))
    shapes[10:14, 2] = 0
    assert follow_modes(np.arange(40) // 2, frequency_hz, shapes).tolist() == [0, 1] * 20
