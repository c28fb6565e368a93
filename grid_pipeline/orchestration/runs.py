"""What Dagster's runs are doing: which are active, which have stopped, and which have died."""

import time
from contextlib import suppress
from datetime import UTC, datetime

import dagster as dg
from filelock import Timeout

from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.plan import Job
from grid_pipeline.lake.step import MONTHLY_STAGES
from grid_pipeline.orchestration.failures import post_failure
from grid_pipeline.orchestration.names import DOWNLOAD, JOBS, LOCKED_TAG
from grid_pipeline.orchestration.resource import life_lock
from grid_pipeline.steps.graph import graph

RETRY_AFTER_S = 3600
"""How long failed work is left alone, unless a file or a setting changes."""
RESUMING = "To resume it, re-execute that run or use `grid-pipeline run`."
RETRYING = "It is tried again within the hour, or when a file or setting changes."
DIED_TAG = "grid/died"
Status = dg.DagsterRunStatus
ACTIVE = [Status.QUEUED, Status.STARTING, Status.STARTED, Status.CANCELING]


def bury_dead_runs(instance: dg.DagsterInstance, lake: Lake) -> None:
    """Fail runs whose process was killed. Dagster would keep their places in the queue for ever."""
    alive = dg.RunsFilter(statuses=[Status.STARTED, Status.CANCELING], tags={LOCKED_TAG: "yes"})
    for run in instance.get_runs(alive):
        with suppress(Timeout), life_lock(lake, run.run_id).acquire(blocking=False):
            last = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records[0]
            if last.timestamp < time.time() - 10:  # a run lets go of its lock just before it ends
                instance.add_run_tags(run.run_id, {DIED_TAG: "yes"})
                instance.report_run_failed(run, "The run's process died.")
                post_failure(lake, run.job_name, "its process died.")


def _jobs_of(run: dg.DagsterRun) -> list[Job]:
    """The work that a run was launched to do."""
    names = [key.path[0] for key in run.asset_selection or ()]
    stages = [stage for stage, job in JOBS.items() if job == run.job_name]
    stages = stages or [
        "ingest" if name == DOWNLOAD else graph()[name].stage
        for name in names
        if name == DOWNLOAD or name in graph()
    ]
    month = run.tags.get("dagster/partition")
    return [
        (stage, month if stage in MONTHLY_STAGES else None)
        for stage in stages or (["train"] if run.job_name == "retrain" else JOBS)
        if stage != "study"
    ]


def running_jobs(instance: dg.DagsterInstance) -> set[Job]:
    return {
        job for run in instance.get_runs(dg.RunsFilter(statuses=ACTIVE)) for job in _jobs_of(run)
    }


def is_backfilling(instance: dg.DagsterInstance) -> bool:
    return any(each.status.value == "REQUESTED" for each in instance.get_backfills(limit=20))


def stopped_jobs(instance: dg.DagsterInstance, since: float) -> dict[Job, str]:
    """Jobs whose last run was cancelled, or failed lately, with what to tell the user of each."""
    # Dagster's times are in whole seconds.
    recent = dg.RunsFilter(created_after=datetime.fromtimestamp(since - 1, UTC))
    stopped: dict[Job, str] = {}
    deaths: list[Job] = []
    for record in instance.get_run_records(recent, ascending=True):
        run = record.dagster_run
        for job in _jobs_of(run):
            name = f"{JOBS[job[0]]} {job[1] or ''}".strip()
            stopped.pop(job, None)
            if run.status == Status.CANCELED:
                stopped[job] = f"{name} was cancelled. {RESUMING}"
            elif (
                run.is_failure and record.update_timestamp.timestamp() > time.time() - RETRY_AFTER_S
            ):
                if DIED_TAG in run.tags:
                    deaths.append(job)
                if DIED_TAG not in run.tags or deaths.count(job) >= 3:  # a kill is retried at once
                    stopped[job] = f"{name} failed. {RETRYING}"
    return stopped
