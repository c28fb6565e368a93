"""The units in which assets are built, and what is known of the series in one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from grid_pipeline.lake.months import Time, month_bounds

MARGIN = np.timedelta64(3, "h")
"""How far a part may look into its neighbours."""


class Part(NamedTuple):
    """A share of an asset: a month or a day, perhaps of one site; a trial of a study; or all."""

    month: str | None = None
    site: str | None = None
    trial: BaseModel | None = None
    day: str | None = None

    def __str__(self) -> str:
        names = (self.day or self.month, self.site, self.trial)
        return " ".join(str(name) for name in names if name is not None)

    @property
    def bounds(self) -> tuple[Time, Time]:
        """The half-open span of its day, or else of its month."""
        if self.day:
            start = np.datetime64(self.day, "us")
            return start, start + np.timedelta64(1, "D")
        assert self.month is not None
        return month_bounds(self.month)


@dataclass
class Recording:
    """The series behind an output. A step inherits it from its first input, and may change it."""

    rate_hz: int = 0
    nominal_hz: float | None = None
    units: dict[str, str] = field(default_factory=dict)
    """The channels that it has besides frequency, each with its unit or an empty one."""
    is_neso: bool = False
    first_us: int = 0
    last_us: int = 0
    days: float = 0
    """How much of it has a value. Sites that record at once count once."""
    months: list[str] = field(default_factory=list)
    sample_step_s: float = 0
    """How far apart its samples are, if that is further than the slots of its grid."""
    has_interpolated: bool = False
    nominals_hz: list[float] = field(default_factory=list)
    """The nominal frequency of each grid, in an output that is made from every series."""

    @property
    def first(self) -> Time:
        return np.datetime64(self.first_us, "us")

    @property
    def last(self) -> Time:
        return np.datetime64(self.last_us, "us")

    @classmethod
    def joined(cls, parts: Sequence[tuple[Part, Recording]]) -> Recording:
        """Several days or sites as one. Where they differ, the longest says what it is."""
        held = [recording for _, recording in parts if recording.months]
        if not held:
            return cls()
        days: dict[str | None, float] = {}
        for part, recording in parts:
            days[part.day or part.month] = max(days.get(part.day or part.month, 0), recording.days)
        longest = max(held, key=lambda each: (each.nominal_hz is not None, each.days))
        return cls(
            longest.rate_hz,
            longest.nominal_hz,
            {name: unit for each in held for name, unit in each.units.items()},
            any(each.is_neso for each in held),
            min(each.first_us for each in held),
            max(each.last_us for each in held),
            sum(days.values()),
            sorted({month for each in held for month in each.months}),
            max(each.sample_step_s for each in held),
            any(each.has_interpolated for each in held),
            sorted({hz for each in held for hz in each.nominals_hz}),
        )
