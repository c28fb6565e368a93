"""The review page in a real browser, through to the labels in the lake."""

import csv
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest

from grid_pipeline.lake.layout import Lake
from grid_pipeline.steps.pmu import planted
from grid_pipeline.steps.pmu.classes import PROBABILITIES
from grid_pipeline_tests.support import add, cli, make, read, write_series

SITES = [
    '=HYPERLINK("x","y"), north',
    "</script><img src=x onerror=document.title='ran'>",
    "'+1 Ærø\n{{ 7 * 7 }} ",
]


@pytest.fixture(scope="module", autouse=True)
def few_examples():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planted, "PLANTED_EXAMPLES", 24)
        yield


@pytest.fixture(scope="module")
def built(tmp_path_factory, few_examples):
    """Each site has a spike just before a month's end and a fall after it, then a gap."""
    folder = tmp_path_factory.mktemp("review")
    lake = Lake(folder / "lake")
    for seed, site in enumerate(SITES):
        frequency = 50 + np.random.default_rng(seed).normal(0, 4e-4, 3000).cumsum()
        frequency[1100] += 0.1
        frequency[2000:] -= 0.2 * (1 - np.exp(-np.arange(1000) / 40))
        frequency[2300:2400] = np.nan
        path = folder / f"{seed}.csv"
        write_series(path, "2025-01-31 23:58", frequency, "100ms", ("time", "f"))
        add(lake, "pmu", path, site=site)
    lake.change_setting("ssl", "steps", 3)
    make(lake, "review_page")
    return lake


@pytest.fixture
def lake(built, tmp_path):
    return Lake(shutil.copytree(built.root, tmp_path / "Ann's lake"))


@pytest.fixture
def page(browser, lake):
    """The open page. It must raise no error and ask for nothing but itself."""
    address = (lake.reports / "review_page.html").as_uri()
    errors, requests = [], set()
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.add(request.url))
        page.goto(address)
        yield page
    assert (errors, requests) == ([], {address})


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def shown(page):
    return page.text_content("#site"), pd.Timestamp(page.text_content("#time"))


def marks(page):
    return page.locator("#strip button").evaluate_all("marks => marks.map(m => m.dataset.label)")


def download(page, folder):
    with page.expect_download() as started:
        press(page, "d")
    path = folder / started.value.suggested_filename
    started.value.save_as(path)
    return path


def labels_in(lake):
    return {(row.site, row.time): row.label for row in read(lake, "pmu_labels").itertuples()}


def test_keyed_labels_reach_the_lake_whatever_the_sites_are_called(page, lake, tmp_path):
    given = {}
    for key, label in zip("1234", ["normal", "impulse", "transient", "rise_fall"], strict=True):
        given[shown(page)] = label
        press(page, key)
    first = download(page, tmp_path)
    for _ in range(2):
        given[shown(page)] = "impulse"
        press(page, "2")
    second = download(page, tmp_path)

    assert first.name != second.name
    assert page.title() == "Review events" and page.locator("img").count() == 0
    fields = [field for row in csv.reader(second.read_text("utf-8").splitlines()) for field in row]
    assert not any(field.startswith(("=", "+", "-", "@")) for field in fields)
    assert cli(lake.root, "add", "labels", first, second).returncode == 0
    rebuilt = make(lake, "review_page")["review_page"][0].stored
    assert labels_in(lake) == given
    assert {site for site, _ in given} == {*SITES[:2], "'+1 Ærø {{ 7 * 7 }}"}
    assert set(read(lake, "pmu_event_classes").labelled_by) == {"person"}
    make(lake, "monthly_report")
    months = [page.read_text("utf-8") for page in (lake.reports / "monthly_report").iterdir()]
    lists = [month.split('id="all"')[1] for month in months]
    assert sum(text.count(", by a person)") for text in lists) == len(given)
    assert "nothing to review" in rebuilt.path.read_text("utf-8")


