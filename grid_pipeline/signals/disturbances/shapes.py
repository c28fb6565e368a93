"""What an event's traces plainly show, with no model: a lasting step, an oscillation or a spike."""

from typing import Literal

import numpy as np

from grid_pipeline.arrays import Floats
from grid_pipeline.signals.disturbance_measures import cut, median_trace
from grid_pipeline.signals.screening.onsets import find_onsets

Shape = Literal["step", "drift", "spike", "oscillation", "unclear"]
LABEL_OF_SHAPE: dict[Shape, str] = {
    "step": "rise_fall",
    "drift": "rise_fall",
    "spike": "impulse",
    "oscillation": "transient",
    "unclear": "rise_fall",
}
AMBIENT_S = 600
"""How much of the time before an onset shows what is usual."""

# Seconds after the onset over which the level is taken: soon after, as a whole, and later.
_LEVELS_S = np.array([(2, 8), (2, 20), (10, 30)])
_AHEAD_S = np.arange(_LEVELS_S.max()) + 0.5
_TAPERS = [
    np.sin(np.pi * np.clip((_AHEAD_S - start) / (stop - start), 0, 1)).round(9)
    for start, stop in _LEVELS_S
]
_SOON_SIGMAS, _WHOLE_SIGMAS = 3.5, 4.5
_LEAST_STEP_HZ = 0.005
# Governors take back much of a fall, but never nearly all of it.
_LASTING_SHARE = 0.25
_LEAST_SHARE_OF_PEAK = 0.1
_FEWEST_AMBIENT_LEVELS = 30
_USUAL_WANDER_HZ = 0.006
"""How far a large grid's level moves unprovoked, for a recording too short to tell."""
_MAD_TO_SD = 1.4826

_SWING_S, _SMOOTHING_S = 30, 4
_FEWEST_LOBES, _LOBE_SHARE, _LOBE_SIGMAS = 4, 0.15, 3.5
_SPIKE_S, _SPIKE_RETURN_SHARE = 2, 0.3
_SUDDEN_S = 10


def lasting_step(frequency_hz: Floats, onset: int, *, rate_hz: int) -> float:
    """How far the level moves at the onset, or 0 unless that clearly lasts and is no wander.

    The levels are tapered means, which swings cancel out of. Each is set against the same
    measure taken throughout the minutes before.
    """
    seconds = _by_second(frequency_hz, onset, -AMBIENT_S, _LEVELS_S.max(), rate_hz)
    moves = _level_moves(seconds)
    soon, whole, later = moves[-1]
    soon_sd, whole_sd, later_sd = _spreads(moves[: -_LEVELS_S.max()])
    is_clear = abs(soon) > _SOON_SIGMAS * soon_sd or abs(whole) > _WHOLE_SIGMAS * whole_sd
    if not (is_clear and abs(whole) >= _LEAST_STEP_HZ):
        return 0.0
    direction = np.sign(whole)
    peak_hz = np.fmax.reduce(np.abs(seconds[AMBIENT_S:] - seconds[AMBIENT_S - 1])[:_SUDDEN_S])
    is_slight = abs(whole) < max(_LASTING_SHARE * abs(soon), _LEAST_SHARE_OF_PEAK * peak_hz)
    is_gone = direction * later + later_sd < _LASTING_SHARE * abs(soon)
    return 0.0 if is_slight or is_gone else float(whole)


def later_step(frequency_hz: Floats, onset: int, stop: int, *, rate_hz: int) -> int | None:
    """The onset of a lasting step that comes later in an event and dwarfs what came before it."""
    distance_hz = np.nan_to_num(np.abs(frequency_hz[onset:stop] - frequency_hz[onset - 1]))
    rough = onset + np.argmax(distance_hz >= distance_hz.max() / 2, keepdims=True)
    if rough[0] < onset + _SPIKE_S * rate_hz:
        return None
    later = int(find_onsets(np.diff(frequency_hz, prepend=np.nan), rough, rate_hz=rate_hz)[0])
    if later <= onset:
        return None
    step_hz = lasting_step(frequency_hz, later, rate_hz=rate_hz)
    return later if abs(step_hz) > 2 * distance_hz[: later - onset].max() else None


