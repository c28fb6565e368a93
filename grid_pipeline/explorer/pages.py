"""The explorer's pages, in the reports' frame, and the bar that every served page gets."""

from typing import Any

from jinja2 import ChoiceLoader, PackageLoader
from starlette.requests import Request
from starlette.responses import HTMLResponse

from grid_pipeline.explorer.labels import waiting_files
from grid_pipeline.explorer.series import Source
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.links import event_path
from grid_pipeline.reports.pages import TEMPLATES

TABS = {
    "/": "Timeline",
    "/disturbances": "Disturbances",
    "/oscillations": "Oscillations",
    "/reports/review_page.html": "Review",
    "/reports/index.html": "Reports",
}
_TEMPLATES = TEMPLATES.overlay(
    loader=ChoiceLoader([PackageLoader(f"grid_pipeline.{p}") for p in ("explorer", "reports")])
)


def fragment(template: str, **context: Any) -> str:
    return _TEMPLATES.get_template(template).render(event_path=event_path, **context)


def page(
    request: Request,
    template: str,
    title: str,
    lake: Lake | None = None,
    sources: dict[str, Source] | None = None,
    status: int = 200,
    **context: Any,
) -> HTMLResponse:
    html = fragment(
        template,
        request=request,
        title=title,
        index=None,
        is_simulated=lake and lake.is_simulated,
        is_neso=any(source.clean.recording.is_neso for source in (sources or {}).values()),
        sources=sources,
        **context,
    )
    return with_bar(request, html, lake, status)


def with_bar(request: Request, html: str, lake: Lake | None, status: int = 200) -> HTMLResponse:
    path = request.url.path
    if path not in TABS and path.startswith("/reports/"):
        path = "/reports/index.html"
    bar = fragment("bar.html", tabs=TABS, path=path, is_waiting=lake and waiting_files(lake))
    return HTMLResponse(html.replace("<body>", f"<body>\n{bar}", 1), status)
