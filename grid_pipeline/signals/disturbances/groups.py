"""Which sites' events are one disturbance, when it began, and where.

Every index counts samples from one common zero, so that sites line up.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grid_pipeline.arrays import Bools, Floats, Ints
from grid_pipeline.signals.disturbance_measures import cut, median_trace
from grid_pipeline.signals.disturbances.shapes import AMBIENT_S, lasting_step, passing_shape
from grid_pipeline.signals.spans import find_spans

CROSSING_S = 3
"""The longest that a wave takes to cross a grid."""
FIRST_MOVE_S = 0.3

# A swing that builds slowly is flagged late at far sites: by up to this many times `within_s`.
_LATE_RATIO = 3
_COMPARED_S = 20
_LEAST_LIKENESS, _LEVEL_SHARE, _SAME_LEVEL_HZ = 0.7, 0.6, 0.005
_WANDER_S, _WANDER_LAG_S = 120, 3
_MOVE_LAG_S, _MOVE_CALM_S, _MOVE_RATIO = 0.5, 30, 7.5
_ORIGIN_LEAD, _ORIGIN_NOISE_RATIO = 1.1, 3


class Sighting(NamedTuple):
    """One series' event, with the samples around it."""

    site: str
    onset: int
    stop: int
    first: int
    """The index of the first of the samples."""
    frequency_hz: Floats

    def cut(self, start: int, stop: int) -> Floats:
        """The samples between two indices, NaN where there are none."""
        return cut(self.frequency_hz, start - self.first, stop - self.first)

    def has_step(self, rate_hz: int) -> bool:
        return lasting_step(self.frequency_hz, self.onset - self.first, rate_hz=rate_hz) != 0


class Group(NamedTuple):
    sightings: list[Sighting]
    """In the order of their onsets."""
    onset: int
    stop: int


def traces_of(sightings: Sequence[Sighting], start: int, stop: int) -> Floats:
    return np.stack([sighting.cut(start, stop) for sighting in sightings])


def group_events(onsets_s: Floats, sites: Ints, *, within_s: float) -> Ints:
    """A group number for each event, by time alone, counting up.

    A group takes the events that start within `within_s` of its first, one from each site.
    """
    groups = np.empty(len(onsets_s), dtype=np.int64)
    number, first_s = -1, -np.inf
    seen: set[int] = set()
    for index in np.lexsort((sites, onsets_s)):
        if onsets_s[index] - first_s > within_s or sites[index] in seen:
            number, first_s, seen = number + 1, onsets_s[index], set()
        seen.add(sites[index])
        groups[index] = number
    return groups


def group_sightings(sightings: Sequence[Sighting], *, rate_hz: int, within_s: float) -> list[Group]:
    """The events of one grid as disturbances, each with at most one event from each site.

    A group grows from where onsets lie thickest, so that a stray one cannot open it. It takes
    the events that start about then and whose traces agree.
    """
    ordered = sorted(sightings, key=lambda one: (one.onset, one.site))
    onsets, stops = (np.array([one[field] for one in ordered], int) for field in (1, 2))
    within = within_s * rate_hz
    crowds = sum(
        np.searchsorted(onsets, onsets + reach, "right") - np.searchsorted(onsets, onsets - reach)
        for reach in (within, within / 2, within / 10)
    )
    is_free = np.ones(len(ordered), bool)
    groups = []
    for seed in np.argsort(-np.asarray(crowds), kind="stable"):
        if not is_free[seed]:
            continue
        ahead = onsets - onsets[seed]
        overlaps = (stops > onsets[seed]) & (onsets < stops[seed])
        is_close = np.abs(ahead) <= np.where(overlaps, _LATE_RATIO * within, within)
        is_open = is_free & is_close
        # A step also counts the sites at which it came in the middle of an older event.
        is_older = overlaps & (ahead < 0) & ~is_close
        if is_older.any() and ordered[seed].has_step(rate_hz):
            is_open |= is_older
        near = np.flatnonzero(is_open)
        nearest = {ordered[seed].site: seed}
        for index in near[np.argsort(np.abs(ahead[near]), kind="stable")]:
            nearest.setdefault(ordered[index].site, index)
        members = np.array(list(nearest.values()))
        if len(members) > 1:
            members = np.sort(members[_agree_with_first([ordered[i] for i in members], rate_hz)])
        own = members[is_close[members]]
        is_free[own] = False
        onset = common_onset([ordered[index] for index in own], rate_hz=rate_hz)
        stop = int(stops[own][onsets[own] >= onset].max())
        groups.append(Group([ordered[index] for index in members], onset, stop))
    return groups


