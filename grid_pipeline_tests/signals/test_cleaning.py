import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from grid_pipeline.signals.cleaning.cleaner import QUALITIES, clean
from grid_pipeline_tests.support import wander


def cleaned(values, seconds=None, **options):
    seconds = np.arange(len(values)) if seconds is None else np.asarray(seconds)
    defaults = {"rate_hz": 1, "nominal_hz": 50, "max_gap_s": 5, "stuck_s": 60}
    result = clean(
        np.round(seconds * 1e6).astype(int), np.asarray(values, float), **defaults | options
    )
    return result.frequency_hz, np.array(QUALITIES)[result.quality]


def test_zeros_and_short_gaps_become_straight_lines_and_long_gaps_stay_null():
    values, quality = cleaned([50, 0, 0, 50.3, 50.1, 49.9], [0, 1, 2, 3, 5, 12])
    np.testing.assert_allclose(values, [50, 50.1, 50.2, 50.3, 50.2, 50.1, *[np.nan] * 6, 49.9])
    assert "".join(name[1] for name in quality) == "ennene" + "i" * 6 + "e"


@pytest.mark.parametrize(("held", "expected"), [(27, "measured"), (59, "measured"), (60, "stuck")])
def test_a_held_value_is_stuck_from_sixty_seconds(held, expected):
    _, quality = cleaned([50.1, *[49.7] * held, 50.1])
    assert quality.tolist() == ["measured", *[expected] * held, "measured"]


def test_real_extremes_are_kept_and_impossible_values_have_a_reason():
    values, quality = cleaned([50, 49.849, 48.787, 500, 50, 40, 50, np.inf, 50])
    assert values[:3].tolist() == [50, 49.849, 48.787]
    assert quality[3::2].tolist() == ["out_of_range", "dead_bus", "out_of_range"]


def test_a_bus_with_no_voltage_is_dead_whatever_it_reads():
    _, quality = cleaned(wander(400), voltage=np.where(np.arange(400) < 300, 230.0, 0.4))
    assert quality.tolist() == ["measured"] * 300 + ["dead_bus"] * 100


@pytest.mark.parametrize("rate", [20, 25, 30, 50, 60, 100, 120])
def test_resampling_keeps_an_oscillation_and_removes_what_would_alias(rate):
    t = np.round(np.arange(30 * rate) / rate, 3)
    exact = np.arange(30 * rate) / rate
    signal = 60 + 0.05 * np.sin(2 * np.pi * 1.5 * exact) + 0.05 * np.sin(2 * np.pi * 9 * exact)
    values, _ = cleaned(signal, t, rate_hz=10, nominal_hz=60)
    expected = 60 + 0.05 * np.sin(2 * np.pi * 1.5 * np.arange(300) / 10)
    np.testing.assert_allclose(values[10:290], expected[10:290], atol=0.0015)


def test_the_filter_never_spans_a_gap():
    t = np.concatenate([np.arange(90), np.arange(102, 200)]) / 30
    values, _ = cleaned(np.where(t < 3.2, 50.0, 49.0), t, rate_hz=10, max_gap_s=0)
    assert set(values[~np.isnan(values)]) == {50.0, 49.0}
    assert np.isnan(values[31:34]).all()


@given(
    st.lists(
        st.tuples(st.integers(1, 9), st.sampled_from([0, 40, 49.9, 50, 50.1, 99])), max_size=60
    )
)
def test_every_second_has_a_value_or_a_reason_and_measured_values_are_untouched(rows):
    steps, values = np.array(rows).reshape(-1, 2).T
    seconds = (np.cumsum(steps) - steps[:1].sum()).astype(int)
    result, quality = cleaned(values, seconds)
    assert len(result) == (seconds[-1] + 1 if len(rows) else 0)
    assert (np.isin(quality, ["measured", "interpolated"]) == ~np.isnan(result)).all()
    is_good = np.abs(values - 50) < 1
    assert np.flatnonzero(quality == "measured").tolist() == seconds[is_good].tolist()
    assert result[seconds[is_good]].tolist() == values[is_good].tolist()


def at_10_hz(values, **options):
    seconds = np.arange(len(values)) / 10
    return cleaned(values, seconds, **{"rate_hz": 10, "max_gap_s": 1, "stuck_s": 30} | options)


@pytest.mark.parametrize("word", [0x8000, 0x4000, 0x2000, 0x1000, 0xC020, -32768])
def test_flagged_samples_have_no_value_and_lower_bits_are_healthy(word):
    values, status = wander(100), np.full(100, 0x0FFF, float)
    values[40:43], status[40:43], status[70] = (49, 0, 50), word, np.nan
    result, quality = at_10_hz(values, status=status)
    assert quality.tolist() == ["measured"] * 40 + ["flagged"] * 3 + ["measured"] * 57
    assert np.isnan(result[40:43]).all()


