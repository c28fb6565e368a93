"""The page that an engineer forwards each month."""

from functools import partial
from typing import Annotated

import numpy as np
import pyarrow as pa

from grid_pipeline.errors import Absent
from grid_pipeline.lake.files import Notes
from grid_pipeline.lake.step import Earlier, step
from grid_pipeline.lake.stored import Part, Stored, WithMargin, WithNotes, read_all
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.steps.series import read_month
from grid_pipeline.steps.traces import read_trace

WARNED = ["time", "is_alarm_300s"]


@step("page", "score", "reports")
def monthly_report(
    neso_raw: WithNotes | None,
    neso_clean: WithMargin | None,
    neso_days: Annotated[list[Stored] | None, Earlier(12)],
    neso_events: pa.Table | None,
    neso_trips: pa.Table | None,
    neso_reference: Stored | None,
    neso_scores: Stored | None,
    neso_warnings: Stored | None,
    pmu_raw: list[WithNotes] | None,
    pmu_clean: list[WithMargin] | None,
    pmu_events: pa.Table | None,
    pmu_event_groups: pa.Table | None,
    pmu_event_classes: pa.Table | None,
    band: BandSettings,
    part: Part,
    notes: Notes,
    is_simulated: bool,
) -> str:
    """The month against earlier ones, its notable events, its data quality and its drift."""
    from grid_pipeline.reports.monthly.drift import Drift
    from grid_pipeline.reports.monthly.national import NationalMonth
    from grid_pipeline.reports.monthly.notable import NotableEvents
    from grid_pipeline.reports.monthly.page import monthly_page
    from grid_pipeline.reports.monthly.sites import SitesMonth

    assert part.month is not None
    if not (neso_clean or pmu_clean):
        raise Absent(f"{part.month} has no data. Land some with `grid-pipeline add`.")
    national = notable = drift = sites = None
    if neso_clean and neso_clean.stamp.notes["days"]:
        assert neso_days and neso_events is not None and neso_trips is not None
        series = read_month(neso_clean, np.timedelta64(0, "s"))
        national = NationalMonth(
            part.month,
            band,
            series.times(np.arange(len(series.frequency_hz))),
            series.frequency_hz,
            days=read_all(neso_days).to_pandas(),
            excursions=neso_events.to_pandas(),
            trips=neso_trips.to_pandas(),
            warnings=neso_warnings.read(WARNED).to_pandas() if neso_warnings else None,
        )
        notes |= national.now
        trace = partial(read_trace, neso_clean)
        notable = NotableEvents(band, national.excursions, national.trips, trace)
        if neso_reference:
            reference = neso_reference.read().to_pandas()
            months = neso_reference.stamp.notes["months"]
            drift = Drift(national.by_month[part.month], reference, months)

    by_site = {str(clean.part.site): clean for clean in pmu_clean or []}
    if pmu_events is not None and pmu_event_groups is not None:
        sites = SitesMonth(
            {site: clean.stamp.notes["days"] * 86_400 for site, clean in by_site.items()},
            lambda site, *span: read_trace(by_site[site], *span),
            measured=pmu_events.to_pandas(),
            classes=None if pmu_event_classes is None else pmu_event_classes.to_pandas(),
            groups=pmu_event_groups.to_pandas(),
        )
        notes |= {"pmu_sites": len(by_site), "pmu_events": len(pmu_events)}

    raw_notes = {raw.part: raw.stamp.notes for raw in filter(None, [neso_raw, *(pmu_raw or [])])}
    quality = [
        (clean.part.site or "NESO", raw_notes.get(clean.part, {}) | clean.stamp.notes)
        for clean in filter(None, [neso_clean, *by_site.values()])
    ]
    return monthly_page(
        part.month,
        national,
        sites,
        quality,
        is_simulated=is_simulated,
        notable=notable,
        drift=drift,
        scored=neso_scores.stamp if neso_scores else None,
        has_neso=neso_clean is not None,
        coverage=neso_clean.stamp.notes["coverage"] if neso_clean else 0,
    )