def test_undo_and_skip_work_across_a_reload(page, tmp_path):
    press(page, "2 s")
    third = shown(page)
    press(page, "3")
    page.reload()
    assert marks(page) == ["impulse", "skipped", "transient", "", "", ""]
    press(page, "u")
    assert shown(page) == third
    press(page, "ArrowLeft ArrowLeft 4")
    assert marks(page)[:3] == ["rise_fall", "skipped", ""] and shown(page) == third
    press(page, "u Control+1")
    assert pd.read_csv(download(page, tmp_path)).label.tolist() == ["impulse"]


def test_a_held_key_labels_one_event(page):
    for _ in range(3):
        page.keyboard.down("1")
    assert marks(page) == ["normal", *[""] * 5]


def test_a_double_click_or_space_after_a_click_labels_one_event(page):
    page.dblclick("#choices [value=impulse]")
    page.click("#choices [value=transient]")
    press(page, "Space Enter")
    page.dblclick("#skip")
    assert marks(page) == ["impulse", "transient", "skipped", "", "", ""]


def test_a_label_undone_after_a_download_is_withdrawn_by_the_next(page, lake, tmp_path):
    press(page, "2 3")
    first = download(page, tmp_path)
    press(page, "u")
    page.reload()
    second = download(page, tmp_path)
    assert first.name < second.name
    assert pd.read_csv(second).label.tolist() == ["impulse", "none"]
    add(lake, "labels", first, second)
    make(lake, "pmu_event_classes")
    assert read(lake, "pmu_event_classes").query("labelled_by == 'person'").label.tolist() == [
        "impulse"
    ]


def test_the_pages_command_names_the_lake_that_holds_it(page, lake, tmp_path):
    press(page, "2")
    name = download(page, tmp_path).name
    program = ["grid-pipeline", "--lake", str(lake.root)]
    expected = [*program, "add", "labels", name, "&&", *program, "run"]
    assert shlex.split(page.text_content("#status code")) == expected


def test_a_label_outlasts_a_rebuild_that_drops_its_event(page, lake, tmp_path):
    press(page, "ArrowRight ArrowRight")
    event = shown(page)
    press(page, "3")
    lake.change_setting("review", "events", 1)
    make(lake, "review_page")
    page.reload()
    assert marks(page) == [""]
    add(lake, "labels", download(page, tmp_path))
    make(lake, "pmu_labels")
    assert labels_in(lake) == {event: "transient"}


def test_the_spike_is_drawn_at_the_onset_above_a_spectrogram(page):
    while shown(page)[1].month != 1:
        press(page, "ArrowRight")
    width, pixels = page.locator("#plots").evaluate(
        "c => [c.width, c.getContext('2d').getImageData(0, 0, c.width, c.height).data.join()]"
    )
    image = np.array(pixels.split(","), int).reshape(-1, width, 4)
    is_blue = (image[..., 2] - image[..., 0] > 100) & (image[..., 3] > 100)
    columns = np.flatnonzero(is_blue[: len(image) // 2 + 20].any(axis=0))
    peak = np.argwhere(is_blue)[0, 1]
    # The axis runs from −20 s to 60 s, the last 50 of them in the next month.
    assert 80 * (peak - columns[0]) / np.ptp(columns) - 20 == pytest.approx(0, abs=0.5)
    brightness = image[len(image) * 3 // 4, columns, :3].sum(axis=1)
    assert abs(columns[brightness.argmax()] - peak) < np.ptp(columns) * 6 / 80


def test_the_first_event_is_the_one_whose_two_likeliest_classes_are_closest(page, lake):
    classes = read(lake, "pmu_event_classes")
    ranked = np.sort(classes[PROBABILITIES].to_numpy())
    closest = classes.iloc[np.argmin(ranked[:, -1] - ranked[:, -2])]
    assert shown(page) == (closest.site, closest.start_time)
