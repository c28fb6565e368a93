import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

from grid_pipeline.reports.classifiers import stretches
from grid_pipeline.reports.monthly import catalogue
from grid_pipeline.reports.words import duration
from grid_pipeline.settings.grid import BandSettings
from grid_pipeline.signals.summaries.drift import distance, level_counts
from grid_pipeline.sources.simulator.sites import simulate_sites
from grid_pipeline_tests.pages import chart, number_in, table_after, words
from grid_pipeline_tests.support import add, make, read, wander, write_series, written


def report(lake, month):
    make(lake, "monthly_report")
    page = lake.reports / f"monthly_report/{month}.html"
    return page.read_text("utf-8") if page.exists() else None


def listed(text, time):
    """A disturbance's row in the full list, up to the next one."""
    rows = text.split("All disturbances")[-1].split("Episodes outside")[0]
    return re.search(rf"{time}.*?(?= (Mon|Tue|Wed|Thu|Fri|Sat|Sun) \d|$)", rows)[0]


def test_the_blackouts_page_states_its_known_figures(lake, real_data):
    add(lake, "neso", real_data / "neso/f-2019-8.zip")
    page = report(lake, "2019-08")
    for expected in (
        "reached 48.787 Hz on Fri 9 Aug, 15:53:49",
        "beyond the statutory limits for 2 min 22 s",
        "Part of a month",
        "Sudden fall",
        "−0.151 Hz/s",
        "Supported by National Energy SO Open Data",
    ):
        assert expected in words(page)
    (drawn,) = chart("Hz", page).lines.values()
    assert drawn.min() == pytest.approx(48.787, abs=0.003)
    assert drawn.idxmin() == pytest.approx(pd.Timedelta("15:53:49").total_seconds(), abs=3)
    assert all(source.startswith("data:") for source in re.findall(r'src="([^"]*)', page))


def test_the_real_weeks_page_says_only_what_is_known_and_trains_nothing(lake, real_data):
    add(lake, "neso", real_data / "neso/fnew-2026-6.zip")
    text = words(report(lake, "2026-06"))
    assert "left that band 62 times, in 23 episodes" in text
    assert "74.8 minutes. That is 0.5% of the 15,000" in text
    assert "trip" not in text.lower()
    assert "Spike" in listed(text, "26 Jun, 08:10:2")
    assert re.search("Sudden fall.*−0.034", listed(text, "25 Jun, 2(0:59|1:00)"))
    assert not list(lake.models.rglob("*.parquet"))


def test_a_continental_page_has_its_own_limits_clock_and_cliffs(lake, real_data):
    lake.change_setting("grid", "preset", "ce")
    path = real_data / "other-grids/continental-2022-09-17.csv.gz"
    add(lake, "neso", path, frequency_column="Hz")
    text = words(report(lake, "2022-09"))
    assert all(each in text for each in ("49.95–50.05 Hz", "Continental Europe", "CEST"))
    assert not any(each in text for each in ("NESO", "National Energy", "statutory", "Britain"))
    assert "Sudden fall †" in listed(text, "19:59:5")


def test_the_year_to_date_adds_only_this_years_months_up_to_this_one(lake, tmp_path):
    for month, minutes in ("2023-12", 1), ("2024-01", 2), ("2024-03", 4), ("2024-04", 8):
        values = wander(1000)
        values[300 : 300 + 60 * minutes] -= 0.3
        add(lake, "neso", write_series(tmp_path / f"{month}.csv", f"{month}-10", values.round(3)))
    assert "outside the band for 6.0 minutes" in words(report(lake, "2024-03"))
    lake.change_setting("band", "low_hz", 49.85)
    assert "allowed in a year" not in words(report(lake, "2024-03"))
    lake.change_setting("grid", "preset", "other")
    assert "egulation" not in words(report(lake, "2024-03"))


def test_a_persons_label_note_and_megawatts_are_shown_as_theirs(lake, real_data, tmp_path):
    add(lake, "neso", real_data / "neso/f-2019-8.zip")
    labels = tmp_path / "labels.csv"
    labels.write_text("time,label,note,mw\n2019-08-09 15:52:33,rise_fall,<i>Lightning,1878\n")
    add(lake, "labels", labels)
    row = listed(words(report(lake, "2019-08")), "15:52:3")
    assert all(each in row for each in ("by a person", "<i>Lightning", "1,878"))


def test_a_long_list_keeps_the_largest_and_the_noted_and_says_so(lake, tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "MOST_LISTED", 2)
    seconds, values = np.arange(1800), np.random.default_rng(0).normal(50, 0.001, (5, 1800))
    values -= np.outer(
        [0.1, 0.18, 0.09, 0.12, 0.16], np.interp(seconds, [600, 604, 700, 1700], [0, 1, 1, 0])
    )
    add(lake, "neso", write_series(tmp_path / "a.csv", "2024-01-10", values.ravel().round(3)))
    (tmp_path / "labels.csv").write_text("time,note\n2024-01-10 01:10:00,Lightning\n")
    add(lake, "labels", tmp_path / "labels.csv")
    page = report(lake, "2024-01")
    changes = table_after("These are 3 of the 5", page)["Change, mHz"].map(number_in)
    assert changes.tolist() == pytest.approx([-180, -90, -160], abs=5)


