"""One job for each stage, the retraining job, and the executor that runs them."""

import warnings
from typing import Any

import dagster as dg

from grid_pipeline.errors import Absent
from grid_pipeline.lake.retrain import retrain
from grid_pipeline.lake.step import Stage
from grid_pipeline.orchestration.assets import tell_built
from grid_pipeline.orchestration.context import logging_progress
from grid_pipeline.orchestration.mirror import up_to_date
from grid_pipeline.orchestration.names import DOWNLOAD, JOBS
from grid_pipeline.orchestration.resource import LakeResource, broker_url, failing_clearly
from grid_pipeline.steps.graph import graph, trained_steps

DESCRIPTIONS = {
    "land": "Read the landed files, and add their months as partitions.",
    "ingest": "A month from its files to clean series, windows, screens and events.",
    "collate": "What spans all months and needs no model, such as the labels.",
    "report": "A month's disturbances and its report. It waits for no model.",
    "train": "Train and evaluate the models that are missing, provisional or changed.",
    "score": "A month's scores and classes from the stored models, and its report with them.",
    "publish": "The review page, and the index of all reports.",
    "study": "The long experiments. Select the ones you want: together they take hours.",
}


def _stage_job(stage: Stage) -> Any:
    stages = (stage, "report") if stage == "score" else (stage,)
    names = [step.name for step in graph().values() if step.stage in stages]
    if stage == "ingest":
        names.append(DOWNLOAD)
    assets = dg.AssetSelection.assets(*names) - dg.AssetSelection.checks(up_to_date)
    return dg.define_asset_job(JOBS[stage], assets, description=DESCRIPTIONS[stage])


STAGE_JOBS = {stage: _stage_job(stage) for stage in JOBS}


class RetrainConfig(dg.Config):
    models: list[str] = []  # noqa: RUF012 (a Config copies its defaults)
    """Which to retrain: names from `grid-pipeline models`, or by default all."""
    force: bool = False
    """Replace the current model even if the new one is worse."""


@dg.op
def retrain_models(
    context: dg.OpExecutionContext, config: RetrainConfig, lake: LakeResource
) -> None:
    opened, lacking = lake.open(), []
    with failing_clearly(opened, "retrain"), logging_progress(context):
        chosen = trained_steps(config.models)
        for step in chosen:
            try:
                said = retrain(opened, step, is_forced=config.force)
            except Absent as absence:
                said = f"skipped: {absence}"
                lacking.append(f"{step.name}: {absence}")
            context.log_event(dg.AssetObservation(step.name, metadata={"retraining": said}))
            tell_built(context, opened)
        if lacking and (config.models or len(lacking) == len(chosen)):
            raise Absent(" ".join(lacking))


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
