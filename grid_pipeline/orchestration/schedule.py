"""The schedule that takes NESO's new and revised months."""

import os
from collections.abc import Iterator

import dagster as dg

from grid_pipeline.errors import GridError
from grid_pipeline.orchestration.downloads import months_present
from grid_pipeline.orchestration.failures import open_or_alert, post_failure, post_recovery
from grid_pipeline.orchestration.jobs import STAGE_JOBS
from grid_pipeline.orchestration.names import DOWNLOAD_TAG, LAUNCHER_TAG
from grid_pipeline.orchestration.resource import LakeResource, add_partitions
from grid_pipeline.sources.portal.downloads import due_months
from grid_pipeline.steps.landed import landed_files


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
