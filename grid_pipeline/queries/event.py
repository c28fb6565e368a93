"""The page on any moment, and its samples as CSV. It builds no asset, and only reads the lake."""

from collections import ChainMap
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from grid_pipeline.arrays import Floats
from grid_pipeline.durations import SECOND
from grid_pipeline.errors import GridError
from grid_pipeline.lake.formulas import guard
from grid_pipeline.lake.layout import Lake, digest_of
from grid_pipeline.lake.months import Time
from grid_pipeline.queries.precedents import precedents
from grid_pipeline.queries.published import around, by_site, find_sources, is_current, rows_between
from grid_pipeline.reports import disturbances as one
from grid_pipeline.reports.event import EventPage
from grid_pipeline.reports.oscillations import event_section
from grid_pipeline.reports.pages import render
from grid_pipeline.reports.spectrogram import spectrogram_chart
from grid_pipeline.reports.words import local_time
from grid_pipeline.settings.grid import BandSettings, GridSettings
from grid_pipeline.signals.disturbance_measures import measure, median_trace
from grid_pipeline.signals.spectra import WINDOW
from grid_pipeline.steps.traces import read_trace

NEAR_S = 60
"""A time this close to a disturbance means that disturbance."""
LONGEST_S = 3600
"""The most of one disturbance that a page shows."""
LONGEST_OSCILLATION = np.timedelta64(365, "D")
SHOWN_S, MEASURED_S = (-30, 90), 60


