"""How soon a trip is announced, when simulated PMU files are dropped each minute into a full month.

    python -m benchmarks.alert_latency FOLDER [--sites 3] [--trips 4]

The daemon is live and the settings are the defaults. The sites drop their files at different
seconds. The month is a file for each site and day, and its last day a file for each minute. It is
built in FOLDER, and used again by the next run.
"""

import argparse
import os
import shutil
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import dagster as dg
import numpy as np
import pandas as pd

from benchmarks.processes import free_port, grid_pipeline, start, wait_until
from grid_pipeline.lake.layout import Lake
from grid_pipeline.sources.simulator.sites import Simulation
from grid_pipeline_tests.portal import FakePortal

FIRST = pd.Timestamp("2023-01-01")
MINUTE, DAY = 600, 864_000
"""In frames."""
LIVE_FROM = 30 * DAY + 20 * 60 * MINUTE
MINUTES_A_TRIP = 3


def drop(lake: Lake, site: str, first: int, frequency_hz: np.ndarray) -> None:
    times = pd.date_range(FIRST + first * pd.Timedelta("100ms"), None, len(frequency_hz), "100ms")
    rows = pd.DataFrame({"site": site, "time": times, "frequency": frequency_hz.round(4)})
    path = lake.landing / f"pmu/{site}-{times[0]:%Y%m%d-%H%M}"
    if len(rows) > MINUTE:
        rows.to_parquet(path.with_suffix(".parquet"))
    else:
        rows.to_csv(path.with_suffix(".csv"), index=False)


def fill_month(lake: Lake, days: dict[str, np.ndarray]) -> None:
    (lake.landing / "pmu").mkdir(parents=True)
    for site, day in days.items():
        for first in range(0, 30 * DAY, DAY):
            drop(lake, site, first, day)
        for first in range(30 * DAY, LIVE_FROM, MINUTE):
            drop(lake, site, first, day[first % DAY :][:MINUTE])


def feed(lake: Lake, days: dict[str, np.ndarray], trips: int) -> dict[pd.Timestamp, float]:
    """Each trip's time, and when the first file that shows it was dropped."""
    first = 30 * DAY + MINUTE * len(list(lake.landing.glob("pmu/*.csv"))) // len(days)
    fall_hz = np.interp(np.arange(2 * MINUTE), [300, 380, 1100], [0, 0.3, 0])
    fall_hz = np.pad(fall_hz, ((MINUTES_A_TRIP - 2) * MINUTE, 0))
    dropped, began = {}, time.time()
    for minute in range(trips * MINUTES_A_TRIP):
        at = first + minute * MINUTE
        for number, (site, day) in enumerate(days.items()):
            time.sleep(max(0, began + 60 * (minute + number / len(days)) - time.time()))
            fall = fall_hz[minute % MINUTES_A_TRIP * MINUTE :][:MINUTE]
            drop(lake, site, at, day[at % DAY :][:MINUTE] - fall)
            if number == 0 and fall[0] == 0 and fall.any():
                dropped[FIRST + (at + 300) * pd.Timedelta("100ms")] = time.time()
    return dropped


class Heard(list):
    def append(self, post: dict) -> None:
        super().append(post | {"heard": time.time()})


def main(folder: Path, sites: int, trips: int) -> None:
    os.environ["GRID_OFFLINE"] = "1"
    lake = Lake(folder / f"{sites}-sites", is_simulated=True)
    days = Simulation([f"site{n}" for n in range(sites)], DAY // 10, seed=0).frequency_hz()
    for day in days.values():  # so that each day begins where the last one ended
        day -= np.linspace(0, day[-1] - day[0], DAY)
    if not lake.landing.exists():
        fill_month(lake, days)
    with ExitStack() as stack:
        hook = stack.enter_context(FakePortal())
        hook.posts = Heard()
        lake.change_setting("operations", "webhook_url", hook.url)
        shutil.rmtree(lake.root / "dagster", ignore_errors=True)  # runs that were cut off
        grid_pipeline(lake.root, "run")
        command = (sys.executable, "-m", "grid_pipeline", "ui", "--lake", lake.root)
        start(stack, folder / "ui.log", *command, "--port", free_port())
        instance = stack.enter_context(dg.DagsterInstance.from_config(str(lake.root / "dagster")))
        wait_until(lambda: instance.all_instigator_state(), pause_s=1)
        dropped = feed(lake, days, trips)
        time.sleep(60)
    print("| trip | alerts | seconds from the drop to the first |\n|---|--:|--:|")
    opened = [post for post in hook.posts if post["event"] == "disturbance"]
    for trip, at in dropped.items():
        heard = [
            post["heard"] - at
            for post in opened
            if abs(pd.Timestamp(post["start_time"]).tz_localize(None) - trip).total_seconds() < 30
        ]
        print(f"| {trip} | {len(heard)} | {min(heard, default=np.nan):.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sites", type=int, default=3)
    parser.add_argument("--trips", type=int, default=4)
    main(**vars(parser.parse_args()))
