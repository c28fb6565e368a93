"""Commands that build assets and manage models."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from grid_pipeline.cli.common import lake_option, lake_root, open_lake
from grid_pipeline.cli.interrupts import until_stopped
from grid_pipeline.errors import GridError

if TYPE_CHECKING:
    from grid_pipeline.api import GridLake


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
    _build(open_lake(), months, select, download)


def _build(
    lake: GridLake, months: str | None, select: tuple[str, ...], download: bool = False
) -> None:
    from grid_pipeline.cli.summaries import closing_lines
    from grid_pipeline.lake.months import parse_months

    until_stopped(lake.root, lambda: lake.run(months, select, download=download))
    click.echo("\n".join(closing_lines(lake.opened(), parse_months(months), select)))


@click.command()
@lake_option
def demo() -> None:
    """Simulate both sources and run the whole graph, offline, in a lake of its own."""
    from grid_pipeline.lake.layout import Lake
    from grid_pipeline.sources.landing.add import Adder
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
    _build(open_lake("demo_lake"), None, ())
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
    lake = Lake(lake_root())
    for setting, value in size.items():
        if value:
            lake.change_setting("study", setting, value)
    _build(open_lake(), None, (chosen.name,))


@click.command()
@click.argument("models", nargs=-1)
@click.option("--force", is_flag=True, help="Replace the current model even if the new is worse.")
@lake_option
def retrain(models: tuple[str, ...], force: bool) -> None:
    """Train new models, and keep each only if it is no worse on the latest data, held out."""
    lake = open_lake()
    until_stopped(lake.root, lambda: lake.retrain(*models, force=force))
    click.echo("Next: grid-pipeline run, which scores the months with any new model")


@click.command()
def worker() -> None:
    """Run one Celery worker for the broker at GRID_BROKER_URL. It needs the `cluster` extra."""
    from grid_pipeline.orchestration.worker import serve

    serve()


@click.command()
@lake_option
def models() -> None:
    """List each model's versions, with a star on those in use."""
    for each in open_lake().models():
        star, months = "*" if each["is_in_use"] else " ", each["months"]
        click.echo(
            f"{star} {each['version']}  {each['model']:15} made {each['made']}  "
            f"{each['days']:.1f} days of {months[0]} to {months[-1]}"
        )


@click.command()
@click.argument("version")
@lake_option
def restore(version: str) -> None:
    """Put an earlier version of a model back in use, by the start of its name in `models`."""
    click.echo(f"Restored {open_lake().restore(version)}. Next: grid-pipeline run")
