"""What the sensor launches when files keep coming: measurements at once, and the rest in turn."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import dagster as dg

from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.plan import Job
from grid_pipeline.lake.status import next_work
from grid_pipeline.lake.step import Stage
from grid_pipeline.orchestration.names import JOBS
from grid_pipeline.sources.staging.cache import READ_SOURCES, parse_all, unread_files
from grid_pipeline.steps.graph import default_steps

Work = dict[Job, list[str]]

SMALL_BYTES, FEW_FILES = 10 << 20, 100
"""The sensor reads this much itself, in less time than a run takes to start."""
TURN = timedelta(minutes=5)
_FED_RUNS = 3


def read_small_files(lake: Lake) -> bool:
    """Returns whether every file has been read."""
    unread = [file for source in READ_SOURCES for file in unread_files(lake, source)]
    size = sum(file.record.get("bytes", 0) for file in unread)
    if unread and len(unread) <= FEW_FILES and size <= SMALL_BYTES:
        # Whatever goes wrong is left to `read_files`, which can wait and reports its failures.
        with suppress(Exception), lake.lock(lake.landing).acquire(blocking=False):
            for source in READ_SOURCES:
                parse_all(lake, source)
            return True
    return not unread


def _recent_runs(instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    return list(instance.get_runs(dg.RunsFilter(created_after=datetime.now(UTC) - TURN)))


def being_fed(instance: dg.DagsterInstance) -> set[Job]:
    """The ingest jobs that are launched again and again."""
    runs = (run for run in _recent_runs(instance) if run.job_name == JOBS["ingest"])
    counts = Counter(run.tags.get("dagster/partition") for run in runs)
    return {("ingest", month) for month, count in counts.items() if count >= _FED_RUNS}


def _work_of(lake: Lake, stage: Stage, held: Collection[Job]) -> Work:
    return next_work(lake, [step for step in default_steps() if step.stage == stage], held=held)


def choose_work(
    instance: dg.DagsterInstance, lake: Lake, running: set[Job], stopped: set[Job]
) -> Work:
    """`next_work`, except that a month that is never finished holds nothing up for long."""
    held = running | stopped
    if not read_small_files(lake):
        return _work_of(lake, "land", held)
    work, fed = _work_of(lake, "ingest", held), being_fed(instance) - stopped
    stages = {stage for stage, _ in running}
    if fed and stages - {"ingest", "train"}:
        return work  # or the next file would find both of Dagster's places taken
    if fed:
        served = {JOBS["ingest"], *(run.job_name for run in _recent_runs(instance))}
        for stage in (stage for stage, job in JOBS.items() if job not in served):
            if overdue := _work_of(lake, stage, (held | work.keys()) - fed):
                return work | overdue
    if work or fed & running:
        return work
    if "ingest" in stages:
        held.add(("land", None))  # with every file read, it would only compete for the cores
    return next_work(lake, default_steps(), held=held)
