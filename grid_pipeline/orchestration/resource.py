"""The lake as a Dagster resource."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import pyarrow as pa
from filelock import BaseFileLock
from pydantic import Field, PrivateAttr

from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake
from grid_pipeline.orchestration.failures import open_or_alert, post_failure, post_recovery
from grid_pipeline.orchestration.names import LAUNCHER_TAG, LOCKED_TAG
from grid_pipeline.parallel import at_most, cores, threads
from grid_pipeline.settings.operations import OperationSettings

MONTHS = dg.DynamicPartitionsDefinition(name="months")
"""The months that have landed data, or that a user or the schedule has asked for."""


def add_partitions(instance: dg.DagsterInstance, months: list[str]) -> None:
    instance.add_dynamic_partitions(str(MONTHS.name), months)


def broker_url() -> str | None:
    return os.environ.get("GRID_BROKER_URL")


def life_lock(lake: Lake, run_id: str) -> BaseFileLock:
    return lake.lock(lake.root / "runs" / run_id)


class LakeResource(dg.ConfigurableResource):
    """The Parquet lake. Its settings.toml holds all settings."""

    root: str = Field(description="The lake's folder, from GRID_LAKE.")
    _lake: Lake | None = PrivateAttr(None)

    @classmethod
    def from_environment(cls) -> LakeResource:
        return cls(root=str(Path(os.environ.get("GRID_LAKE") or "data_lake").absolute()))

    def open(self) -> Lake:
        return self._lake or Lake(self.root)

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[LakeResource]:
        if context.run is None or context.instance is None:
            yield self
            return
        self._lake = lake = open_or_alert(self.root)
        lake.sweep()
        tags = context.run.tags
        lake.is_patient = tags.get(LAUNCHER_TAG) == "sensor"
        most = lake.settings[OperationSettings].threads
        if "dagster/partition" in tags and tags.get(LAUNCHER_TAG) != "command":
            most = min(most, max(1, cores() // 2))  # two months run at once
        os.environ["GRID_DEVICE"] = lake.settings[OperationSettings].device
        with at_most(most):
            pa.set_cpu_count(threads())
            if broker_url():  # each step has its own worker, and none speaks for the run
                yield self
                return
            with life_lock(lake, context.run.run_id):
                context.instance.add_run_tags(context.run.run_id, {LOCKED_TAG: "yes"})
                yield self
            post_recovery(lake, context.run.job_name)  # if the last one's process died


@contextmanager
def failing_clearly(lake: Lake, what: str) -> Iterator[None]:
    """Send an alert of any failure, and turn those that a user can mend into one message."""
    try:
        yield
    except (GridError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError):
            message = f"{what}: {error}. The lake is unharmed: mend that and run again."
        post_failure(lake, what, message)
        raise dg.Failure(message, allow_retries=False) from None
    except Exception as error:
        post_failure(lake, what, repr(error))
        raise
    post_recovery(lake, what)
