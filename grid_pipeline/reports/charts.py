"""Charts that the browser lays out: marks in a stretching SVG, and labels as the page's own text.

So they can be read on a phone and follow the page's theme. One takes 1.4 ms, where matplotlib takes
50 ms after 0.36 s of imports, and the monthly report draws some twenty for each new minute of data.
The macro `chart` in parts.html writes one. A colour is the name of a variable in style.css.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from grid_pipeline.arrays import Floats
from grid_pipeline.reports.words import dates
from grid_pipeline.signals.spans import find_spans
from grid_pipeline.signals.summaries.extremes import thin

PALETTE = ("blue", "orange", "green", "purple", "teal", "gold", "pink", "brown", "lime", "indigo")
"""Red is kept for limits, and grey for what has no colour of its own."""
SIDE = 2000
"""The width and height of the SVG, in which places are whole numbers."""
MOST_TICKS, LINE_PX = 6, 18
CLOCK_STEPS_S = (1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200, 86_400)
Span = tuple[float, float]


@dataclass(frozen=True)
class Mark:
    kind: Literal["line", "faint", "dots", "bars", "shade", "rule", "strong"]
    x: Floats
    y: Floats
    """Infinite values lie on the chart's edges. A box or a rule takes two points."""
    colour: str


@dataclass
class Chart:
    """`x` is numbers or times. An axis with no span covers the finite values of the data."""

    y_title: str
    x_title: str = ""
    height: int = 240
    x_span: Span | None = None
    y_span: Span | None = None
    x_labels: Mapping[Any, str] | None = None
    bins: int = 720
    """A line as wide as the chart is thinned to this many lows and highs."""
    image: str | None = None
    """A picture that fills the chart, as a data URI."""
    legend: dict[str, str] = field(default_factory=dict)
    _marks: list[Mark] = field(default_factory=list)
    _texts: list[tuple[str, float, float, str]] = field(default_factory=list)
    _origin_s: float | None = None

    def line(self, x: Any, y: Any, colour: str = "blue", name: str | None = None) -> None:
        self._add("line", x, y, colour, name)

    def faint_line(self, x: Any, y: Any, colour: str = "grey", name: str | None = None) -> None:
        self._add("faint", x, y, colour, name)

    def dots(self, x: Any, y: Any, colour: str = "blue", name: str | None = None) -> None:
        self._add("dots", x, y, colour, name)

    def bars(self, x: Any, y: Any, colour: str, name: str | None = None, base: Any = 0) -> None:
        """Bars that suit places one apart."""
        x, y = np.asarray(x, float), np.asarray(y, float)
        sides = np.column_stack([x - 0.38, x + 0.38]).ravel()
        self._add("bars", sides, np.column_stack([0 * y + base, y + base]).ravel(), colour, name)

    def shade(self, colour: str, x: Any = (-np.inf, np.inf), y: Any = (-np.inf, np.inf)) -> None:
        self._add("shade", x, y, colour)

    def rule(self, colour: str, x: Any = (-np.inf, np.inf), y: Any = (-np.inf, np.inf)) -> None:
        """A dashed line between two points. Like a shade, it does not widen the axes."""
        self._add("rule", np.broadcast_to(x, 2), np.broadcast_to(y, 2), colour)

    def callout(self, x: Sequence[float], y: float, text: str) -> None:
        """A heavy level from one place to another, or a point, with a text beside it."""
        self._add("strong" if x[1] > x[0] else "dots", x, (y, y), "ink")
        self._texts.append(("text", float(np.mean(x)), y, text))

    def limit(self, y: float, text: str | None = None) -> None:
        """A red level, which is named at its right end unless that would cover the last name."""
        self.rule("red", y=y)
        if text:
            self._texts.append(("limit", np.inf, y, text))

    def show_clock(self, origin: pd.Timestamp) -> None:
        """Label an axis of seconds since `origin` with the time of day."""
        self._origin_s = origin.timestamp()

    def _add(self, kind: Any, x: Any, y: Any, colour: str, name: str | None = None) -> None:
        if len(x) and name:
            self.legend[name] = colour
        if isinstance(x, pd.Series) and x.dtype.kind == "M":
            x = x.to_numpy("datetime64[us]")
        x = np.asarray(x)
        if x.dtype.kind == "M":
            self._origin_s, x = 0, (x - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        self._marks.append(Mark(kind, x.astype(float), np.asarray(y, float), colour))

    @cached_property
    def _spans(self) -> tuple[Span, Span]:
        data = [mark for mark in self._marks if mark.kind not in ("shade", "rule")]
        left, right = self.x_span or _extent([mark.x for mark in data], 1)
        low, high = _extent([mark.y[(mark.x >= left) & (mark.x <= right)] for mark in data], 0.002)
        room = 0.08 * (high - low)
        return (left, right), self.y_span or (low - room if low else 0, high + room)

    def _across(self, x: Any) -> Any:
        left, right = self._spans[0]
        return np.clip((x - left) / (right - left), -1, 2)

    def _down(self, y: Any) -> Any:
        low, high = self._spans[1]
        return np.clip((high - y) / (high - low), -1, 2)

    def paths(self) -> Iterator[tuple[str, str, str]]:
        """Each mark's kind, colour and SVG path."""
        for mark in self._marks:
            x, y = self._across(mark.x), self._down(mark.y)
            if mark.kind in ("line", "faint") and len(x):
                first, last = np.searchsorted(x, [0, 1])
                x, y = (values[max(0, first - 1) : last + 1] for values in (x, y))
                x, y = thin(x, y, math.ceil(self.bins * (x[-1] - x[0])) or 1)
            if path := _path(mark.kind, np.rint(SIDE * x), np.rint(SIDE * y)):
                yield mark.kind, mark.colour, path

    def texts(self) -> Iterator[tuple[str, float, float, str]]:
        """Here and in the ticks, places are percentages from the left and the top."""
        last_limit_top = np.inf
        for kind, x, y, text in self._texts:
            left, top = 100 * self._across(x), 100 * self._down(y)
            if kind == "limit":
                if abs(top - last_limit_top) / 100 * self.height < LINE_PX:
                    continue
                left, last_limit_top = 100, top
            if 0 <= left <= 100 and 0 <= top <= 100:
                yield kind, left, top, text

    def x_ticks(self) -> list[tuple[float, str]]:
        if self.x_labels:
            labels = self.x_labels
        elif self._origin_s is None:
            labels = _number_ticks(*self._spans[0], MOST_TICKS)
        else:
            labels = _time_ticks(*self._spans[0], self._origin_s)
        return [(100 * self._across(x), text) for x, text in labels.items()]

    def x_caption(self) -> str:
        """A clock that passes no midnight has no date among its ticks."""
        if self._origin_s is None:
            return self.x_title
        first, last = (pd.Timestamp(self._origin_s + end, unit="s") for end in self._spans[0])
        return dates(first, last) if first.ceil("D") > last else ""

    def y_ticks(self) -> list[tuple[float, str]]:
        labels = _number_ticks(*self._spans[1], min(10, self.height // 26))
        return [(100 * self._down(y), text) for y, text in labels.items()]


def _extent(arrays: list[Floats], least: float) -> Span:
    values = np.concatenate([[], *arrays])
    values = values[np.isfinite(values)]
    if not values.any():
        return 0, 1
    low, high = values.min(), values.max()
    return (low, high) if high > low else (low - least / 2, high + least / 2)


def _path(kind: str, x: Floats, y: Floats) -> str:
    pieces = []
    for start, stop in zip(*find_spans(~np.isnan(y)), strict=True):
        points = np.column_stack([x[start:stop], y[start:stop]]).astype(int)
        if kind == "dots":
            pieces += [f"M{across} {down}h0" for across, down in points.tolist()]
        elif kind in ("bars", "shade"):
            boxes = points.reshape(-1, 4).tolist()
            pieces += [f"M{x0} {y0}H{x1}V{y1}H{x0}z" for x0, y0, x1, y1 in boxes]
        else:
            steps = " ".join(map(str, np.diff(points, axis=0).ravel().tolist())) or "0 0"
            pieces.append(f"M{points[0, 0]} {points[0, 1]}l{steps}")
    return "".join(pieces)


def _multiples(low: float, high: float, step: float) -> Floats:
    return step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)


def _number_ticks(low: float, high: float, most: int) -> dict[float, str]:
    decade = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(decade * n for n in (1, 2, 5, 10) if (high - low) / (decade * n) <= most * 1.001)
    digits = max(0, -math.floor(math.log10(step) + 1e-9))
    return {at: f"{at:z,.{digits}f}".replace("-", "−") for at in _multiples(low, high, step)}


def _time_ticks(low: float, high: float, origin_s: float) -> dict[float, str]:
    least_s = (high - low) / MOST_TICKS
    step = next((s for s in CLOCK_STEPS_S if s >= least_s), math.ceil(least_s / 86_400) * 86_400)
    labels = {}
    for at in _multiples(origin_s + low, origin_s + high, step):
        time = pd.Timestamp(at, unit="s")
        clock = f"{time:%H:%M:%S}" if step < 60 else f"{time:%H:%M}"
        labels[at - origin_s] = clock if at % 86_400 else f"{time.day} {time:%b}"
    return labels
