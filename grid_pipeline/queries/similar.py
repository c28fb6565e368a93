"""The past events that lie nearest to a given one, by embedding. It only reads the lake."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from grid_pipeline.arrays import Floats
from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.months import Time, parse_time
from grid_pipeline.lake.outputs import find_stored
from grid_pipeline.lake.schema import to_matrix
from grid_pipeline.lake.status import months_of
from grid_pipeline.lake.stored import Part, Stored, WithMargin
from grid_pipeline.queries.published import is_current, stored_between
from grid_pipeline.steps.graph import graph
from grid_pipeline.steps.traces import read_trace

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NEAR = np.timedelta64(60, "s")
"""A time this close to an event means that event."""
SAME_WITHIN = np.timedelta64(15, "s")
INTO_TRIP = np.timedelta64(5, "s")


@dataclass(frozen=True)
class Event:
    part: Part
    kind: str
    start: Time
    end: Time
    focus: Time
    """The moment whose embedding stands for the event."""
    embedding: Floats
    similarity: float = 1.0
    """The cosine between its embedding and that of the event asked about."""

    @property
    def source(self) -> str:
        return self.part.site or "slow series"

    def distance(self, time: Time) -> np.timedelta64:
        return max(self.start - time, time - self.end, np.timedelta64(0, "s"))


@dataclass(frozen=True)
class Similar:
    asked: Event
    matches: list[Event]
    skipped_months: list[str]
    """Months whose embeddings are stale, with which no comparison is possible."""

    def rows(self) -> list[dict[str, str]]:
        """The event asked about, and then its matches, nearest first."""
        return [
            {
                "source": event.source,
                "start_time": _spelled(event.start),
                "kind": event.kind,
                "similarity": "asked about" if event is self.asked else f"{event.similarity:.3f}",
            }
            for event in (self.asked, *self.matches)
        ]

    def traces(self, lake: Lake) -> list[tuple[Floats, Floats]]:
        """The samples around each one's focus, in the order of `rows`."""
        table, span_s = (
            ("pmu_clean", (10, 40)) if self.asked.part.site else ("neso_clean", (90, 90))
        )
        return [
            read_trace(_built(lake, table, event.part, WithMargin), event.focus, *span_s)
            for event in (self.asked, *self.matches)
        ]

    def figure(self, lake: Lake) -> "Figure":
        from grid_pipeline.reports.similar import similar_figure

        titles = [
            f"{_spelled(event.focus)}, {event.source:.20}\n{row['kind']} ({row['similarity']})"
            for event, row in zip((self.asked, *self.matches), self.rows(), strict=True)
        ]
        heading = f"Events like the one at {_spelled(self.asked.focus)} UTC, by cosine similarity"
        if lake.is_simulated:
            heading += " (simulated data)"
        return similar_figure(heading, titles, self.traces(lake))


def find_similar(
    lake: Lake, time: str, *, site: str | None = None, count: int = 5, include_later: bool = False
) -> Similar:
    """Search the slow series' excursions and sudden changes, or the PMU events of every site.

    PMU events are searched if a site is named, or if the slow series has no window at that time.
    """
    moment = parse_time(time)
    asked = (None if site else _neso_event_at(lake, moment)) or _pmu_event_at(lake, moment, site)
    if asked is None:
        where = f"event at the site {site}" if site else "window of the slow series or PMU event"
        raise GridError(
            f"The lake has no embedded {where} at {moment.item():%Y-%m-%d %H:%M:%S} UTC. "
            "Check the time against `neso_events` or `pmu_events`, and `grid-pipeline status`."
        )
    table, read = ("pmu_embeddings", _pmu_events)
    if asked.part.site is None:
        table, read = ("neso_embeddings", _neso_events)
    matches, skipped = [], []
    for month in months_of(lake, graph()[table]):
        if month > str(asked.part.month) and not include_later:
            break
        start = np.datetime64(month, "us")
        if not is_current(lake, table, start, start):
            skipped.append(month)
            continue
        matches += [
            replace(event, similarity=_cosine(event.embedding, asked.embedding))
            for stored in stored_between(lake, table, start, start)
            for event in read(lake, stored)
            if _is_apart(event, asked) and (include_later or event.start < asked.start)
        ]
    matches.sort(key=lambda event: -event.similarity)
    return Similar(asked, _one_view_each(matches, count), skipped)


