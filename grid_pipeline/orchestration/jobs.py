"""One job for each stage, the retraining job, and the executor that runs them."""

import warnings
from typing import Any

import dagster as dg

from grid_pipeline.errors import Absent
from grid_pipeline.lake.checkpoints import retrain
from grid_pipeline.lake.step import Stage
from grid_pipeline.orchestration.names import DOWNLOAD, JOBS
from grid_pipeline.orchestration.resource import LakeResource, broker_url, failing_clearly
from grid_pipeline.steps.graph import graph

DESCRIPTIONS = {
    "land": "Read the landed files, and add their months as partitions.",
    "ingest": "A month from its files to clean series, windows, screens and events.",
    "train": "Train and evaluate the models that are missing, provisional or changed.",
    "score": "A month's scores, classes and report, from the stored models.",
    "publish": "The review page, and the index of all reports.",
    "study": "The long experiments. Select the ones you want: together they take hours.",
}


def _stage_job(stage: Stage) -> Any:
    names = [step.name for step in graph().values() if step.stage == stage]
    assets = dg.AssetSelection.assets(*names, *[DOWNLOAD] * (stage == "ingest"))
    return dg.define_asset_job(JOBS[stage], assets, description=DESCRIPTIONS[stage])


STAGE_JOBS = {stage: _stage_job(stage) for stage in JOBS}


class RetrainConfig(dg.Config):
    models: list[str] = []  # noqa: RUF012 (a Config copies its defaults)
    """Which to retrain: tctss_encoder, satssl_model, or by default both."""
    force: bool = False
    """Replace the current model even if the new one is worse."""


@dg.op
def retrain_models(
    context: dg.OpExecutionContext, config: RetrainConfig, lake: LakeResource
) -> None:
    opened, said = lake.open(), {}
    with failing_clearly(opened, "retrain"):
        models = [step for step in graph().values() if step.judge]
        absent = []
        for step in models:
            if step.name in config.models or not config.models:
                try:
                    said[step.name] = retrain(opened, step, is_forced=config.force)
                except Absent as absence:
                    absent.append(f"{step.name}: {absence}")
        if not said or (absent and config.models):
            raise Absent(" ".join(absent) or f"The models are {[step.name for step in models]}.")
    for name, outcome in said.items():
        context.log_event(dg.AssetObservation(name, metadata={"retraining": outcome}))


@dg.job(name="retrain")
def retrain_job() -> None:
    """Train new models on the months now in the lake, and keep each only if it is no worse."""
    retrain_models()


def executor() -> dg.ExecutorDefinition:
    """Steps run in the run's own process, or with GRID_BROKER_URL on Celery workers."""
    if not broker_url():
        return dg.in_process_executor
    from dagster_celery import celery_executor

    # dagster-celery declares its one task anew for each step, and Celery warns each time.
    warnings.filterwarnings("ignore", "Task name 'execute_plan' is already registered")
    return celery_executor.configured({"broker": broker_url(), "backend": broker_url()})
