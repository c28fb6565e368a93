import numpy as np
import pandas as pd
import pytest

from grid_pipeline.settings.screen import TripSettings
from grid_pipeline.signals.screening.trips import find_trips

SECONDS = np.arange(7200)
AFTER = np.maximum(SECONDS - 3999, 0)


def calm():
    return np.round(50 + np.cumsum(np.random.default_rng(0).normal(0, 1e-3, len(SECONDS))), 3)


@pytest.mark.parametrize("size_hz", [-0.12, 0.12])
def test_a_trip_that_stays_inside_the_band_is_found(size_hz):
    series = calm() + size_hz * (1 - np.exp(-AFTER / 3))
    assert find_trips(series).onset.tolist() == [pytest.approx(4000, abs=1)]


@pytest.mark.parametrize(
    "change_hz",
    [
        -0.3 * np.minimum(AFTER / 90, 1),
        0.15 * ((AFTER > 0) & (AFTER < 3)),
        np.where(AFTER == 0, 0, np.where(AFTER < 30, np.nan, -0.2)),
    ],
    ids=["drift", "spike", "gap"],
)
def test_what_is_slow_brief_or_hidden_is_no_trip(change_hz):
    assert len(find_trips(calm() + change_hz).onset) == 0


def test_the_2019_blackout_is_one_trip_from_the_lightning_strike(real_data):
    rows = pd.read_csv(real_data / "neso/f-2019-8.zip")
    (onset,) = find_trips(rows.f.to_numpy()).onset
    strike = pd.Timestamp("2019-08-09 15:52:33", tz="UTC")
    assert abs(pd.Timestamp(rows.dtm[onset]) - strike) <= pd.Timedelta(seconds=2)


def test_the_real_weeks_larger_trips_keep_their_times_in_steps_of_ten_millihertz(real_data):
    week_hz = pd.read_csv(real_data / "neso/fnew-2026-6.zip").f.to_numpy()
    larger = find_trips(week_hz, settings=TripSettings(min_size_hz=0.09)).onset
    coarse = find_trips(week_hz.round(2)).onset
    assert len(larger) > 10
    assert np.abs(larger[:, None] - coarse).min(axis=1).max() <= 3


def test_the_continental_days_cliffs_are_found_although_its_ambient_is_restless(real_data):
    day = pd.read_csv(real_data / "other-grids/continental-2022-09-17.csv.gz", parse_dates=["time"])
    onsets = find_trips(day.Hz.to_numpy(), settings=TripSettings(min_size_hz=0.025)).onset
    minutes = set(day.time[onsets].dt.round("min").dt.strftime("%H:%M"))
    # The day's three largest changes in 20 s, each at a market boundary.
    assert {"20:00", "20:30", "23:30"} <= minutes
    assert len(onsets) < 24
