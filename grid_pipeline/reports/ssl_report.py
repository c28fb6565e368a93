"""The figures of the event classifier's report."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from grid_pipeline.arrays import Floats, State
from grid_pipeline.constants import LABELS, PMU_RATE_HZ
from grid_pipeline.reports.figures import BLUE, CLASS_COLOURS, GREY, ORANGE, new_figure
from grid_pipeline.signals.images import BEFORE, SHOWN_AFTER, SHOWN_BEFORE, column_edges
from grid_pipeline.signals.spectra import STEP, spectrogram

BINS = 65


class Example(NamedTuple):
    """`frequency_hz` has the event's onset at its middle."""

    caption: str
    frequency_hz: Floats
    image: Floats


def class_examples(examples: Mapping[str, Example]) -> Figure:
    figure, grid = new_figure(2, len(LABELS), height=4.2)
    seconds = np.arange(-SHOWN_BEFORE, SHOWN_AFTER) / PMU_RATE_HZ
    ticks = np.array([-5, 0, 2, 10, 30])
    edges = column_edges()
    places = np.interp(BEFORE + ticks * PMU_RATE_HZ, edges, np.arange(len(edges))) - 0.5
    for top, bottom, label in zip(*grid, LABELS, strict=True):
        top.set_title(label)
        if label not in examples:
            top.text(0, 0.8, "None in the training months", color=GREY)
            top.set_axis_off()
            bottom.set_axis_off()
            continue
        caption, frequency_hz, image = examples[label]
        onset = len(frequency_hz) // 2
        shown = frequency_hz[onset - SHOWN_BEFORE : onset + SHOWN_AFTER]
        top.plot(seconds, shown, color=CLASS_COLOURS[label], linewidth=0.9)
        top.set_xlabel(caption, size=7)
        bottom.imshow(image[:, 0], origin="lower", aspect="auto", cmap="RdBu_r", vmin=-5, vmax=5)
        bottom.set(xticks=places, xticklabels=ticks, yticks=[], xlabel="Seconds from the onset")
        bottom.grid(False)
    grid[0, 0].set_ylabel("Hz")
    return figure


def spectrogram_contours(example: Example) -> Figure:
    figure, (top, bottom) = new_figure(2, height=4, sharex=True, height_ratios=(1, 2))
    samples = len(example.frequency_hz)
    seconds = (np.arange(samples) - samples // 2) / PMU_RATE_HZ
    top.plot(seconds, example.frequency_hz, linewidth=0.7)
    top.set(title=example.caption, ylabel="Hz")
    power = spectrogram(example.frequency_hz, rate_hz=PMU_RATE_HZ, bins=BINS)
    if np.isfinite(power).any():
        middles = seconds[STEP * np.arange(1, len(power) + 1)]
        shades = bottom.contourf(middles, np.linspace(0, PMU_RATE_HZ / 2, BINS), power.T, levels=14)
        figure.colorbar(shades, ax=bottom, label="dB of Hz²/Hz", pad=0.01)
    recorded = seconds[np.isfinite(example.frequency_hz)]
    if len(recorded) > 1:
        bottom.set_xlim(recorded[0], recorded[-1])
    bottom.set(xlabel="Seconds from the onset", ylabel="Oscillation, Hz")
    return figure


def screen_scatter(windows: pd.DataFrame) -> Figure:
    figure, pair = new_figure(1, 2, height=3.2, sharex=True, sharey=True)
    windows = windows[windows.fft_peak > 0]
    screens = {"Published screen": windows.is_paper_flagged, "Default screen": windows.is_flagged}
    for axes, (title, is_flagged) in zip(pair, screens.items(), strict=True):
        for rows, colour, marker, name in (
            (windows[~is_flagged], BLUE, ".", "Calm"),
            (windows[is_flagged], ORANGE, "x", "Flagged"),
        ):
            peaks = 20 * np.log10(rows.fft_peak), rows.yule_walker_peak_db
            axes.plot(*peaks, marker, color=colour, markersize=3, alpha=0.6, label=name)
        axes.set(title=title, xlabel="FFT peak, dB of 1 Hz")
    pair[0].set_ylabel("Yule–Walker peak, dB")
    pair[0].legend()
    return figure


def training_curves(model: State) -> Figure:
    figure, (loss, thresholds, accepted) = new_figure(1, 3, height=2.6, sharex=True)
    loss.plot(model["step"], model["loss"])
    loss.set(title="Loss", xlabel="Step")
    for label, curve in zip(LABELS, model["thresholds"].T, strict=False):
        thresholds.plot(model["step"], curve, color=CLASS_COLOURS[label], label=label)
    thresholds.set(title="Class thresholds", xlabel="Step", ylim=(0, 1))
    thresholds.legend()
    accepted.plot(model["step"], model["accepted_share"])
    accepted.set(title="Share of pseudo-labels accepted", xlabel="Step", ylim=(0, 1.02))
    return figure
