"""A first `run` alone, beside one other busy process, and twice at once. The data is simulated."""

import re
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.processes import Cost, grid_pipeline, start
from grid_pipeline.sources.simulator.files import write_neso, write_pmu
from grid_pipeline.sources.simulator.national import simulate_gb
from grid_pipeline.sources.simulator.sites import simulate_sites

DAY_S = 86_400
SHORTEST_STEP_S = 1.0
"""A step's time is printed to a tenth of a second, so a shorter one has no telling ratio."""


def landed(scratch: Path, files: dict[str, list[Path]]) -> Path:
    lake = Path(tempfile.mkdtemp(dir=scratch))
    for source, paths in files.items():
        grid_pipeline(lake, "add", source, *paths)
    return lake


def step_seconds(cost: Cost) -> Counter[str]:
    seconds: Counter[str] = Counter()
    for name, taken in re.findall(r"^(\w+).*\(([\d.]+) s\)$", cost.output, re.MULTILINE):
        seconds[name] += float(taken)
    return seconds


def report(work: str, alone_s: float, shared_s: float) -> None:
    print(f"| {work} | {alone_s:.1f} | {shared_s:.1f} | {shared_s / alone_s:.2f} |", flush=True)


def main(scratch: Path) -> None:
    files = {
        "neso": write_neso(scratch, simulate_gb(14 * DAY_S, seed=0), start="2023-01-01"),
        "pmu": write_pmu(scratch, simulate_sites("AB", 2 * DAY_S, seed=0)[0], start="2023-01-01"),
    }
    new_lake = partial(landed, scratch, files)
    print("| work | alone, s | sharing, s | ratio |\n|---|--:|--:|--:|")
    alone = grid_pipeline(new_lake(), "run")
    lake = new_lake()
    with ExitStack() as stack:
        start(stack, scratch / "busy.log", sys.executable, "-c", "while True: pass")
        beside = grid_pipeline(lake, "run")
    report("the whole run, beside a busy process", alone.seconds, beside.seconds)
    shared = step_seconds(beside)
    for name, seconds in step_seconds(alone).most_common():
        if seconds >= SHORTEST_STEP_S:
            report(f"`{name}`", seconds, shared[name])
    lakes = [new_lake(), new_lake()]
    started = time.perf_counter()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda lake: grid_pipeline(lake, "run"), lakes))
    report("two runs, in turn and at once", 2 * alone.seconds, time.perf_counter() - started)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
