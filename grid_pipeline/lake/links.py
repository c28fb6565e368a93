"""The explorer's addresses, for links in Dagster and in alerts."""

import os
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
    query = {"time": np.datetime_as_string(parse_time(time), "ms"), "site": site}
    return "/event?" + urlencode({key: value for key, value in query.items() if value}, safe=":")


def report_url(page: Path) -> str:
    """`page` lies in a lake's reports."""
    root = next(folder.parent for folder in page.parents if folder.name == "reports")
    return explorer_url(root, "/" + quote(page.relative_to(root).as_posix()))
