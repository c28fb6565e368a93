"""Times the pipeline beside what a user would run instead, and prints a Markdown table.

With no arguments every module in rows/ is run. Memory is read from Linux's /proc.
"""

import importlib
import pkgutil
import re
import statistics
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks import rows
from benchmarks.case import Case
from benchmarks.processes import Cost


def _memory_mb(field: str) -> float:
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def timed(work: Callable[[], Any]) -> tuple[Any, Cost]:
    """A result and its cost. Work in a process of its own ends its result with that one's cost."""
    Path("/proc/self/clear_refs").write_text("5")
    before, started = _memory_mb("VmRSS"), time.perf_counter()
    result = work()
    if isinstance(result, tuple) and isinstance(result[-1], Cost):
        return result[0], result[-1]
    return result, Cost(time.perf_counter() - started, _memory_mb("VmHWM") - before)


@cache
def flops_per_s(is_bf16: bool) -> float:
    import torch

    square = torch.randn(2048, 2048).to(torch.bfloat16 if is_bf16 else torch.float32)
    packed = square.to_mkldnn()  # oneDNN can be twice as fast as the default library
    ways = (lambda: square @ square, lambda: torch.nn.functional.linear(packed, packed))
    return 2 * 2048**3 / min(min(timeit.repeat(way, number=1, repeat=8)) for way in ways)


@cache
def bytes_per_s() -> float:
    import pyarrow as pa
    import pyarrow.csv

    text = pa.py_buffer(b"dtm,f\n" + b"2023-01-01 00:00:00,50.012\n" * 3_000_000)
    return len(text) / min(timeit.repeat(lambda: pyarrow.csv.read_csv(text), number=1, repeat=5))


def line(case: Case) -> str:
    ours, theirs = [], []
    for _ in range(case.repeats):
        ours.append(timed(case.ours))
        theirs.append(timed(case.baseline))
    case.agree(ours[-1][0], theirs[-1][0])
    sides = (ours, theirs)
    own, rival = (statistics.median(cost.seconds for _, cost in side) for side in sides)
    memory = " / ".join(f"{max(cost.peak_mb for _, cost in side):,.0f}" for side in sides)
    memory, limit, unit = memory.replace("nan", "–"), "", "s"
    if case.flops:
        limit = f"{case.flops / own / flops_per_s(case.is_bf16):.0%} of matrix rate"
    if case.text_bytes:
        limit = f"{case.text_bytes / own / bytes_per_s():.0%} of parse rate"
    if case.size:
        own, rival, unit, memory = case.size(ours[-1][0]), case.size(theirs[-1][0]), "B", ""
    target = f"{case.target:.2g}×" if case.target else ""
    if case.target and rival / own < case.target:
        target += ", missed"
    figures = f"{own:.3g} {unit} | {rival:.4g} {unit} | **{rival / own:.3g}×**"
    return f"| {case.work} | {case.rival} | {figures} | {target} | {memory} | {limit} |"


def main() -> None:
    print("| work | baseline | ours | its | ratio | target | peak MB, ours / its | limit |")
    print("|---|---|--:|--:|--:|---|--:|---|")
    for name in sys.argv[1:] or [module.name for module in pkgutil.iter_modules(rows.__path__)]:
        with tempfile.TemporaryDirectory() as scratch:
            for case in importlib.import_module(f"benchmarks.rows.{name}").cases(Path(scratch)):
                print(line(case), flush=True)


if __name__ == "__main__":
    main()
