"""The grid's own modes from ambient data, followed through the month, and its spectrogram."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from grid_pipeline.durations import SECOND
from grid_pipeline.lake.schema import FLOAT, TEXT, TIME, VECTOR, Column, Rows, Table, as_columns
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Stored, WithMargin
from grid_pipeline.signals.oscillations.continuity import follow_modes, mode_names
from grid_pipeline.signals.oscillations.modes import BLOCK_S, Forcing, Mode, find_modes
from grid_pipeline.signals.oscillations.spectrogram import spectrogram
from grid_pipeline.signals.oscillations.subspace import damping_bounds, damping_state
from grid_pipeline.steps.pmu.grids import NOMINAL, Grid, grids

BLOCK = BLOCK_S * SECOND
ESTIMATES = Table(
    Column("start_time", TIME, "The first sample used, of a 40-minute window every 20 minutes."),
    Column("end_time", TIME, "The end of the samples used."),
    Column("frequency_hz", FLOAT, "The mode's frequency."),
    Column("frequency_sd_hz", FLOAT, "Its standard error."),
    Column("damping_ratio", FLOAT, "The mode's damping: 0.05 is 5%."),
    Column("damping_low", FLOAT, "The lower end of its interval, 2.5 standard errors below."),
    Column("damping_high", FLOAT, "The upper end."),
    Column("damping_state", TEXT, "`very_low` or `low` if that is under 3% or 5%, or else `ok`."),
    Column("amplitude_hz", FLOAT, "The root-mean-square swing at the site where it is largest."),
    Column("sites", pa.list_(TEXT), "The sites that took part."),
    Column("amplitudes", VECTOR, "Each one's swing, as a share of the largest."),
    Column("phases_deg", VECTOR, "By how much each leads the largest."),
    NOMINAL,
)
PMU_MODES = Table(
    *ESTIMATES.columns[:2],
    Column("mode", TEXT, "The same for one mode through the month: its median frequency."),
    *ESTIMATES.columns[2:],
)
PMU_SPECTROGRAM = Table(
    Column("start_time", TIME, "The start of 20 minutes."),
    NOMINAL,
    Column("power_db", VECTOR, "The sites' mean, over 1 Hz²/Hz, at 0.1, 0.12 and so on to 3 Hz."),
)


@step(ESTIMATES, "ingest", "pmu", is_daily=True)
def pmu_mode_estimates(pmu_clean: list[WithMargin], pmu_oscillation_pieces: WithMargin) -> Rows:
    """The modes in each window of a day. A lasting oscillation is never taken for one."""
    rows = []
    for grid in grids(pmu_clean, BLOCK):
        traces = [grid.trace(site) for site in grid.clean]
        found = find_modes(traces, _forcings(pmu_oscillation_pieces, grid))
        rows += [_row(mode, grid) for mode in found]
    return as_columns(sorted(rows, key=lambda row: row["start_time"]), ESTIMATES)


def _forcings(pieces: Stored, grid: Grid) -> list[Forcing]:
    """Ringdowns are among them, since what rings after a disturbance need not be the grid's."""
    rows = pieces.read(["start_time", "end_time", "frequency_hz", "nominal_hz"])
    rows = rows.filter(pc.field("nominal_hz") == grid.nominal_hz)
    starts_s, stops_s = (grid.seconds(rows[name].to_numpy()) for name in ("start_time", "end_time"))
    found = map(Forcing, starts_s, stops_s, rows["frequency_hz"].to_numpy(), strict=True)
    return [forcing for forcing in found if forcing.stop_s > 0]


def _row(mode: Mode, grid: Grid) -> dict[str, Any]:
    pole, sizes = mode.pole, np.abs(mode.pole.shape)
    sites = list(grid.clean)
    low, high = damping_bounds(pole)
    return {
        **pole._asdict(),
        "start_time": grid.time(mode.start_s),
        "end_time": grid.time(mode.stop_s),
        "damping_low": low,
        "damping_high": high,
        "damping_state": damping_state(high),
        "amplitude_hz": sizes.max(),
        "sites": [sites[number] for number in mode.sites],
        "amplitudes": sizes / sizes.max(),
        "phases_deg": np.angle(pole.shape, deg=True),
        "nominal_hz": grid.nominal_hz,
    }


@step(PMU_MODES, "ingest", "pmu", preview="damping_ratio")
def pmu_modes(pmu_mode_estimates: pa.Table) -> Rows:
    """The grid's modes every 20 minutes, with damping, shape and uncertainty, each under a name."""
    rows, names = pmu_mode_estimates, np.empty(len(pmu_mode_estimates), object)
    for nominal_hz in rows["nominal_hz"].unique().to_pylist():
        is_own = rows["nominal_hz"].to_numpy() == nominal_hz
        own = rows.filter(is_own).combine_chunks()
        sites = pc.list_flatten(own["sites"]).combine_chunks().dictionary_encode()
        sizes, phases = (pc.list_flatten(own[n]).to_numpy() for n in ("amplitudes", "phases_deg"))
        shapes = np.zeros((len(own), len(sites.dictionary)), complex)
        places = pc.list_parent_indices(own["sites"]).to_numpy(), sites.indices.to_numpy()
        shapes[places] = sizes * np.exp(1j * np.radians(phases))
        frequency_hz = own["frequency_hz"].to_numpy()
        numbers = follow_modes(own["start_time"].to_numpy().view(np.int64), frequency_hz, shapes)
        names[is_own] = mode_names(numbers, frequency_hz)
    return rows.append_column("mode", pa.array(names, TEXT))


@step(PMU_SPECTROGRAM, "ingest", "pmu", is_daily=True)
def pmu_spectrogram(pmu_clean: list[Stored]) -> Rows:
    """The spectrum of all sites every 20 minutes, from which the month's picture is drawn."""
    rows = [
        {"start_time": grid.time(block * BLOCK_S), "nominal_hz": grid.nominal_hz, "power_db": power}
        for grid in grids(pmu_clean, 0 * BLOCK)
        for block, power in enumerate(spectrogram(map(grid.trace, grid.clean), block_s=BLOCK_S))
        if np.isfinite(power).all()
    ]
    return as_columns(sorted(rows, key=lambda row: row["start_time"]), PMU_SPECTROGRAM)
