"""The sensors that keep the lake current and the UI true, and the schedule for NESO's months."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import dagster as dg
from filelock import Timeout

from grid_pipeline.alerts.announcing import announce
from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake, digest_of
from grid_pipeline.lake.plan import Job
from grid_pipeline.lake.status import next_work, outcome
from grid_pipeline.lake.step import MONTHLY_STAGES
from grid_pipeline.orchestration.alerts import open_or_alert, post_failure, post_recovery
from grid_pipeline.orchestration.assets import months_present, own_checks
from grid_pipeline.orchestration.history import kept_open
from grid_pipeline.orchestration.jobs import STAGE_JOBS
from grid_pipeline.orchestration.mirror import mirror
from grid_pipeline.orchestration.names import DOWNLOAD, DOWNLOAD_TAG, JOBS, LAUNCHER_TAG, LOCKED_TAG
from grid_pipeline.orchestration.resource import MONTHS, LakeResource, add_partitions, life_lock
from grid_pipeline.orchestration.turns import being_fed, choose_work
from grid_pipeline.sources.landing.folder import landed, still_arriving
from grid_pipeline.sources.options import SOURCES
from grid_pipeline.sources.portal.downloads import due_months
from grid_pipeline.steps.graph import default_steps, graph, landed_months
from grid_pipeline.steps.landed import landed_files

RETRY_AFTER_S = 3600
"""How long failed work is left alone, unless a file or a setting changes."""
LOOK_AGAIN_S = 300
"""How soon a change behind everyone's back, such as a deleted table, is noticed."""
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


def _running(instance: dg.DagsterInstance) -> set[Job]:
    return {
        job for run in instance.get_runs(dg.RunsFilter(statuses=ACTIVE)) for job in _jobs_of(run)
    }


def _is_backfilling(instance: dg.DagsterInstance) -> bool:
    return any(each.status.value == "REQUESTED" for each in instance.get_backfills(limit=20))


def _sort_partitions(instance: dg.DagsterInstance) -> None:
    """Dagster lists months as they were added, so a range in the UI could skip a late arrival.

    Each is absent for a moment, though its history stays, so call this only while no run is active.
    """
    months = instance.get_dynamic_partitions(str(MONTHS.name))
    for month in sorted(months) if months != sorted(months) else ():
        instance.delete_dynamic_partition(str(MONTHS.name), month)
        add_partitions(instance, [month])


def _stopped(instance: dg.DagsterInstance, since: float) -> dict[Job, str]:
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
                deaths += [job] if DIED_TAG in run.tags else []
                if DIED_TAG not in run.tags or deaths.count(job) >= 3:  # a kill is retried at once
                    stopped[job] = f"{name} failed. {RETRYING}"
    return stopped


def _originals(lake: Lake) -> str:
    """A digest of the settings and the landed files."""
    settings = lake.root / "settings.toml"
    files = [(f.name, f.digest, f.record.get("options")) for s in SOURCES for f in landed(lake, s)]
    return digest_of([sorted(map(str, files)), settings.exists() and settings.read_text("utf-8")])


