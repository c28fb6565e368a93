"""Launching one Dagster run from the command line, with no daemon."""

import os
import sqlite3
from pathlib import Path
from typing import Any
from uuid import uuid4

import dagster as dg
from dagster._core.execution.plan.objects import ErrorSource
from sqlalchemy.exc import DatabaseError

from grid_pipeline.lake.layout import Lake
from grid_pipeline.orchestration.assets import own_checks
from grid_pipeline.orchestration.history import kept_open, open_instance
from grid_pipeline.orchestration.home import enter
from grid_pipeline.orchestration.names import (
    COMMAND_TAG,
    COMMAND_VARIABLE,
    DOWNLOAD,
    DOWNLOAD_TAG,
    LAUNCHER_TAG,
)
from grid_pipeline.orchestration.resource import LakeResource, add_partitions, broker_url
from grid_pipeline.orchestration.runs import bury_dead_runs


def launch(
    root: Path, job: str, month: str | None, assets: list[str], ops: dict[str, Any] | None = None
) -> list[str]:
    """Run some of a job's assets. Returns a message for each failure."""
    lake = Lake(root)
    home = enter(lake)
    try:
        return _launch(lake, home, job, month, assets, ops)
    except (DatabaseError, sqlite3.DatabaseError) as error:
        return [
            f"Dagster cannot write its history in {home}: {getattr(error, 'orig', error)}. If the "
            "disk is full, free some and run again. If the history is damaged, delete that folder: "
            "nothing will be recomputed."
        ]


def _launch(
    lake: Lake, home: Path, job: str, month: str | None, assets: list[str], ops: dict | None
) -> list[str]:
    with lake.lock(lake.root / "dagster"):  # two processes must not create the databases at once
        instance = open_instance(home)
    command = os.environ.setdefault(COMMAND_VARIABLE, uuid4().hex)
    tags = {
        LAUNCHER_TAG: "command",
        COMMAND_TAG: command,
        DOWNLOAD_TAG: "yes" if DOWNLOAD in assets else "no",
    }
    with instance, kept_open(instance):
        bury_dead_runs(instance, lake)
        if month:
            add_partitions(instance, [month])
            tags["dagster/partition"] = month
        config = dg.RunConfig(
            ops=ops or {},
            loggers={"console": {"config": {"log_level": "CRITICAL"}}},
            resources={"lake": LakeResource(root=str(lake.root))},
        ).to_config_dict()
        found = dg.build_reconstructable_job("grid_pipeline.definitions", "job_named", (job,))
        if assets:
            keys, checks = set(map(dg.AssetKey, assets)), set(own_checks(assets))
            found = found.get_subset(asset_selection=keys, asset_check_selection=checks)
        options: dict[str, Any] = {"run_config": config, "tags": tags}
        if broker_url():
            result: Any = dg.execute_job(found, instance, **options)
        else:
            result = found.get_definition().execute_in_process(
                instance=instance, raise_on_error=False, **options
            )
    failed = result.get_step_failure_events()
    if any(event.step_failure_data.error_source is ErrorSource.INTERRUPT for event in failed):
        raise KeyboardInterrupt
    for event in result.get_asset_observation_events():
        said = event.asset_observation_data.asset_observation
        print(f"{said.asset_key.to_user_string()}: {said.metadata['retraining'].value}")
    failures = [_message(event) for event in failed]
    if not failures and not result.success:
        return [f"The {job} run failed. See `grid-pipeline ui`."]
    return failures


def cancel_own_runs(root: Path) -> None:
    """Record that this command's runs were cancelled, just before its processes end."""
    own = dg.RunsFilter(tags={COMMAND_TAG: os.environ.get(COMMAND_VARIABLE, "")})
    with dg.DagsterInstance.from_config(str(enter(Lake(root)))) as instance:
        for run in instance.get_runs(own):
            if not run.is_finished:
                instance.report_run_canceled(run, "The command was stopped.")


def _message(event: dg.DagsterEvent) -> str:
    failure = event.step_failure_data
    if failure.user_failure_data:
        return str(failure.user_failure_data.description)
    error = failure.error and (failure.error.cause or failure.error)
    return f"{event.step_key} failed unexpectedly. {error and error.to_string()}"
