"""What is drawn, read back from the markup or the pixels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grid_pipeline.reports.charts import Chart
from grid_pipeline.reports.pages import TEMPLATES
from grid_pipeline.reports.sparkline import BOTTOM, LEFT, RIGHT, TOP, sparkline
from grid_pipeline.reports.spectrogram import spectrogram_chart
from grid_pipeline_tests.pages import chart, image_in


def markup(drawn):
    return TEMPLATES.get_template("parts.html").module.chart(drawn)


@given(st.integers(50, 30_000), st.floats(0, 1), st.floats(-3, 3), st.sampled_from([-1, 1]))
def test_a_lone_extreme_is_drawn_at_its_place_and_level(length, share, decades, sign):
    values = np.random.default_rng(length).normal(0, 0.05, length)
    at, size = int(share * (length - 1)), 10**decades
    values[at] = sign
    drawn = Chart("Hz")
    drawn.line(np.arange(length), 50 + size * values)
    line = sign * (chart("Hz", markup(drawn)).lines["blue"] - 50) / size
    assert line.max() == pytest.approx(1, abs=0.01)
    assert line.idxmax() == pytest.approx(at, abs=length / 300)


def test_no_line_crosses_a_gap():
    drawn = Chart("Hz")
    drawn.line(range(7), [1, 2, np.nan, 3, np.nan, 2, 1])
    ((_, _, path),) = drawn.paths()
    assert path.count("M") == 3


@pytest.mark.parametrize(("is_lasting", "from_s"), [(False, 150), (True, 0)])
def test_a_spectrogram_is_brightest_at_a_tone_and_only_while_it_lasts(is_lasting, from_s):
    seconds = np.arange(3000) / 10
    hz = 50 + np.random.default_rng(0).normal(0, 3e-4, 3000).cumsum()
    hz += 0.01 * np.sin(2 * np.pi * 1.3 * seconds) * (seconds >= from_s)
    text = markup(spectrogram_chart((seconds, hz), 10, (0, 300), is_lasting=is_lasting))
    shown, lightness = chart("Frequency of the swing", text), image_in(text).mean(axis=2)
    row = lightness.mean(axis=1).argmax()
    assert shown.y(2000 * (row + 0.5) / len(lightness)) == pytest.approx(1.3, abs=0.1)
    first_bright = (lightness[row] > 130).argmax()
    assert shown.x(2000 * first_bright / lightness.shape[1]) == pytest.approx(from_s, abs=6)


def test_an_assets_plot_shows_a_lone_dip_in_shuffled_rows_and_leaves_a_gap_empty():
    times = np.datetime64("2025-01-01", "us") + np.arange(100_000) * np.timedelta64(1, "s")
    values = np.full(100_000, 50.0)
    values[25_000], values[50_000:75_000] = 49, np.nan
    order = np.random.default_rng(0).permutation(100_000)
    pixels = image_in(sparkline(times[order], values[order], "frequency_hz"))
    is_line = (pixels[..., 2] - pixels[..., 0] > 100)[:, LEFT:RIGHT]
    (dip,) = np.flatnonzero(is_line[BOTTOM])
    assert dip / (RIGHT - LEFT) == pytest.approx(0.25, abs=0.005)
    gap = np.flatnonzero(~is_line[TOP]) / (RIGHT - LEFT)
    assert (gap[0], gap[-1]) == pytest.approx((0.5, 0.75), abs=0.005)
    assert sparkline(times[:9], np.full(9, np.nan), "frequency_hz") is None
