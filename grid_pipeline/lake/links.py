"""The explorer's addresses, for links in Dagster and in alerts."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, urlencode

import numpy as np

from grid_pipeline.lake.months import parse_time
from grid_pipeline.settings.explorer import ExplorerSettings
from grid_pipeline.settings.file import Settings

PORT_VARIABLE = "GRID_EXPLORER_PORT"
"""How `ui` tells Dagster's processes which port its explorer got."""


def explorer_url(root: Path, path: str = "/") -> str:
    settings = Settings(root / "settings.toml")[ExplorerSettings]
    port = settings.link_port or os.environ.get(PORT_VARIABLE) or settings.port
    return f"http://127.0.0.1:{port}{path}"


def event_path(time: object, site: str | None = None) -> str:
    """The page on the disturbance at a time, or on that moment if there is none."""
    return _path("/event", time=_text(time), site=site or ())


def timeline_path(start: object, end: object, sites: Sequence[str] = ()) -> str:
    """With no sites, it shows all. The slow series is `neso`."""
    return _path("/", start=_text(start), end=_text(end), site=sites)


def _text(time: object) -> str:
    return str(np.datetime_as_string(parse_time(time), "ms"))


def _path(page: str, **query: str | Sequence[str]) -> str:
    return f"{page}?{urlencode(query, doseq=True, safe=':')}"


def report_url(page: Path) -> str:
    """`page` lies in a lake's reports."""
    root = next(folder.parent for folder in page.parents if folder.name == "reports")
    return explorer_url(root, "/" + quote(page.relative_to(root).as_posix()))
