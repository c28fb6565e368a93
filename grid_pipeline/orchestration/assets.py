"""Each step as a Dagster asset."""

import re
import sys
import time
import warnings
from typing import Any

import dagster as dg

from grid_pipeline.errors import Absent, GridError
from grid_pipeline.lake.build import Outcome, build
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.months import MONTH
from grid_pipeline.lake.plan import Verdict
from grid_pipeline.lake.step import Step
from grid_pipeline.lake.stored import Part
from grid_pipeline.orchestration.alerts import post_excursions
from grid_pipeline.orchestration.metadata import column_schema, materialisation, summary
from grid_pipeline.orchestration.names import DOWNLOAD, DOWNLOAD_TAG, LAUNCHER_TAG
from grid_pipeline.orchestration.resource import MONTHS, LakeResource, failing_clearly
from grid_pipeline.sources.downloading import download, missing_months
from grid_pipeline.steps.graph import graph, landed_months
from grid_pipeline.steps.landed import landed_files
from grid_pipeline.steps.neso.excursions import neso_events
from grid_pipeline.steps.neso.ingest import neso_raw
from grid_pipeline.steps.pmu.ingest import pmu_raw

BACKFILL_TAG = "dagster/backfill"
MONTHS_PRESENT = dg.AssetCheckSpec(
    "months_present",
    asset=landed_files.name,
    description="No NESO month is lacking, from the schedule's first month or the first landed.",
)


def months_present(lake: Lake) -> dict[str, Any]:
    missing = missing_months(lake)
    metadata = {"missing": dg.MetadataValue.text(", ".join(missing) or "none")}
    return {"check_name": MONTHS_PRESENT.name, "passed": not missing, "metadata": metadata}


def add_partitions(instance: dg.DagsterInstance, months: list[str]) -> None:
    instance.add_dynamic_partitions(str(MONTHS.name), months)


def _month(context: dg.AssetExecutionContext) -> str:
    if not re.fullmatch(MONTH, context.partition_key):
        raise GridError(f"The partition {context.partition_key!r} is not a month such as 2025-01.")
    return context.partition_key


def _report(context: dg.AssetExecutionContext, line: str) -> None:
    context.log.info(line)
    if context.run.tags.get(LAUNCHER_TAG) == "command":
        print(line, file=sys.stderr, flush=True)


@dg.asset(name=DOWNLOAD, group_name="neso", partitions_def=MONTHS, kinds={"python"})
def neso_download(context: dg.AssetExecutionContext, lake: LakeResource) -> dg.MaterializeResult:
    """The month's file from NESO's portal, if the lake has none or NESO has revised it.

    Supported by National Energy SO Open Data.
    """
    opened, tags = lake.open(), context.run.tags
    with failing_clearly(opened, f"{DOWNLOAD} {context.partition_key}"):
        month = _month(context)
        has_data = month in landed_months(opened)
        is_new_by_hand = not has_data and LAUNCHER_TAG not in tags
        state = "The month's files are landed, so the portal was not asked."
        if tags.get(DOWNLOAD_TAG) == "yes" or is_new_by_hand or _is_asked_for_by_name(context):
            try:
                state = download(opened, month)
            except Absent as absence:
                if not has_data:
                    raise
                state = str(absence)
            _report(context, f"{DOWNLOAD} {month}: {state}")
    return dg.MaterializeResult(metadata={"state": state})


def _dependencies(step: Step) -> list[str]:
    """The step's inputs. One that is built on demand brings its own, to keep the job in order."""
    inputs = [graph()[needed.name] for needed in step.inputs]
    on_demand = [each for each in inputs if (step.stage, each.stage) == ("train", "score")]
    behind = [n.name for each in on_demand for n in each.inputs if not graph()[n.name].is_monthly]
    reads_files = step in (neso_raw, pmu_raw) or step.name == "pmu_labels"
    outside = [DOWNLOAD] * (step is neso_raw) + [landed_files.name] * reads_files
    return list(dict.fromkeys([*(each.name for each in inputs), *behind, *outside]))


def _is_asked_for_by_name(context: dg.AssetExecutionContext) -> bool:
    """Whether a person chose this one asset in the UI. What cannot be built is then an error."""
    is_by_hand = not {LAUNCHER_TAG, BACKFILL_TAG} & context.run.tags.keys()
    return is_by_hand and len(context.run.asset_selection or ()) == 1


def _materialise(context: dg.AssetExecutionContext, lake: Lake, step: Step) -> dg.MaterializeResult:
    started = time.monotonic()
    what = f"{step.name} {context.partition_key}" if step.is_monthly else step.name
    if step.stage == "study" and BACKFILL_TAG in context.run.tags:
        reason = "Studies take hours, so a backfill leaves them out. Launch the `studies` job."
        return materialisation(step, [Outcome(Part(), Verdict("absent", reason), None)])
    with failing_clearly(lake, what):
        month = _month(context) if step.is_monthly else None
        outcomes = build(lake, step, month)
        is_held = any(outcome.stored for outcome in outcomes)
        if _is_asked_for_by_name(context) and not is_held:
            raise Absent(f"{what} cannot be built. {outcomes[0].verdict.reason}")
    if is_held or any(outcome.was_built for outcome in outcomes):
        _report(context, f"{what}: {summary(step, outcomes)} ({time.monotonic() - started:.1f} s)")
    result = materialisation(step, outcomes)
    if step is neso_events:
        post_excursions(lake, month)
    if step is landed_files:
        add_partitions(context.instance, landed_months(lake))
        present = dg.AssetCheckResult(**months_present(lake), severity=dg.AssetCheckSeverity.WARN)
        return result._replace(check_results=[*result.check_results, present])
    return result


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

    @dg.asset(
        name=step.name,
        description=step.description,
        group_name=step.group,
        deps=_dependencies(step),
        partitions_def=partitions,
        check_specs=checks + [MONTHS_PRESENT] * (step is landed_files),
        metadata=column_schema(step),
        kinds={"parquet" if step.table else "pytorch" if step.judge else str(step.output)},
    )
    def asset(context: dg.AssetExecutionContext, lake: LakeResource) -> dg.MaterializeResult:
        return _materialise(context, lake.open(), step)

    return asset


def all_assets() -> list[dg.AssetsDefinition]:
    return [neso_download, *map(to_asset, graph().values())]
