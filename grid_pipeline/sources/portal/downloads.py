"""Which of NESO's months the lake lacks or holds an old upload of, and fetching them."""

from datetime import UTC, datetime

import numpy as np

from grid_pipeline.durations import DAY
from grid_pipeline.errors import Absent, GridError
from grid_pipeline.lake.layout import Lake, read_json
from grid_pipeline.lake.months import month_of, month_range, shift_month, this_month
from grid_pipeline.settings.operations import PortalSettings
from grid_pipeline.sources.landing.add import Adder
from grid_pipeline.sources.landing.folder import landed
from grid_pipeline.sources.network import Offline
from grid_pipeline.sources.options import ReadOptions
from grid_pipeline.sources.portal.client import SCHEDULE_DEADLINE_S, Portal, Resource
from grid_pipeline.sources.staging.cache import (
    files_of,
    month_in_name,
    parse,
    parse_all,
    parsed_files,
)

OVERDUE = 21 * DAY
"""A month appears about 5 days after its end, and one in seven takes more than 14."""


def is_wanted(lake: Lake, resource: Resource) -> bool:
    """Whether the lake lacks the month, or holds it from before this upload."""
    files = files_of(lake, resource.month)
    if seen := [file.record["last_modified"] for file in files if "last_modified" in file.record]:
        return set(seen) != {resource.last_modified}
    now = datetime.now(UTC).timestamp()
    added = [datetime.fromtimestamp(file.record.get("added", now), UTC) for file in files]
    return all(resource.last_modified > time.isoformat() for time in added)


def download(lake: Lake, month: str) -> str:
    """Land the month's latest upload, unless the lake has it. Returns what happened."""
    if lake.is_simulated:
        raise Absent("This lake holds simulated data, so it takes none of NESO's. Use another.")
    portal = Portal(lake)
    parse_all(lake, "neso")
    by_hand = "Or land a copy with `grid-pipeline add neso FILE`."
    try:
        resource = portal.catalogue().get(month)
    except GridError as error:
        if files_of(lake, month):
            return f"Not checked for a revision. {error}"
        if isinstance(error, Offline):
            raise Absent(
                f"{month} is not landed. {error} Unset it to download. {by_hand}"
            ) from None
        raise GridError(f"{month}: {error}") from None
    if resource is None and not files_of(lake, month):
        raise Absent(f"NESO has not published {month}. A month takes 5 days or more. {by_hand}")
    with lake.lock(lake.landing / month):
        lake.forget()
        if resource is None or not is_wanted(lake, resource):
            return "The landed file is the latest."
        with lake.scratch(lake.landing / month) as path:
            portal.download(resource, path)
            with Adder(lake, "neso", ReadOptions()) as adder:
                new = adder.describe(
                    path, resource.name, url=resource.url, last_modified=resource.last_modified
                )
                if fault := parse(lake, new).error:
                    raise GridError(f"The download of {month} is not landed. {fault}")
                earlier = [
                    file
                    for file in landed(lake, "neso")
                    if "last_modified" in file.record and month_in_name(file.name) == month
                ]
                adder.land(new, earlier)
    return f"Downloaded {resource.name}, uploaded at {resource.last_modified}."


def first_month(lake: Lake) -> str | None:
    """How far back the schedule looks: as set, or as recorded when it first ran."""
    return lake.settings[PortalSettings].first_month or read_json(lake.root / "first_month.json")


def due_months(lake: Lake) -> list[Resource]:
    """Published months, from the first month on, that are new or revised."""
    if first_month(lake) is None:
        lake.write_json(lake.root / "first_month.json", shift_month(this_month(), -2))
    first = first_month(lake) or ""
    listed = sorted(Portal(lake).catalogue(SCHEDULE_DEADLINE_S).items())
    return [resource for month, resource in listed if month >= first and is_wanted(lake, resource)]


def missing_months(lake: Lake) -> list[str]:
    """NESO months that are overdue since the first month or, with none, lie between landed ones."""
    held = sorted(filter(None, {parsed.main_month for parsed in parsed_files(lake, "neso")}))
    if first := first_month(lake):
        due = shift_month(month_of(np.datetime64("today") - OVERDUE), -1)
        expected = month_range(first, max([due, *held]))
    else:
        expected = month_range(held[0], held[-1]) if held else []
    return [month for month in expected if month not in held]
