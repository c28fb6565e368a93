"""Commands that look at the lake."""

import sys

import click

from grid_pipeline.cli.common import lake_option, open_lake


@click.command()
@click.argument("months", required=False)
@lake_option
def status(months: str | None) -> None:
    """Show each asset by month: current, stale and why, or absent."""
    from grid_pipeline.cli.summaries import status_lines
    from grid_pipeline.lake.months import parse_months

    click.echo("\n".join(status_lines(open_lake().opened(), parse_months(months))))


@click.command()
@click.argument("query")
@click.option("--csv", "as_csv", is_flag=True, help="Print every row, as CSV.")
@lake_option
def sql(query: str, as_csv: bool) -> None:
    """Query the lake with DuckDB. Each table is a view."""
    from grid_pipeline.lake.catalogue import write_csv

    with open_lake().query(query) as result:
        if result is not None and as_csv:
            write_csv(result, sys.stdout)
        elif result is not None:
            result.show(max_rows=100, max_width=None if sys.stdout.isatty() else 10_000)


@click.command()
@click.argument("time")
@click.option("--site", help="Look among PMU events, starting from this site's.")
@click.option("--count", default=5, show_default=True, type=click.IntRange(1, 50))
@click.option("--later", is_flag=True, help="Look at later events too.")
@lake_option
def similar(time: str, site: str | None, count: int, later: bool) -> None:
    """List the past events nearest, by embedding, to the one at TIME, and plot them."""
    from tabulate import tabulate

    from grid_pipeline.queries.similar import find_similar

    lake = open_lake().opened()
    found = find_similar(lake, time, site=site, count=count, include_later=later)
    click.echo(tabulate(found.rows(), "keys", disable_numparse=True))
    if not found.matches:
        click.echo("There is no earlier event. --later looks at later ones too.")
    if found.skipped_months:
        click.echo(f"Left out until the next run: {', '.join(found.skipped_months)}.")
    with lake.writing(lake.reports / "similar.png") as file:
        found.figure(lake).savefig(file, format="png", dpi=130)
    click.echo(f"Plot: {lake.reports / 'similar.png'}")
