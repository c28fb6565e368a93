"""The page that an engineer forwards each month."""

from typing import Annotated

import pyarrow as pa

from grid_pipeline.errors import Absent
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.step import Earlier, IfCurrent, step
from grid_pipeline.lake.stored import Part, Stored, WithMargin, WithNotes, read_all
from grid_pipeline.settings.grid import BandSettings, ExcursionSettings, GridSettings
from grid_pipeline.steps.quality import chosen_days


@step("page", "report", "reports")
def monthly_report(
    frequency_quality: Annotated[list[Stored] | None, Earlier(12)],
    neso_raw: WithNotes | None,
    neso_clean: WithMargin | None,
    neso_days: Stored | None,
    neso_events: pa.Table | None,
    pmu_raw: list[WithNotes] | None,
    pmu_clean: list[WithMargin] | None,
    pmu_days: Stored | None,
    pmu_events: list[Stored] | None,
    pmu_event_classes: Annotated[pa.Table | None, IfCurrent()],
    band: BandSettings,
    grid: GridSettings,
    episodes: ExcursionSettings,
    part: Part,
    notes: Notes,
    is_simulated: bool,
) -> str:
    """The month's disturbances, its frequency quality beside earlier months', and its data."""
    from grid_pipeline.reports.disturbances import SLOW_SERIES
    from grid_pipeline.reports.monthly.quality import DAY_COLUMNS, Quality, overview
    from grid_pipeline.reports.monthly.sites import label_source, quality_rows, site_rows
    from grid_pipeline.reports.pages import render
    from grid_pipeline.reports.words import month_name

    assert part.month is not None
    if not (neso_clean or pmu_clean):
        raise Absent(f"{part.month} has no data. Land some with `grid-pipeline add`.")
    cleans = {clean.part.site: clean for clean in [neso_clean, *(pmu_clean or [])] if clean}
    raws = {raw.part.site: raw.stamp.notes for raw in [neso_raw, *(pmu_raw or [])] if raw}
    sources = {
        site: raws.get(site, {})
        | clean.stamp.notes
        | vars(clean.recording)
        | {"coverage": clean.coverage}
        for site, clean in cleans.items()
    }
    slow = sources.get(None, {})
    sites = {site: facts for site, facts in sources.items() if site is not None}
    events = {str(stored.part.site): stored.stamp.rows for stored in pmu_events or []}
    classes = None if pmu_event_classes is None else pmu_event_classes.to_pandas()
    notes |= {"is_neso": bool(slow.get("is_neso")), "pmu_sites": len(sites)}

    catalogue = None

    quality = chart = None
    if days := chosen_days(neso_days, pmu_days):
        filled = [stored for stored in frequency_quality or [] if stored.stamp.rows]
        months = read_all(filled).to_pandas().set_axis([stored.part.month for stored in filled])
        quality = Quality(
            part.month, months.sort_index(), days.read(DAY_COLUMNS).to_pandas(), band, grid
        )
        notes |= quality.figures()
        chart = overview(quality.days, band)

    excursions = list(neso_events.to_pandas().itertuples()) if neso_events else []
    slow_name = "NESO" if notes["is_neso"] and not is_simulated else SLOW_SERIES
    return render(
        "monthly.html",
        title=f"Grid frequency, {month_name(part.month)}",
        is_simulated=is_simulated,
        is_neso=notes["is_neso"],
        index="../index.html",
        month=part.month,
        band=band,
        grid=grid,
        catalogue=catalogue,
        quality=quality,
        overview=chart,
        excursions=excursions,
        furthest=max(excursions, key=lambda e: abs(e.extreme_hz - band.nominal_hz), default=None),
        join_within_s=episodes.join_within_s,
        sample_step_s=slow.get("sample_step_s") or 1,
        sites=site_rows(sites, events, classes),
        site_events=sum(events.values()),
        label_source=label_source(classes),
        sources=quality_rows([(site or slow_name, facts) for site, facts in sources.items()]),
    )
