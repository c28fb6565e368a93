"""Examples to learn from where nobody has labelled any: simulated events in a site's own calm.

The calm stretches are joined into one series, events are added to it, and the screen is run on
it. So the examples have the site's noise, and the onsets that the screen would give real ones.
"""

from functools import partial

import numpy as np

from grid_pipeline.arrays import Floats, Ints
from grid_pipeline.constants import LABELS, PMU_RATE_HZ
from grid_pipeline.settings.screen import ScreenSettings
from grid_pipeline.signals.events import find_events
from grid_pipeline.signals.images import (
    AFTER,
    LEAST_SHOWN,
    SHAPE,
    SHOWN_AFTER,
    ambient_step_hz,
    cut_short,
    event_traces,
    trace_images,
)
from grid_pipeline.signals.spans import span_indices
from grid_pipeline.sources.simulator.shapes import SIZES_HZ, event_shape, log_uniform

SLOT = 300 * PMU_RATE_HZ
LEAD_IN = 100 * PMU_RATE_HZ
EVENT_MARGIN = 3 * PMU_RATE_HZ
FEWEST_CALM_STEPS = 10 * PMU_RATE_HZ
USUAL_AMBIENT_HZ = 1e-3
"""The ambient step of the grids for which the simulator's sizes are meant."""
FAINTEST_SHARE = 0.4
LASTING_CHANCE = 0.4
LARGEST_LASTING_SHARE = {"impulse": 0.15, "transient": 0.4}
EARLY_CHANCE, GAP_CHANCE = 0.3, 0.15
EARLIEST_ONSET = 12 * PMU_RATE_HZ


def calm_series(
    frequency_hz: Floats, onsets: Ints, stops: Ints, *, slots: int, rng: np.random.Generator
) -> Floats:
    """Deviations made of random stretches of the steps outside events, so that no seam shows.

    A short recording is repeated. With under 10 s of calm, the result is empty.
    """
    is_calm = np.isfinite(frequency_hz)
    is_calm.put(span_indices(onsets - EVENT_MARGIN, stops + EVENT_MARGIN), False, mode="clip")
    calm = np.flatnonzero(is_calm[1:] & is_calm[:-1])
    if len(calm) < FEWEST_CALM_STEPS:
        return np.empty(0)
    picked = calm.take(rng.integers(len(calm), size=(slots, 1)) + np.arange(SLOT), mode="wrap")
    steps = frequency_hz[picked + 1] - frequency_hz[picked]
    return (steps * rng.choice([-1, 1], (slots, 1))).cumsum()


def _draw_size_hz(label: str, ambient_hz: float, rng: np.random.Generator) -> float:
    """From too faint for this site's screen up to the largest that grids see."""
    smallest, largest = SIZES_HZ[label]
    noisiness = ambient_hz / USUAL_AMBIENT_HZ
    return log_uniform(rng, FAINTEST_SHARE * smallest * noisiness, largest * max(noisiness, 1))


def _draw_event(label: str, ambient_hz: float, rng: np.random.Generator) -> Floats:
    draw = partial(event_shape, rng=rng, samples=SLOT - LEAD_IN, rate_hz=PMU_RATE_HZ)
    size_hz = _draw_size_hz(label, ambient_hz, rng)
    shape = draw(label, size_hz=size_hz)
    # A fault or a switching often sheds some load too, which leaves a smaller, lasting change.
    if label in LARGEST_LASTING_SHARE and rng.random() < LASTING_CHANCE:
        share = rng.uniform(0.02, LARGEST_LASTING_SHARE[label])
        shape += draw("rise_fall", size_hz=share * size_hz)
    return shape


def _traces_with_mishaps(series: Floats, onsets: Ints, rng: np.random.Generator) -> Floats:
    """As with real events, some onsets are found early, and some traces end in a gap."""
    mishap = rng.random(len(onsets))
    early = rng.integers(EARLIEST_ONSET, size=len(onsets)) * (mishap < EARLY_CHANCE)
    ends = rng.integers(LEAST_SHOWN, SHOWN_AFTER, len(onsets))
    ends[mishap < 1 - GAP_CHANCE] = AFTER
    return cut_short(event_traces(series, onsets - early), ends)


def planted_images(
    frequency_hz: Floats,
    onsets: Ints,
    stops: Ints,
    *,
    count: int,
    seed: int,
    screen: ScreenSettings | None = None,
) -> tuple[Floats, Ints]:
    """Up to `count` default images and their indices in LABELS, from a series at 10 Hz.

    `onsets` and `stops` bound its real events, which are left out. So is a planted event that
    the screen does not find.
    """
    rng = np.random.default_rng(seed)
    calm = calm_series(frequency_hz, onsets, stops, slots=count, rng=rng)
    if len(calm) == 0:
        return np.empty((0, *SHAPE), np.float32), np.empty(0, int)
    labels = np.arange(count) % len(LABELS)
    starts = np.arange(count) * SLOT + LEAD_IN
    ambient_hz = ambient_step_hz(calm, starts)
    steps = np.zeros((count, SLOT))
    for slot in np.flatnonzero(labels):
        shape = _draw_event(LABELS[labels[slot]], ambient_hz[slot], rng)
        steps[slot, LEAD_IN:] = np.diff(shape, prepend=0)
    planted = calm + steps.cumsum()

    # Planted events come so often that the screen would take the faint ones for the site's routine.
    screen = (screen or ScreenSettings()).model_copy(update={"routine_rise": 1})
    found = np.append(
        find_events(planted, rate_hz=PMU_RATE_HZ, settings=screen).onset, 2 * len(calm)
    )
    first_found = found[np.searchsorted(found, starts - SHOWN_AFTER // 2)]
    is_found = first_found < starts + 2 * SHOWN_AFTER
    is_kept = np.where(labels == 0, ~is_found, is_found)
    centres = np.where(is_found, first_found, starts)[is_kept]
    traces = _traces_with_mishaps(planted, centres, rng)
    return trace_images(traces, ambient_hz[is_kept]), labels[is_kept]
