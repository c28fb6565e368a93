"""`run`: the stages in order, each as the Dagster runs that it needs and no others."""

import os
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from grid_pipeline.alerts.announce import announce
from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.outputs import parts
from grid_pipeline.lake.plan import Job
from grid_pipeline.lake.status import next_work, survey
from grid_pipeline.lake.step import Step
from grid_pipeline.orchestration.failures import open_or_alert
from grid_pipeline.orchestration.names import COMMAND_VARIABLE, DOWNLOAD, JOBS
from grid_pipeline.parallel import cores, threads
from grid_pipeline.progress import print_unless_terminal, reported_to
from grid_pipeline.settings.operations import OperationSettings
from grid_pipeline.sources.staging.cache import files_of, read_new_files
from grid_pipeline.steps.graph import default_steps, graph, with_inputs
from grid_pipeline.steps.landed import all_parsed

TURNS = 4
"""A job comes round again when classes arrive, or files. A command must end even so."""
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
    steps = with_inputs(name for name in select if name != DOWNLOAD) if select else default_steps()
    lake = open_or_alert(root)
    lake.sweep()
    os.environ[COMMAND_VARIABLE] = uuid4().hex
    with reported_to(print_unless_terminal):
        read_new_files(lake)
    wants_neso = DOWNLOAD in select or graph()["neso_raw"] in steps
    downloads = [m for m in months or () if wants_neso and _needs_portal(lake, m, download)]
    failures: list[str] = []
    launched: Counter[Job] = Counter()
    with ExitStack() as stack:
        launcher = _Launcher(lake, stack)
        # All downloads come first, since a month's margins come from its neighbours' files.
        for messages in launcher.launch({("ingest", month): [DOWNLOAD] for month in downloads}):
            failures += messages
        while work := next_work(
            lake, steps, months, [j for j, n in launched.items() if n >= TURNS]
        ):
            if not any(stage in ("land", "ingest") for stage, _ in work):
                announce(lake)
            for job, messages in zip(work, launcher.launch(work), strict=True):
                launched[job] += TURNS if messages else 1
                failures += messages
    for refusal in announce(lake):
        print(refusal, file=sys.stderr)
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
        if not (months and parsed.meant_for) or parsed.meant_for in months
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
        self._pool: Any = None

    def launch(self, work: Mapping[Job, list[str]]) -> list[list[str]]:
        """The messages of each job's failures."""
        if not work:
            return []
        from grid_pipeline.orchestration.launch import launch  # Dagster takes a second to import

        workers = self._lake.settings[OperationSettings].parallel_months
        least = 2 if os.environ.get("GRID_BROKER_URL") else MONTHS_WORTH_A_POOL
        if self._pool is None and workers > 1 and len(work) >= least:
            # Unlike multiprocessing, it does not run the user's own script again in each worker.
            from loky import ProcessPoolExecutor

            # Ctrl-C is for the command, which then ends its workers.
            limits = {"OMP_NUM_THREADS": str(max(1, min(threads(), cores() // workers)))}
            pool = ProcessPoolExecutor(workers, initializer=os.setpgrp, env=limits)
            self._pool = self._stack.enter_context(pool)
        each = self._pool.map if self._pool and len(work) > 1 else map
        jobs, months = [JOBS[stage] for stage, _ in work], [month for _, month in work]
        results = list(each(partial(launch, self._lake.root), jobs, months, work.values()))
        self._lake.forget()
        return results
