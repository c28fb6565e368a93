"""The Dagster code location. Loading it touches neither the lake nor the network."""

import dagster as dg

from grid_pipeline.orchestration.assets import all_assets
from grid_pipeline.orchestration.jobs import STAGE_JOBS, executor, retrain_job
from grid_pipeline.orchestration.mirror import up_to_date
from grid_pipeline.orchestration.resource import LakeResource
from grid_pipeline.orchestration.schedule import neso_monthly
from grid_pipeline.orchestration.sensors import keep_current, observe_lake

defs = dg.Definitions(
    assets=all_assets(),
    asset_checks=[up_to_date],
    jobs=[*STAGE_JOBS.values(), retrain_job],
    sensors=[keep_current, observe_lake],
    schedules=[neso_monthly],
    resources={"lake": LakeResource.from_environment()},
    executor=executor(),
)


def job_named(name: str) -> dg.JobDefinition:
    """How the command line and Celery's workers find a job."""
    return defs.resolve_job_def(name)
