"""One disturbance for each physical event, from the sites' events and the slow series'.

Indices count samples from one common zero: at 10 Hz for sites, and 1 Hz for the slow series.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from grid_pipeline.constants import PMU_RATE_HZ
from grid_pipeline.signals.disturbance_measures import (
    RECOVERY_S,
    SETTLED_S,
    Figures,
    measure,
    median_trace,
)
from grid_pipeline.signals.disturbances.groups import (
    Group,
    Sighting,
    first_moves,
    group_sightings,
    origin,
    traces_of,
)
from grid_pipeline.signals.disturbances.shapes import (
    AMBIENT_S,
    Shape,
    excursion_shape,
    lasting_step,
    later_step,
    passing_shape,
)
from grid_pipeline.signals.event_measures import furthest_move

LEAD_S, TAIL_S = AMBIENT_S + 30, RECOVERY_S + 60
"""The samples that a sighting needs before its onset and after its end."""

# The slow series' onsets are coarse, and its clock may not be the sites'.
_SAME_ONSET_S = 15
_SUDDEN_S = 10
# A step may take frequency out of the band this much later, or find it already just outside.
_EXCURSION_AFTER_S, _EXCURSION_BEFORE_S = 120, 60


class Episode(NamedTuple):
    """A trip or an excursion of the slow series."""

    start: int
    stop: int
    direction: int
    seconds_outside: int = 0


@dataclass
class Disturbance:
    trace: Sighting
    """What it is measured on: the sites' median, or the slow series."""
    rate_hz: int
    shape: Shape
    direction: int = 0
    """-1 for a fall, 1 for a rise, and 0 for what is neither."""
    sightings: Sequence[Sighting] = ()
    is_in_slow_series: bool = False
    seconds_outside: int = 0

    @property
    def start_s(self) -> float:
        return self.trace.onset / self.rate_hz

    @property
    def stop_s(self) -> float:
        return self.trace.stop / self.rate_hz

    def figures(self) -> Figures:
        return self._measure(self.trace, self.rate_hz)

    def site_figures(self) -> list[Figures]:
        """Each site's own, from the disturbance's onset."""
        return [self._measure(sighting, PMU_RATE_HZ) for sighting in self.sightings]

    def beginning(self) -> tuple[list[float], str | None]:
        """Each site's first move, and the site at which it began, if one stands out."""
        if not self.sightings:
            return [], None
        onset, lead = round(self.start_s * PMU_RATE_HZ), 60 * PMU_RATE_HZ
        traces = traces_of(self.sightings, onset - lead, onset + PMU_RATE_HZ)
        row = origin(traces, lead, rate_hz=PMU_RATE_HZ)
        moves = first_moves(traces, lead, rate_hz=PMU_RATE_HZ).tolist()
        return moves, None if row is None else self.sightings[row].site

    def _measure(self, series: Sighting, rate_hz: int) -> Figures:
        """The figures, with the extreme's index counted from the common zero."""
        onset, stop = round(self.start_s * rate_hz), round(self.stop_s * rate_hz)
        first = onset - 60 * rate_hz
        samples = series.cut(first, stop + TAIL_S * rate_hz)
        figures = measure(
            samples, onset - first, stop - first, rate_hz=rate_hz, direction=self.direction
        )
        return figures._replace(extreme_at=first + figures.extreme_at)


def from_sites(sightings: Sequence[Sighting], *, within_s: float) -> list[Disturbance]:
    """The disturbances that the sites of one grid saw."""
    groups = group_sightings(sightings, rate_hz=PMU_RATE_HZ, within_s=within_s)
    return [_from_group(group) for group in groups]


def with_slow_series(
    seen: Iterable[Disturbance],
    slow: Sighting,
    trips: Iterable[Episode],
    excursions: Iterable[Episode],
    *,
    sudden_hz: float,
) -> list[Disturbance]:
    """The sites' disturbances with each trip and excursion joined to its own, or added."""
    found = [replace(one) for one in seen]
    for trip in trips:
        same = next((one for one in found if _is_same_trip(one, trip, slow)), None)
        if same is None:
            same = Disturbance(slow._replace(onset=trip.start, stop=trip.stop), 1, "step")
            found.append(same)
        same.shape, same.direction = "step", trip.direction
        _join(same, trip, slow)
        same.trace = _up_to_extreme(same.trace, same.rate_hz, same.direction)

    causes = sorted(found, key=lambda one: one.start_s)
    for excursion in excursions:
        explaining = [one for one in causes if _explains(one, excursion)]
        if explaining:
            cause = min(explaining, key=lambda one: abs(one.start_s - excursion.start))
        else:
            trace = slow._replace(onset=excursion.start, stop=excursion.stop)
            cause = Disturbance(trace, 1, "drift", excursion.direction)
            start, extreme_at = np.array([excursion.start, cause.figures().extreme_at]) - slow.first
            cause.shape = excursion_shape(slow.frequency_hz, start, extreme_at, sudden_hz)
            found.append(cause)
        _join(cause, excursion, slow)
    return found


