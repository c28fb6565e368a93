"""Find and explain disturbances in power-grid frequency."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from grid_pipeline.api import GridLake


def open_lake(path: Path | str | None = None) -> GridLake:
    """The lake at `path`, or else at GRID_LAKE or ./data_lake, as the command line sees it."""
    from grid_pipeline.api import GridLake  # so that `--help` need not import NumPy

    return GridLake(path)
