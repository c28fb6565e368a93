"""The past events that lie nearest to a given one, by embedding. It only reads the lake."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from grid_pipeline.arrays import Floats
from grid_pipeline.durations import MICROSECOND, SECOND
from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.months import Time, parse_time
from grid_pipeline.lake.schema import to_matrix
from grid_pipeline.lake.stored import File, Part, read_rows
from grid_pipeline.queries.published import (
    FIRST,
    LAST,
    around,
    by_site,
    files_between,
    find_sources,
    is_current,
    rows_between,
)
from grid_pipeline.steps.traces import read_trace

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NEAR = 60 * SECOND
"""A time this close to an event means that event."""
SAME_WITHIN, INTO_TRIP = 15 * SECOND, 5 * SECOND
SITE_SPAN_S, SLOW_SPAN_S = (-10, 40), (-90, 90)
Span = tuple[str, Time, Time, Time]
"""An event's kind, start, end and focus."""


@dataclass(frozen=True)
class Match:
    part: Part
    kind: str
    start: Time
    end: Time
    focus: Time
    """The moment whose embedding stands for the event."""
    similarity: float = 1.0
    """The cosine between its embedding and that of the event asked about."""

    @property
    def source(self) -> str:
        return self.part.site or "slow series"

    def trace(self, lake: Lake) -> tuple[Floats, Floats]:
        span_s = SITE_SPAN_S if self.part.site else SLOW_SPAN_S
        clean = find_sources(lake, *around(self.focus, span_s))[self.part.site]
        return read_trace(clean, self.focus, -span_s[0], span_s[1])


class Embedded(NamedTuple):
    """The events of one month and source, as an array of each field of `Match`."""

    part: Part
    kind: np.ndarray
    start: np.ndarray
    end: np.ndarray
    focus: np.ndarray
    directions: Floats
    """Their embeddings, of length 1."""

    def match(self, row: int, similarity: float = 1.0) -> Match:
        times = self.start[row], self.end[row], self.focus[row]
        return Match(self.part, str(self.kind[row]), *times, float(similarity))


@dataclass(frozen=True)
class Similar:
    asked: Match
    matches: list[Match]
    skipped_months: list[str]
    """Months whose embeddings are stale, with which no comparison is possible."""

    def rows(self) -> list[dict[str, str]]:
        """The event asked about, and then its matches, nearest first."""
        return [
            {
                "source": event.source,
                "start_time": _as_text(event.start),
                "kind": event.kind,
                "similarity": "asked about" if event is self.asked else f"{event.similarity:.3f}",
            }
            for event in (self.asked, *self.matches)
        ]

    def figure(self, lake: Lake) -> Figure:
        from grid_pipeline.reports.similar import similar_figure

        events = self.asked, *self.matches
        titles = [
            f"{_as_text(event.focus)}, {event.source:.20}\n{row['kind']} ({row['similarity']})"
            for event, row in zip(events, self.rows(), strict=True)
        ]
        heading = f"Events like the one at {_as_text(self.asked.focus)} UTC, by cosine similarity"
        if lake.is_simulated:
            heading += " (simulated data)"
        return similar_figure(heading, titles, [event.trace(lake) for event in events])


def find_similar(
    lake: Lake, time: str, *, site: str | None = None, count: int = 5, include_later: bool = False
) -> Similar:
    """Search the slow series' excursions and sudden changes, or the PMU events of every site.

    PMU events are searched if a site is named, or if the slow series has no window at that time.
    """
    moment = parse_time(time)
    found = None if site else _slow_event_at(lake, moment)
    if (found := found or _site_event_at(lake, moment, site)) is None:
        where = f"event at the site {site}" if site else "window of the slow series or PMU event"
        raise GridError(
            f"The lake has no embedded {where} at {_as_text(moment)} UTC. "
            "Check the time against `neso_events` or `pmu_events`, and `grid-pipeline status`."
        )
    asked, direction = found
    table = "pmu_embeddings" if asked.part.site else "neso_embeddings"
    before, rankings, skipped = LAST if include_later else asked.start, [], []
    for month, files in groupby(files_between(lake, table, FIRST, before), lambda f: f.part.month):
        start = np.datetime64(str(month), "us")
        if is_current(lake, table, start, start):
            rankings += [_ranked(_embedded(lake, file), direction, before) for file in files]
        else:
            skipped.append(str(month))
    kept = [asked]
    for event in heapq.merge(*rankings, key=lambda event: -event.similarity):
        if len(kept) > count:
            break
        if all(_is_apart(event, other) for other in kept):
            kept.append(event)
    asked, *matches = (_with_class(lake, event) for event in kept)
    return Similar(asked, matches, skipped)


