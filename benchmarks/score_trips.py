"""How many changes planted in a real 1 Hz series `neso_trips` lists: score_trips.py NESO_FILE."""

import sys

import numpy as np
import pandas as pd

from grid_pipeline.signals.screening.trips import find_trips

SECONDS, APART_S = np.arange(1500), 4000
FADE = np.clip((1500 - SECONDS) / 1200, 0, 1)
TRIPS = {f"trip of {hz} Hz": hz * (1 - np.exp(-SECONDS / 3)) for hz in (0.07, 0.1, 0.15, 0.3)}
DRIFTS = {
    f"drift of {hz} Hz in {s} s": hz * np.minimum(SECONDS / s, 1)
    for hz, s in ((0.15, 30), (0.2, 60), (0.3, 120))
}

if __name__ == "__main__":
    real_hz, rng = pd.read_csv(sys.argv[1]).f.to_numpy(), np.random.default_rng(0)
    for name, shape in (TRIPS | DRIFTS).items():
        count = len(real_hz) // APART_S - 1
        starts = 2000 + APART_S * np.arange(count) + rng.integers(0, 1000, count)
        series = real_hz.copy()
        for start in starts:
            series[start + SECONDS] += rng.choice([-1, 1]) * shape * FADE
        late_s = find_trips(series.round(3)).onset[:, None] - starts
        is_listed = ((late_s >= -10) & (late_s <= (15 if name in TRIPS else 120))).any(axis=0)
        print(f"{name}: {is_listed.mean():.0%} of {count}")
