"""Each day's oscillations over all sites, and the month's, whole however long they last."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
import pyarrow as pa

from grid_pipeline.constants import SECOND_US
from grid_pipeline.durations import HOUR
from grid_pipeline.lake.parts import Part
from grid_pipeline.lake.schema import BOOL, FLOAT, INT, TEXT, TIME, Column, Rows, Table, as_columns
from grid_pipeline.lake.step import Around, step
from grid_pipeline.lake.stored import Stored, WithMargin, read_all
from grid_pipeline.parallel import in_threads
from grid_pipeline.settings.grid import PmuCleanSettings
from grid_pipeline.signals.oscillations.continuity import chain_pieces, growth_over_days
from grid_pipeline.signals.oscillations.survey import Oscillation, survey
from grid_pipeline.steps.pmu.grids import NOMINAL, Frames, Grid, grids

Pieces = Annotated[list[Stored], Around(12)]

START = Column("start_time", TIME, "When the oscillation began.")
FREQUENCY = Column("frequency_hz", FLOAT, "The oscillation's frequency, as a mean if it wanders.")
MEASURES = (
    Column("peak_time", TIME, "When it was largest."),
    Column("kind", TEXT, "`ringdown`, `sustained` or `growing`."),
    FREQUENCY,
    Column("amplitude_hz", FLOAT, "Its amplitude then, at `largest_site`: half of peak to peak."),
    Column("damping_ratio", FLOAT, "Negative if it grows, and null if it is sustained.", True),
    Column("largest_site", TEXT, "The site that swings most, which need not be the source."),
    Column("source_site", TEXT, "The site that drives it. Null where that is unknown.", True),
    Column("source_reason", TEXT, "Why that site is named, or why none is."),
    Column("site_count", INT, "How many sites' swings stand above their noise."),
    NOMINAL,
)
SHAPE = (
    Column("site", TEXT, "A site that was recording."),
    Column("amplitude_hz", FLOAT, "Its amplitude at the oscillation's peak."),
    Column("phase_deg", FLOAT, "By how much it leads the largest site."),
    Column("is_clear", BOOL, "The amplitude is over three times its error."),
    Column(
        "energy_share",
        FLOAT,
        "Its part of all the dissipating energy: positive if it gives out, null without power.",
        is_nullable=True,
    ),
)
PIECES = Table(
    Column("start_time", TIME, "When it began, or midnight if that was on an earlier day."),
    Column("end_time", TIME, "When it ended, or midnight if a lasting one goes on."),
    *MEASURES,
    Column("first_hz", FLOAT, "Its frequency at `start_time`."),
    Column("last_hz", FLOAT, "Its frequency at `end_time`."),
    *(
        Column(f"shape_{column.name}", pa.list_(column.type), f"Each site's `{column.name}`.")
        for column in SHAPE
    ),
)
PMU_OSCILLATIONS = Table(
    START,
    Column("end_time", TIME, "When it ended, or was last seen. It may be in a later month."),
    *MEASURES,
)
PMU_OSCILLATION_SHAPES = Table(START, FREQUENCY, *SHAPE)


@step(PIECES, "ingest", "pmu", is_daily=True)
def pmu_oscillation_pieces(
    pmu_clean: list[WithMargin],
    pmu_raw: list[WithMargin],
    pmu_events: list[WithMargin],
    cleaning: PmuCleanSettings,
    part: Part,
) -> Rows:
    """Each day's part of every oscillation, with its shape."""
    raw = {one.part.site: one for one in pmu_raw}
    pieces: list[dict[str, Any]] = []
    for grid in grids(pmu_clean, HOUR):
        frames = [Frames(grid, raw[name], cleaning.unusable_status) for name in grid.clean]
        sites = dict(zip(grid.clean, in_threads(Frames.site, frames), strict=True))
        events = read_all(one for one in pmu_events if one.part.site in sites)
        for found in survey(sites, _may_ring(events, grid)):
            pieces += _piece(found, grid, part)
    return as_columns(sorted(pieces, key=lambda piece: piece["start_time"]), PIECES)


def _may_ring(events: pa.Table, grid: Grid) -> list[tuple[float, float]]:
    """The events that ring at their own site or have another site's within a few seconds."""
    events = events.sort_by("start_time")
    starts, ends = (grid.seconds(events[name].to_numpy()) for name in ("start_time", "end_time"))
    is_shared = np.diff(np.searchsorted(starts, [starts - 3, starts + 3]), axis=0)[0] > 1
    kept = is_shared | ~np.isnan(events["oscillation_hz"].to_numpy())
    kept &= (starts >= 0) & (starts < grid.seconds(grid.stop))
    return list(zip(starts[kept], ends[kept], strict=True))


