"""Images of PMU events for the classifier, from a series at 10 Hz.

The default image is a scalogram of the seconds around an onset. Its columns are 0.2 s wide at
the onset and widen away from it, so that both a spike and a half-minute swing show their shape.
Its channels are the level, the slope, and seven octave bands as signed means and as envelopes.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from grid_pipeline.arrays import Floats, Ints, batches
from grid_pipeline.constants import PMU_RATE_HZ
from grid_pipeline.signals.screening.filter_bank import SEGMENT_S, filter_bank, responses
from grid_pipeline.signals.spectra import spectrogram

SIZE = 32
CHUNK = 512

BEFORE, AFTER = 20 * PMU_RATE_HZ, 45 * PMU_RATE_HZ
"""Samples of a trace on each side of its onset: what an image shows, and room for the filters."""
SHOWN_BEFORE, SHOWN_AFTER = 6 * PMU_RATE_HZ, 30 * PMU_RATE_HZ
LEAST_SHOWN = 10 * PMU_RATE_HZ
WARP_SAMPLES = 12
BASELINE = slice(BEFORE - 20, BEFORE - 5)
SMOOTHING_SAMPLES = (0.7, 1.4, 2.8, 5.6, 11.0, 22.0, 45.0)
SIGNED_CHANNELS = 2 + len(SMOOTHING_SAMPLES)
SHAPE = (SIGNED_CHANNELS + len(SMOOTHING_SAMPLES), 1, SIZE)
# Fixed scales, in ambient steps: about twice each channel's spread in calm mains frequency.
LEVEL_SCALE, SLOPE_SCALE = 16.0, 0.4
BAND_SCALES = (0.7, 0.3, 0.4, 0.6, 0.8, 1.2, 2.0)

AMBIENT_REACH = 40 * 60 * PMU_RATE_HZ
AMBIENT_LAG = PMU_RATE_HZ // 2
AMBIENT_PROBES = 1000
AMBIENT_KEPT = 800
KEPT_MEAN_OF_UNIT_NORMAL = 0.56
QUIETEST_AMBIENT_HZ = 1e-4

BLOCK = 900 * PMU_RATE_HZ
PUBLISHED_RANGE_DB = (-100.0, -20.0)


def ambient_step_hz(frequency_hz: Floats, centres: Ints) -> Floats:
    """The usual half-second change within 40 minutes of each centre, as a standard deviation.

    A trimmed mean ignores events as a median would, but does not stick to a 1 mHz grid.
    """
    is_known = np.isfinite(frequency_hz)
    usable = np.flatnonzero(is_known[AMBIENT_LAG:] & is_known[:-AMBIENT_LAG])
    firsts = np.searchsorted(usable, centres - AMBIENT_REACH)
    counts = np.searchsorted(usable, centres + AMBIENT_REACH) - firsts
    scales = np.full(len(centres), QUIETEST_AMBIENT_HZ)
    served = np.flatnonzero(counts)
    for rows in np.split(served, range(CHUNK, len(served), CHUNK)):
        ranks = counts[rows, None] * np.arange(AMBIENT_PROBES) // AMBIENT_PROBES
        probes = usable[firsts[rows, None] + ranks]
        steps = np.sort(np.abs(frequency_hz[probes + AMBIENT_LAG] - frequency_hz[probes]))
        scales[rows] = steps[:, :AMBIENT_KEPT].mean(axis=1) / KEPT_MEAN_OF_UNIT_NORMAL
    return np.maximum(scales, QUIETEST_AMBIENT_HZ)


def excerpts(frequency_hz: Floats, starts: Ints, length: int) -> Floats:
    """A row of `length` samples from each start, with NaN beyond the ends of the series."""
    indices = starts[:, None] + np.arange(length)
    is_inside = (indices >= 0) & (indices < len(frequency_hz))
    rows = np.full(indices.shape, np.nan)
    rows[is_inside] = frequency_hz[indices[is_inside]]
    return rows


def event_traces(frequency_hz: Floats, centres: Ints, onsets: Ints | None = None) -> Floats:
    """The samples around each centre, which lies at index `BEFORE`.

    A trace ends at the next of `onsets`, so that a spike is not named after the trip that follows
    it. By default the centres are the onsets.
    """
    ordered = np.append(np.sort(centres if onsets is None else onsets), np.iinfo(np.int32).max)
    following = ordered[np.searchsorted(ordered, centres + LEAST_SHOWN)]
    return cut_short(excerpts(frequency_hz, centres - BEFORE, BEFORE + AFTER), following - centres)


def cut_short(traces: Floats, samples_after: Ints) -> Floats:
    return np.where(np.arange(-BEFORE, AFTER) < samples_after[:, None], traces, np.nan)


def _bridge_gaps(traces: Floats) -> Floats:
    """Straight lines across gaps and level ones beyond the ends, which add energy to no band."""
    bridged = np.nan_to_num(traces)
    samples = np.arange(traces.shape[1])
    is_known = np.isfinite(traces)
    for row in np.flatnonzero(is_known.any(axis=1) & ~is_known.all(axis=1)):
        bridged[row] = np.interp(samples, samples[is_known[row]], traces[row, is_known[row]])
    return bridged


def column_edges() -> Ints:
    """Where each column of a default image starts in its trace, and where the last one ends."""
    first, last = np.arcsinh([-SHOWN_BEFORE / WARP_SAMPLES, SHOWN_AFTER / WARP_SAMPLES])
    warped = np.linspace(first, last, SIZE + 1)
    return BEFORE + np.round(WARP_SAMPLES * np.sinh(warped)).astype(int)


def _column_means(rows: Floats) -> Floats:
    edges = column_edges()
    return np.add.reduceat(rows[:, : edges[-1]], edges[:-1], axis=1) / np.diff(edges)


def trace_images(traces: Floats, ambient_hz: Floats) -> Floats:
    """The default image of each trace, in units of its ambient step, compressed by asinh."""
    images = np.empty((len(traces), *SHAPE), np.float32)
    for rows in batches(len(traces), CHUNK):
        level = _bridge_gaps(traces[rows])
        level = (level - level[:, BASELINE].mean(axis=1, keepdims=True)) / ambient_hz[rows, None]
        smooth = [level, *(gaussian_filter1d(level, width) for width in SMOOTHING_SAMPLES)]
        bands = [(smooth[i] - smooth[i + 1]) / scale for i, scale in enumerate(BAND_SCALES)]
        slope = np.gradient(smooth[3], axis=1)
        signed = [_column_means(x) for x in (level / LEVEL_SCALE, slope / SLOPE_SCALE, *bands)]
        envelopes = [np.sqrt(_column_means(band**2)) for band in bands]
        images[rows, :, 0] = np.arcsinh(np.stack(signed + envelopes, axis=1))
    return images


def event_images(frequency_hz: Floats, centres: Ints, onsets: Ints | None = None) -> Floats:
    """The default image at each centre, shaped (centres, channels, 1, columns)."""
    traces = event_traces(frequency_hz, centres, onsets)
    return trace_images(traces, ambient_step_hz(frequency_hz, centres))


def screen_statistics(frequency_hz: Floats, centres: Ints) -> Floats:
    """For the feature trees: the log of each screen filter's peak over the ambient step, from 5 s
    before each centre to 30 s after, and in the later part of that alone; then ratios of those."""
    segment = SEGMENT_S * PMU_RATE_HZ
    traces = _bridge_gaps(event_traces(frequency_hz, centres))
    steps = np.diff(traces, prepend=traces[:, :1]).astype(np.float32)
    peaks = responses(steps.ravel(), rate_hz=PMU_RATE_HZ)
    peaks = peaks.reshape(len(peaks), len(centres), (BEFORE + AFTER) // segment)
    onset, end = BEFORE // segment, (BEFORE + SHOWN_AFTER) // segment
    ambient_hz = ambient_step_hz(frequency_hz, centres)
    whole, later = (
        np.log(peaks[..., first:end].max(axis=2) / ambient_hz + 1e-3)
        for first in (onset - 1, onset + 1)
    )
    # A tree cannot take a ratio itself, and these nearly halve its error.
    is_band = np.array([len(one.kernels) == 2 for one in filter_bank(PMU_RATE_HZ)])
    ratios = np.diff(whole, axis=0), whole[is_band].max(axis=0) - whole[~is_band]
    return np.vstack([whole, later, *ratios]).T.astype(np.float32)


def published_images(frequency_hz: Floats, block_starts: Ints) -> Floats:
    """Each 900 s block's Yule–Walker spectrogram, shaped (blocks, 1, frequencies, times).

    Values run from 0 to 1 over a fixed range of decibels. A column with no data is 0.
    """
    images = np.empty((len(block_starts), 1, SIZE, SIZE), np.float32)
    floor, ceiling = PUBLISHED_RANGE_DB
    for rows in batches(len(block_starts), SIZE):
        blocks = excerpts(frequency_hz, block_starts[rows], BLOCK)
        power = spectrogram(blocks, rate_hz=PMU_RATE_HZ, bins=SIZE)
        shade = np.clip((power - floor) / (ceiling - floor), 0, 1)
        edges = np.arange(SIZE) * shade.shape[1] // SIZE
        totals = np.add.reduceat(np.nan_to_num(shade), edges, axis=1)
        counts = np.add.reduceat(np.isfinite(shade), edges, axis=1, dtype=int)
        images[rows, 0] = (totals / np.maximum(counts, 1)).swapaxes(1, 2)
    return images