def passing_shape(frequency_hz: Floats, onset: int, *, rate_hz: int) -> Shape:
    """The shape of an event that leaves no lasting step."""
    first = max(0, onset - 2 * _SWING_S * rate_hz)
    span = frequency_hz[first : onset + _SWING_S * rate_hz]
    onset -= first
    known = np.flatnonzero(~np.isnan(span))
    if len(known) == 0 or not known[0] < onset <= known[-1]:
        return "unclear"
    span = np.interp(np.arange(known[-1] + 1), known, span[known])

    reach = _SMOOTHING_S * rate_hz
    taper = np.hanning(2 * reach + 1)
    swing = span - np.convolve(np.pad(span, reach, "reflect"), taper / taper.sum(), "valid")
    usual_hz = _MAD_TO_SD * np.median(np.abs(swing[known[0] : onset]))
    swing = swing[onset:]
    large = np.flatnonzero(
        np.abs(swing) > max(_LOBE_SHARE * np.abs(swing).max(), _LOBE_SIGMAS * usual_hz)
    )
    lobes = 1 + np.count_nonzero(np.diff(np.sign(swing[large])))
    if lobes >= _FEWEST_LOBES and large[-1] - large[0] > _SPIKE_S * rate_hz:
        return "oscillation"

    move = span[onset:] - np.median(span[max(0, onset - rate_hz) : onset])
    during, after = np.split(move[: 2 * _SPIKE_S * rate_hz], [_SPIKE_S * rate_hz])
    if len(after) and abs(np.median(after)) < _SPIKE_RETURN_SHARE * np.abs(during).max():
        return "spike"
    return "unclear"


def excursion_shape(frequency_hz: Floats, start: int, extreme_at: int, sudden_hz: float) -> Shape:
    """The shape of a 1 Hz series' excursion that no trip explains.

    `sudden_hz` is the least change within ten seconds that counts as sudden.
    """
    beside = frequency_hz.take(extreme_at + np.array([-2, 2]) * _SPIKE_S, mode="clip")
    heights = frequency_hz[extreme_at] - beside
    if abs(heights.sum()) > sudden_hz and abs(np.diff(heights)[0]) < np.abs(heights).min():
        return "spike"
    approach = frequency_hz[max(0, start - _SUDDEN_S) : start + _SUDDEN_S + 1]
    changes = np.abs(approach[_SUDDEN_S:] - approach[:-_SUDDEN_S])
    return "drift" if np.fmax.reduce(changes, initial=np.nan) < sudden_hz else "unclear"


def _by_second(frequency_hz: Floats, onset: int, first_s: int, stop_s: int, rate_hz: int) -> Floats:
    """The mean of each second from the onset's, NaN where it has under half its samples."""
    rows = cut(frequency_hz, onset + first_s * rate_hz, onset + stop_s * rate_hz)
    rows, ones = rows.reshape(-1, rate_hz), np.ones(rate_hz)
    is_known = ~np.isnan(rows)
    return _mean(np.where(is_known, rows, 0) @ ones, is_known @ ones, rate_hz)


def _level_moves(seconds: Floats) -> Floats:
    """From each second to each of the levels that follow it: (seconds, levels)."""
    is_known = ~np.isnan(seconds[1:])
    ahead = np.where(is_known, seconds[1:], 0)
    levels = [
        _mean(np.correlate(ahead, taper), np.correlate(is_known, taper), taper.sum())
        for taper in _TAPERS
    ]
    return np.transpose(levels - seconds[: len(levels[0])])


def _mean(total: Floats, known_weight: Floats, whole_weight: float) -> Floats:
    """NaN where less than half of the weight falls on known values."""
    return total / np.where(2 * known_weight >= whole_weight, known_weight, np.nan)


def _spreads(moves: Floats) -> Floats:
    """Each level's robust standard deviation."""
    is_told = np.count_nonzero(~np.isnan(moves), axis=0) >= _FEWEST_AMBIENT_LEVELS
    return np.where(is_told, _MAD_TO_SD * median_trace(np.abs(moves)), _USUAL_WANDER_HZ)
