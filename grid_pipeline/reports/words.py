"""Numbers, times and lengths as a page writes them."""

import math

import numpy as np
import pandas as pd


def number(value: float | None, digits: int = 3) -> str:
    return "–" if value is None or math.isnan(value) else f"{value:,.{digits}f}"


def mean_and_sd(values: pd.Series, digits: int = 4) -> str:
    spread = f"\xa0±\xa0{values.std():.{digits}f}" if values.count() > 1 else ""
    return number(values.mean(), digits) + spread


def moment(time: pd.Timestamp) -> str:
    return f"{time:%a} {time.day} {time:%b, %H:%M:%S}"


def duration(seconds: float) -> str:
    """A length of time in words: `45 s`, `3 min 46 s`, `1 h 15 min`, `7.5 days`."""
    whole = int(np.round(seconds))
    if whole < 60:
        return f"{whole} s"
    if whole < 3600:
        return f"{whole // 60} min {whole % 60} s".removesuffix(" 0 s")
    minutes = round(whole / 60)
    if minutes < 48 * 60:
        return f"{minutes // 60} h {minutes % 60} min".removesuffix(" 0 min")
    return f"{minutes / 1440:.1f} days".replace(".0 ", " ")


def millihertz(change_hz: float) -> str:
    return "–" if np.isnan(change_hz) else f"{1000 * change_hz:+,.0f} mHz".replace("-", "−")


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def month_name(month: str) -> str:
    return f"{pd.Timestamp(month):%B %Y}"
