"""What an asset asks of the run that it is in, and tells it."""

import re
import sys
from contextlib import AbstractContextManager
from typing import Any

import dagster as dg
from dagster._core.definitions.source_asset import SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION

from grid_pipeline.errors import GridError
from grid_pipeline.lake.months import MONTH
from grid_pipeline.orchestration.names import LAUNCHER_TAG
from grid_pipeline.progress import print_unless_terminal, reported_to

BACKFILL_TAG = "dagster/backfill"
Context = dg.AssetExecutionContext


def month_of_run(context: Context) -> str:
    if not re.fullmatch(MONTH, context.partition_key):
        raise GridError(f"The partition {context.partition_key!r} is not a month such as 2025-01.")
    return context.partition_key


def say(context: Context | dg.OpExecutionContext, line: str) -> None:
    context.log.info(line)
    if context.run.tags.get(LAUNCHER_TAG) == "command":
        print(line, file=sys.stderr, flush=True)


def is_by_hand(context: Context) -> bool:
    return not {LAUNCHER_TAG, BACKFILL_TAG} & context.run.tags.keys()


def is_asked_for_by_name(context: Context) -> bool:
    """Whether a person chose this one asset in the UI. What cannot be built is then an error."""
    return is_by_hand(context) and len(context.run.asset_selection or ()) == 1


def no_result(context: Context, reason: str) -> Any:
    """No materialisation, so the asset stays missing. With no output, later steps would be skipped.

    An asset backfill would wait for ever, so it gets a result, with no row count and no check.
    """
    context.log.info(reason)
    if BACKFILL_TAG in context.run.tags and context.job_name.startswith("__ASSET_JOB"):
        return dg.MaterializeResult(metadata={"state": f"absent. {reason}"})
    name = context.assets_def.get_output_name_for_asset_key(context.asset_key)
    return dg.Output(None, name, {SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION: True})


def logging_progress(context: Context | dg.OpExecutionContext) -> AbstractContextManager[None]:
    """Put a long step's progress in the run's log, and in a command's output."""

    def tell(line: str) -> None:
        context.log.info(line)
        if context.run.tags.get(LAUNCHER_TAG) == "command":
            print_unless_terminal(line)

    return reported_to(tell)