def test_a_blackout_sampled_every_two_seconds_says_both(lake, real_data):
    add(lake, "neso", real_data / "pmu/iberia_blackout_2s.csv", timezone="UTC")
    text = words(report(lake, "2025-04"))
    assert "A sample every 2 s" in text and "No supply for 26 min" in text


def test_a_calm_month_is_set_against_the_earlier_one(lake, tmp_path):
    earlier = wander(1000)
    earlier[300:400] -= 0.3
    add(lake, "neso", write_series(tmp_path / "a.csv", "2024-01-10", earlier.round(3)))
    add(lake, "neso", write_series(tmp_path / "b.csv", "2024-03-10", wander(600)))
    text = words(report(lake, "2024-03"))
    assert "In the 10 min recorded, frequency never left 49.8–50.2 Hz" in text
    assert "earlier months: 10.00%" in text


@pytest.mark.parametrize(
    ("values", "expected"), [(wander(3), "In the 3 s recorded"), (np.full(300, 49.7), "Stuck")]
)
def test_a_tiny_or_stuck_file_still_gets_a_page(lake, tmp_path, values, expected):
    add(lake, "neso", write_series(tmp_path / "a.csv", "2024-01-10", values))
    assert expected in words(report(lake, "2024-01"))


def test_a_revision_that_only_adds_unreadable_rows_changes_the_count_on_the_page(lake, tmp_path):
    path = write_series(tmp_path / "a.csv", "2024-01-10", wander(600))
    add(lake, "neso", path)
    report(lake, "2024-01")
    before = written(lake)
    path.write_text(path.read_text() + "soon,50\n" * 7)
    add(lake, "neso", path)
    row = table_after("Data quality</h2>", report(lake, "2024-01")).loc["NESO"]
    assert row[["Measured", "Rejected rows", "Conflicting rows"]].tolist() == ["10 min", "7", "0"]
    changed = {name.split("/")[1] for name, time in written(lake).items() if before[name] != time}
    assert changed == {"neso_raw", "monthly_report"}


def test_a_month_with_no_data_gets_no_page(lake):
    assert report(lake, "2024-01") is None


def test_a_sites_name_stays_text_on_a_page_of_pmu_data_alone(lake, tmp_path):
    name = r"<script>$\frac$ & {{ 7 }}"
    series, truth = simulate_sites(["a"], 1200, seed=2)
    header = ("time", "frequency")
    path = write_series(tmp_path / "a.csv", "2024-01-10", series["a"].round(4), "100ms", header)
    add(lake, "pmu", path, site=name)
    page = report(lake, "2024-01")
    assert "<script>" not in page
    assert name in words(page)
    assert f"found {sum(t.label != 'normal' for t in truth)} events at 1 PMU site" in words(page)
    assert "National Energy" not in page


def test_the_demos_index_links_every_page_and_each_says_it_is_simulated(demo_lake):
    index = (demo_lake.reports / "index.html").read_text("utf-8")
    links = set(re.findall(r'<a [^>]*href="([^"]*)', index))
    pages = {
        path.relative_to(demo_lake.reports).as_posix() for path in demo_lake.reports.rglob("*.html")
    }
    assert links == pages - {"index.html"}
    text = words((demo_lake.reports / "monthly_report/2024-02.html").read_text("utf-8"))
    for expected in ("Simulated data", "by a person", "Oscillations"):
        assert expected in text


def test_a_month_unlike_the_training_month_is_called_so(lake, tmp_path):
    lake.change_setting("encoder", "epochs", 1)
    lake.change_setting("training", "months", ["2024-01"])
    trained, later = wander(3000), wander(90_000, 1) + 0.08
    for month, values in ("2024-01", trained), ("2024-02", later):
        add(lake, "neso", write_series(tmp_path / f"{month}.csv", f"{month}-10", values.round(3)))
    make(lake, "drift_report")
    expected = [0, ks_2samp(trained, later).statistic]
    assert read(lake, "neso_drift").level_distance.tolist() == pytest.approx(expected, abs=0.04)
    text = words((lake.reports / "drift_report.html").read_text("utf-8"))
    assert "February 2024 Differs markedly" in text and "January 2024 Trained on" in text


def test_training_data_years_apart_gets_an_axis_for_each_stretch():
    days = pd.DataFrame(
        {"day": pd.to_datetime(["2026-06-22", "2019-08-09", "2026-06-28"], utc=True)}
    )
    days = days.assign(outline_s=[np.array([0, 600])] * 3, outline_hz=[np.array([50, 49.9])] * 3)
    charts = stretches(days, BandSettings())
    assert list(charts) == ["9 August 2019", "22 June 2026 to 28 June 2026"]
    assert [text for _, text in charts["9 August 2019"].x_ticks()][-1] == "00:10"


def test_drift_is_the_kolmogorov_smirnov_distance():
    rng = np.random.default_rng(0)
    one, other = rng.normal(0, 0.05, 5000).round(2), rng.normal(0.02, 0.07, 3000).round(2)
    expected = ks_2samp(one, other).statistic
    assert distance(level_counts(one), level_counts(other)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(59, "59 s"), (120, "2 min"), (226, "3 min 46 s"), (4486, "1 h 15 min"), (604_800, "7 days")],
)
def test_lengths_of_time_are_put_in_words(seconds, text):
    assert duration(seconds) == text
