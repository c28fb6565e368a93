"""The asset that downloads a month from NESO, and the check that none is lacking."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from grid_pipeline.errors import Absent
from grid_pipeline.lake.layout import Lake
from grid_pipeline.orchestration.context import (
    Context,
    is_asked_for_by_name,
    logging_progress,
    month_of_run,
    no_result,
    say,
)
from grid_pipeline.orchestration.names import DOWNLOAD, DOWNLOAD_TAG, LAUNCHER_TAG
from grid_pipeline.orchestration.resource import (
    MONTHS,
    LakeResource,
    failing_clearly,
)
from grid_pipeline.sources.portal.downloads import download, missing_months
from grid_pipeline.sources.staging.cache import read_new_files
from grid_pipeline.steps.graph import landed_months
from grid_pipeline.steps.landed import landed_files

MONTHS_PRESENT = dg.AssetCheckSpec(
    "months_present",
    asset=landed_files.name,
    description="No NESO month is lacking, from the schedule's first month or the first landed.",
)


def months_present(lake: Lake) -> dict[str, Any]:
    missing = missing_months(lake)
    return {
        "check_name": MONTHS_PRESENT.name,
        "passed": not missing,
        "severity": dg.AssetCheckSeverity.WARN,
        "metadata": {"missing": dg.MetadataValue.text(", ".join(missing) or "none")},
    }


@dg.asset(name=DOWNLOAD, group_name="neso", partitions_def=MONTHS, kinds={"python"})
def neso_download(context: Context, lake: LakeResource) -> Iterator[Any]:
    """The month's file from NESO's portal, if the lake has none or NESO has revised it.

    Supported by National Energy SO Open Data.
    """
    opened = lake.open()
    with failing_clearly(opened, f"{DOWNLOAD} {context.partition_key}"), logging_progress(context):
        result = _download(context, opened, month_of_run(context))
    yield result


def _download(context: Context, lake: Lake, month: str) -> Any:
    read_new_files(lake)
    has_data, tags = month in landed_months(lake), context.run.tags
    is_new_by_hand = not has_data and LAUNCHER_TAG not in tags
    if not (tags.get(DOWNLOAD_TAG) == "yes" or is_new_by_hand or is_asked_for_by_name(context)):
        return no_result(context, "The month's files are landed, so the portal was not asked.")
    try:
        state = download(lake, month)
    except Absent as absence:
        if not has_data:
            raise
        say(context, f"{DOWNLOAD} {month}: {absence}")
        return no_result(context, str(absence))
    say(context, f"{DOWNLOAD} {month}: {state}")
    return dg.MaterializeResult(metadata={"state": state})
