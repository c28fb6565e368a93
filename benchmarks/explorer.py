"""How long the explorer takes to show each kind of view, in Chromium.

`python -m benchmarks.explorer FOLDER` first builds a lake there, unless there is one: a simulated
year of the slow series, and a month of ten simulated sites at 10 Hz with voltage and angle.
A number after the folder is the seconds to wait between starting the explorer and opening it.
"""

import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from playwright.sync_api import Page, sync_playwright

from benchmarks.processes import free_port, grid_pipeline, start, wait_until
from grid_pipeline import open_lake
from grid_pipeline.sources.simulator.files import write_neso
from grid_pipeline.sources.simulator.national import simulate_gb
from grid_pipeline.sources.simulator.sites import simulate_sites

DAY_S, REPEATS = 86_400, 5
SITES = [f"Site {letter}" for letter in "ABCDEFGHIJ"]
ALL = "".join(f"&site={site}" for site in SITES)
THREE = "&channel=frequency_hz&channel=voltage&channel=angle"
VIEWS = {
    "a year of the slow series": (365 * DAY_S, "&site=neso"),
    "a month of ten sites": (31 * DAY_S, ALL),
    "the same, three channels": (31 * DAY_S, ALL + THREE),
    "three days of ten sites": (3 * DAY_S, ALL),
    "80 minutes of ten sites, from samples": (4800, ALL),
    "the same, three channels ": (4800, ALL + THREE),
    "20 s of ten sites, every frame": (20, ALL),
}
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def build(root: Path) -> None:
    """Every day of the sites is one simulated day, which takes the same time to show."""
    lake = open_lake(root)
    series, _ = simulate_sites(SITES, DAY_S, seed=0, slot_s=1800)
    offsets = np.arange(31 * DAY_S * 10) * np.timedelta64(100, "ms")
    with tempfile.TemporaryDirectory(dir=root.parent) as name:
        year = write_neso(Path(name), simulate_gb(365 * DAY_S, seed=0), start="2023-01-01")
        lake.add("neso", *year)
        for site, frequency_hz in series.items():
            angle = (36 * np.nancumsum(frequency_hz - 50) + 180) % 360 - 180
            voltage = 230 + 10 * (frequency_hz - 50)
            day = {"frequency": frequency_hz.round(4), "voltage": voltage.round(2)}
            columns = {k: np.tile(v, 31) for k, v in (day | {"angle": angle.round(2)}).items()}
            path = Path(name, f"{site}.parquet")
            pq.write_table(
                pa.table({"time": np.datetime64("2023-01-01") + offsets} | columns), path
            )
            lake.add("pmu", path)
            path.unlink()
    for names in ("pmu_clean neso_clean", "pmu_overview neso_overview", "disturbance_sites"):
        cost = grid_pipeline(root, "run", *(f"--select={name}" for name in names.split()))
        print(f"Built {names} in {cost.seconds:.0f} s", flush=True)


def show(page: Page, seconds: int, choices: str, number: int) -> float:
    """From a change of address until the new view is painted. A short one crosses midnight."""
    half = np.timedelta64(seconds * 500, "ms")
    middle = np.datetime64("2023-01-10") + np.timedelta64(3 * number, "D")
    if seconds >= 31 * DAY_S:
        middle = np.datetime64("2023-01-01") + half + np.timedelta64(number, "h")
    query = f"?start={middle - half}&end={middle + half}{choices}"
    script = (
        f"async (query) => {{ history.pushState(null, '', query); await load(); await {PAINTED} }}"
    )
    started = time.perf_counter()
    page.evaluate(script, query)
    assert page.locator("#fault").is_hidden()
    return time.perf_counter() - started


def visit(page: Page, address: str) -> float:
    started = time.perf_counter()
    if not page.goto(address).ok:
        sys.exit(f"{address}: {page.text_content('.lead')} The lake may need a run.")
    page.wait_for_function("() => !document.querySelector('[aria-busy=true]')")
    page.evaluate(PAINTED)
    return time.perf_counter() - started


def report(what: str, seconds: list[float]) -> None:
    print(f"| {what.strip()} | {seconds[0]:.2f} | {np.median(seconds[1:]):.2f} |", flush=True)


def main(root: Path, wait_s: float) -> None:
    if not root.exists():
        build(root)
    url = f"http://127.0.0.1:{(port := free_port())}"
    with ExitStack() as stack:
        log = Path(stack.enter_context(tempfile.TemporaryDirectory()), "log")
        command = ("-m", "grid_pipeline", "explore", "--lake", root, "--port", port)
        start(stack, log, sys.executable, *command)
        driver = stack.enter_context(sync_playwright())
        # With a profile, as a user has: without one there is no cache for Plotly.
        page = driver.chromium.launch_persistent_context(
            log.with_name("profile"),
            executable_path=shutil.which("chromium"),
            viewport={"width": 1440, "height": 900},
        ).new_page()
        wait_until(lambda: url in log.read_text())
        time.sleep(wait_s)
        print("| view | first time, s | median of the next five, s |\n|---|---|---|")
        report(
            "opening the page, on the latest month", [visit(page, url) for _ in range(1 + REPEATS)]
        )
        for what, view in VIEWS.items():
            report(what, [show(page, *view, number) for number in range(1 + REPEATS)])
        for what, path in {
            "the list of disturbances, by size": "/disturbances?sort=magnitude",
            "the list of oscillations": "/oscillations",
        }.items():
            report(what, [visit(page, url + path) for _ in range(1 + REPEATS)])
        events = (f"{url}/event?time=2023-01-{20 + day}T12:00:00" for day in range(1 + REPEATS))
        report("an event's page", [visit(page, address) for address in events])


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), float(sys.argv[2]) if sys.argv[2:] else 0)
