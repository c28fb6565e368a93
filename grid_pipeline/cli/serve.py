"""Commands that serve the lake to a browser."""

from contextlib import suppress

import click

from grid_pipeline.cli.common import lake_option, open_lake


@click.command()
@click.option(
    "--port", type=click.IntRange(1, 65535), help="Default: `port` under [explorer], or 3001."
)
@click.option("--until-input-ends", is_flag=True, hidden=True)
@lake_option
def explore(port: int | None, until_input_ends: bool) -> None:
    """Look at any moment and any event in a browser, on this machine only."""
    from grid_pipeline.explorer import serving

    root = open_lake().root
    port = port or serving.usual_port(root)
    if until_input_ends:
        serving.exit_when_input_ends()
    with serving.listen(port) as listener:
        server = serving.server_for(root)
        click.echo(f"The explorer of {root} is at http://127.0.0.1:{port}")
        with suppress(KeyboardInterrupt):
            server.run([listener])


@click.command()
@click.option("--port", default=3000, show_default=True, type=click.IntRange(1, 65535))
@lake_option
def ui(port: int) -> None:
    """Start the Dagster UI, its daemon and the explorer, on this machine only."""
    from grid_pipeline.explorer.serving import start_beside
    from grid_pipeline.orchestration.home import serve_ui

    root = open_lake().root
    start_beside(root, dagster_port=port)
    serve_ui(root, port)
