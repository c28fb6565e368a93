"""The explorer's addresses, and what each answers."""

import io
import shlex
from contextlib import suppress
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import (
    FileResponse,
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
)
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from grid_pipeline.api import GridLake
from grid_pipeline.errors import Absent, GridError
from grid_pipeline.explorer import labels, lists, timeline
from grid_pipeline.explorer.guards import guarded
from grid_pipeline.explorer.pages import fragment, page, with_bar
from grid_pipeline.explorer.series import SLOW, Source, named_sources, read_ahead, series_view
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.links import timeline_path
from grid_pipeline.lake.months import parse_time
from grid_pipeline.queries.event import Event
from grid_pipeline.queries.published import around
from grid_pipeline.reports import disturbances as one
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.settings.ssl import ClassSettings

MOST_BYTES = 1 << 20
PLOTLY = f"/static/plotly-{version('plotly')}.js"
MISSING = {
    "index.html": "There are no reports yet. `grid-pipeline run` makes them.",
    "review_page.html": "The review queue needs PMU events and a classifier. Label a few "
    "disturbances of each class in the list, and `grid-pipeline run` will train one.",
}


class Saving(BaseModel):
    """Lines of a labels file, or what is said of the disturbance that starts at a time."""

    lines: list[labels.Label] = Field([], max_length=10_000)
    disturbance: labels.Label | None = None


def create_app(lake: GridLake) -> ASGIApp:
    routes = [
        Route("/", timeline_page),
        *(Route(f"/{name}{end}", list_page) for name in lists.LISTINGS for end in ("", ".csv")),
        Route("/event", event_page),
        Route("/event.csv", event_page),
        Route("/reports/{name:path}", report),
        Route("/api/timeline", timeline_view),
        Route("/api/label-form", label_form),
        Route("/api/labels", save_labels, methods=["POST"]),
        Route(PLOTLY, plotly_script),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
    ]
    faults = (GridError, ValidationError, HTTPException, OSError, OverflowError)
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys(faults, explain))
    app.state.lake = lake
    return guarded(app)


def warm_up(lake: GridLake) -> None:
    """Do what the first views need, in their order. A fault is left for a request to explain."""
    with suppress(GridError, OSError):
        sources = named_sources(opened := lake.opened()).values()
        disturbances = lists.disturbances(lake)
        for source in reversed(sources):  # a first view that cannot wait starts at the other end
            read_ahead(source, timeline.FIRST_DAYS)
        for start_time in disturbances.start_time[-1:]:
            Event(opened, start_time.to_datetime64()).page()
        for source in sources:
            read_ahead(source, 366)


def _opened(request: Request) -> tuple[Lake, dict[str, Source]]:
    lake = request.app.state.lake.opened()
    if not (sources := named_sources(lake)):
        raise Absent("The lake has no samples yet.")
    return lake, sources


def explain(request: Request, error: Exception) -> Response:
    status, message = 400, str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, ValidationError):
        fault = error.errors()[0]
        message = f"{'.'.join(map(str, fault['loc'][-1:]))}: {fault['msg']}.".removeprefix(": ")
    elif isinstance(error, OSError):
        status = 500
    if request.url.path.startswith("/api/"):
        return PlainTextResponse(message, status)
    if isinstance(error, Absent):
        root = request.app.state.lake.root
        has_files = any(root.glob("landing/*/*"))
        context = {
            "root": root,
            "option": f"--lake {shlex.quote(str(root))}",
            "has_files": has_files,
        }
        return page(request, "empty.html", "Nothing to see yet", **context)
    return page(request, "fault.html", "That cannot be shown", status=status, message=message)


def plotly_script(_: Request) -> Response:
    """From Plotly's package. A browser that keeps it also keeps it compiled."""
    path = str(files("plotly") / "package_data" / "plotly.min.js")
    return FileResponse(path, headers={"cache-control": "max-age=31536000, immutable"})


def timeline_page(request: Request) -> Response:
    lake, sources = _opened(request)
    outline = timeline.outline(sources, lake.settings[BandSettings])
    return page(request, "timeline.html", "Timeline", lake, sources, outline=outline, plotly=PLOTLY)


def timeline_view(request: Request) -> Response:
    query, (_, sources) = request.query_params, _opened(request)
    start, end = (parse_time(query.get(name)) for name in ("start", "end"))
    if start >= end:
        raise GridError("The view must end after it starts.")
    names = dict.fromkeys(query.getlist("site"))
    if unknown := [name for name in names if name not in sources]:
        raise GridError(f"There is no site {unknown[0]}. The lake has {', '.join(sources)}.")
    span, channels = (start.astype(int), end.astype(int)), query.getlist("channel")
    rows = lists.overlapping(lists.disturbances(request.app.state.lake), start, end)
    series = {name: series_view(sources[name], channels, *span) for name in names}
    return JSONResponse(
        {"series": series, "count": len(rows), "events": timeline.marks(rows, *span)}
    )