class Event:
    """The disturbance at a time or, where there is none, that moment itself.

    `site` chooses between grids, and is the one whose spectrogram and precedents are shown.
    """

    def __init__(self, lake: Lake, time: Time, site: str | None = None) -> None:
        self._lake, self._band = lake, lake.settings[BandSettings]
        self._sources = find_sources(lake, *around(time, (-2 * LONGEST_S, 2 * LONGEST_S)))
        names = {name.casefold(): name for name in self._sources if name}
        self._site = site = names.get(site.casefold(), site) if site else None
        if not (grids := self._grids_at(time)):
            recorded = [name for name in names.values() if self._has_values(name, time)]
            raise GridError(_nothing_recorded(time, site, recorded))
        self.row = _disturbance_at(lake, time, site, grids)
        """Its row of `disturbances`, or None."""
        self.onset: Time = self.row.start_time.to_datetime64() if self.row else time
        self._length_s: float = MEASURED_S
        self._nominal_hz = self._band.nominal_hz if self._band.nominal_hz in grids else grids[0]
        if self.row:
            self._length_s = min(LONGEST_S, _seconds(self.row.end_time, self.onset))
            self._nominal_hz = self.row.nominal_hz
        self.span_s = (
            min(SHOWN_S[0], -self._length_s / 4),
            max(SHOWN_S[1], 1.25 * self._length_s + 20),
        )

    def _grids_at(self, time: Time) -> list[Any]:
        """The nominal frequencies at which the chosen site, or any source, has values then."""
        grids = []
        for name, clean in self._sources.items():
            is_wanted = self._site in (None, name) and clean.recording.nominal_hz not in grids
            if is_wanted and self._has_values(name, time):
                grids.append(clean.recording.nominal_hz)
        return grids

    def _has_values(self, site: str | None, time: Time) -> bool:
        return bool(np.isfinite(self._trace(site, time, SHOWN_S)[1]).any())

    def _trace(self, site: str | None, centre: Time, span_s: tuple[float, float]) -> one.Trace:
        return read_trace(self._sources[site], centre, -span_s[0], span_s[1])

    @property
    def title(self) -> str:
        onset = _utc(self.onset)
        when = f"{onset.day} {onset:%B %Y, %H:%M:%S} UTC"
        if not self.row:
            return f"Frequency at {when}"
        kind = one.kind(self.row)
        return f"Disturbance, {when}" if kind == one.SHAPES["unclear"] else f"{kind}, {when}"

    @property
    def name(self) -> str:
        """For its files."""
        stamp = np.datetime_as_string(self.onset, "s").replace(":", "")
        if self._nominal_hz != self._band.nominal_hz:
            stamp += f"-{self._nominal_hz:g}Hz"
        return f"{stamp}-{digest_of(self._site)[:6]}" if self._site else stamp

    @cached_property
    def traces(self) -> one.Traces:
        """Of each source on its grid that has values."""
        first = [self._site] if self._site else []
        if self.row:
            first += one.origin_first(self.row)
        traces = {}
        for site in dict.fromkeys([*first, *self._sources]):
            source = self._sources.get(site)
            if source and source.recording.nominal_hz == self._nominal_hz:
                seconds, hz = self._trace(site, self.onset, self.span_s)
                if np.isfinite(hz).any():
                    traces[site] = seconds, hz
        return traces

    def _measured(self, site: str | None, frequency_hz: Floats) -> SimpleNamespace:
        """The figures of a site's trace, or of another at the same times."""
        seconds, source = self.traces[site][0], self._sources[site]
        rate_hz = source.recording.rate_hz
        onset, stop = np.searchsorted(seconds, [0, self._length_s]).tolist()
        direction = 0
        if self.row and self.row.shape in ("step", "drift"):
            direction = one.direction(self.row)
        found = measure(
            frequency_hz, onset, max(stop, onset + 1), rate_hz=rate_hz, direction=direction
        )
        if source.recording.sample_step_s > 1:
            found = found._replace(rocof_1s_hz_per_s=np.nan)
        if source.recording.sample_step_s > 2:
            found = found._replace(rocof_2s_hz_per_s=np.nan)
        after = pd.Timedelta(seconds=seconds[found.extreme_at]) if found.extreme_at >= 0 else pd.NaT
        return SimpleNamespace(**found._asdict(), extreme_time=_utc(self.onset) + after)

    def _figures(self) -> Any:
        if self.row:
            return self.row
        sites = [site for site in self.traces if site is not None or len(self.traces) == 1]
        return self._measured(sites[0], median_trace(np.stack([self.traces[s][1] for s in sites])))

    def _source_figures(self) -> dict[str | None, Any]:
        """What the tables say of the sources that saw it, and the same measures of the others."""
        seen: dict[str | None, Any] = {}
        if self.row and self.row.site_count == 0:
            seen[None] = self.row
        elif self.row:
            views = rows_between(self._lake, "disturbance_sites", self.onset, self.onset + SECOND)
            views = views.to_pandas().merge(pd.DataFrame([self.row])[["start_time", "nominal_hz"]])
            span, classes = around(self.onset, (-NEAR_S, self.span_s[1])), None
            found = rows_between(self._lake, "pmu_event_classes", *span)
            if found and is_current(self._lake, "pmu_event_classes", *span):
                classes = found.to_pandas()
            seen = {view.site: view for view in one.with_classes(views, classes).itertuples()}
        return {
            site: seen.get(site) or self._measured(site, hz)
            for site, (_, hz) in self.traces.items()
        }

    def _other_onsets_s(self) -> list[float]:
        rows = rows_between(self._lake, "disturbances", *around(self.onset, self.span_s))
        onsets = rows.filter(pc.field("nominal_hz") == self._nominal_hz)["start_time"].to_numpy()
        return ((onsets[onsets != self.onset] - self.onset) / SECOND).tolist()

    def _supply_losses(self) -> dict[str, pd.Timestamp]:
        """When each source whose bus was dead during the span first had it so."""
        losses = {}
        for site, (_, frequency_hz) in self.traces.items():
            if np.isnan(frequency_hz).any():
                span = around(self.onset, self.span_s)
                rows = self._sources[site].read(["time", "quality"], *span).to_pandas()
                for time in rows.time[rows.quality == "dead_bus"].head(1):
                    losses[site or one.SLOW_SERIES] = time
        return losses

    def _oscillations(self) -> dict[str, Any]:
        """Those of its grid that are under way during it, however long before they began."""
        start, stop = around(self.onset, (0, self._length_s))
        found, shapes = (
            rows_between(self._lake, name, start - LONGEST_OSCILLATION, stop)
            for name in ("pmu_oscillations", "pmu_oscillation_shapes")
        )
        is_shown = (pc.field("end_time") > _utc(start)) & (
            pc.field("nominal_hz") == self._nominal_hz
        )
        colours = one.site_colours(self.traces)
        return event_section(found.filter(is_shown), shapes, colours)

    @cached_property
    def samples(self) -> pd.DataFrame:
        """The raw rows of the page's sources and span, with each channel that any of them has."""
        span = around(self.onset, self.span_s)
        frames = [
            stored.read(None, *span).to_pandas().assign(site=site or one.SLOW_SERIES)
            for name in ("pmu_raw", "neso_raw")
            for site, stored in by_site(self._lake, name, *span).items()
            if site in self.traces
        ]
        rows = pd.concat([frame.dropna(axis=1, how="all") for frame in frames if len(frame)])
        return rows[list(dict.fromkeys(["site", *rows]))].sort_values(["site", "time"])

    def write_csv(self, file: BinaryIO) -> None:
        """With Arrow, which takes a quarter of pandas' time."""
        times = np.datetime_as_string(self.samples.time.to_numpy("datetime64[us]"), timezone="UTC")
        sites = self.samples.site.astype("category").cat.rename_categories(guard)
        rows = self.samples.assign(site=sites, time=times)
        file.write(f"{','.join(rows)}\n".encode())
        table = pa.Table.from_pandas(rows, preserve_index=False)
        pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))

    def page(self, *, csv: str | None = None, index: str | None = None) -> str:
        """`csv` and `index` are the addresses that it links to."""
        lake, row, grid = self._lake, self.row, self._lake.settings[GridSettings]
        band = self._band if self._nominal_hz == self._band.nominal_hz else None
        figures = self._figures()
        page = EventPage(
            _utc(self.onset),
            self.span_s,
            row,
            figures,
            self.traces,
            self._source_figures(),
            band,
            self._other_onsets_s(),
        )
        focus = next(iter(self.traces))
        recording = self._sources[focus].recording
        window_s = WINDOW / recording.rate_hz
        shown_s = (min(self.span_s[0], -3 * window_s), max(self.span_s[1], 6 * window_s))
        wider = self._trace(focus, self.onset, (shown_s[0] - window_s, shown_s[1] + window_s))
        chosen_by, earlier = precedents(lake, self.onset, row, focus)
        return render(
            "event.html",
            title=self.title,
            is_simulated=lake.is_simulated,
            is_neso=None in self.traces and self._sources[None].recording.is_neso,
            index=index,
            page=page,
            outer_limits=grid.area.outer_limits,
            is_stale=not is_current(lake, "disturbances", self.onset, self.onset),
            local=band and local_time(page.onset, grid.time_zone),
            is_at_boundary=row and one.is_at_market_boundary(row, grid),
            is_alarm=band and one.is_beyond_limits(figures.extreme_hz, band),
            focus=focus,
            spectrogram=spectrogram_chart(
                wider, recording.rate_hz, shown_s, is_lasting=page.is_lasting
            ),
            window_s=window_s,
            sample_step_s=recording.sample_step_s if focus is None else 0,
            supply_losses=self._supply_losses(),
            chosen_by=chosen_by,
            precedents=earlier,
            csv=csv,
            units=ChainMap(*(self._sources[site].recording.units for site in self.traces)),
            swings=self._oscillations(),
        )

    def write(self) -> tuple[Path, Path]:
        """The page and the CSV, side by side under `reports/events/`."""
        page, csv = (self._lake.reports / "events" / f"{self.name}.{e}" for e in ("html", "csv"))
        text = self.page(csv=csv.name, index="../index.html")
        with self._lake.writing(csv) as file:
            self.write_csv(file)
        with self._lake.writing(page) as file:
            file.write(text.encode())
        return page, csv


