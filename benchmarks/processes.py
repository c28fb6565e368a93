"""Running whole processes, and measuring them."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float
    output: str = ""


def measure(*command: object) -> Cost:
    """The wall time of a Python command, and the peak memory of its largest process."""
    # A small go-between, since a child's recorded peak starts at its parent's size.
    script = (
        "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:], stdout=2); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(code)"
    )
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        done = subprocess.run(
            [sys.executable, "-S", "-c", script, sys.executable, *map(str, command)],
            stdout=subprocess.PIPE,
            stderr=log,
            env=os.environ | {"GRID_OFFLINE": "1"},
        )
        log.seek(0)
        output = log.read()
    if done.returncode:
        sys.exit(output)
    return Cost(time.perf_counter() - started, int(done.stdout) / 1024, output)


def grid_pipeline(lake: Path, *arguments: object) -> Cost:
    return measure("-m", "grid_pipeline", "--lake", lake, *arguments)


def landed_lake(scratch: Path, source: str, files: list[Path]) -> Path:
    """A new lake in which these files lie as if dropped by hand."""
    root = Path(tempfile.mkdtemp(dir=scratch))
    (root / "landing" / source).mkdir(parents=True)
    for path in files:
        (root / "landing" / source / path.name).symlink_to(path.resolve())
    return root


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition: Callable[[], object], seconds: float = 300, pause_s: float = 0.1) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(pause_s)


def start(stack: ExitStack, log: Path, *command: object, **options) -> subprocess.Popen:
    """A process that is stopped, with its children, when the stack unwinds."""
    output = stack.enter_context(log.open("a"))
    process = subprocess.Popen(
        [*map(str, command)], stdout=output, stderr=output, start_new_session=True, **options
    )

    def stop() -> None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    stack.callback(stop)
    return process


def start_redis(stack: ExitStack, folder: Path) -> str:
    log, port = folder / "redis.log", free_port()
    start(
        stack, log, "redis-server", "--port", port, "--bind", "127.0.0.1", "--save", "", cwd=folder
    )
    wait_until(lambda: "Ready to accept" in log.read_text())
    return f"redis://127.0.0.1:{port}/0"
