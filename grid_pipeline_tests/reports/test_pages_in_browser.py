"""The monthly report, the event page and the index: on a phone, on paper and in the dark."""

import re

import numpy as np
import pytest

from grid_pipeline.lake.layout import Lake
from grid_pipeline.queries.event import Event
from grid_pipeline_tests.support import add, make

PAGES = ["index.html", "monthly_report/2019-08.html", "monthly_report/2024-03.html", "event"]
A4_TEXT_PX = 703


@pytest.fixture(scope="module")
def pages(tmp_path_factory, real_data):
    lake = Lake(tmp_path_factory.mktemp("pages") / "lake")
    add(lake, "neso", real_data / "neso/f-2019-8.zip")
    add(lake, "pmu", real_data / "pmu/gmlc_events.csv", start="2024-03-01T12:00:00")
    make(lake, "index")
    event, _ = Event(Lake(lake.root), np.datetime64("2024-03-01T12:01:03", "us")).write()
    return {name: lake.reports / name for name in PAGES} | {"event": event}


@pytest.fixture
def visit(browser, pages):
    with browser.new_context(offline=True) as context:

        def opened(name, width=1100, **media):
            page = context.new_page()
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(**media)
            page.goto(pages[name].as_uri())
            return page

        yield opened


def each(page, selector, expression):
    return page.locator(selector).evaluate_all(f"all => all.map(e => {expression})")


def lightness(page, selector, style):
    (colour,) = each(page, selector, f"getComputedStyle(e).{style}")
    return np.mean([float(value) for value in re.findall(r"[\d.]+", colour)[:3]])


@pytest.mark.parametrize("name", PAGES)
def test_on_a_phone_nothing_overflows_shrinks_or_breaks_a_time(visit, name):
    page = visit(name, 390)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert min(each(page, ".chart span, td", "parseFloat(getComputedStyle(e).fontSize)")) >= 12
    assert set(each(page, "time", "e.getClientRects().length")) <= {1}
    overlap = (
        "e.getBoundingClientRect().left < e.previousElementSibling.getBoundingClientRect().right"
    )
    assert not any(each(page, ".chart .x + .x", overlap))


@pytest.mark.parametrize("name", PAGES)
def test_on_paper_every_row_fits_and_titles_are_dark_even_from_a_dark_screen(visit, name):
    page = visit(name, A4_TEXT_PX, media="print", color_scheme="dark")
    assert lightness(page, "h1", "color") < 60
    assert all(each(page, "tr", "e.checkVisibility()"))
    assert max(each(page, "table", "e.getBoundingClientRect().right")) <= A4_TEXT_PX + 1
    assert all(width < A4_TEXT_PX / 2 for width in each(page, "section.card", "e.offsetWidth"))


def test_the_dark_theme_follows_the_browser(visit):
    light, dark = (visit("event", color_scheme=scheme) for scheme in ("light", "dark"))
    assert lightness(dark, "body", "backgroundColor") < 40 < 200 < lightness(dark, "body", "color")
    assert lightness(light, "body", "backgroundColor") > 250


def test_a_sites_trace_and_size_are_beside_the_others(visit):
    card = visit("monthly_report/2024-03.html").locator("section.card", has_text="12:00:20")
    assert card.locator("path.line").count() == 2
    rows = sorted(card.locator("tr").all_inner_texts())
    assert [bool(re.fullmatch(r"Bus\d.*[−+]\d+ mHz", row, re.DOTALL)) for row in rows] == [True] * 2


def test_point_c_is_drawn_at_its_level_on_the_axis(visit):
    page = visit("event")
    chart = page.locator(".chart").first
    tops, levels = zip(*each(chart, ".y", "[parseFloat(e.style.top), +e.textContent]"), strict=True)
    marks = dict(each(chart, ".text", "[e.textContent, parseFloat(e.style.top)]"))
    assert set(marks) == set("ABC")
    # The recording falls to 59.77 Hz.
    assert np.polyval(np.polyfit(tops, levels, 1), marks["C"]) == pytest.approx(59.77, abs=0.012)
