"""Time and peak memory of the commands, from ten minutes of simulated data to years of it.

Name the parts to run: commands, ui, minute, backfill, pmu. With none, all are run.
GRID_SITES lists the numbers of PMU sites to try, by default 1,10.
"""

import os
import statistics
import sys
import tempfile
import time
import timeit
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import dagster as dg
import numpy as np

from benchmarks.processes import Cost, free_port, grid_pipeline, measure, start, wait_until
from grid_pipeline import open_lake
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.months import month_bounds, month_range
from grid_pipeline.sources.simulator.files import write_neso, write_pmu
from grid_pipeline.sources.simulator.national import simulate_gb
from grid_pipeline.sources.simulator.sites import simulate_sites

DAY_S = 86_400


def report(size: str, what: str, cost: Cost, count: int = 1) -> None:
    memory = f"{cost.peak_mb:,.0f}".replace("nan", "–")
    print(f"| {size} | {what} | {cost.seconds / count:.2f} | {memory} |", flush=True)


def neso_months(folder: Path, count: int) -> list[Path]:
    folder.mkdir()
    months = month_range("2020-01", "2024-12")[:count]
    lengths = [np.diff(month_bounds(month))[0] // np.timedelta64(1, "s") for month in months]
    return [
        write_neso(folder, simulate_gb(int(seconds), seed=seed), start=f"{month}-01")[0]
        for seed, (month, seconds) in enumerate(zip(months, lengths, strict=True))
    ]


def commands(scratch: Path) -> None:
    report("any", "`--help`", grid_pipeline(scratch, "--help"))
    report("any", "loading the definitions", measure("-c", "import grid_pipeline.definitions"))
    months = neso_months(scratch / "months", 10)
    short = write_neso(scratch, simulate_gb(600, seed=0), start="2020-01-10")
    for size, files in {"ten minutes": short, "a month": months[:1], "ten months": months}.items():
        lake = scratch / size
        report(size, "`add`", grid_pipeline(lake, "add", "neso", *files))
        report(
            size,
            "`run --select neso_events`",
            grid_pipeline(lake, "run", "--select", "neso_events"),
        )
        report(size, "`run`: the rest, with training and reports", grid_pipeline(lake, "run"))
        report(size, "`run` with nothing to do", grid_pipeline(lake, "run"))
        report(size, "`status`", grid_pipeline(lake, "status"))
        query = "SELECT month, min(frequency_hz) FROM neso_clean GROUP BY 1"
        report(size, "`sql`: each month's lowest", grid_pipeline(lake, "sql", query))
        if files is not short:
            report(size, "`similar`", grid_pipeline(lake, "similar", "2020-01-30 12:00"))
        report(size, "`event`", grid_pipeline(lake, "event", "2020-01-10 00:05"))
        from_python(size, lake)
        redraw(size, lake, "monthly_report", "classifier_report")


def from_python(size: str, root: Path) -> None:
    """In a process that has made its imports, as a notebook's has."""
    lake, day = open_lake(root), ("2020-01-10", "2020-01-11")
    calls = {
        "`samples` of a day": lambda: lake.samples(None, *day),
        "`disturbances`": lake.disturbances,
        "`status`": lake.status,
        "`run` with nothing to do": lake.run,
    }
    for name, call in calls.items():
        seconds = statistics.median(timeit.repeat(call, number=1, repeat=3))
        report(size, f"{name}, from Python", Cost(seconds, np.nan))


def redraw(size: str, lake: Path, *pages: str) -> None:
    for page in pages:
        for path in (*lake.glob(f"reports/{page}.html"), *lake.glob(f"reports/{page}/*")):
            path.unlink()
        report(size, f"`run --select {page}`", grid_pipeline(lake, "run", "--select", page))


def ui(scratch: Path) -> None:
    """With the models trained on three days, and kept by naming their month."""
    lake, port = Lake(scratch / "lake"), free_port()
    lake.change_setting("training", "months", ["2019-01"])
    days = write_neso(scratch, simulate_gb(3 * DAY_S, seed=0), start="2019-01-10")
    grid_pipeline(lake.root, "add", "neso", *days)
    grid_pipeline(lake.root, "run")
    (month,) = neso_months(scratch / "months", 1)
    with ExitStack() as stack:
        command = (sys.executable, "-m", "grid_pipeline", "ui", "--lake", lake.root)
        start(stack, scratch / "ui.log", *command, "--port", port)
        instance = stack.enter_context(dg.DagsterInstance.from_config(str(lake.root / "dagster")))
        wait_until(lambda: instance.all_instigator_state(), pause_s=1)
        grid_pipeline(lake.root, "add", "neso", month)
        landed = time.time()

        def finished(job: str) -> list[dg.RunRecord]:
            month, done = {"dagster/partition": "2020-01"}, [dg.DagsterRunStatus.SUCCESS]
            return instance.get_run_records(dg.RunsFilter(job_name=job, statuses=done, tags=month))

        def is_at_rest() -> bool:
            cursors = (state.instigator_data for state in instance.all_instigator_state())
            return any("The lake is current" in str(cursor) for cursor in cursors)

        wait_until(lambda: finished("score_month") and is_at_rest(), 600, 1)
        records = [*finished("ingest_month"), *finished("score_month"), *finished("report_month")]
        for record in sorted(records, key=lambda record: record.end_time):
            cost = Cost(record.end_time - record.create_timestamp.timestamp(), np.nan)
            report("a month", f"`{record.dagster_run.job_name}` in the UI, queued to done", cost)
        whole = Cost(record.end_time - landed, np.nan)
        report("a month", "from `add` to its report with scores, by the sensor", whole)


def minute(scratch: Path) -> None:
    """One more minute at noon of the last day, with every asset current before it."""
    seconds = 24 * DAY_S
    slow, site = simulate_gb(seconds, seed=0), simulate_sites(["A"], seconds, seed=0)[0]["A"]
    for source, series, rate in (("neso", slow, 1), ("pmu", site, 10)):
        for days in (1, 24):
            lake, noon = scratch / f"{source}-{days}", (days * DAY_S - DAY_S // 2) * rate
            # The models are trained on an earlier month, as in a lake that is past its first weeks.
            Lake(lake).change_setting("training", "months", ["2022-06"])
            land = partial(land_series, lake, source, Path(tempfile.mkdtemp(dir=scratch)))
            land(series[: DAY_S * rate], np.datetime64("2022-06-10T00:00"))
            land(series[:noon], np.datetime64("2023-01-01T00:00"))
            grid_pipeline(lake, "run")
            costs = []
            for first in noon + 60 * rate * np.arange(3):
                land(
                    series[first:][: 60 * rate],
                    np.datetime64("2023-01-01T00:00") + first // rate // 60,
                )
                costs.append(grid_pipeline(lake, "run"))
            median = sorted(costs, key=lambda cost: cost.seconds)[1]
            report(f"{days} day(s) of `{source}`", "`run` for one more minute", median)


def land_series(lake: Path, source: str, folder: Path, values: np.ndarray, first: object) -> None:
    if source == "neso":
        files = write_neso(folder, values, start=str(first))
    else:
        files = write_pmu(folder, {"A": values}, start=str(first))
    grid_pipeline(lake, "add", source, *files)


def backfill(scratch: Path) -> None:
    """The first month trains the models, so that the rest shows the cost of a month."""
    files = neso_months(scratch / "months", 60)
    for count in (6, 60):
        lake = scratch / str(count)
        grid_pipeline(lake, "add", "neso", files[0])
        grid_pipeline(lake, "run")
        grid_pipeline(lake, "add", "neso", *files[1:count])
        report(
            f"{count} months", "`run`, for each new month", grid_pipeline(lake, "run"), count - 1
        )
        report(f"{count} months", "`status`", grid_pipeline(lake, "status"))
        from_python(f"{count} months", lake)


def pmu(scratch: Path) -> None:
    month = simulate_sites(["A"], 31 * DAY_S, seed=0)[0]["A"]
    for sites in map(int, os.environ.get("GRID_SITES", "1,10").split(",")):
        lake, size = Lake(scratch / f"{sites} sites"), f"a month of {sites} PMU site(s)"
        (lake.landing / "pmu").mkdir(parents=True)
        for site in range(sites):
            series = {f"site {site}": np.roll(month, site * 1_000_003)}
            write_pmu(lake.landing / "pmu", series, start="2023-01-01")
        report(
            size,
            "`run --select pmu_events`",
            grid_pipeline(lake.root, "run", "--select", "pmu_events"),
        )
        report(size, "`run`: the rest, with training and reports", grid_pipeline(lake.root, "run"))
        redraw(size, lake.root, "monthly_report", "ssl_report", "review_page")
    (small := scratch / "small").mkdir()
    for number in range(1000):
        first = str(np.datetime64("2023-01-01T00:00") + 10 * number)
        (path,) = write_pmu(small, {"A": month[6000 * number :][:6000]}, start=first)[:1]
        path.rename(small / f"{number}.csv")
    lake, size = Lake(scratch / "many"), "1,000 ten-minute PMU files"
    report(size, "`add`", grid_pipeline(lake.root, "add", "pmu", small))
    report(
        size, "`run --select pmu_events`", grid_pipeline(lake.root, "run", "--select", "pmu_events")
    )
    report(size, "`status`", grid_pipeline(lake.root, "status"))


if __name__ == "__main__":
    print("| data | command | seconds | peak MB |\n|---|---|--:|--:|")
    os.environ["GRID_OFFLINE"] = "1"
    parts = {part.__name__: part for part in (commands, ui, minute, backfill, pmu)}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as name:
            parts[part](Path(name))