def _piece(found: Oscillation, grid: Grid, part: Part) -> Iterator[dict[str, Any]]:
    wave = found.wave
    opens, closes = grid.seconds(np.array(part.bounds))
    start_s, stop_s = wave.start_s, wave.stop_s
    if len(wave.course) and wave.kind != "ringdown":
        start_s, stop_s = max(start_s, opens), min(stop_s, closes)
    if opens <= start_s < min(stop_s, closes):
        yield {
            "start_time": grid.time(start_s),
            "end_time": grid.time(stop_s),
            "peak_time": grid.time(wave.peak_s),
            "kind": wave.kind,
            "frequency_hz": wave.frequency_hz,
            "amplitude_hz": abs(found.shape[0]),
            "damping_ratio": wave.damping_ratio,
            "largest_site": found.sites[0],
            "source_site": found.source_site,
            "source_reason": found.source_reason,
            "site_count": max(1, sum(found.is_clear)),
            "nominal_hz": grid.nominal_hz,
            "first_hz": wave.frequency_at(start_s),
            "last_hz": wave.frequency_at(stop_s),
            "shape_site": found.sites,
            "shape_amplitude_hz": np.abs(found.shape).tolist(),
            "shape_phase_deg": np.angle(found.shape, deg=True).tolist(),
            "shape_is_clear": found.is_clear,
            "shape_energy_share": found.energy_shares.tolist(),
        }


@step(PMU_OSCILLATIONS, "report", "pmu", preview="amplitude_hz")
def pmu_oscillations(pmu_oscillation_pieces: Pieces, part: Part) -> Rows:
    """One row for each oscillation over all sites, in the month in which it began."""
    return as_columns(_whole(pmu_oscillation_pieces, part), PMU_OSCILLATIONS)


@step(PMU_OSCILLATION_SHAPES, "report", "pmu")
def pmu_oscillation_shapes(pmu_oscillation_pieces: Pieces, part: Part) -> Rows:
    """Each site's amplitude, phase and energy in each oscillation, however faint it is there."""
    rows = (
        whole | {column.name: whole[f"shape_{column.name}"][site] for column in SHAPE}
        for whole in _whole(pmu_oscillation_pieces, part)
        for site in range(len(whole["shape_site"]))
    )
    return as_columns(rows, PMU_OSCILLATION_SHAPES)


def _whole(months: list[Stored], part: Part) -> list[dict[str, Any]]:
    """The oscillations that begin in the month, each from all its pieces."""
    own = read_all(one for one in months if one.part.month == part.month)
    rows = own.filter(own["kind"].to_numpy() == "ringdown").to_pylist()
    opens_s, closes_s = np.array(part.bounds).view(np.int64) / SECOND_US
    pieces = read_all(months)
    pieces = pieces.filter(pieces["kind"].to_numpy() != "ringdown")
    for nominal_hz in pieces["nominal_hz"].unique().to_pylist():
        grid = pieces.filter(pieces["nominal_hz"].to_numpy() == nominal_hz)
        times = (grid[name].to_numpy() for name in ("start_time", "end_time"))
        starts_s, stops_s = (values.view(np.int64) / SECOND_US for values in times)
        ends_hz = (grid[name].to_numpy() for name in ("first_hz", "last_hz"))
        is_own = (starts_s >= opens_s) & (starts_s < closes_s)
        chains = [one for one in chain_pieces(starts_s, stops_s, *ends_hz) if is_own[one[0]]]
        indices = [index for chain in chains for index in chain.tolist()]
        taken = dict(zip(indices, grid.take(pa.array(indices, INT)).to_pylist(), strict=True))
        for chain in chains:
            rows.append(_joined([taken[i] for i in chain], stops_s[chain] - starts_s[chain]))
    return sorted(rows, key=lambda row: (row["start_time"], row["frequency_hz"]))


def _joined(pieces: list[dict[str, Any]], lengths_s: np.ndarray) -> dict[str, Any]:
    """The largest piece's measures and shape, over the time of them all."""
    whole = max(pieces, key=lambda piece: piece["amplitude_hz"]) | {
        "start_time": pieces[0]["start_time"],
        "end_time": max(piece["end_time"] for piece in pieces),
        "frequency_hz": np.average([piece["frequency_hz"] for piece in pieces], weights=lengths_s),
    }
    growth_per_s = growth_over_days(
        np.array([piece["peak_time"].timestamp() for piece in pieces]),
        np.array([piece["amplitude_hz"] for piece in pieces]),
    )
    if growing := [piece["damping_ratio"] for piece in pieces if piece["kind"] == "growing"]:
        return whole | {"kind": "growing", "damping_ratio": min(growing)}
    if growth_per_s:
        damping_ratio = -growth_per_s / (2 * np.pi * whole["frequency_hz"])
        return whole | {"kind": "growing", "damping_ratio": damping_ratio}
    return whole
