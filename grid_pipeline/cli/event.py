"""The command that writes a page on one moment."""

import click

from grid_pipeline.cli.common import lake_option, open_lake


@click.command()
@click.argument("time")
@click.option("--site", help="The site whose spectrogram and similar events are shown.")
@lake_option
def event(time: str, site: str | None) -> None:
    """Write a page on the disturbance at TIME, or on that moment, and a CSV of its samples."""
    found = open_lake().event(time, site)
    page, csv = found.write()
    click.echo(f"{found.title}\nPage: {page}\nSamples: {csv}")
