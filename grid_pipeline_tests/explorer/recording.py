"""Twelve minutes at two sites across a month's end, and three days of the slow series."""

import numpy as np
import pandas as pd

from grid_pipeline_tests.support import add, wander, write_series

START = pd.Timestamp("2025-01-31 23:55")
NORTH, ODD = "North", '=<b id="ran">%{y}, south'
FALL_S, SPIKE_S, GAP_S, SWING_S = 200, 60, (330, 342), (450, 690)


def frames(site):
    """Both see the fall and the swing. North, at 50 frames a second, also has the spike and gap."""
    rate_hz = 50 if site == NORTH else 10
    seconds = np.arange(720 * rate_hz) / rate_hz
    rng = np.random.default_rng(rate_hz)
    hz = 50 + rng.normal(0, 4e-4, len(seconds))
    hz -= 0.15 * (1 - np.exp(-np.clip(seconds - FALL_S, 0, None) / 3))
    hz += 0.02 * np.sin(2 * np.pi * 0.7 * seconds) * (np.digitize(seconds, SWING_S) == 1)
    time = START + pd.to_timedelta(np.arange(len(seconds)) * 1000 // rate_hz, "ms")
    rows = pd.DataFrame({"time": time, "frequency": hz.round(5)})
    if site != NORTH:
        return rows
    rows.loc[(seconds >= SPIKE_S) & (seconds < SPIKE_S + 0.2), "frequency"] += 0.08
    rows["voltage"] = rng.normal(230, 0.1, len(rows)).round(3)
    rows.loc[12_345, "voltage"] = 251.5
    return rows[np.digitize(seconds, GAP_S) != 1]


def land(lake, folder):
    for site in (NORTH, ODD):
        frames(site).to_csv(folder / "site.csv", index=False)
        add(lake, "pmu", folder / "site.csv", site=site)
    for day in ("2024-03-01", "2024-11-05", "2025-02-10"):
        hz = wander(7200, seed=int(day[-2:]))
        add(lake, "neso", write_series(folder / f"{day}.csv", f"{day} 12:00", hz))


def at(seconds):
    return (START + pd.Timedelta(seconds=seconds)).isoformat()
