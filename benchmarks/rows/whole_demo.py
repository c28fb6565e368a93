"""`run` with nothing to do."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.case import Case
from benchmarks.processes import grid_pipeline


def cases(scratch: Path) -> Iterator[Case]:
    def written() -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in scratch.glob("tables/**/*.parquet")}

    def again() -> tuple:
        cost = grid_pipeline(scratch, "run")
        return written(), cost

    def unchanged(after: dict, before: dict) -> None:
        assert after == before

    first = grid_pipeline(scratch, "demo")
    built = written()
    yield Case(
        work="`run` with nothing to do, on the demo lake",
        rival="its first run",
        target=20,
        ours=again,
        baseline=lambda: (built, first),
        agree=unchanged,
    )
