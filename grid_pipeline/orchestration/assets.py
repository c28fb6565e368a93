"""Each step as a Dagster asset."""

import time
import warnings
from collections.abc import Iterator
from typing import Any

import dagster as dg

from grid_pipeline.alerts.announce import announce
from grid_pipeline.alerts.rules import TABLES, URGENT
from grid_pipeline.errors import Absent, GridError
from grid_pipeline.lake.build import build
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.status import outcome
from grid_pipeline.lake.step import Step
from grid_pipeline.orchestration import metadata
from grid_pipeline.orchestration.context import (
    BACKFILL_TAG,
    Context,
    is_asked_for_by_name,
    is_by_hand,
    logging_progress,
    month_of_run,
    no_result,
    say,
)
from grid_pipeline.orchestration.downloads import MONTHS_PRESENT, months_present, neso_download
from grid_pipeline.orchestration.mirror import events
from grid_pipeline.orchestration.names import DOWNLOAD, LAUNCHER_TAG
from grid_pipeline.orchestration.resource import (
    MONTHS,
    LakeResource,
    add_partitions,
    failing_clearly,
)
from grid_pipeline.orchestration.scheduling import being_fed
from grid_pipeline.steps.graph import graph, landed_months
from grid_pipeline.steps.landed import landed_files


def tell_built(context: Context | dg.OpExecutionContext, lake: Lake) -> None:
    """Report the inputs that a step had to bring up to date, so that none is built unseen."""
    for name, month in dict.fromkeys(lake.built):
        found = outcome(lake, graph()[name], month)
        if found.stored and not found.verdict.is_due:
            told = events(context.instance, graph()[name], month, found, was_built=True)
            for event in told:
                context.log_event(event)
            said = told[0].metadata["state"].value
            say(context, f"{name} {month}: {said}" if month else f"{name}: {said}")
    lake.built.clear()


def _materialise(context: Context, lake: Lake, step: Step) -> Iterator[Any]:
    started, run = time.monotonic(), context.run
    selected = run.asset_selection or context.job_def.asset_layer.executable_asset_keys
    stages = {graph()[key.path[0]].stage for key in selected if key.path[0] != DOWNLOAD}
    if step.stage == "study" and (stages != {"study"} or BACKFILL_TAG in run.tags):
        yield no_result(
            context, "Studies take hours. Launch the `studies` job, or select only them."
        )
        return
    what = f"{step.name} {context.partition_key}" if step.is_monthly else step.name
    with failing_clearly(lake, what), logging_progress(context):
        month = month_of_run(context) if step.is_monthly else None
        if context.selected_asset_keys:  # or else only its checks were asked for
            build(lake, step, month)
        was_built = (step.name, month) in lake.built
        lake.built[:] = [each for each in lake.built if each != (step.name, month)]
        tell_built(context, lake)
        found = outcome(lake, step, month)
        if found.verdict.state == "failed":
            raise GridError(found.verdict.reason)
        if is_asked_for_by_name(context) and not found.stored:
            raise Absent(f"{what} cannot be built. {found.verdict.reason}")
    results = metadata.checks(step, found)
    if not found.stored or found.verdict.is_due:
        if context.selected_asset_keys:
            yield no_result(context, found.verdict.reason)
        return
    if step.name in TABLES.values() and run.tags.get(LAUNCHER_TAG) != "command":
        is_last = is_by_hand(context) or ("ingest", month) in being_fed(context.instance)
        announce(lake, [str(month)], holds_past=not is_last)
    if step is landed_files:
        add_partitions(context.instance, landed_months(lake))
        results.append(months_present(lake))
    if context.selected_asset_keys:
        figures = metadata.figures(step, found, was_built=was_built)
        say(context, f"{what}: {figures['state']} ({time.monotonic() - started:.1f} s)")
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
