"""Checks that a recording's cadence and unit are what the pipeline takes them for."""

import re

import numpy as np

from grid_pipeline.arrays import Floats, Ints
from grid_pipeline.constants import DEAD_BUS_HZ, MINUTE, SECOND
from grid_pipeline.sources.options import ReadOptions, Source, Unreadable

SAMPLE = 4096


def check_cadence(times: Ints, values: Floats, lines: Ints, source: Source) -> None:
    """Judge one site's rows by how they begin and end."""
    for part in (slice(SAMPLE), slice(-SAMPLE, None))[: 1 + (len(times) > SAMPLE)]:
        _check_stretch(times[part], values[part], int(lines[part][0]), source, times)


def _check_stretch(times: Ints, values: Floats, line: int, source: Source, every: Ints) -> None:
    signs = np.sign(np.diff(times))
    is_shuffled = min(np.sum(signs > 0), np.sum(signs < 0)) > len(times) / 10
    order = np.argsort(times, kind="stable")
    steps = np.diff(times[order])
    clashes = np.sum((steps == 0) & (np.diff(values[order]) != 0))
    is_cut = len(times) >= 4 and np.mean(steps == 0) > 0.7 and clashes > 0
    if is_cut or clashes > max(2, 0.3 * len(steps)):
        if not (times % (SECOND if source == "pmu" else MINUTE)).any():
            unit = "seconds" if (times % MINUTE).any() else "minutes"
            raise Unreadable(
                f"its times are cut to whole {unit}, as a spreadsheet does. Export it again, or "
                "give --rate, the rows a second, to place them by their order",
                line,
            )
        if clashes > 0.3 * len(steps) and source == "pmu":
            raise Unreadable(
                "rows with different values share their times. If it holds several sites, name "
                "their column with --site-column; if its times lost precision, export it again",
                line,
            )
    if is_shuffled:
        steps = np.diff(np.sort(every))
    steps = steps[steps > 0]
    if len(steps) < (2 if source == "neso" else 1):
        return
    step = np.quantile(steps, 0 if is_shuffled else 0.25, method="lower") / SECOND
    if source == "neso" and not 0.9 <= step <= 1.1:
        other = " Add faster recordings as pmu." if step < 0.11 else ""
        raise Unreadable(f"its rows are {step:g} s apart, and NESO's are 1 s apart.{other}", line)
    if source == "pmu":
        _check_frames(times, step, line)


def _check_frames(times: Ints, step_s: float, line: int) -> None:
    if step_s > 0.11:
        other = " A 1 Hz series can be added as neso." if 0.9 <= step_s <= 1.1 else ""
        raise Unreadable(
            f"its rate is too low to screen: one sample every {step_s:g} s, and it needs 10 a "
            f"second.{other}",
            line,
        )
    if len(np.unique(times // SECOND)) >= 4 and len(times) >= 30 and np.ptp(times % SECOND) < 0.6e6:
        raise Unreadable(
            "its frames are bunched into one part of each second. Give --rate, the frames a "
            "second, to spread them evenly",
            line,
        )
    if step_s < 1 / 260:
        raise Unreadable(f"its frames are {step_s:g} s apart. The limit is 240 a second", line)


def to_hertz(values: Floats, column: str, options: ReadOptions, line: int) -> Floats:
    unit = options.unit or "hz"
    if options.unit is None and re.search(r"mhz|[\W_f]dev|ydev|qdev", column, re.IGNORECASE):
        raise not_hertz(f"the column {column!r} is not in hertz", line)
    if unit.endswith("deviation") and options.nominal is None:
        raise Unreadable(f"--unit {unit} needs --nominal 50 or --nominal 60")
    if unit == "hz":
        return values
    origin = options.nominal or 0 if unit.endswith("deviation") else 0
    return np.round(origin + values / (1000 if unit.startswith("mhz") else 1), 9)


def count_plausible(hertz: Floats) -> tuple[int, int]:
    """Of a sample of the live readings: how many are near 50 or 60 Hz, and how many there are."""
    sample = hertz[:: len(hertz) // SAMPLE + 1]
    live = sample[(sample != 0) & (sample != DEAD_BUS_HZ)]
    return int(np.sum(np.abs(np.abs(live - 55) - 5) < 3)), len(live)


def not_hertz(cause: str, line: int) -> Unreadable:
    return Unreadable(
        f"{cause}. Give --unit mhz, or for a deviation --unit mhz-deviation or hz-deviation with "
        "--nominal; or name another --frequency-column",
        line,
    )
