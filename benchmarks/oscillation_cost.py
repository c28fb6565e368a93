"""What oscillations and modes add to the way from PMU files to events, as whole processes.

python -m benchmarks.oscillation_cost FILE [FILE ...]
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import grid_pipeline, landed_lake

ADDED = ("pmu_oscillations", "pmu_oscillation_shapes", "pmu_modes", "pmu_spectrogram")


def main(*files):
    for names in (["pmu_events"], ["pmu_events", *ADDED]):
        with tempfile.TemporaryDirectory() as scratch:
            lake = landed_lake(Path(scratch), "pmu", [*map(Path, files)])
            before = os.times()
            cost = grid_pipeline(lake, "run", *(f"--select={name}" for name in names))
            cpu_s = sum(os.times()[2:4]) - sum(before[2:4])
        print(f"{cost.seconds:6.1f} s {cpu_s:6.1f} CPU s {cost.peak_mb:6.0f} MB  {' '.join(names)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
