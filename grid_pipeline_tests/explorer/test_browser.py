"""The explorer's main paths in a real browser, whose zone is not UTC."""

import re
import shutil
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.links import event_path, timeline_path
from grid_pipeline.steps.pmu import planted
from grid_pipeline_tests.explorer.recording import FALL_S, NORTH, ODD, START, at
from grid_pipeline_tests.support import cli, make, read

expect.set_options(timeout=30_000)


@contextmanager
def visiting(browser, client, width=1200):
    """Its pages must raise no error, and ask nothing of another host."""
    errors, hosts = [], set()
    options = {"viewport": {"width": width, "height": 900}, "timezone_id": "Asia/Tokyo"}
    with browser.new_context(base_url=str(client.base_url), **options) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: hosts.add(urlsplit(request.url).netloc))
        yield page
    assert (errors, hosts) == ([], {client.base_url.netloc.decode()})


@pytest.fixture
def page(browser, client):
    with visiting(browser, client) as page:
        yield page


def drawn(page):
    """The span on the axis in seconds from the recording's start, and the lines' names."""
    expect(page.locator("#plot")).to_have_attribute("aria-busy", "false")
    span, names = page.locator("#plot").evaluate(
        "({ layout, data }) => [layout.xaxis.range, data.map(({ name }) => name)]"
    )
    seconds = [(pd.Timestamp(time) - START).total_seconds() for time in span]
    return seconds, [name for name in names if name in (NORTH, ODD, "neso")]


def in_review(page):
    return page.text_content("#site"), pd.Timestamp(page.text_content("#time"))


def test_the_timeline_is_zoomed_by_hand_and_its_address_holds_the_view(page):
    page.goto("/")
    assert drawn(page) == ([0, pytest.approx(9.6 * 86_400, rel=0.01)], ["neso", ODD, NORTH])
    page.get_by_label("Go to a time").fill(at(FALL_S).replace("T", " "))
    page.keyboard.press("Enter")
    assert drawn(page)[0] == [FALL_S - 60, FALL_S + 60]
    page.get_by_label("Slow series").uncheck()
    page.get_by_label("Voltage").check()
    assert drawn(page)[1] == [ODD, NORTH, NORTH]

    area = page.locator(".nsewdrag[data-subplot=xy2]").bounding_box()
    page.mouse.move(area["x"] + area["width"] / 2, area["y"] + 40)
    page.mouse.down()
    page.mouse.move(area["x"] + area["width"] * 0.75, area["y"] + 40, steps=3)
    with page.expect_response("**/api/timeline*"):
        page.mouse.up()
    zoomed = drawn(page)
    assert zoomed[0] == pytest.approx([FALL_S, FALL_S + 30], abs=0.5)
    assert parse_qs(urlsplit(page.url).query)["site"] == [ODD, NORTH]

    page.go_back()
    expect(page.locator("#span")).to_contain_text("2 min")
    page.go_forward()
    page.reload()
    assert drawn(page) == zoomed
    assert page.locator("#ran").count() == 0


def test_a_disturbance_is_labelled_from_its_mark_its_row_and_its_page(page, lake):
    page.goto(timeline_path(at(FALL_S - 30), at(FALL_S + 60)))
    drawn(page)
    page.locator(".subplot.xy .point").click(force=True)
    page.get_by_role("radio", name="Impulse").check()
    page.get_by_label("Note").fill("<i id=ran>Unit 2</i>")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#waiting")).to_be_visible()

    page.get_by_role("link", name="Disturbances", exact=True).click()
    page.get_by_role("link", name="Largest move").click()
    row = page.locator("#list tbody tr").first
    expect(row).to_contain_text("<i id=ran>Unit 2</i>")
    row.get_by_role("button").click()
    expect(page.get_by_role("radio", name="Impulse")).to_be_checked()
    page.get_by_role("radio", name="Transient").check()
    page.get_by_role("button", name="Save").click()
    expect(row).to_contain_text("Transient")
    page.get_by_label("Named by").select_option("person")
    expect(page.locator("#list tbody tr")).to_have_count(1)
    with page.expect_download() as started:
        page.get_by_role("link", name="Export CSV").click()
    assert pd.read_csv(started.value.path()).label.tolist() == ["transient"]

    row.get_by_role("link").click()
    with page.expect_download() as started:
        page.locator("main a[download]").click()
    assert pd.read_csv(started.value.path()).voltage.max() == 251.5
    page.get_by_role("button", name="Label or note").click()
    page.get_by_role("radio", name="None").check()
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#event-tools .tag")).to_have_text("Sudden fall")
    assert page.locator("#ran").count() == 0
    make(lake, "disturbances")
    rows = read(lake, "disturbances")
    assert rows.note.dropna().tolist() == ["<i id=ran>Unit 2</i>"]
    assert set(rows.labelled_by) == {"measures"}


