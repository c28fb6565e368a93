"""The same oscillation from one day to the next, and the same mode from window to window."""

from collections import Counter

import numpy as np

from grid_pipeline.arrays import Floats, Ints
from grid_pipeline.signals.oscillations.channels import Phasors
from grid_pipeline.signals.oscillations.lines import SAME_HZ

_PAUSE_S = 60
# A mode's frequency moves with the inertia and the lines in service, but little in 20 minutes.
_MODE_SHIFT = 0.07
_MEMORY = 0.8


def chain_pieces(
    starts_s: Floats, stops_s: Floats, first_hz: Floats, last_hz: Floats
) -> list[Ints]:
    """The indices of each oscillation's pieces: those that carry on where another stops."""
    chains: list[list[int]] = []
    ends: dict[int, int] = {}
    for piece in np.lexsort((first_hz, starts_s)).tolist():
        ends = {n: end for n, end in ends.items() if stops_s[end] + _PAUSE_S >= starts_s[piece]}
        offsets = {n: abs(last_hz[end] - first_hz[piece]) for n, end in ends.items()}
        number = min(offsets, key=offsets.__getitem__, default=-1)
        if offsets.get(number, np.inf) > SAME_HZ:
            number = len(chains)
            chains.append([])
        chains[number].append(piece)
        ends[number] = max(piece, ends.get(number, piece), key=stops_s.__getitem__)
    return [np.array(chain) for chain in chains]


def growth_over_days(peaks_s: Floats, amplitudes: Floats) -> float:
    """The rate of a rise that is too slow to show within a day's piece. Else 0."""
    top = int(amplitudes.argmax())
    is_steady = top >= 2 and (np.diff(amplitudes[: top + 1]) > 0).all()
    if not is_steady or amplitudes[top] < 2 * amplitudes[0] or peaks_s[top] <= peaks_s[0]:
        return 0.0
    return float(np.log(amplitudes[top] / amplitudes[0]) / (peaks_s[top] - peaks_s[0]))


def follow_modes(windows: Ints, frequency_hz: Floats, shapes: Phasors) -> Ints:
    """A number for each estimate's mode. Rows are in order of window; absent sites are 0."""
    from scipy.optimize import linear_sum_assignment

    numbers = np.empty(len(windows), int)
    known_hz, known_shapes = np.empty(0), shapes[:0]
    for rows in np.split(np.arange(len(windows)), np.flatnonzero(np.diff(windows)) + 1):
        costs = np.abs(np.log(frequency_hz[rows, None] / known_hz)) / _MODE_SHIFT
        costs += 1.5 * (1 - _likeness(shapes[rows], known_shapes))
        # A column of its own, at the cost of 1, lets each estimate start a new mode.
        _, chosen = linear_sum_assignment(np.hstack([costs, np.ones((len(rows),) * 2)]))
        is_new = chosen >= len(known_hz)
        chosen[is_new] = len(known_hz) + np.arange(is_new.sum())
        known_hz = np.append(known_hz, frequency_hz[rows[is_new]])
        known_shapes = np.vstack([known_shapes, shapes[rows[is_new]]])
        known_hz[chosen] += (1 - _MEMORY) * (frequency_hz[rows] - known_hz[chosen])
        known_shapes[chosen], numbers[rows] = shapes[rows], chosen
    return _without_doubles(numbers, windows, frequency_hz)


def _without_doubles(numbers: Ints, windows: Ints, frequency_hz: Floats) -> Ints:
    """One stray shape can split a mode in two, of one frequency and never seen together."""
    kept: dict[int, tuple[float, set[int]]] = {}
    for number, _ in Counter(numbers.tolist()).most_common():
        is_own = numbers == number
        hz, seen = float(np.median(frequency_hz[is_own])), set(windows[is_own].tolist())
        for other, (other_hz, other_seen) in kept.items():
            if abs(hz / other_hz - 1) < 0.015 and seen.isdisjoint(other_seen):
                numbers[is_own] = other
                other_seen |= seen
                break
        else:
            kept[number] = hz, seen
    return numbers


def mode_names(numbers: Ints, frequency_hz: Floats) -> list[str]:
    """Each estimate's mode by its median frequency. Of namesakes, the commonest has no number."""
    names, taken = {}, Counter[str]()
    for number, _ in Counter(numbers.tolist()).most_common():
        name = f"{np.median(frequency_hz[numbers == number]):.2f} Hz"
        taken[name] += 1
        names[number] = name if taken[name] == 1 else f"{name} ({taken[name]})"
    return [names[number] for number in numbers.tolist()]


def _likeness(first: Phasors, second: Phasors) -> Floats:
    """The modal assurance criterion over the sites that both have: 1 for the same shape."""
    norms = (np.abs(first) ** 2 @ (second != 0).T) * ((first != 0) @ (np.abs(second) ** 2).T)
    return (np.abs(first @ second.conj().T) ** 2 + 1e-60) / (norms + 1e-60)