def test_a_flagged_frame_does_not_leak_through_the_filter():
    values, status = np.full(300, 50.0), np.zeros(300, int)
    values[100], status[100] = 47, 0x8000
    result, _ = cleaned(values, np.arange(300) / 30, rate_hz=10, status=status)
    assert set(result) == {50.0}


@pytest.mark.parametrize("places", [[0], [50], [50, 52], [99]])
@pytest.mark.parametrize("value", [44.0, 45.5, 49.0, 50.7])
def test_a_lone_sample_far_from_its_neighbours_has_no_value_at_1_hz(places, value):
    values = wander(100)
    values[places] = value
    result, quality = cleaned(values)
    assert np.flatnonzero(np.isnan(result)).tolist() == places
    assert set(quality[places]) == {"out_of_range" if value < 45 else "spike"}


def test_a_spike_in_a_fall_goes_and_the_fall_stays():
    values = np.concatenate([wander(50), 50 - 0.15 * np.arange(9), wander(50) - 1.2])
    values[80] = 50
    assert np.flatnonzero(cleaned(values)[1] != "measured").tolist() == [80]


def test_a_pmus_impulse_is_kept():
    values = wander(100)
    values[50] -= 1
    assert at_10_hz(values)[0].tolist() == values.tolist()


@pytest.mark.parametrize("name", ["fnew-2026-6.zip", "f-2019-8.zip"])
@pytest.mark.parametrize(("step_s", "decimals"), [(1, 3), (1, 2), (2, 3), (15, 3), (15, 2)])
def test_every_real_sample_is_measured_however_slow_or_coarse(real_data, name, step_s, decimals):
    values = pd.read_csv(real_data / "neso" / name).f.to_numpy()[::step_s].round(decimals)
    result, quality = cleaned(values, np.arange(len(values)) * step_s)
    assert np.array_equal(result[quality == "measured"], values)


def test_a_coarse_series_is_stuck_only_after_ten_times_as_long():
    moving = wander(300).round(2)
    values = np.concatenate([moving, [50.07] * 590, moving, [50.07] * 610, moving])
    assert np.flatnonzero(cleaned(values)[1] == "stuck").tolist() == list(range(1190, 1800))


def test_an_island_is_followed_beyond_five_hertz_but_a_leap_there_is_not():
    island = wander(200) - np.interp(np.arange(200), [50, 80, 120, 150], [0, 6, 6, 0])
    assert set(cleaned(island)[1]) == {"measured"}
    leap = wander(200) - 6 * (np.abs(np.arange(200) - 100) < 20)
    assert np.flatnonzero(cleaned(leap)[1] == "out_of_range").tolist() == list(range(81, 120))


def live_volts(length, level=230.0):
    return level * np.random.default_rng(1).normal(1, 0.001, length)


@pytest.mark.parametrize("residual", [0, 0.23, 0.4, 8])
@pytest.mark.parametrize("dead", [slice(600, 12_000), slice(0, 11_000), slice(5003, 5021)])
def test_a_dead_bus_is_found_to_the_sample_however_long_it_lasts(residual, dead):
    values, voltage, expected = wander(12_000), live_volts(12_000), np.zeros(12_000, bool)
    expected[dead], voltage[dead] = True, residual
    values[dead] = np.random.default_rng(0).uniform(48, 52, expected.sum())
    assert np.array_equal(at_10_hz(values, voltage=voltage)[1] == "dead_bus", expected)


def test_a_day_with_no_live_voltage_in_sight_is_dead_by_its_frequency():
    values = np.random.default_rng(0).uniform(48, 52, 5000)
    assert set(at_10_hz(values, voltage=np.full(5000, 0.4))[1]) == {"dead_bus"}


def test_a_large_lasting_oscillation_is_no_dead_bus():
    values = wander(5000) + 0.5 * np.sin(2 * np.pi * 2 * np.arange(5000) / 10)
    assert set(at_10_hz(values, voltage=live_volts(5000))[1]) == {"measured"}


@pytest.mark.parametrize("part", [slice(1200, None), slice(0, 1203), slice(900, 1500), [7, 900]])
@pytest.mark.parametrize(
    ("level", "scale", "fill"),
    [
        *[(230e3, scale, 0) for scale in (1e-3, 1 / 230e3)],
        (230.0, 1e3, 0),
        *[(230.0, 0, fill) for fill in (0, -9999, 9999, 1e30, np.nan, np.inf)],
    ],
)
def test_a_change_of_unit_or_a_fill_value_erases_nothing(part, level, scale, fill):
    voltage = live_volts(3600, level)
    voltage[part] = voltage[part] * scale + fill
    assert set(at_10_hz(wander(3600), voltage=voltage)[1]) == {"measured"}


