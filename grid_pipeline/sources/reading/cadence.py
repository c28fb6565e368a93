"""Checks that a recording's rows come at a rate that its kind of series takes."""

import numpy as np

from grid_pipeline.constants import MINUTE_US, SECOND_US
from grid_pipeline.sources.options import SERIES, Series, Unreadable
from grid_pipeline.sources.reading.batches import Batch

SAMPLE = 2048


def check_cadence(rows: Batch, series: Series) -> None:
    """Judge one site's rows by how they begin and end."""
    ends = [slice(SAMPLE)]
    if len(rows["time"]) > SAMPLE:
        ends.append(slice(-SAMPLE, None))
    for part in ends:
        if cause := _fault(rows["time"][part], rows["frequency_hz"][part], rows["time"], series):
            raise Unreadable(cause, rows["line"][part][0])


def _fault(times: np.ndarray, values: np.ndarray, every: np.ndarray, series: Series) -> str | None:
    shortest, longest = series.steps_s or (0, np.inf)
    has_fractions = longest < 1
    signs, order = np.sign(np.diff(times)), np.argsort(times, kind="stable")
    is_shuffled = min(np.sum(signs > 0), np.sum(signs < 0)) > len(times) / 10
    steps = np.diff(times[order])
    clashes = np.sum((steps == 0) & (np.diff(values[order]) != 0))
    is_cut = len(times) >= 4 and np.mean(steps == 0) > 0.7 and clashes > 0
    if is_cut or clashes > max(2, 0.3 * len(steps)):
        rate = "give --rate, the rows a second, to place them by their order"
        if not (times % (SECOND_US if has_fractions else MINUTE_US)).any():
            unit = "seconds" if (times % MINUTE_US).any() else "minutes"
            return f"its times are cut to whole {unit}, as by a spreadsheet. Mend it, or {rate}"
        if clashes > 0.3 * len(steps) and np.mean(signs == 0) > 0.3:
            return (
                "rows with different values share their times. If it holds several series, name "
                f"their column with --site-column; if its times are rounded, {rate}"
            )
    if is_shuffled:
        steps = np.diff(np.sort(every))
    steps = steps[steps > 0] / SECOND_US
    if len(steps) < (1 if has_fractions else 2):
        return None
    # Gaps lengthen some steps, and jitter shortens some.
    low, usual = np.quantile(steps, [0 if is_shuffled else 0.25, 0.5], method="lower")
    if low > longest or usual < shortest:
        step = low if low > longest else usual
        fits = [n for n, s in SERIES.items() if s.steps_s and s.steps_s[0] <= step <= s.steps_s[1]]
        cause = f"its rows are {step:g} s apart, and it needs {series.rate}"
        if low > longest and series.has_sites:
            cause = f"its rate is too low to screen: {cause}"
        return cause + "".join(f". It can be added as {name}" for name in fits)
    is_long = len(times) >= 30 and np.ptp(times) >= 3 * SECOND_US
    if has_fractions and is_long and np.ptp(times % SECOND_US) < 0.6 * SECOND_US:
        return "its frames are bunched into one part of each second. Give --rate to spread them"
    return None
