"""Time and peak memory of the commands, from ten minutes of simulated data to years of it.

Name the parts to run: commands, backfill, pmu. With none, all are run.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.processes import Cost, grid_pipeline, measure
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.months import month_bounds, month_range
from grid_pipeline.sources.simulator.files import write_neso, write_pmu
from grid_pipeline.sources.simulator.national import simulate_gb
from grid_pipeline.sources.simulator.sites import simulate_sites

DAY_S = 86_400


def report(size: str, what: str, cost: Cost, count: int = 1) -> None:
    print(f"| {size} | {what} | {cost.seconds / count:.2f} | {cost.peak_mb:,.0f} |", flush=True)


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


def pmu(scratch: Path) -> None:
    month = simulate_sites(["A"], 31 * DAY_S, seed=0)[0]["A"]
    for sites in (1, 10):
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
    (small := scratch / "small").mkdir()
    for number in range(1000):
        start = str(np.datetime64("2023-01-01T00:00") + 10 * number)
        (path,) = write_pmu(small, {"A": month[6000 * number :][:6000]}, start=start)[:1]
        path.rename(small / f"{number}.csv")
    lake, size = Lake(scratch / "many"), "1,000 ten-minute PMU files"
    report(size, "`add`", grid_pipeline(lake.root, "add", "pmu", small))
    report(
        size, "`run --select pmu_events`", grid_pipeline(lake.root, "run", "--select", "pmu_events")
    )
    report(size, "`status`", grid_pipeline(lake.root, "status"))


if __name__ == "__main__":
    print("| data | command | seconds | peak MB |\n|---|---|--:|--:|")
    for part in sys.argv[1:] or ["commands", "backfill", "pmu"]:
        with tempfile.TemporaryDirectory() as name:
            {"commands": commands, "backfill": backfill, "pmu": pmu}[part](Path(name))
