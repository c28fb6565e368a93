"""The page that links all the others."""

from typing import Annotated, Any

from grid_pipeline.lake.layout import Lake, digest_of
from grid_pipeline.lake.step import STEPS, Feed, step
from grid_pipeline.lake.stored import Part, Stored


class OtherPages(Feed):
    """The model reports and studies that exist. As inputs, the studies would have to be run."""

    def fetch(self, lake: Lake, part: Part) -> tuple[dict[str, str], Any]:
        pages = {
            name: other.description.splitlines()[0]
            for name, other in sorted(STEPS.items())
            if other.output == "page" and not other.is_monthly and other is not index
            if other.path(lake, Part()).exists()
        }
        return {f"page {name}": digest_of(text) for name, text in pages.items()}, pages


@step("page", "publish", "reports")
def index(
    monthly_report: list[Stored],
    review_page: Stored | None,  # of the same stage, so only this makes it come first
    pages: Annotated[dict, OtherPages()],
    is_simulated: bool,
) -> str:
    """Links to every month's report, with its main figures, and to the models' reports."""
    from grid_pipeline.reports.monthly.page import index_page

    months = {str(report.part.month): report.stamp.notes for report in monthly_report}
    return index_page(months, pages, is_simulated=is_simulated)
