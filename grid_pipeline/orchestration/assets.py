"""Each step as a Dagster asset."""

import re
import sys
import time
import warnings
from collections.abc import Iterator
from typing import Any

import dagster as dg
from dagster._core.definitions.source_asset import SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION

from grid_pipeline.alerts.announcing import announce
from grid_pipeline.alerts.rules import TABLES, URGENT
from grid_pipeline.errors import Absent, GridError
from grid_pipeline.lake.build import build
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.months import MONTH
from grid_pipeline.lake.status import outcome
from grid_pipeline.lake.step import Step
from grid_pipeline.orchestration import metadata
from grid_pipeline.orchestration.mirror import events
from grid_pipeline.orchestration.names import DOWNLOAD, DOWNLOAD_TAG, LAUNCHER_TAG
from grid_pipeline.orchestration.resource import (
    MONTHS,
    LakeResource,
    add_partitions,
    failing_clearly,
)
from grid_pipeline.orchestration.turns import being_fed
from grid_pipeline.sources.portal.downloads import download, missing_months
from grid_pipeline.sources.staging.cache import read_new_files
from grid_pipeline.steps.graph import graph, landed_months
from grid_pipeline.steps.landed import landed_files

BACKFILL_TAG = "dagster/backfill"
MONTHS_PRESENT = dg.AssetCheckSpec(
    "months_present",
    asset=landed_files.name,
    description="No NESO month is lacking, from the schedule's first month or the first landed.",
)
Context = dg.AssetExecutionContext


def months_present(lake: Lake) -> dict[str, Any]:
    missing = missing_months(lake)
    return {
        "check_name": MONTHS_PRESENT.name,
        "passed": not missing,
        "severity": dg.AssetCheckSeverity.WARN,
        "metadata": {"missing": dg.MetadataValue.text(", ".join(missing) or "none")},
    }


def _month(context: Context) -> str:
    if not re.fullmatch(MONTH, context.partition_key):
        raise GridError(f"The partition {context.partition_key!r} is not a month such as 2025-01.")
    return context.partition_key


def _say(context: Context | dg.OpExecutionContext, line: str) -> None:
    context.log.info(line)
    if context.run.tags.get(LAUNCHER_TAG) == "command":
        print(line, file=sys.stderr, flush=True)


def _is_by_hand(context: Context) -> bool:
    return not {LAUNCHER_TAG, BACKFILL_TAG} & context.run.tags.keys()


def _is_asked_for_by_name(context: Context) -> bool:
    """Whether a person chose this one asset in the UI. What cannot be built is then an error."""
    return _is_by_hand(context) and len(context.run.asset_selection or ()) == 1


def _nothing(context: Context, reason: str) -> Any:
    """No materialisation, so the asset stays missing. With no output, later steps would be skipped.

    An asset backfill would wait for ever, so it gets a result, with no row count and no check.
    """
    context.log.info(reason)
    if BACKFILL_TAG in context.run.tags and context.job_name.startswith("__ASSET_JOB"):
        return dg.MaterializeResult(metadata={"state": f"absent. {reason}"})
    name = context.assets_def.get_output_name_for_asset_key(context.asset_key)
    return dg.Output(None, name, {SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION: True})


@dg.asset(name=DOWNLOAD, group_name="neso", partitions_def=MONTHS, kinds={"python"})
def neso_download(context: Context, lake: LakeResource) -> Iterator[Any]:
    """The month's file from NESO's portal, if the lake has none or NESO has revised it.

    Supported by National Energy SO Open Data.
    """
    opened = lake.open()
    with failing_clearly(opened, f"{DOWNLOAD} {context.partition_key}"):
        result = _download(context, opened, _month(context))
    yield result


def _download(context: Context, lake: Lake, month: str) -> Any:
    read_new_files(lake)
    has_data, tags = month in landed_months(lake), context.run.tags
    is_new_by_hand = not has_data and LAUNCHER_TAG not in tags
    if not (tags.get(DOWNLOAD_TAG) == "yes" or is_new_by_hand or _is_asked_for_by_name(context)):
        return _nothing(context, "The month's files are landed, so the portal was not asked.")
    try:
        state = download(lake, month)
    except Absent as absence:
        if not has_data:
            raise
        _say(context, f"{DOWNLOAD} {month}: {absence}")
        return _nothing(context, str(absence))
    _say(context, f"{DOWNLOAD} {month}: {state}")
    return dg.MaterializeResult(metadata={"state": state})


