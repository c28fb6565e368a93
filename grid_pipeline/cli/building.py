"""Commands that build assets and manage models."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from grid_pipeline.cli.common import fail_if_any, lake_option, lake_root, open_lake
from grid_pipeline.errors import GridError

if TYPE_CHECKING:
    from grid_pipeline.lake.layout import Lake


@click.command()
@click.argument("months", required=False)
@click.option("--select", multiple=True, metavar="ASSET", help="Build only this and what it needs.")
@click.option("--download", is_flag=True, help="Ask the portal even for months that have files.")
@lake_option
def run(months: str | None, select: tuple[str, ...], download: bool) -> None:
    """Build what is missing or stale.

    MONTHS is 2025-01 or 2025-01:2025-06, and named months with no file are downloaded from NESO.
    With none, the months already landed are built.
    """
    from grid_pipeline.lake.months import parse_months

    _build(open_lake(), parse_months(months) if months else None, select, download)


def _build(
    lake: "Lake", months: list[str] | None, select: tuple[str, ...], download: bool = False
) -> None:
    from grid_pipeline.cli.summaries import closing_lines
    from grid_pipeline.orchestration import running

    fail_if_any(running.run(lake.root, months, select, download=download))
    lake.forget()
    click.echo("\n".join(closing_lines(lake, months, select)))


@click.command()
@lake_option
def demo() -> None:
    """Simulate both sources and run the whole graph, offline, in a lake of its own."""
    from grid_pipeline.lake.layout import Lake
    from grid_pipeline.sources.adding import Adder
    from grid_pipeline.sources.options import ReadOptions
    from grid_pipeline.sources.simulator.files import write_demo

    root = lake_root("demo_lake")
    if not (root / "lake.json").exists() and any(root.glob("landing/*/*")):
        raise GridError(f"{root} holds files of yours. Give the demo a new folder with --lake.")
    lake = Lake(root, is_simulated=True)
    if not lake.is_simulated:
        raise GridError(f"{root} is a lake for real data. Give the demo a new folder with --lake.")
    if not (lake.root / "settings.toml").exists():
        lake.change_setting("ssl_comparison", "seeds", 1)
        lake.change_setting("ssl_comparison", "label_fractions", [0.05, 0.5])
    with tempfile.TemporaryDirectory() as folder:
        simulated: dict[Any, list[Path]] = write_demo(Path(folder))
        for source, paths in simulated.items():
            with Adder(lake, source, ReadOptions()) as adder:
                for path in paths:
                    adder.add(path)
    _build(Lake(root), None, ())
    click.echo(f"The data is simulated. See the graph with: grid-pipeline ui --lake {root}")


@click.command()
@click.argument("name", required=False)
@click.option(
    "--preset",
    type=click.Choice(["tiny", "default", "paper"]),
    help="The studies' size.",
)
@click.option("--seeds", type=click.IntRange(1, 100), help="How many seeds. Only new ones are run.")
@lake_option
def study(name: str | None, **size: object) -> None:
    """Run one of the long experiments, or list them. A stopped study resumes.

    The options are saved in the lake's settings.toml.
    """
    from grid_pipeline.lake.layout import Lake
    from grid_pipeline.steps.graph import graph

    studies = {
        step.name.removeprefix("study_").replace("_", "-"): step
        for step in graph().values()
        if step.name.startswith("study_") and step.output == "page"
    }
    if name is None:
        for key, step in sorted(studies.items()):
            click.echo(f"{key:22}{step.description.splitlines()[0]}")
        return
    if (chosen := studies.get(name.replace("_", "-"))) is None:
        raise GridError(f"There is no study {name}. The studies are {', '.join(sorted(studies))}.")
    lake = open_lake()
    for setting, value in size.items():
        if value:
            lake.change_setting("study", setting, value)
    _build(Lake(lake.root), None, (chosen.name,))


@click.command()
@click.argument("models", nargs=-1, type=click.Choice(["tctss_encoder", "satssl_model"]))
@click.option("--force", is_flag=True, help="Replace the current model even if the new is worse.")
@lake_option
def retrain(models: tuple[str, ...], force: bool) -> None:
    """Train new models, and keep each only if it is no worse on the latest data, held out."""
    from grid_pipeline.orchestration import running
    from grid_pipeline.orchestration.launching import launch
    from grid_pipeline.steps.graph import default_steps

    root = open_lake().root
    running.run(root, None, [step.name for step in default_steps() if step.stage == "ingest"])
    config = {"retrain_models": {"config": {"models": list(models), "force": force}}}
    fail_if_any(launch(root, "retrain", None, [], config))
    click.echo("Next: grid-pipeline run, which scores the months with any new model")


@click.command()
def worker() -> None:
    """Run one Celery worker for the broker at GRID_BROKER_URL. It needs the `cluster` extra."""
    from grid_pipeline.orchestration.worker import serve

    serve()


@click.command()
@lake_option
def models() -> None:
    """List the checkpoints, with a star on those in use."""
    from grid_pipeline.lake.checkpoints import checkpoints
    from grid_pipeline.lake.files import read_stamp
    from grid_pipeline.lake.stored import Part
    from grid_pipeline.steps.graph import graph

    lake = open_lake()
    for step in (step for step in graph().values() if step.judge):
        current = read_stamp(step.path(lake, Part()))
        for stamp in checkpoints(lake, step):
            star, notes = "*" if current and current.digest == stamp.digest else " ", stamp.notes
            click.echo(
                f"{star} {stamp.digest}  {step.name:14} made {notes['made']}  "
                f"{notes['days']:.1f} days of {notes['months'][0]} to {notes['months'][-1]}"
            )


@click.command()
@click.argument("checkpoint")
@lake_option
def restore(checkpoint: str) -> None:
    """Put an earlier checkpoint back in use, by the start of its name in `models`."""
    from grid_pipeline.lake import checkpoints
    from grid_pipeline.steps.graph import graph

    lake = open_lake()
    matches = [
        (step, stamp)
        for step in graph().values()
        if step.judge
        for stamp in checkpoints.checkpoints(lake, step)
        if stamp.digest.startswith(checkpoint)
    ]
    if len(matches) != 1:
        raise GridError(
            f"{checkpoint} names {len(matches)} checkpoints. See `grid-pipeline models`."
        )
    checkpoints.restore(lake, *matches[0])
    click.echo(f"Restored {matches[0][0].name}. Next: grid-pipeline run")
