"""Dagster's home inside the lake, which keeps the history of `run` and `ui`."""

import atexit
import glob
import os
import shutil
import signal
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import NoReturn

from grid_pipeline.lake.layout import Lake


def enter(lake: Lake) -> Path:
    """Point Dagster, here and in child processes, at the lake. Its dagster.yaml is kept."""
    home = lake.root / "dagster"
    if not (home / "dagster.yaml").exists():
        with lake.writing(home / "dagster.yaml") as file:
            file.write(Path(__file__).with_name("dagster.yaml").read_bytes())
    if glob.escape(str(home)) != str(home):  # Dagster looks for its dagster.yaml by a pattern
        home = _plain_link(home)
    os.environ["DAGSTER_HOME"] = str(home)
    return home


@cache
def _plain_link(home: Path) -> Path:
    link = Path(tempfile.mkdtemp(prefix="grid-pipeline-")) / "dagster"
    link.symlink_to(home)
    atexit.register(shutil.rmtree, link.parent)
    return link


def serve_ui(root: Path, port: int) -> NoReturn:
    """Become `dagster dev`: the web server and the daemon, on loopback."""
    os.environ["GRID_LAKE"] = str(root.absolute())
    os.chdir(enter(Lake(root)))
    arguments = ["dev", "-m", "grid_pipeline.definitions", "-h", "127.0.0.1", "-p", str(port)]
    # A script's background jobs ignore interrupts, and Dagster would then not stop when told to.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execv(sys.executable, [sys.executable, "-m", "dagster", *arguments])
