"""What all commands share: finding the lake, and failing with one message."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from grid_pipeline.errors import GridError

if TYPE_CHECKING:
    from grid_pipeline.api import GridLake


class ClearGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (GridError, OSError) as error:
            raise click.ClickException(str(error)) from None


def _remember(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path:
        context.meta["lake"] = path


lake_option = click.option(
    "--lake",
    type=click.Path(file_okay=False, path_type=Path),
    expose_value=False,
    callback=_remember,
    help="The lake's folder. Default: GRID_LAKE, or ./data_lake (./demo_lake for the demo).",
)


def lake_root(default: str = "data_lake") -> Path:
    return Path(
        click.get_current_context().meta.get("lake") or os.environ.get("GRID_LAKE") or default
    )


def open_lake(default: str = "data_lake") -> GridLake:
    from grid_pipeline.api import GridLake

    return GridLake(lake_root(default))
