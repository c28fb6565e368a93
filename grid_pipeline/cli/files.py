"""Commands that put files in the lake and take them out."""

from pathlib import Path
from typing import Any

import click

from grid_pipeline.cli.common import lake_option, open_lake

SOURCES = ("neso", "pmu", "labels", "images")


@click.command()
@click.argument("source", type=click.Choice(SOURCES))
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--site",
    help="The site's name, or a prefix for those in the file. For neso, the series to pick.",
)
@click.option("--timezone", help="The zone of times that have none, such as Europe/Helsinki.")
@click.option("--start", help="When second 0 was, for times counted in seconds.")
@click.option("--time-format", help="How times are spelled, such as '%d/%m/%Y %H:%M:%S'.")
@click.option("--time-column", help="The time column's name or number.")
@click.option("--frequency-column", help="The frequency column, or several: Cork,Derry.")
@click.option("--site-column", help="The site column's name or number.")
@click.option(
    "--channel",
    multiple=True,
    help="CHANNEL=COLUMN, such as active_mw=Line1.P, or status= for none. May be repeated.",
)
@click.option("--unit", help="hz (the default), mhz, hz-deviation or mhz-deviation.")
@click.option("--nominal", type=int, help="50 or 60: what a deviation is from.")
@click.option(
    "--rate", type=int, help="Rows a second, to place rows whose times are cut or bunched."
)
@lake_option
def add(source: Any, files: tuple[Path, ...], **options: Any) -> None:
    """Land files, or folders of them, after a quick look. `run` reads them in full."""
    open_lake().add(source, *files, say=click.echo, **options)
    click.echo("Next: grid-pipeline run")


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="[SOURCE] FILE...")
@lake_option
def remove(names: tuple[Any, ...]) -> None:
    """Withdraw landed files. Their rows leave the tables at the next run."""
    lake = open_lake()
    source = None
    if names[0] in SOURCES and len(names) > 1:
        source, names = names[0], names[1:]
    for name in names:
        click.echo(f"Withdrew {name}. Its bytes are kept at {lake.remove(name, source)}.")
    click.echo("Next: grid-pipeline run")
