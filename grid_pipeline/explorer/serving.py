"""Listening on loopback, alone or for as long as Dagster runs."""

import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import uvicorn

from grid_pipeline.errors import GridError
from grid_pipeline.lake.links import PORT_VARIABLE
from grid_pipeline.settings.explorer import ExplorerSettings
from grid_pipeline.settings.file import Settings


def usual_port(root: Path) -> int:
    return Settings(root / "settings.toml")[ExplorerSettings].port


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise GridError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). Name another with "
            "--port, or under [explorer] in settings.toml."
        ) from None


def server_for(root: Path) -> uvicorn.Server:
    from grid_pipeline.explorer.app import create_app, warm_up
    from grid_pipeline.explorer.watching import WatchedLake

    lake = WatchedLake(root)
    threading.Thread(target=warm_up, args=[lake], daemon=True).start()
    config = uvicorn.Config(
        create_app(lake),
        lifespan="off",
        ws="none",
        proxy_headers=False,
        log_level="warning",
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)


def start_beside(root: Path, dagster_port: int) -> None:
    """Start an explorer that ends when this process does, even after an exec or a kill.

    It takes the usual port or, if that is in use, any.
    """
    port = usual_port(root)
    try:
        listener = listen(0 if port == dagster_port else port)
    except GridError:
        listener = listen(0)
    with listener:
        port = listener.getsockname()[1]
    os.environ[PORT_VARIABLE] = str(port)
    near, far = os.pipe()
    command = ["explore", "--lake", str(root), "--port", str(port), "--until-input-ends"]
    subprocess.Popen([sys.executable, "-m", "grid_pipeline", *command], stdin=near)
    os.close(near)
    os.set_inheritable(far, True)


def exit_when_input_ends() -> None:
    def wait() -> None:
        while os.read(0, 1024):
            pass
        os._exit(0)  # the lake is safe under a kill

    threading.Thread(target=wait, daemon=True).start()
