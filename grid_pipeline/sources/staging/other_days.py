"""What cleaning a day must know of landed rows that lie beyond its margins."""

from dataclasses import dataclass

import numpy as np

from grid_pipeline.constants import DAY_US, SECOND_US
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.parts import Part
from grid_pipeline.lake.step import ExternalInput
from grid_pipeline.sources.staging.inputs import LandedRows


@dataclass(frozen=True)
class MonthSpan(ExternalInput):
    """Every day from a month's first landed row to its last, with that span's share of the day."""

    rows: LandedRows

    def _span(self, lake: Lake, month: str | None) -> list[int]:
        held = self.rows.holders(lake).get(str(month), {})
        ends = [held[min(held)], held[max(held)]] if held else []
        pieces = [p.pieces[n] for holders in ends for p, numbers in holders for n in numbers]
        return [min(p.first_us for p in pieces), max(p.last_us for p in pieces)] if held else []

    def parts(self, lake: Lake, month: str | None) -> set[Part]:
        spans = {m: self._span(lake, m) for m in ([month] if month else self.rows.holders(lake))}
        return {
            Part(each, day=str(np.datetime64(day, "D")))
            for each, span in spans.items()
            for day in (range(span[0] // DAY_US, span[1] // DAY_US + 1) if span else ())
        }

    def fetch(self, lake: Lake, part: Part) -> tuple[dict[str, str], list[int]]:
        span = lake.remember((self, part.month), lambda: self._span(lake, part.month))
        if span and part.day:
            start = int(part.bounds[0].astype(np.int64))
            span = [max(span[0], start), min(span[1], start + DAY_US - SECOND_US)]
        return {"its span": str(span)}, span


@dataclass(frozen=True)
class EarlierVoltage(ExternalInput):
    """For a day whose voltage is under `share` of the last that was not, that voltage. Else 0.

    So a live day depends on no other.
    """

    rows: LandedRows
    share: float

    def _low_days(self, lake: Lake) -> dict[Part, float]:
        months = self.rows.holders(lake).values()
        days = {part: held for month in months for part, held in month.items()}
        latest: dict[str | None, float] = {}
        low = {}
        for part in sorted(days, key=lambda part: str(part.day)):
            voltage = max(p.pieces[n].voltage for p, numbers in days[part] for n in numbers)
            if part.site in latest and voltage < self.share * latest[part.site]:
                low[part] = latest[part.site]
            elif voltage > 0:
                latest[part.site] = voltage
        return low

    def fetch(self, lake: Lake, part: Part) -> tuple[dict[str, str], float]:
        voltage = lake.remember(self, lambda: self._low_days(lake)).get(part, 0)
        return {"the site's earlier voltage": str(voltage)} if voltage else {}, voltage
