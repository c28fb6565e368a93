"""`run`: the stages in order, each as the Dagster runs that it needs and no others."""

import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.plan import parts
from grid_pipeline.lake.status import pending, survey
from grid_pipeline.lake.step import STAGES, Step
from grid_pipeline.orchestration.names import DOWNLOAD, JOBS
from grid_pipeline.settings.operations import OperationSettings
from grid_pipeline.sources.parsed import files_of
from grid_pipeline.steps.graph import default_steps, graph, with_inputs
from grid_pipeline.steps.landed import all_parsed

MONTHS_WORTH_A_POOL = 8
"""Each worker takes seconds to start, as long as a few months take."""


def run(
    root: Path,
    months: Sequence[str] | None = None,
    select: Sequence[str] = (),
    *,
    download: bool = False,
) -> list[str]:
    """Build what is missing or stale. Returns what failed: one month's failure stops no other."""
    if unknown := [name for name in select if name not in graph() and name != DOWNLOAD]:
        raise GridError(f"There is no asset {unknown[0]}. The assets are {', '.join(graph())}.")
    steps = with_inputs(select) if select else default_steps()
    lake = Lake(root)
    lake.sweep()
    wants_neso = DOWNLOAD in select or graph()["neso_raw"] in steps
    downloads = [m for m in months or () if wants_neso and _needs_portal(lake, m, download)]
    failures: list[str] = []
    with ExitStack() as stack:
        launcher = _Launcher(lake, stack)
        if downloads:  # all of them first, since a month's margins come from its neighbours' files
            failures += launcher.launch(JOBS["ingest"], {month: [DOWNLOAD] for month in downloads})
            lake.forget()
        for stage in STAGES:
            work = {m: list(names) for m, names in pending(lake, steps, stage, months).items()}
            for month in work if stage == "score" else ():
                # Training built some of these already, and Dagster has yet to hear of them.
                held = [s.name for s in steps if s.stage == stage and parts(lake, s, month)]
                work[month] = list({*work[month], *held})
            if work:
                failures += launcher.launch(JOBS[stage], work)
                lake.forget()
    failures += _faulty_files(lake, steps, months)
    named = [step for step in steps if step.name in select]
    return list(dict.fromkeys(failures or _unbuildable(lake, named, months)))


def _needs_portal(lake: Lake, month: str, is_asked: bool) -> bool:
    """A named month is downloaded if it has no file, and checked if it came from the portal."""
    if lake.is_simulated:
        return False
    files = files_of(lake, month)
    has_pmu = bool(parts(lake, graph()["pmu_raw"], month))
    is_from_portal = any("last_modified" in file.record for file in files)
    return is_asked or is_from_portal or not (files or has_pmu)


def _faulty_files(lake: Lake, steps: list[Step], months: Sequence[str] | None) -> list[str]:
    """The errors of files that these steps and months may have had to do without."""
    readers = {"neso": "neso_raw", "pmu": "pmu_raw", "labels": "pmu_labels"}
    return [
        parsed.error
        for parsed in all_parsed(lake)
        if parsed.error and graph()[readers[parsed.file.source]] in steps
        if not (months and parsed.notes["months"]) or {*months} & {*parsed.notes["months"]}
    ]


def _unbuildable(lake: Lake, named: list[Step], months: Sequence[str] | None) -> list[str]:
    return [
        f"{name} cannot be built. {next(iter(verdicts.values())).reason}"
        for name, verdicts in survey(lake, named, months).items()
        if all(verdict.state == "absent" for verdict in verdicts.values())
    ]


class _Launcher:
    """Launches runs here or, for many months, in a pool of processes that later stages reuse."""

    def __init__(self, lake: Lake, stack: ExitStack) -> None:
        self._lake, self._stack = lake, stack
        self._pool: ProcessPoolExecutor | None = None

    def launch(self, job: str, work: dict[str | None, list[str]]) -> list[str]:
        from grid_pipeline.orchestration.launching import launch  # Dagster takes a second to import

        workers = self._lake.settings[OperationSettings].parallel_months
        least = 2 if os.environ.get("GRID_BROKER_URL") else MONTHS_WORTH_A_POOL
        if self._pool is None and workers > 1 and len(work) >= least:
            threads = max(1, min(self._lake.threads, (os.cpu_count() or 1) // workers))
            pool = ProcessPoolExecutor(
                workers, multiprocessing.get_context("spawn"), _limit, (threads,)
            )
            self._pool = self._stack.enter_context(pool)
        each = self._pool.map if self._pool and len(work) > 1 else map
        results = each(partial(launch, self._lake.root, job), work, work.values())
        return [message for messages in results for message in messages]


def _limit(threads: int) -> None:
    os.environ["OMP_NUM_THREADS"] = str(threads)