def _from_group(group: Group) -> Disturbance:
    rate_hz = PMU_RATE_HZ
    sightings, onset, stop = group
    lead = LEAD_S * rate_hz
    traces = traces_of(sightings, onset - lead, stop + TAIL_S * rate_hz)
    median = Sighting("", onset, stop, onset - lead, median_trace(traces))

    samples = median.frequency_hz
    step_hz = lasting_step(samples, lead, rate_hz=rate_hz)
    if not step_hz and (later := later_step(samples, lead, stop - median.first, rate_hz=rate_hz)):
        median = median._replace(onset=median.first + later)
        step_hz = lasting_step(samples, later, rate_hz=rate_hz)
    direction = int(np.sign(step_hz))
    if direction:
        shape: Shape = "step"
    else:
        # Sites swing against each other, so the median may hardly move.
        steps = np.diff(traces[:, lead - 1 : lead + _SUDDEN_S * rate_hz])
        liveliest = traces[np.nansum(np.square(steps), axis=1).argmax()]
        shape = passing_shape(liveliest, lead, rate_hz=rate_hz)
    if shape in ("step", "unclear"):
        median = _up_to_extreme(median, rate_hz, direction)
    found = Disturbance(median, rate_hz, shape, direction, sightings)
    if direction and _is_still_settling(found.figures()):
        settling = median._replace(stop=max(median.stop, median.onset + SETTLED_S[1] * rate_hz + 1))
        extreme_at = replace(found, trace=settling).figures().extreme_at
        found.trace = median._replace(stop=max(median.stop, extreme_at + 1))
    return found


def _is_still_settling(figures: Figures) -> bool:
    """Whether B lies a little beyond C, as when a fall creeps on. Far beyond is another event."""
    depth_hz = figures.extreme_hz - figures.before_hz
    return bool(depth_hz and 1 < (figures.settled_hz - figures.before_hz) / depth_hz < 1.5)


def _up_to_extreme(trace: Sighting, rate_hz: int, direction: int) -> Sighting:
    """A fall that outlasts its flags ends no sooner than its nadir."""
    onset, stop = trace.onset - trace.first, trace.stop - trace.first
    move = furthest_move(trace.frequency_hz, onset, stop, rate_hz=rate_hz, direction=direction)
    return trace._replace(stop=trace.first + max(stop, move.at + 1))


def _is_same_trip(one: Disturbance, trip: Episode, slow: Sighting) -> bool:
    """Whether the sites saw this trip: they moved with it, as it began or as a further stage."""
    if not one.sightings:
        return False
    is_stage = one.direction == trip.direction and one.start_s <= trip.start < one.stop_s
    if not is_stage and abs(trip.start - one.start_s) > _SAME_ONSET_S:
        return False
    if one.direction:
        return one.direction == trip.direction
    start, stop = trip.start - _SUDDEN_S, trip.start + _SUDDEN_S
    theirs, its = (
        trip.direction * np.nansum(np.diff(series.cut(start * rate_hz, stop * rate_hz)))
        for series, rate_hz in ((one.trace, one.rate_hz), (slow, 1))
    )
    return bool(theirs > its / 2)


def _explains(one: Disturbance, excursion: Episode) -> bool:
    if one.shape != "step":
        slack_s = _SAME_ONSET_S
        return one.start_s - slack_s <= excursion.start and excursion.stop <= one.stop_s + slack_s
    latest_s = max(one.stop_s, one.start_s + _EXCURSION_AFTER_S)
    is_near = one.start_s - _EXCURSION_BEFORE_S <= excursion.start <= latest_s
    if not is_near or one.direction != excursion.direction or excursion.stop <= one.start_s:
        return False
    has_recovered = one.start_s + one.figures().recovery_s < excursion.start
    return not has_recovered


def _join(one: Disturbance, episode: Episode, slow: Sighting) -> None:
    """Extend it over the episode, on the slow series if the sites stop recording sooner."""
    one.is_in_slow_series = True
    one.seconds_outside += episode.seconds_outside
    stop = episode.stop * one.rate_hz
    if stop <= one.trace.stop:
        return
    if np.isnan(one.trace.cut(stop - one.rate_hz, stop + 60 * one.rate_hz)).all():
        one.trace = slow._replace(onset=round(one.start_s), stop=episode.stop)
        one.rate_hz = 1
    else:
        one.trace = one.trace._replace(stop=stop)
