"""A day's disturbances as the samples show them, before anyone or any model names them."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from grid_pipeline.constants import PMU_RATE_HZ, SECOND_US
from grid_pipeline.durations import HOUR, SECOND
from grid_pipeline.lake.parts import Recording
from grid_pipeline.lake.schema import Column, Rows, Table, as_columns
from grid_pipeline.lake.step import step
from grid_pipeline.lake.stored import Part, Stored, WithMargin
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.settings.screen import GroupSettings, TripSettings
from grid_pipeline.signals.disturbance_measures import Figures
from grid_pipeline.signals.disturbances.groups import Sighting
from grid_pipeline.signals.disturbances.merge import (
    LEAD_S,
    TAIL_S,
    Disturbance,
    Episode,
    from_sites,
    with_slow_series,
)
from grid_pipeline.steps.disturbances.columns import EXTENT, FIGURES, SITE_FIGURES, SPAN, WHERE
from grid_pipeline.steps.series import read_series

DISTURBANCE_MEASURES = Table(
    *SPAN,
    *WHERE,
    *FIGURES,
    *EXTENT,
    Column(
        "site_figures",
        pa.list_(pa.struct((column.name, column.type) for column in SITE_FIGURES)),
        "Each site's own figures, which `disturbance_sites` lays out flat.",
    ),
)

Events = dict[tuple[str, int], dict[str, Any]]
"""Rows of `pmu_events`, by site and onset."""


@step(DISTURBANCE_MEASURES, "ingest", "start_here", is_daily=True, preview="size_hz")
def disturbance_measures(
    neso_clean: WithMargin | None,
    neso_trips: WithMargin | None,
    neso_excursions: WithMargin | None,
    pmu_clean: list[WithMargin] | None,
    pmu_events: list[WithMargin] | None,
    band: BandSettings,
    groups: GroupSettings,
    trips: TripSettings,
    part: Part,
    recording: Recording,
) -> Rows:
    """The sites' events, the trips and the excursions, joined where they are one, and measured."""
    # The neighbouring days see the same events about midnight, and so group them the same way.
    span = part.bounds[0] - HOUR, part.bounds[1] + HOUR
    events_of = {stored.part.site: stored for stored in pmu_events or []}
    sightings: dict[float, list[Sighting]] = defaultdict(list)
    events: Events = {}
    for clean in pmu_clean or []:
        rows = events_of[clean.part.site].read(None, *span)
        seen = _sightings(clean, rows)
        sightings[clean.recording.nominal_hz or band.nominal_hz] += seen
        measures = rows.select(["size_hz", "oscillation_hz", "damping_ratio"]).to_pylist()
        events |= {(one.site, one.onset): row for one, row in zip(seen, measures, strict=True)}
    found = {hz: from_sites(seen, within_s=groups.within_s) for hz, seen in sightings.items()}

    if neso_clean and neso_trips and neso_excursions:
        found[band.nominal_hz] = with_slow_series(
            found.get(band.nominal_hz, []),
            _slow_series(neso_clean, part),
            _episodes(neso_trips.read(None, *span)),
            _episodes(neso_excursions.read(None, *span)),
            sudden_hz=trips.min_size_hz,
        )
    recording.nominals_hz = sorted(found)
    first_s, stop_s = (edge.astype("datetime64[s]").astype(int) for edge in part.bounds)
    measured = [
        _row(one, events) | {"nominal_hz": nominal_hz, "is_own_grid": nominal_hz == band.nominal_hz}
        for nominal_hz, of_grid in found.items()
        for one in of_grid
        if first_s <= one.start_s < stop_s
    ]
    if neso_clean and neso_clean.recording.sample_step_s > 1:
        _drop_unsampled(measured, neso_clean.recording.sample_step_s)
    measured.sort(key=lambda row: (row["start_time"], row["nominal_hz"], row["sites"]))
    return as_columns(measured, DISTURBANCE_MEASURES)


def site_views(measures: pa.Table, *columns: str) -> pa.Table:
    """A row for each site of each disturbance: these of its columns, then the site's figures."""
    nested = measures["site_figures"].combine_chunks()
    views = measures.select(columns).take(pc.list_parent_indices(nested))
    for column, values in zip(SITE_FIGURES, nested.flatten().flatten(), strict=True):
        views = views.append_column(column.name, values)
    return views