def _ranked(events: Embedded, direction: Floats, before: Time) -> Iterator[Match]:
    cosines, rows = events.directions @ direction, np.flatnonzero(events.start < before)
    events = events._replace(directions=np.empty(0))  # only one file's are held at a time
    return (events.match(row, cosines[row]) for row in rows[np.argsort(-cosines[rows])])


def _is_apart(one: Match, other: Match) -> bool:
    """False for two views of one disturbance: from two sites, or as a step and an excursion."""
    return bool(max(one.start - other.end, other.start - one.end) > SAME_WITHIN)


def _with_class(lake: Lake, event: Match) -> Match:
    classes = by_site(lake, "pmu_event_classes", event.start, event.start).get(event.part.site)
    labels = (
        classes.read(["label"], event.start, event.start + MICROSECOND)["label"] if classes else []
    )
    return replace(event, kind=labels[0].as_py()) if len(labels) else event


def _as_text(time: Time) -> str:
    return str(time.astype("datetime64[s]")).replace("T", " ")


def _current_files(lake: Lake, table: str, start: Time, stop: Time) -> list[File]:
    """Stale embeddings may be another model's, and so cannot be compared."""
    files = list(files_between(lake, table, start, stop))
    return files if files and is_current(lake, table, start, stop) else []


def _slow_event_at(lake: Lake, time: Time) -> tuple[Match, Floats] | None:
    """The event at this time or, where there is none, the window that holds it."""
    for file in _current_files(lake, "neso_embeddings", time, time):
        window = (("window", time, time, time),)
        return _nearest([_embedded(lake, file)], time) or _nearest(
            [_in_windows(file.part, file.path, file.stamp.digest, window)], time
        )
    return None


def _site_event_at(lake: Lake, time: Time, site: str | None) -> tuple[Match, Floats] | None:
    files = _current_files(lake, "pmu_embeddings", time - NEAR, time + NEAR)
    if site:
        files = [file for file in files if str(file.part.site).casefold() == site.casefold()]
    return _nearest((_embedded(lake, file) for file in files), time)


def _nearest(sources: Iterable[Embedded], time: Time) -> tuple[Match, Floats] | None:
    near = []
    for events in sources:
        distances = np.maximum(events.start - time, time - events.end).clip(min=0 * SECOND)
        for row in np.flatnonzero(distances <= NEAR).tolist():
            near.append((distances[row], events.match(row), events.directions[row]))
    return min(near, key=lambda each: each[0])[1:] if near else None


def _embedded(lake: Lake, file: File) -> Embedded:
    if file.part.site is None:
        return _in_windows(file.part, file.path, file.stamp.digest, _slow_spans(lake, file.part))
    starts, directions = _read(file.path)
    kinds = np.broadcast_to("event", len(starts))
    return Embedded(file.part, kinds, starts, starts, starts, directions)


def _slow_spans(lake: Lake, part: Part) -> tuple[Span, ...]:
    """The month's excursions, at their extremes, and its trips that stay inside the band."""

    def rows(table: str, *names: str) -> Iterator[tuple[Any, ...]]:
        found = rows_between(lake, table, part.bounds[0], part.bounds[1] - MICROSECOND)
        columns = (found[name].to_numpy() for name in ("start_time", "end_time", *names))
        return zip(*columns, strict=True)

    excursions = [
        (f"{side} excursion to {extreme_hz:.3f} Hz", start, end, extreme)
        for start, end, side, extreme_hz, extreme in rows(
            "neso_events", "direction", "extreme_hz", "extreme_time"
        )
    ]
    trips = [
        (f"step of {size_hz:+.3f} Hz", start, end, start + INTO_TRIP)
        for start, end, size_hz, leaves_band in rows("neso_trips", "size_hz", "leaves_band")
        if not leaves_band
    ]
    return *excursions, *trips


@lru_cache(240)
def _in_windows(part: Part, path: Path, _digest: str, spans: tuple[Span, ...]) -> Embedded:
    """Give each span the embedding of the window that starts last before its focus."""
    starts, directions = _read(path)
    kinds = np.array([span[0] for span in spans])
    start, end, focus = np.array([span[1:] for span in spans], "datetime64[us]").reshape(-1, 3).T
    stride = np.diff(starts).min() if len(starts) > 1 else NEAR
    windows = np.digitize(focus.view(np.int64), starts.view(np.int64)) - 1
    held = (windows >= 0) & (focus - starts[windows] < stride)
    times = start[held], end[held], focus[held]
    return Embedded(part, kinds[held], *times, directions[windows[held]])


def _read(path: Path) -> tuple[np.ndarray, Floats]:
    rows = read_rows(path, columns=["start_time", "embedding"])
    vectors = to_matrix(rows["embedding"])
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return rows["start_time"].to_numpy(), vectors / np.where(lengths, lengths, 1)