def _spelled(time: Time) -> str:
    return str(time.astype("datetime64[s]")).replace("T", " ")


def _built(lake: Lake, table: str, part: Part, form: type[Stored] = Stored) -> Stored:
    stored = find_stored(lake, graph()[table], part, form)
    if stored is None:
        raise GridError(f"{table} is not built for {part}. Use `grid-pipeline run`.")
    return stored


def _embedded(lake: Lake, table: str, start: Time, stop: Time) -> list[Stored]:
    """Stale embeddings may be another model's, and so cannot be compared."""
    return stored_between(lake, table, start, stop) if is_current(lake, table, start, stop) else []


def _neso_event_at(lake: Lake, time: Time) -> Event | None:
    """The event at this time or, where there is none, the window that holds it."""
    found = _embedded(lake, "neso_embeddings", time, time)
    if not found:
        return None
    (stored,) = found
    window = _with_windows(stored, [("window", time, time, time)])
    return _nearest(_neso_events(lake, stored), time) or _nearest(window, time)


def _pmu_event_at(lake: Lake, time: Time, site: str | None) -> Event | None:
    found = _embedded(lake, "pmu_embeddings", time - NEAR, time + NEAR)
    found = [stored for stored in found if site in (None, stored.part.site)]
    return _nearest([event for stored in found for event in _pmu_events(lake, stored)], time)


def _neso_events(lake: Lake, embeddings: Stored) -> list[Event]:
    """The month's excursions, at their extremes, and its trips that stay inside the band."""
    excursions = _built(lake, "neso_events", embeddings.part).read()
    trips = _built(lake, "neso_trips", embeddings.part).read()
    spans = [
        (f"{direction} excursion to {extreme_hz:.3f} Hz", start, end, extreme)
        for direction, extreme_hz, start, end, extreme in _rows(
            excursions, "direction", "extreme_hz", "start_time", "end_time", "extreme_time"
        )
    ]
    spans += [
        (f"step of {size_hz:+.3f} Hz", start, end, start + INTO_TRIP)
        for size_hz, start, end, leaves_band in _rows(
            trips, "size_hz", "start_time", "end_time", "leaves_band"
        )
        if not leaves_band
    ]
    return _with_windows(embeddings, spans)


def _with_windows(embeddings: Stored, spans: list[tuple[str, Time, Time, Time]]) -> list[Event]:
    """Give each span the embedding of the window that starts last before its focus."""
    windows = embeddings.read(["start_time", "embedding"])
    starts, vectors = windows["start_time"].to_numpy(), to_matrix(windows["embedding"])
    stride = np.diff(starts).min() if len(starts) > 1 else NEAR
    events = []
    for kind, start, end, focus in spans:
        index = np.searchsorted(starts, focus, side="right") - 1
        if index >= 0 and focus - starts[index] < stride:
            events.append(Event(embeddings.part, kind, start, end, focus, vectors[index].copy()))
    return events


def _pmu_events(lake: Lake, embeddings: Stored) -> list[Event]:
    rows = embeddings.read()
    classes = _built(lake, "pmu_event_classes", embeddings.part).read()
    labels = dict(_rows(classes, "start_time", "label"))
    return [
        Event(embeddings.part, labels.get(start, "event"), start, start, start, vector)
        for start, vector in zip(
            rows["start_time"].to_numpy(), to_matrix(rows["embedding"]), strict=True
        )
    ]


def _rows(table: pa.Table, *names: str) -> Iterator[tuple]:
    return zip(*(table[name].to_numpy() for name in names), strict=True)


def _nearest(events: list[Event], time: Time) -> Event | None:
    near = [event for event in events if event.distance(time) <= NEAR]
    return min(near, key=lambda event: event.distance(time), default=None)


def _is_apart(one: Event, other: Event) -> bool:
    """False for two views of one disturbance: from two sites, or as a step and an excursion."""
    return bool(max(one.start - other.end, other.start - one.end) > SAME_WITHIN)


def _one_view_each(events: list[Event], count: int) -> list[Event]:
    kept: list[Event] = []
    for event in events:
        if len(kept) == count:
            break
        if all(_is_apart(event, other) for other in kept):
            kept.append(event)
    return kept


def _cosine(one: Floats, other: Floats) -> float:
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) or 1))