def _disturbance_at(lake: Lake, time: Time, site: str | None, grids: list) -> Any:
    """Of those under way or near, one that the site saw, and then the nearest in onset."""
    rows = rows_between(lake, "disturbances", *around(time, (-LONGEST_S, NEAR_S))).to_pandas()
    near = [
        row
        for row in rows[rows.nominal_hz.isin(grids)].itertuples(index=False)
        if _seconds(row.end_time, time) >= -NEAR_S
    ]

    def rank(row: Any) -> tuple[bool, float]:
        marks = [mark for mark in (row.start_time, row.extreme_time) if pd.notna(mark)]
        return bool(site) and site not in row.sites, min(abs(_seconds(m, time)) for m in marks)

    return min(near, key=rank, default=None)


def _nothing_recorded(time: Time, site: str | None, recorded: list[str]) -> str:
    when = f"{np.datetime_as_string(time, 's')} UTC"
    if recorded:
        sites = ", ".join(recorded)
        return f"The site {site!r} has no usable samples at {when}. These have: {sites}."
    what = f"samples of the site {site!r}" if site else "samples"
    return f"The lake has no usable {what} at {when}. See `grid-pipeline status`."


def _utc(time: Time) -> pd.Timestamp:
    return pd.Timestamp(time, tz="UTC")


def _seconds(later: pd.Timestamp, time: Time) -> float:
    return (later - _utc(time)).total_seconds()