def test_answers_in_the_review_queue_are_saved_and_a_run_takes_them_up(page, lake, monkeypatch):
    monkeypatch.setattr(planted, "PLANTED_EXAMPLES", 60)
    lake.change_setting("ssl", "steps", 20)
    assert "needs PMU events and a classifier" in page.goto("/reports/review_page.html").text()
    make(lake, "review_page")
    page.reload()
    events, given = page.locator("#strip button").count(), {}
    while len(given) < events:
        given[in_review(page)] = "transient"
        page.keyboard.press("3")
    expect(page.locator("#progress")).not_to_contain_text("to save")
    page.keyboard.press("u")
    given.popitem()
    page.keyboard.press("d")
    expect(page.locator("#progress")).not_to_contain_text("to save")

    make(lake, "review_page")
    classes = read(lake, "pmu_event_classes").query("labelled_by == 'person'")
    assert {(row.site, row.start_time): row.label for row in classes.itertuples()} == given
    assert {site for site, _ in given} == {NORTH, ODD}
    page.reload()
    assert page.locator("#strip button").count() == 1 and page.locator("#waiting").is_hidden()


def test_the_demos_loop_leads_from_review_to_labels_to_a_run(browser, served, demo_lake, tmp_path):
    lake, given = Lake(shutil.copytree(demo_lake.root, tmp_path / "demo")), set()
    with served(lake.root) as client, visiting(browser, client) as page:
        page.goto("/disturbances")
        page.get_by_role("link", name="Review").click()
        for _ in range(15):
            given.add(in_review(page))
            page.keyboard.press("2")
        expect(page.locator("#progress")).to_have_text(re.compile("15 labelled$"))
        assert cli(lake.root, "run", "--select", "review_page").returncode == 0
        page.reload()
        assert in_review(page) not in given and page.locator("#waiting").is_hidden()
    classes = read(lake, "pmu_event_classes").query("labelled_by == 'person' & label == 'impulse'")
    assert len(given & set(zip(classes.site, classes.start_time, strict=True))) == 15


def test_nothing_is_wider_than_a_phone(browser, reader):
    with visiting(browser, reader, width=390) as page:
        for path in ("/", "/oscillations", event_path(at(FALL_S)), "/disturbances"):
            page.goto(path)
            expect(page.locator("[aria-busy=true]")).to_have_count(0)
            assert page.evaluate("() => document.documentElement.scrollWidth") == 390, path
        page.get_by_role("button", name="Label").first.click()
        for control in (page.locator("#labelling form"), page.get_by_role("button", name="Save")):
            expect(control).to_be_in_viewport(ratio=1)


def test_a_page_of_another_server_can_link_to_it_and_no_more(browser, client, lake, tmp_path):
    url = str(client.base_url)
    (tmp_path / "index.html").write_text(
        f'<a href="{url}/disturbances">link</a><iframe src="{url}/disturbances"></iframe>'
        f'<script src="{url}/static/labels.js"></script>'
    )
    send = """(url) => fetch(url, { method: "POST", mode: "no-cors", body: JSON.stringify(
        { lines: [{ time: "2025-02-01", label: "normal" }] }) }).catch(() => null)"""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other, browser.new_page() as page:
        Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}")
        page.evaluate(send, f"{url}/api/labels")
        assert not page.evaluate("'saveLabels' in window")
        assert page.frames[1].locator("#list").count() == 0
        page.get_by_role("link").click()
        expect(page.locator("#list")).to_be_visible()
        other.shutdown()
    assert not list(lake.landing.glob("labels/*"))
