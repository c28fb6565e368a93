"""The one HTTP client. With GRID_OFFLINE=1 it reaches this machine only."""

import os
from ipaddress import ip_address

import httpx

from grid_pipeline.errors import GridError


class Offline(GridError):
    """A request was not sent, because GRID_OFFLINE is set."""


def is_offline() -> bool:
    return os.environ.get("GRID_OFFLINE", "").lower() not in ("", "0", "false", "no")


def refuse_if_offline(request: httpx.Request) -> None:
    host = request.url.host
    try:
        is_local = host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        is_local = False
    if is_offline() and not is_local:
        raise Offline(f"GRID_OFFLINE is set, so {host} is not contacted.")


def client(timeout_s: float) -> httpx.Client:
    """The hook sees each hop of a redirect. Offline, no proxy is used either."""
    return httpx.Client(
        timeout=timeout_s,
        follow_redirects=True,
        trust_env=not is_offline(),
        headers={"User-Agent": "grid-pipeline"},
        event_hooks={"request": [refuse_if_offline]},
    )
