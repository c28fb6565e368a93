"""UTC months, written 2025-01, and the times in them."""

import re
from datetime import UTC, datetime
from functools import cache

import numpy as np

from grid_pipeline.errors import GridError

Time = np.datetime64
MONTH = r"(?:19|20)\d\d-(?:0[1-9]|1[0-2])"


def month_of(time: Time) -> str:
    return str(time.astype("datetime64[M]"))


@cache
def shift_month(month: str, by: int) -> str:
    return str(np.datetime64(month, "M") + np.timedelta64(by, "M"))


@cache
def month_bounds(month: str) -> tuple[Time, Time]:
    """The half-open span of a month."""
    return np.datetime64(month, "us"), np.datetime64(shift_month(month, 1), "us")


def month_range(first: str, last: str) -> list[str]:
    return [str(month) for month in np.arange(first, shift_month(last, 1), dtype="datetime64[M]")]


def this_month() -> str:
    return month_of(np.datetime64("now"))


def parse_time(given: object) -> Time:
    """ISO text, or anything that prints as such. A time with no zone is UTC."""
    try:
        time = datetime.fromisoformat(str(given).strip().removesuffix(" UTC"))
    except ValueError:
        raise GridError(f"{given!r} is not a time. Write 2026-06-23T19:00:17, in UTC.") from None
    return np.datetime64(time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time, "us")


def parse_months(text: str | None) -> list[str] | None:
    """The months of `2025-01` or `2025-01:2025-06`. None stands for all."""
    if text is None:
        return None
    match = re.fullmatch(f"({MONTH})(?::({MONTH}))?", text)
    months = month_range(match[1], match[2] or match[1]) if match else []
    if not months:
        raise GridError(f"{text!r} names no months. Write 2025-01, or 2025-01:2025-06.")
    return months
