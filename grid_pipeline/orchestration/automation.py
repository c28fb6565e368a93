"""The sensor that keeps the lake current, and the schedule that takes NESO's new months."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

import dagster as dg
from filelock import Timeout

from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake, digest_of
from grid_pipeline.lake.plan import Task
from grid_pipeline.lake.status import pending
from grid_pipeline.lake.stored import Part
from grid_pipeline.orchestration.alerts import post_excursions, post_failure
from grid_pipeline.orchestration.assets import add_partitions, months_present
from grid_pipeline.orchestration.jobs import STAGE_JOBS
from grid_pipeline.orchestration.names import DOWNLOAD_TAG, JOBS, LAUNCHER_TAG, LOCKED_TAG, WORK_TAG
from grid_pipeline.orchestration.resource import MONTHS, LakeResource, life_lock
from grid_pipeline.sources.downloading import due_months
from grid_pipeline.sources.landing import still_arriving
from grid_pipeline.steps.graph import default_steps, landed_months
from grid_pipeline.steps.landed import landed_files

RETRY_AFTER_S = 3600
"""How long failed or cancelled work is left alone, unless its files or settings change."""
DIED_TAG = "grid/died"
Status = dg.DagsterRunStatus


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


def _is_busy(instance: dg.DagsterInstance) -> bool:
    active = [Status.QUEUED, Status.STARTING, Status.STARTED]
    runs = instance.get_runs(dg.RunsFilter(statuses=active))
    backfills = instance.get_backfills(limit=20)
    return any(run.job_name != JOBS["study"] for run in runs) or any(
        backfill.status.value == "REQUESTED" for backfill in backfills
    )


def _sort_partitions(instance: dg.DagsterInstance) -> None:
    """Dagster lists months as they were added, so a range in the UI could skip a late arrival.

    Each is absent for a moment, though its history stays, so call this only while no run is active.
    """
    months = instance.get_dynamic_partitions(str(MONTHS.name))
    for month in sorted(months) if months != sorted(months) else ():
        instance.delete_dynamic_partition(str(MONTHS.name), month)
        add_partitions(instance, [month])


def _failed_lately(instance: dg.DagsterInstance, work: str) -> bool:
    """A killed run is tried again at once, but not over and over."""
    records = instance.get_run_records(dg.RunsFilter(tags={WORK_TAG: work}), limit=3)
    lately = [
        r.dagster_run
        for r in records
        if r.update_timestamp.timestamp() > time.time() - RETRY_AFTER_S
    ]
    if not lately or lately[0].is_success:
        return False
    return DIED_TAG not in lately[0].tags or sum(not run.is_success for run in lately) == 3


@dg.sensor(
    jobs=[job for stage, job in STAGE_JOBS.items() if stage != "study"],
    minimum_interval_seconds=5,
    default_status=dg.DefaultSensorStatus.RUNNING,
)
def keep_current(
    context: dg.SensorEvaluationContext, lake: LakeResource
) -> list[dg.RunRequest] | dg.SkipReason:
    """Builds whatever new files or changed settings have made stale, one stage at a time."""
    opened, instance = lake.open(), context.instance
    bury_dead_runs(instance, opened)
    if _is_busy(instance):
        return dg.SkipReason("Waiting for the runs in progress.")
    _sort_partitions(instance)
    if arriving := still_arriving(opened):
        return dg.SkipReason(f"{arriving[0].name} may still be being copied.")
    files = Task(opened, landed_files, Part())
    settings = opened.root / "settings.toml"
    state = [files.stored and files.stored.stamp.digest, settings.exists() and settings.read_text()]
    stuck = []
    for stage in ("land", "ingest", "train", "score", "publish"):
        if stage == "ingest":
            add_partitions(instance, landed_months(opened))
        requests = []
        for month, steps in pending(opened, default_steps(), stage).items():
            work = digest_of([month, steps, state])
            if _failed_lately(instance, work):
                stuck.append(f"{JOBS[stage]} {month or ''}".strip())
                continue
            add_partitions(instance, [month] if month else [])
            tags = {LAUNCHER_TAG: "sensor", WORK_TAG: work}
            requests.append(dg.RunRequest(job_name=JOBS[stage], partition_key=month, tags=tags))
        if requests:
            return requests
    post_excursions(opened)
    if stuck:
        return dg.SkipReason(
            f"These failed, and are tried again within the hour: {', '.join(stuck)}."
        )
    return dg.SkipReason(files.verdict().reason or "The lake is current.")


@dg.schedule(
    job=STAGE_JOBS["ingest"],
    cron_schedule=os.environ.get("GRID_SCHEDULE", "17 */6 * * *"),
    execution_timezone="UTC",
)
def neso_monthly(
    context: dg.ScheduleEvaluationContext, lake: LakeResource
) -> Iterator[dg.RunRequest | dg.SkipReason]:
    """Takes each month that NESO has published or revised, back to `first_month` under [portal]."""
    opened = lake.open()
    if opened.is_simulated:
        yield dg.SkipReason("This lake holds simulated data, so it takes none of NESO's.")
        return
    try:
        due = due_months(opened)
    except GridError as error:
        post_failure(opened, "neso_monthly", str(error))
        raise
    finally:
        check = dg.AssetCheckEvaluation(dg.AssetKey(landed_files.name), **months_present(opened))
        context.instance.report_runless_asset_event(check)
    add_partitions(context.instance, [resource.month for resource in due])
    for resource in due:
        tags = {LAUNCHER_TAG: "schedule", DOWNLOAD_TAG: "yes"}
        yield dg.RunRequest(run_key=resource.month, partition_key=resource.month, tags=tags)
    if not due:
        yield dg.SkipReason("NESO has published nothing new.")