def test_a_bus_that_dies_after_a_change_of_unit_is_dead():
    voltage = np.concatenate([live_volts(1000, 230e3), live_volts(1000), np.full(200, 0.4)])
    _, quality = at_10_hz(wander(2200), voltage=voltage)
    assert quality.tolist() == ["measured"] * 2000 + ["dead_bus"] * 200


@given(st.floats(0, 1), st.floats(0, 0.15), st.sampled_from([1, 10]))
def test_jittered_stamps_at_any_offset_are_all_measured(offset, jitter, rate):
    values = wander(600)
    steps = np.arange(600) + offset + np.random.default_rng(0).uniform(-jitter, jitter, 600)
    result, quality = cleaned(values, steps / rate, rate_hz=rate)
    assert set(quality) == {"measured"}
    if abs(offset - 0.44) > 0.04:
        assert result.tolist() == values.tolist()


def test_a_part_with_some_context_is_cleaned_as_the_whole_is():
    rng = np.random.default_rng(3)
    times = ((np.arange(9000) + 0.5 + rng.normal(0, 0.03, 9000)) * 1e5).astype(int)
    values, voltage = wander(9000), live_volts(9000)
    values[4000:], voltage[4000:] = rng.uniform(48, 52, 5000), 0.4
    options = {"rate_hz": 10, "nominal_hz": 50, "max_gap_s": 1, "stuck_s": 30}
    whole = clean(times, values, voltage=voltage, **options)
    for first in (1234, 6000):
        part = clean(times[first:], values[first:], voltage=voltage[first:], **options)
        assert part.start_us == whole.start_us + first * 10**5
        assert np.array_equal(part.frequency_hz, whole.frequency_hz[first:], equal_nan=True)
        assert np.array_equal(part.quality, whole.quality[first:])


@pytest.mark.parametrize("step_s", [2, 5, 10, 15])
def test_the_seconds_between_slow_samples_are_interpolated_but_not_an_outage(step_s):
    seconds = np.delete(np.arange(40), range(20, 26)) * step_s
    values, quality = cleaned(50 + seconds / 1e4, seconds)
    assert np.flatnonzero(quality == "measured").tolist() == seconds.tolist()
    assert np.flatnonzero(np.isnan(values)).tolist() == list(range(19 * step_s + 1, 26 * step_s))
    known = np.flatnonzero(~np.isnan(values))
    np.testing.assert_allclose(values[known], 50 + known / 1e4)


def test_a_slow_series_can_be_stuck_throughout_its_seconds():
    values = np.concatenate([wander(30), [49.895] * 30, wander(30)])
    _, quality = cleaned(values, np.arange(90) * 15)
    assert set(quality[30 * 15 : 59 * 15]) == {"stuck"}


@given(
    st.lists(
        st.tuples(
            st.sampled_from([0.01, 0.033, 0.1, 0.55, 1, 1.3, 15, 90]),
            st.sampled_from([0, np.nan, np.inf, 40, 44, 46, 49.9, 50]),
            st.sampled_from([np.nan, -1, 0, 0.4, 230]),
            st.sampled_from([np.nan, 0, 0, 0x8000]),
            st.integers(1, 80),
        ),
        max_size=12,
    ),
    st.sampled_from([1, 10]),
)
@pytest.mark.filterwarnings("error")
def test_any_mixture_of_rates_and_faults_gives_a_value_or_a_reason(stretches, rate):
    *columns, counts = np.array(stretches).reshape(-1, 5).T
    steps, values, voltage, status = np.repeat(columns, counts.astype(int), axis=1)
    result, quality = cleaned(values, steps.cumsum(), rate_hz=rate, voltage=voltage, status=status)
    assert (np.isin(quality, ["measured", "interpolated"]) == np.isfinite(result)).all()


def test_a_link_that_drops_every_other_frame_is_no_dead_bus():
    values = wander(2001) * (np.arange(2001) % 2 == 0)
    assert set(at_10_hz(values)[1][::2]) == {"measured"}


@pytest.mark.parametrize("rate_hz", [30, 50, 120])
def test_frames_are_brought_to_10_hz_as_scipy_would(rate_hz):
    factor, count = rate_hz // 10, 60 * rate_hz + 1
    values = 50 + np.random.default_rng(rate_hz).normal(0, 0.01, count)
    times = (np.arange(count) * 1e6 / rate_hz).round().astype(int)
    cleaned = clean(times, values, rate_hz=10, nominal_hz=50, max_gap_s=1, stuck_s=30)
    taps = signal.firwin(16 * factor + 1, 4, fs=rate_hz)
    expected = signal.resample_poly(values, 1, factor, window=taps, padtype="edge")
    np.testing.assert_allclose(cleaned.frequency_hz, expected, rtol=0, atol=1e-6)
