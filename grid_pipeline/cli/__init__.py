"""The `grid-pipeline` command: it parses, calls and prints.

Commands import what they need when they run, so that `--help` is instant.
"""

import atexit
import gc
import os
import sys

import click

from grid_pipeline.cli import build, event, files, query, serve
from grid_pipeline.cli.common import ClearGroup, lake_option


def _spare_last_collection() -> None:
    if "triton" not in sys.modules:  # torch loads it for a GPU, and it lists what was not collected
        gc.freeze()


@click.group(cls=ClearGroup)
@click.version_option(package_name="grid-pipeline")
@lake_option
def main() -> None:
    """Find and explain disturbances in power-grid frequency."""
    # Importing Dagster and torch makes millions of lasting objects. Searching them for cycles again
    # and again, and once more at exit, would add a quarter to a short command.
    gc.set_threshold(100_000)
    atexit.register(_spare_last_collection)
    # NumPy and SciPy read it as they load. parallel.py says why they get one thread.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


for module in (files, build, query, event, serve):
    for value in vars(module).values():
        if isinstance(value, click.Command):
            main.add_command(value)
