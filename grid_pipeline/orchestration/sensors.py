"""The sensors that keep the lake current and the UI true."""

import json
import time
from typing import Any

import dagster as dg

from grid_pipeline.alerts.announce import announce
from grid_pipeline.lake.layout import Lake, digest_of
from grid_pipeline.lake.plan import Job
from grid_pipeline.lake.status import next_work, outcome
from grid_pipeline.orchestration.assets import own_checks
from grid_pipeline.orchestration.failures import open_or_alert
from grid_pipeline.orchestration.history import kept_open
from grid_pipeline.orchestration.jobs import STAGE_JOBS
from grid_pipeline.orchestration.mirror import mirror
from grid_pipeline.orchestration.names import JOBS, LAUNCHER_TAG
from grid_pipeline.orchestration.resource import MONTHS, LakeResource, add_partitions
from grid_pipeline.orchestration.runs import (
    bury_dead_runs,
    is_backfilling,
    running_jobs,
    stopped_jobs,
)
from grid_pipeline.orchestration.scheduling import being_fed, choose_work
from grid_pipeline.sources.landing.folder import landed, still_arriving
from grid_pipeline.sources.options import SOURCES
from grid_pipeline.steps.graph import default_steps, landed_months
from grid_pipeline.steps.landed import landed_files

LOOK_AGAIN_S = 300
"""How soon a change behind everyone's back, such as a deleted table, is noticed."""


def _sort_partitions(instance: dg.DagsterInstance) -> None:
    """Dagster lists months as they were added, so a range in the UI could skip a late arrival.

    Each is absent for a moment, though its history stays, so call this only while no run is active.
    """
    months = instance.get_dynamic_partitions(str(MONTHS.name))
    for month in sorted(months) if months != sorted(months) else ():
        instance.delete_dynamic_partition(str(MONTHS.name), month)
        add_partitions(instance, [month])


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
    minimum_interval_seconds=1,  # The daemon looks every 5 s, and would often find 5 not yet over.
    default_status=dg.DefaultSensorStatus.RUNNING,
)
def keep_current(
    context: dg.SensorEvaluationContext, lake: LakeResource
) -> list[dg.RunRequest] | dg.SkipReason:
    """Builds whatever new files or changed settings have made stale. Measurements come first."""
    opened, instance = open_or_alert(lake.root), context.instance
    opened.is_patient = True
    bury_dead_runs(instance, opened)
    if is_backfilling(instance):
        return _skip(opened, "Waiting for the backfill in progress.")
    last, moment = json.loads(context.cursor or "{}"), _moment(instance, opened)
    if last.get("moment") == moment:
        return _skip(opened, last["reason"])
    cursor: dict[str, Any] = {"originals": _originals(opened), "since": time.time()}
    if last.get("originals") == cursor["originals"]:
        cursor["since"] = last["since"]
    running, stopped = running_jobs(instance), stopped_jobs(instance, cursor["since"])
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
    if running_jobs(instance) or is_backfilling(instance):
        return dg.SkipReason("Waiting for the runs in progress.")
    moment = _moment(instance, opened)
    with kept_open(instance):
        if context.cursor != moment and mirror(instance, opened):
            context.update_cursor(moment)
    return dg.SkipReason("It only observes.")