def tell_built(context: Context | dg.OpExecutionContext, lake: Lake) -> None:
    """Report the inputs that a step had to bring up to date, so that none is built unseen."""
    for name, month in dict.fromkeys(lake.built):
        found = outcome(lake, graph()[name], month)
        if found.stored and not found.verdict.is_due:
            told = events(context.instance, graph()[name], month, found, was_built=True)
            for event in told:
                context.log_event(event)
            said = told[0].metadata["state"].value
            _say(context, f"{name} {month}: {said}" if month else f"{name}: {said}")
    lake.built.clear()


def _materialise(context: Context, lake: Lake, step: Step) -> Iterator[Any]:
    started, run = time.monotonic(), context.run
    selected = run.asset_selection or context.job_def.asset_layer.executable_asset_keys
    stages = {graph()[key.path[0]].stage for key in selected if key.path[0] != DOWNLOAD}
    if step.stage == "study" and (stages != {"study"} or BACKFILL_TAG in run.tags):
        yield _nothing(
            context, "Studies take hours. Launch the `studies` job, or select only them."
        )
        return
    what = f"{step.name} {context.partition_key}" if step.is_monthly else step.name
    with failing_clearly(lake, what):
        month = _month(context) if step.is_monthly else None
        if context.selected_asset_keys:  # or else only its checks were asked for
            build(lake, step, month)
        was_built = (step.name, month) in lake.built
        lake.built[:] = [each for each in lake.built if each != (step.name, month)]
        tell_built(context, lake)
        found = outcome(lake, step, month)
        if found.verdict.state == "failed":
            raise GridError(found.verdict.reason)
        if _is_asked_for_by_name(context) and not found.stored:
            raise Absent(f"{what} cannot be built. {found.verdict.reason}")
    results = metadata.checks(step, found)
    if not found.stored or found.verdict.is_due:
        if context.selected_asset_keys:
            yield _nothing(context, found.verdict.reason)
        return
    if step.name in TABLES.values() and run.tags.get(LAUNCHER_TAG) != "command":
        is_last = _is_by_hand(context) or ("ingest", month) in being_fed(context.instance)
        announce(lake, [str(month)], holds_past=not is_last)
    if step is landed_files:
        add_partitions(context.instance, landed_months(lake))
        results.append(months_present(lake))
    if context.selected_asset_keys:
        figures = metadata.figures(step, found, was_built=was_built)
        _say(context, f"{what}: {figures['state']} ({time.monotonic() - started:.1f} s)")
        version = dg.DataVersion(metadata.data_version(found))
        yield dg.MaterializeResult(metadata=figures, data_version=version)
    wanted = {key.name for key in context.selected_asset_check_keys}
    yield from (dg.AssetCheckResult(**each) for each in results if each["check_name"] in wanted)


def to_asset(step: Step) -> dg.AssetsDefinition:
    partitions = MONTHS if step.is_monthly else None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.PreviewWarning)  # checks by partition are in preview
        checks = [
            dg.AssetCheckSpec(
                c.name, asset=step.name, description=c.description, partitions_def=partitions
            )
            for c in step.checks
        ]
    spec = dg.AssetSpec(
        step.name,
        description=step.description,
        group_name=step.group,
        deps=metadata.parents(step),
        partitions_def=partitions,
        code_version=step.code,
        metadata=metadata.column_schema(step),
        kinds={"parquet" if step.table else str(step.output)},
    )
    if step is landed_files:
        checks.append(MONTHS_PRESENT)

    # Within a run, what the most urgent alerts read is built first.
    priority = sum(step in graph()[TABLES[rule]].lineage for rule in URGENT)

    # Only an asset that can be subset may leave its checks out, as one that is absent does.
    @dg.multi_asset(
        name=step.name,
        specs=[spec],
        check_specs=checks,
        can_subset=True,
        op_tags={"dagster/priority": str(priority)},
    )
    def asset(context: Context, lake: LakeResource) -> Iterator[Any]:
        yield from _materialise(context, lake.open(), step)

    return asset


def own_checks(names: list[str]) -> list[dg.AssetCheckKey]:
    """The assets' checks but `up_to_date`, which plans the whole lake and is the observer's."""
    steps = [graph()[name] for name in names if name != DOWNLOAD]
    keys = [dg.AssetCheckKey(dg.AssetKey(s.name), check.name) for s in steps for check in s.checks]
    return [*keys, MONTHS_PRESENT.key] if landed_files in steps else keys


def all_assets() -> list[dg.AssetsDefinition]:
    return [neso_download, *map(to_asset, graph().values())]