def _moment(instance: dg.DagsterInstance, lake: Lake) -> str:
    """While this stays the same, there is no need to plan again."""
    last_event = instance.event_log_storage.get_maximum_record_id()
    last_run = [(run.run_id, run.status.value) for run in instance.get_runs(limit=5)]
    return digest_of([_originals(lake), last_event, last_run, time.time() // LOOK_AGAIN_S])


@dg.sensor(
    jobs=[job for stage, job in STAGE_JOBS.items() if stage != "study"],
    minimum_interval_seconds=5,
    default_status=dg.DefaultSensorStatus.RUNNING,
)
def keep_current(
    context: dg.SensorEvaluationContext, lake: LakeResource
) -> list[dg.RunRequest] | dg.SkipReason:
    """Builds whatever new files or changed settings have made stale. Measurements come first."""
    opened, instance = open_or_alert(lake.root), context.instance
    opened.is_patient = True
    bury_dead_runs(instance, opened)
    if _is_backfilling(instance):
        return _skip(opened, "Waiting for the backfill in progress.")
    last, moment = json.loads(context.cursor or "{}"), _moment(instance, opened)
    if last.get("moment") == moment:
        return _skip(opened, last["reason"])
    cursor: dict[str, Any] = {"originals": _originals(opened), "since": time.time()}
    if last.get("originals") == cursor["originals"]:
        cursor["since"] = last["since"]
    running, stopped = _running(instance), _stopped(instance, cursor["since"])
    work, months = choose_work(instance, opened, running, {*stopped}), landed_months(opened)
    add_partitions(instance, sorted({*months, *(month for _, month in work if month)}))
    if not running:
        _sort_partitions(instance)
    is_busy = any(stage == "ingest" for stage, _ in {*work, *running} - being_fed(instance))
    announce(opened, [] if is_busy else None)
    if work:
        context.update_cursor(json.dumps(cursor))
        return [_request(job, names, months[-1:]) for job, names in work.items()]
    reason = outcome(opened, landed_files, None).verdict.reason or "The lake is current."
    if running:
        reason = "Waiting for the runs in progress."
    elif stopped and next_work(opened, default_steps()):
        reason = " ".join(stopped.values())
    context.update_cursor(json.dumps(cursor | {"moment": moment, "reason": reason}))
    return _skip(opened, reason)


def _request(job: Job, names: list[str], newest: list[str]) -> dg.RunRequest:
    """The newest month's measurements go first. `up_to_date` is left to `observe_lake`."""
    stage, month = job
    priority = int(stage == "ingest" and month in newest)
    return dg.RunRequest(
        job_name=JOBS[stage],
        partition_key=month,
        asset_selection=[dg.AssetKey(name) for name in names],
        asset_check_keys=own_checks(names),
        tags={LAUNCHER_TAG: "sensor", "dagster/priority": str(priority)},
    )


def _skip(lake: Lake, reason: str) -> dg.SkipReason:
    """With nothing to launch, sites may still go silent and refused alerts fall due."""
    if arriving := still_arriving(lake):
        reason = f"{arriving[0].name} may still be being copied."
    return dg.SkipReason(" ".join([reason, *announce(lake, [])]))


@dg.sensor(minimum_interval_seconds=10, default_status=dg.DefaultSensorStatus.RUNNING)
def observe_lake(context: dg.SensorEvaluationContext, lake: LakeResource) -> dg.SkipReason:
    """Builds nothing. It shows what is stale and why, in each asset's check `up_to_date`."""
    opened, instance = open_or_alert(lake.root), context.instance
    if _running(instance) or _is_backfilling(instance):
        return dg.SkipReason("Waiting for the runs in progress.")
    moment = _moment(instance, opened)
    with kept_open(instance):
        if context.cursor != moment and mirror(instance, opened):
            context.update_cursor(moment)
    return dg.SkipReason("It only observes.")


@dg.schedule(
    job=STAGE_JOBS["ingest"],
    cron_schedule=os.environ.get("GRID_SCHEDULE", "17 */6 * * *"),
    execution_timezone="UTC",
)
def neso_monthly(
    context: dg.ScheduleEvaluationContext, lake: LakeResource
) -> Iterator[dg.RunRequest | dg.SkipReason]:
    """Takes each month that NESO has published or revised, back to `first_month` under [portal]."""
    opened = open_or_alert(lake.root)
    if opened.is_simulated:
        yield dg.SkipReason("This lake holds simulated data, so it takes none of NESO's.")
        return
    try:
        due = due_months(opened)
    except GridError as error:
        post_failure(opened, "neso_monthly", str(error))
        raise
    else:
        post_recovery(opened, "neso_monthly")
    finally:
        check = dg.AssetCheckEvaluation(dg.AssetKey(landed_files.name), **months_present(opened))
        context.instance.report_runless_asset_event(check)
    add_partitions(context.instance, [resource.month for resource in due])
    for resource in due:
        tags = {LAUNCHER_TAG: "schedule", DOWNLOAD_TAG: "yes"}
        yield dg.RunRequest(run_key=resource.month, partition_key=resource.month, tags=tags)
    if not due:
        yield dg.SkipReason("NESO has published nothing new.")