def list_page(request: Request) -> Response:
    name, _, is_csv = request.url.path[1:].partition(".")
    listing, (lake, sources) = lists.LISTINGS[name], _opened(request)
    choice = lists.Choice.model_validate({k: v for k, v in request.query_params.items() if v})
    rows = listing.read(request.app.state.lake)
    chosen = listing.chosen(rows, choice)
    if is_csv:
        return _download(f"{name}.csv", lists.as_csv(chosen))
    first = (choice.page - 1) * lists.PAGE_ROWS
    return page(
        request,
        "list.html",
        name.capitalize(),
        lake,
        sources,
        listing=listing,
        choice=choice,
        kinds=sorted(set(rows.title)),
        total=len(rows),
        count=len(chosen),
        first=first,
        rows=list(chosen[first : first + lists.PAGE_ROWS].itertuples()),
    )


def _download(name: str, text: str | bytes) -> Response:
    headers = {"content-disposition": f'attachment; filename="{name}"'}
    return Response(text, headers=headers, media_type="text/csv")


def event_page(request: Request) -> Response:
    query, (lake, _) = request.query_params, _opened(request)
    event = Event(lake, parse_time(query.get("time", "")), query.get("site"))
    if request.url.path.endswith(".csv"):
        event.write_csv(samples := io.BytesIO())
        return _download(f"{event.name}.csv", samples.getvalue())
    row = event.row and _disturbance(request, event.onset)
    sites = [site or SLOW for site in event.traces]
    view = timeline_path(*around(event.onset, event.span_s), sites)
    tools = fragment("event_tools.html", row=row, shown=event.row, view=view)
    html = event.page(csv=f"/event.csv?{request.url.query}")
    return with_bar(request, html.replace("<main>", f"<main>\n{tools}", 1), lake)


def _disturbance(request: Request, start_time: object) -> Any:
    rows = lists.disturbances(request.app.state.lake)
    for row in rows[rows.start_time == _utc(start_time)].itertuples():
        return row
    raise HTTPException(404, f"No disturbance starts at {start_time} now. Load the page again.")


def _utc(time: object) -> pd.Timestamp:
    return pd.Timestamp(parse_time(time), tz="UTC")


def label_form(request: Request) -> Response:
    row = _disturbance(request, request.query_params.get("time"))
    classes = request.app.state.lake.opened().settings[ClassSettings].names
    span = around(row.start_time.to_datetime64(), one.shown_span(row))
    view = timeline_path(*span, [*row.sites, SLOW] if row.is_in_slow_series else row.sites)
    context = {"row": row, "classes": classes, "view": view, "one": one, "lists": lists}
    return HTMLResponse(fragment("label_form.html", **context))


async def save_labels(request: Request) -> Response:
    if not 0 < int(request.headers.get("content-length", 0)) <= MOST_BYTES:
        raise HTTPException(413, "Labels are sent a megabyte at a time, at most.")
    await run_in_threadpool(_save, request, Saving.model_validate_json(await request.body()))
    return Response(status_code=204)


def _save(request: Request, saving: Saving) -> None:
    lake, lines = request.app.state.lake, saving.lines
    if saving.disturbance:
        row, views = _disturbance(request, saving.disturbance.time), lake.table("disturbance_sites")
        views = views[(views.start_time == row.start_time) & (views.nominal_hz == row.nominal_hz)]
        lines = lines + labels.for_disturbance(saving.disturbance, views)
    if lines:
        labels.save(lake, lines)


def report(request: Request) -> Response:
    """Only files inside the reports folder, wherever a name or a symbolic link points."""
    name, grid_lake = request.path_params["name"], request.app.state.lake
    if not name:
        return RedirectResponse("/reports/index.html")
    try:
        folder = StaticFiles(directory=grid_lake.root / "reports", check_dir=False)
        path = Path(folder.lookup_path(name)[0])
    except OSError, ValueError:  # no file can have that name
        path = Path()
    if not path.is_file():
        _opened(request)  # an empty lake has more to say
        raise HTTPException(404, MISSING.get(name, f"There is no report {name}."))
    if path.suffix != ".html":
        return FileResponse(path)
    return with_bar(request, path.read_text("utf-8"), grid_lake.opened())
