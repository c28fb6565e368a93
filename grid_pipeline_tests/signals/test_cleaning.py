import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grid_pipeline.signals.cleaning import QUALITIES, clean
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
