"""Numbers, times and lengths as a page writes them."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

if TYPE_CHECKING:
    import pandas as pd

UNKNOWN = "–"
CLASS_NAMES = {"rise_fall": "Rise or fall"}


def number(value: float | None, digits: int = 3) -> str:
    if value is None or math.isnan(value):
        return UNKNOWN
    return f"{value:z,.{digits}f}".replace("-", "−")


def _with_unit(value: float | None, digits: int, unit: str, scale: float = 1) -> str:
    return UNKNOWN if value is None or math.isnan(value) else number(scale * value, digits) + unit


def hertz(value: float | None, digits: int = 3) -> str:
    return _with_unit(value, digits, " Hz")


def slope(hz_per_s: float | None) -> str:
    return _with_unit(hz_per_s, 3, " Hz/s")


def percent(share: float | None, digits: int = 0) -> str:
    return _with_unit(share, digits, "%", scale=100)


def millihertz(change_hz: float | None) -> str:
    size = _with_unit(change_hz, 0, " mHz", scale=1000)
    return f"+{size}" if change_hz and change_hz > 0 else size


def amplitude(amplitude_hz: float) -> str:
    return _with_unit(amplitude_hz, 0 if amplitude_hz > 0.02 else 1, " mHz", scale=1000)


def mean_and_sd(values: pd.Series, digits: int = 4) -> str:
    spread = f"\xa0±\xa0{values.std():.{digits}f}" if values.count() > 1 else ""
    return number(values.mean(), digits) + spread


def moment(time: datetime, *, with_year: bool = False) -> str:
    year = f" {time.year}" if with_year else ""
    return time.strftime(f"%a {time.day} %b{year}, %H:%M:%S")


def local_time(time: datetime, zone: str) -> str | None:
    """The clock time in the zone, unless it is UTC's."""
    local = time.astimezone(ZoneInfo(zone))
    if not local.utcoffset():
        return None
    return f"{local:%H:%M:%S %Z}" if local.day == time.day else f"{moment(local)} {local:%Z}"


def duration(seconds: float | None) -> str:
    """A length of time in words: `0.4 s`, `45 s`, `3 min 46 s`, `1 h 15 min`, `7.5 days`."""
    if seconds is None or math.isnan(seconds):
        return UNKNOWN
    whole = round(seconds)
    if whole < 60:
        return f"{round(seconds, 1):g} s"
    if whole < 3600:
        return f"{whole // 60} min {whole % 60} s".removesuffix(" 0 s")
    minutes = round(whole / 60)
    if minutes < 48 * 60:
        return f"{minutes // 60} h {minutes % 60} min".removesuffix(" 0 min")
    return f"{minutes / 1440:.1f} days".replace(".0 ", " ")


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def class_name(label: str) -> str:
    return CLASS_NAMES.get(label) or label.replace("_", " ").capitalize()


def dates(first: object, last: object) -> str:
    """`22 June 2026`, or `22 June 2026 to 28 June 2026`."""
    days = (datetime.fromisoformat(str(end)[:10]) for end in (first, last))
    return " to ".join(dict.fromkeys(f"{day.day} {day:%B %Y}" for day in days))


def month_name(month: str) -> str:
    return f"{datetime.strptime(month, '%Y-%m'):%B %Y}"


def month_names(months: Sequence[str]) -> str:
    """Some months in order, without implying that those between them are among them."""
    if len(months) <= 2:
        return " and ".join(map(month_name, months))
    return f"{len(months)} months from {month_name(months[0])} to {month_name(months[-1])}"
