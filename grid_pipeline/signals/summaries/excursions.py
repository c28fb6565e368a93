"""Windows of a 1 Hz series, and its episodes outside the operational band."""

import numpy as np

from grid_pipeline.arrays import Bools, Floats
from grid_pipeline.signals.spans import find_spans

TOLERANCE_HZ = 1e-9
"""A sample on a limit is inside the band, whatever arithmetic it has been through."""
LEAD_IN_S = 30
"""The steepest change usually comes before the band is left."""


def is_outside(frequency_hz: Floats, low_hz: float, high_hz: float) -> Bools:
    return (frequency_hz < low_hz - TOLERANCE_HZ) | (frequency_hz > high_hz + TOLERANCE_HZ)


def sliding_windows(values: np.ndarray, *, length: int, stride: int) -> np.ndarray:
    """Whole windows as the rows of a view."""
    if len(values) < length:
        return np.empty((0, length), values.dtype)
    return np.lib.stride_tricks.sliding_window_view(values, length)[::stride]


def find_excursions(
    frequency_hz: Floats,
    *,
    band_hz: tuple[float, float] = (49.8, 50.2),
    statutory_hz: tuple[float, float] = (49.5, 50.5),
    join_within_s: int = 30,
    is_slow: Bools | None = None,
) -> dict[str, np.ndarray]:
    """One entry for each episode, in order. `start`, `stop` and `extreme_at` are indices.

    No rate of change is taken from seconds that are marked in `is_slow`.
    """
    each_second_hz = frequency_hz if is_slow is None else np.where(is_slow, np.nan, frequency_hz)
    episodes = []
    for sign, limits in ((-1, (band_hz[0], np.inf)), (1, (-np.inf, band_hz[1]))):
        outside = is_outside(frequency_hz, *limits)
        for start, stop in zip(*find_spans(outside, join_within=join_within_s), strict=True):
            values, is_beyond = frequency_hz[start:stop], outside[start:stop]
            extreme_at = start + np.nanargmax(sign * values)
            steps = np.abs(np.diff(each_second_hz[max(0, start - LEAD_IN_S) : stop + 1]))
            episodes.append(
                (
                    start,
                    stop,
                    sign,
                    extreme_at,
                    frequency_hz[extreme_at],
                    is_beyond.sum(),
                    (is_beyond & is_outside(values, *statutory_hz)).sum(),
                    round(np.fmax.reduce(steps, initial=np.nan), 6),
                )
            )
    kinds = [
        *((name, int) for name in ("start", "stop", "sign", "extreme_at")),
        ("extreme_hz", float),
        ("seconds_outside", int),
        ("seconds_outside_statutory", int),
        ("max_rocof_hz_per_s", float),
    ]
    table = np.array(sorted(episodes), kinds)
    return {name: table[name].copy() for name, _ in kinds}
