"""Dagster's home inside the lake, which keeps the history of `run` and `ui`."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from grid_pipeline.lake.layout import Lake


def enter(lake: Lake) -> Path:
    """Point this process and its children at the lake. A dagster.yaml already there is kept."""
    home = lake.root / "dagster"
    if not (home / "dagster.yaml").exists():
        with lake.writing(home / "dagster.yaml") as file:
            file.write(Path(__file__).with_name("dagster.yaml").read_bytes())
    os.environ |= {"GRID_LAKE": str(lake.root), "DAGSTER_HOME": str(home)}
    return home


def serve_ui(lake: Lake, port: int) -> NoReturn:
    """Become `dagster dev`: the web server and the daemon, on loopback."""
    os.chdir(enter(lake))
    arguments = ["dev", "-m", "grid_pipeline.definitions", "-h", "127.0.0.1", "-p", str(port)]
    # A script's background jobs ignore interrupts, and Dagster would then not stop when told to.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execv(sys.executable, [sys.executable, "-m", "dagster", *arguments])
