"""Making Dagster's view agree with the lake, with no run and no build."""

import time
from collections.abc import Iterator
from typing import Any

import dagster as dg
from dagster._core.definitions import data_version as tags
from dagster_shared.record import replace
from sqlalchemy.exc import IntegrityError

from grid_pipeline.errors import first_few
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.status import Outcome, months_of, outcome
from grid_pipeline.lake.step import Step
from grid_pipeline.orchestration import metadata
from grid_pipeline.orchestration.resource import MONTHS, LakeResource, add_partitions
from grid_pipeline.steps.graph import default_steps, graph, landed_months

UP_TO_DATE, FAILED = "up_to_date", "FAILED"
Outcomes = dict[str | None, Outcome]


def _latest(instance: dg.DagsterInstance, name: str) -> dg.EventLogRecord | None:
    records = instance.get_asset_records([dg.AssetKey(name)])
    return records[0].asset_entry.last_materialization_record if records else None


def _tags(record: dg.EventLogRecord | None) -> dict[str, str]:
    event = record.asset_materialization if record else None
    return dict(event.tags or {}) if event else {}


def _provenance(instance: dg.DagsterInstance, step: Step) -> dict[str, str]:
    """What Dagster records of a step's code and inputs. Where that differs, it says "Unsynced"."""
    found = {tags.CODE_VERSION_TAG: step.code}
    for name in metadata.parents(step):
        key, record = dg.AssetKey(name), _latest(instance, name)
        version = _tags(record).get(tags.DATA_VERSION_TAG, tags.DEFAULT_DATA_VERSION.value)
        pointer = str(record.storage_id) if record else tags.NULL_EVENT_POINTER
        found[tags.get_input_event_pointer_tag(key)] = pointer
        found[tags.get_input_data_version_tag(key)] = version
    return found


def events(
    instance: dg.DagsterInstance,
    step: Step,
    month: str | None,
    found: Outcome,
    *,
    was_built: bool = False,
) -> list[Any]:
    """What a run of the step would report: its materialisation, and then its checks."""
    add_partitions(instance, [month] if month else [])
    key = dg.AssetKey(step.name)
    return [
        dg.AssetMaterialization(
            key,
            partition=month,
            metadata=metadata.figures(step, found, was_built=was_built),
            tags=_provenance(instance, step)
            | {tags.DATA_VERSION_TAG: metadata.data_version(found)},
        ),
        *(dg.AssetCheckEvaluation(key, partition=month, **c) for c in metadata.checks(step, found)),
    ]


def _report(instance: dg.DagsterInstance, event: Any) -> None:
    try:
        instance.report_runless_asset_event(event)
    except IntegrityError:  # outside a run, Dagster takes only one result of a check for a month
        instance.report_runless_asset_event(replace(event, partition=None))


def _outcomes(lake: Lake, step: Step) -> Outcomes:
    months: list[str | None] = [*months_of(lake, step)] if step.is_monthly else [None]
    return {month: outcome(lake, step, month) for month in months}


def _up_to_date(step: Step, outcomes: Outcomes) -> dict[str, Any] | None:
    """The check's result, or None for an asset that has nothing."""
    if not any(found.stored for found in outcomes.values()):
        return None
    due = [
        f"{month or step.name} is {found.verdict.state}: {found.verdict.reason}"
        for month, found in outcomes.items()
        if found.verdict.is_due
    ]
    words = first_few(due, 5, "; ") or "Nothing is stale."
    return {
        "asset_key": dg.AssetKey(step.name),
        "check_name": UP_TO_DATE,
        "passed": not due,
        "severity": dg.AssetCheckSeverity.WARN,
        "description": words,
        "metadata": {"state": dg.MetadataValue.text(words)},
    }


@dg.multi_asset_check(
    specs=[
        dg.AssetCheckSpec(UP_TO_DATE, asset=step.name, description="No part of it is stale.")
        for step in default_steps()
    ],
    can_subset=True,
)
def up_to_date(context: dg.AssetCheckExecutionContext, lake: LakeResource) -> Iterator[Any]:
    opened = Lake(lake.root)
    for key in context.selected_asset_check_keys:
        step = graph()[key.asset_key.path[0]]
        if result := _up_to_date(step, _outcomes(opened, step)):
            yield dg.AssetCheckResult(**result)


def _shown(instance: dg.DagsterInstance, step: Step, months: list[str]) -> dict[str | None, str]:
    """What the UI shows of each month: a data version, FAILED, or nothing that can be trusted."""
    key, storage = dg.AssetKey(step.name), instance.event_log_storage
    if step.is_monthly:
        kind = dg.DagsterEventType.ASSET_MATERIALIZATION
        told = storage.get_latest_tags_by_partition(key, kind, [tags.DATA_VERSION_TAG])
        statuses = instance.get_status_by_partition(key, months, MONTHS) or {}
        shown: dict[str | None, str] = dict.fromkeys(instance.get_materialized_partitions(key), "")
        shown |= {month: each[tags.DATA_VERSION_TAG] for month, each in told.items()}
        return shown | {month: FAILED for month, s in statuses.items() if s and s.value == FAILED}
    record = _latest(instance, step.name)
    planned = storage.get_latest_planned_materialization_info(key)
    if planned and (record is None or planned.storage_id > record.storage_id):
        run = instance.get_run_by_id(planned.run_id)
        if run and run.is_failure:
            return {None: FAILED}
    if record is None:
        return {}
    is_synced = _provenance(instance, step).items() <= _tags(record).items()
    return {None: _tags(record).get(tags.DATA_VERSION_TAG, "") if is_synced else ""}


def _needs_wiping(outcomes: Outcomes, shown: dict[str | None, str]) -> bool:
    """Whether the UI shows a month that is not there, and nothing true would be lost."""
    due = {month for month, found in outcomes.items() if found.verdict.is_due}
    held = {month for month, found in outcomes.items() if found.stored}
    rightly_red = {month for month in due if shown.get(month) == FAILED}
    return bool(shown.keys() - held) and not (rightly_red or due & held)


def _last_said(instance: dg.DagsterInstance, step: Step) -> str | None:
    key = dg.AssetCheckKey(dg.AssetKey(step.name), UP_TO_DATE)
    last = instance.event_log_storage.get_latest_asset_check_execution_by_key([key]).get(key)
    event = last.event.dagster_event if last and last.event else None
    return getattr(event.event_specific_data, "description", None) if event else None


def mirror(instance: dg.DagsterInstance, lake: Lake, seconds: float = 40) -> bool:
    """Returns whether it finished in the time that a sensor has."""
    deadline, months = time.monotonic() + seconds, landed_months(lake)
    add_partitions(instance, months)
    for step in graph().values():
        shown = _shown(instance, step, months)
        if step.stage == "study" and not shown:
            continue
        outcomes = _outcomes(lake, step)
        if _needs_wiping(outcomes, shown):  # Dagster cannot take back one month alone
            instance.wipe_assets([dg.AssetKey(step.name)])
            shown = {}
        for month, found in outcomes.items():
            is_told = shown.get(month) == metadata.data_version(found)
            if found.stored and not (found.verdict.is_due or is_told):
                for event in events(instance, step, month, found):
                    _report(instance, event)
            if time.monotonic() > deadline:
                return False
        result = _up_to_date(step, outcomes) if step.stage != "study" else None
        if result and result["description"] != _last_said(instance, step):
            instance.report_runless_asset_event(dg.AssetCheckEvaluation(**result))
    return True
