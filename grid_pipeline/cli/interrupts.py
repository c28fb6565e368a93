"""Ending a long command at once, when it is told to."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NoReturn

import click


def until_stopped(root: Path, work: Callable[[], object]) -> None:
    """The work gets a thread of its own, since on the main one Dagster would take the signals.

    The lake is safe under a kill, so nothing is waited for.
    """

    def stop(number: int, _: Any) -> NoReturn:
        try:
            for child in multiprocessing.active_children():
                child.kill()
            if launch := sys.modules.get("grid_pipeline.orchestration.launch"):
                launch.cancel_own_runs(root)
        finally:
            click.echo("Stopped. Run the command again to resume.", err=True)
            os._exit(128 + number)

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with ThreadPoolExecutor(1) as worker:
            worker.submit(work).result()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