def _indices(times: Any, rate_hz: int) -> Any:
    """Times as counts of samples since 1970."""
    return np.asarray(times, "datetime64[us]").view(np.int64) // (SECOND_US // rate_hz)


def _time(index: int, rate_hz: int) -> int:
    return int(index) * (SECOND_US // rate_hz)


def _sightings(clean: Stored, events: pa.Table) -> list[Sighting]:
    """A site's events, each with only the samples that it needs, so that many sites fit."""
    if len(events) == 0:
        return []
    starts, ends = (events[name].to_numpy() for name in ("start_time", "end_time"))
    firsts = starts.astype("datetime64[s]") - LEAD_S * SECOND
    lasts = ends.astype("datetime64[s]") + TAIL_S * SECOND
    series = read_series(clean, firsts.min(), lasts.max())
    samples = [
        series.frequency_hz[first:last]
        for first, last in zip(series.indices(firsts), series.indices(lasts), strict=True)
    ]
    if sum(map(len, samples)) < len(series.frequency_hz):
        samples = [each.copy() for each in samples]
    places = _indices([starts, ends, firsts], PMU_RATE_HZ).T.tolist()
    site = str(clean.part.site)
    return [
        Sighting(site, onset, stop, first, each)
        for (onset, stop, first), each in zip(places, samples, strict=True)
    ]


def _slow_series(clean: Stored, part: Part) -> Sighting:
    start, stop = part.bounds
    series = read_series(clean, start - 3 * HOUR, stop + 3 * HOUR)
    return Sighting("", 0, 0, int(_indices(series.start, 1)), series.frequency_hz)


def _episodes(rows: pa.Table) -> list[Episode]:
    starts, stops = (_indices(rows[name].to_numpy(), 1) for name in ("start_time", "end_time"))
    return [
        Episode(start, stop, -1 if row["direction"] == "low" else 1, row.get("seconds_outside", 0))
        for start, stop, row in zip(starts.tolist(), stops.tolist(), rows.to_pylist(), strict=True)
        if not row.get("is_continued")
    ]


def _row(one: Disturbance, events: Events) -> dict[str, Any]:
    moves_hz, origin_site = one.beginning()
    figures = one.figures()
    is_one_site = len(one.sightings) == 1 and one.rate_hz == PMU_RATE_HZ
    site_figures = [figures] if is_one_site else one.site_figures()
    own = [events[sighting.site, sighting.onset] for sighting in one.sightings]
    own.sort(key=lambda event: -abs(event["size_hz"] or 0))
    ringing = next((event for event in own if event["oscillation_hz"]), {})
    return {
        **ringing,
        "start_time": _time(one.trace.onset, one.rate_hz),
        "end_time": _time(one.trace.stop, one.rate_hz),
        "shape": "oscillation" if ringing and one.shape != "step" else one.shape,
        "site_count": len(one.sightings),
        "sites": [sighting.site for sighting in one.sightings],
        "is_in_slow_series": one.is_in_slow_series,
        "origin_site": origin_site,
        **_figure_columns(figures, one.rate_hz),
        "size_hz": own[0]["size_hz"] if own else _known(figures.extreme_hz - figures.before_hz),
        "seconds_outside": one.seconds_outside,
        "site_figures": [
            {
                "site": sighting.site,
                "onset_time": _time(sighting.onset, PMU_RATE_HZ),
                **_figure_columns(its, PMU_RATE_HZ),
                "first_move_hz": _known(move_hz),
            }
            for sighting, its, move_hz in zip(one.sightings, site_figures, moves_hz, strict=True)
        ],
    }


def _figure_columns(figures: Figures, rate_hz: int) -> dict[str, Any]:
    columns: dict[str, Any] = {name: _known(value) for name, value in figures._asdict().items()}
    del columns["extreme_at"]
    is_known = columns["extreme_hz"] is not None
    return columns | {"extreme_time": _time(figures.extreme_at, rate_hz) if is_known else None}


def _known(value: float) -> float | None:
    return None if math.isnan(value) else round(float(value), 9)


def _drop_unsampled(rows: list[dict[str, Any]], sample_step_s: float) -> None:
    """Between the samples of a slower series lie straight lines, which show no slope or spike."""
    for row in rows:
        if row["site_count"] == 0:
            row["rocof_1s_hz_per_s"] = None
            if sample_step_s > 2:
                row["rocof_2s_hz_per_s"] = None
            if row["shape"] == "spike":
                row["shape"] = "unclear"
