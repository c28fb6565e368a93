"""The page that links all the others."""

import html
import re
from pathlib import Path
from typing import Annotated, Any

from grid_pipeline.lake.layout import Lake, digest_of
from grid_pipeline.lake.step import STEPS, ExternalInput, IfCurrent, step
from grid_pipeline.lake.stored import Part, Stored
from grid_pipeline.settings.grid import GridSettings


class OtherPages(ExternalInput):
    """The model reports and studies that exist. As inputs, the studies would have to be run."""

    def fetch(self, lake: Lake, part: Part) -> tuple[dict[str, str], Any]:
        pages = {
            name: (_title(other.path(lake, Part())) or name, other.description.splitlines()[0])
            for name, other in sorted(STEPS.items())
            if other.output == "page" and not other.is_monthly and other is not index
            if other.path(lake, Part()).exists()
        }
        return {f"page {name}": digest_of(words) for name, words in pages.items()}, pages


def _title(page: Path) -> str | None:
    with page.open(encoding="utf-8", errors="replace") as file:
        found = re.search(r"<title>(.*?)( \(simulated data\))?</title>", file.read(4096))
    return html.unescape(found[1]) if found else None


@step("page", "publish", "reports")
def index(
    monthly_report: list[Stored],
    review_page: Annotated[Stored | None, IfCurrent()],  # of this stage: so they come first
    drift_report: Annotated[Stored | None, IfCurrent()],
    pages: Annotated[dict, OtherPages()],
    grid: GridSettings,
    is_simulated: bool,
) -> str:
    """Links to every month's report, with its main figures, and to the models' reports."""
    from grid_pipeline.reports.pages import render

    months = {str(report.part.month): report.stamp.notes for report in monthly_report}
    return render(
        "index.html",
        title="Grid frequency reports",
        is_simulated=is_simulated,
        is_neso=any(notes["is_neso"] for notes in months.values()),
        index=None,
        months=dict(sorted(months.items(), reverse=True)),
        pages=pages,
        outer_limits=grid.area.outer_limits,
    )