def common_onset(group: Sequence[Sighting], *, rate_hz: int) -> int:
    """The earliest of the onsets from which some site keeps moving until most have been reached.

    So an onset that is followed by calm, such as a local spike's, does not count.
    """
    onsets = np.sort([one.onset for one in group])
    middle = int(onsets[len(onsets) // 2])
    if onsets[0] == middle:
        return middle
    lag, calm = round(_MOVE_LAG_S * rate_hz), _MOVE_CALM_S * rate_hz
    start = middle - calm - _COMPARED_S * rate_hz
    traces = traces_of(group, start - lag, middle + rate_hz)
    moves = np.abs(traces[:, lag:] - traces[:, :-lag])
    usual = median_trace(moves.T)
    moving = np.count_nonzero(moves > _MOVE_RATIO * usual[:, None], axis=0)
    starts, stops = find_spans(moving > 0, join_within=lag)
    reaching = starts[start + stops > middle]
    earliest = start + reaching[0] - lag // 2 if len(reaching) else middle - CROSSING_S * rate_hz
    return int(onsets[onsets >= min(earliest, middle)][0])


def first_moves(traces: Floats, onset: int, *, rate_hz: int) -> Floats:
    """Each site's mean distance from its level before, over the first 0.3 s, with its sign."""
    before = traces[:, onset - rate_hz // 2 : onset].mean(axis=1, keepdims=True)
    moves = traces[:, onset : onset + round(FIRST_MOVE_S * rate_hz)] - before
    return np.copysign(np.abs(moves).mean(axis=1), moves.sum(axis=1))


def origin(traces: Floats, onset: int, *, rate_hz: int) -> int | None:
    """The row of the site that moves most at first, unless another or its own noise comes close."""
    moves = np.abs(first_moves(traces, onset, rate_hz=rate_hz))
    if np.count_nonzero(~np.isnan(moves)) < 2:
        return None
    best, second = np.argsort(-moves)[:2]
    calm = traces[:, onset - _MOVE_CALM_S * rate_hz : onset]
    noise_hz = median_trace(np.abs(np.diff(calm)).T)[best]
    is_ahead = moves[best] > max(_ORIGIN_LEAD * moves[second], moves[second] + noise_hz)
    return int(best) if is_ahead and moves[best] > _ORIGIN_NOISE_RATIO * noise_hz else None


def _agree_with_first(candidates: Sequence[Sighting], rate_hz: int) -> Bools:
    """Which saw what the first did, or what another that agrees with it did.

    Where a site has a lasting step, they must settle at about the same level.
    """
    at, lead = AMBIENT_S * rate_hz, CROSSING_S * rate_hz
    seed = candidates[0].onset
    traces = traces_of(candidates, seed - at, seed + 2 * _COMPARED_S * rate_hz)
    onsets = at + np.clip([one.onset - seed for one in candidates], -lead, lead)
    is_step = np.array(
        [lasting_step(*each, rate_hz=rate_hz) != 0 for each in zip(traces, onsets, strict=True)]
    )
    befores, afters = (
        traces[:, at - 2 * lead : at],
        traces[:, at + lead : at + _COMPARED_S * rate_hz],
    )
    moves = median_trace(afters.T) - median_trace(befores.T)
    apart = np.abs(moves - moves[:, None])
    larger = np.fmax.outer(np.abs(moves), np.abs(moves))
    is_level = apart <= np.maximum(_LEVEL_SHARE * larger, _SAME_LEVEL_HZ)

    is_alike = _are_alike(candidates, traces, at, rate_hz)
    is_judged = np.logical_or.outer(is_step, is_step) & ~np.isnan(apart)
    is_linked = np.where(is_judged, is_level & (is_alike | np.outer(is_step, is_step)), is_alike)
    agrees = np.arange(len(candidates)) == 0
    while (reached := is_linked[agrees].any(axis=0) & ~agrees).any():
        agrees |= reached
    return agrees


def _are_alike(candidates: Sequence[Sighting], traces: Floats, at: int, rate_hz: int) -> Bools:
    """Which pairs move at the same frequencies from `at`, or wandered together before it.

    A spike is over at once, so it is like nothing that starts much sooner or later.
    """
    lead = CROSSING_S * rate_hz
    before = traces[:, at - lead - _WANDER_S * rate_hz : at - lead]
    seconds = before.reshape(len(traces), _WANDER_S, rate_hz).mean(axis=2)
    wander = np.nan_to_num(seconds[:, _WANDER_LAG_S:] - seconds[:, :-_WANDER_LAG_S])
    steps = np.nan_to_num(np.diff(traces[:, at - lead : at + _COMPARED_S * rate_hz]))
    likeness = np.maximum(_likeness(wander), _likeness(np.abs(np.fft.rfft(steps)) ** 2))

    onsets = np.array([one.onset for one in candidates])
    shapes = [
        passing_shape(one.frequency_hz, one.onset - one.first, rate_hz=rate_hz)
        for one in candidates
    ]
    is_spike = np.array(shapes) == "spike"
    is_past = np.logical_or.outer(is_spike, is_spike) & (np.abs(onsets - onsets[:, None]) > lead)
    return (likeness > _LEAST_LIKENESS) & ~is_past


def _likeness(rows: Floats) -> Floats:
    """The cosine between each pair of rows."""
    units = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.finfo(float).tiny)
    return units @ units.T
