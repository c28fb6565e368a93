"""The page that an engineer forwards each month."""

from functools import partial
from typing import Annotated

import pyarrow as pa

from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.step import Earlier, IfCurrent, step
from grid_pipeline.lake.stored import Part, Stored, WithMargin, WithNotes, read_all
from grid_pipeline.settings.grid import BandSettings, ExcursionSettings, GridSettings
from grid_pipeline.steps.quality import chosen_days
from grid_pipeline.steps.traces import read_traces


@step("page", "report", "reports")
def monthly_report(
    disturbances: pa.Table,
    disturbance_sites: pa.Table,
    frequency_quality: Annotated[list[Stored] | None, Earlier(12)],
    neso_raw: WithNotes | None,
    neso_clean: WithMargin | None,
    neso_days: Stored | None,
    neso_events: pa.Table | None,
    pmu_raw: list[WithNotes] | None,
    pmu_clean: list[WithMargin] | None,
    pmu_days: Stored | None,
    pmu_events: list[Stored] | None,
    pmu_oscillations: Annotated[list[Stored] | None, Earlier(12)],
    pmu_modes: pa.Table | None,
    pmu_spectrogram: pa.Table | None,
    pmu_event_classes: Annotated[pa.Table | None, IfCurrent()],
    band: BandSettings,
    grid: GridSettings,
    episodes: ExcursionSettings,
    part: Part,
    notes: Notes,
    is_simulated: bool,
) -> str:
    """The month's disturbances, its frequency quality beside earlier months', and its data."""
    from grid_pipeline.reports.disturbances import with_classes
    from grid_pipeline.reports.monthly.catalogue import Catalogue
    from grid_pipeline.reports.monthly.quality import DAY_COLUMNS, Quality, overview
    from grid_pipeline.reports.monthly.sites import Recorded, label_source, quality_rows, site_rows
    from grid_pipeline.reports.oscillations import month_section
    from grid_pipeline.reports.pages import render
    from grid_pipeline.reports.words import month_name

    assert part.month is not None
    cleans = {clean.part.site: clean for clean in [neso_clean, *(pmu_clean or [])] if clean}
    raws = {raw.part.site: raw.stamp.notes for raw in [neso_raw, *(pmu_raw or [])] if raw}
    sources = [
        Recorded(site, clean.recording, clean.coverage, raws.get(site, {}) | clean.stamp.notes)
        for site, clean in cleans.items()
    ]
    events = {stored.part.site: stored.stamp.rows for stored in pmu_events or []}
    classes = None if pmu_event_classes is None else pmu_event_classes.to_pandas()
    views = with_classes(disturbance_sites.to_pandas(), classes)
    catalogue = Catalogue(disturbances.to_pandas(), views, band, grid, partial(read_traces, cleans))
    is_neso = bool(neso_clean and neso_clean.recording.is_neso and not is_simulated)
    notes |= catalogue.figures() | {"is_neso": is_neso, "pmu_sites": len(pmu_clean or [])}

    quality = chart = None
    if days := chosen_days(neso_days, pmu_days):
        filled = [stored for stored in frequency_quality or [] if stored.stamp.rows]
        months = read_all(filled).to_pandas().set_axis([stored.part.month for stored in filled])
        quality = Quality(
            part.month, months.sort_index(), days.read(DAY_COLUMNS).to_pandas(), band, grid
        )
        notes |= quality.figures()
        chart = overview(quality.days, band)
        catalogue.mark(chart)

    swings = None
    if pmu_oscillations and pmu_modes is not None and pmu_spectrogram:
        swings = month_section(read_all(pmu_oscillations), pmu_modes, pmu_spectrogram)

    excursions = list(neso_events.to_pandas().itertuples()) if neso_events else []
    return render(
        "monthly.html",
        title=f"Grid frequency, {month_name(part.month)}",
        is_simulated=is_simulated,
        is_neso=is_neso,
        index="../index.html",
        month=part.month,
        band=band,
        grid=grid,
        catalogue=catalogue,
        quality=quality,
        overview=chart,
        swings=swings,
        excursions=excursions,
        furthest=max(excursions, key=lambda e: abs(e.extreme_hz - band.nominal_hz), default=None),
        join_within_s=episodes.join_within_s,
        slow=neso_clean.stamp.notes if neso_clean else {},
        sample_step_s=neso_clean.recording.sample_step_s if neso_clean else 0,
        sites=site_rows(sources, events, classes),
        site_events=sum(events.values()),
        label_source=label_source(classes),
        sources=quality_rows(sources, "NESO" if is_neso else "Slow series"),
    )
