import numpy as np
import pytest

from grid_pipeline_tests.support import add, cli, make, read, write_series


@pytest.fixture
def give(lake, tmp_path):
    """A lake with spikes at Belfast at 12:01:40 and 12:03:40, and a way to give it labels."""
    frequency = 50 + np.random.default_rng(0).normal(0, 4e-4, 9000).cumsum()
    frequency[[1000, 2200]] += 0.1
    frequency[6000:8000] = np.nan
    path = tmp_path / "Belfast.csv"
    add(lake, "pmu", write_series(path, "2026-03-05 12:00", frequency, "100ms", ("time", "f")))

    def give(*rows, header="site,time,label"):
        lines = [row.replace("@", "2026-03-05 ") for row in rows]
        (tmp_path / "labels.csv").write_text("\n".join([header, *lines, ""]))
        add(lake, "labels", tmp_path / "labels.csv")

    return give


def taught(lake):
    make(lake, "pmu_label_images")
    return {
        f"{row.start_time:%M:%S}": row.label for row in read(lake, "pmu_label_images").itertuples()
    }


def test_a_later_batch_adds_corrects_and_withdraws_whatever_its_case_or_rounding(lake, give):
    give("Belfast,@12:01:40,impulse", "belfast,@12:03:40,impulse", "Belfast,@12:07:00,normal")
    give("BELFAST,@12:02:00,transient")
    assert taught(lake) == {"01:40": "transient", "03:40": "impulse", "07:00": "normal"}
    give("Belfast,@12:04:00,none", "Belfast,@12:07:00,none")
    assert taught(lake) == {"01:40": "transient"}
    assert set(read(lake, "pmu_labels").site) == {"Belfast"}


def test_the_later_line_of_a_file_wins(lake, give):
    give("Belfast,@12:01:45,impulse", "belfast,@12:01:40,normal", "Belfast,@12:01:10,transient")
    assert taught(lake) == {"01:40": "transient"}


def test_notes_mw_declared_classes_and_labels_with_no_site_are_kept(lake, give):
    lake.change_setting("classes", "extra", ["islanding"])
    rows = ",@12:01:40,rise_fall,Unit 2,660", "Belfast,@12:03:40,islanding,,"
    give(*rows, "Belfast,@12:03:40,,=a note,", header="site,time,label,note,mw")
    assert taught(lake) == {"03:40": "islanding"}
    assert read(lake, "pmu_labels")[["site", "label", "note", "mw"]].astype(object).fillna(
        ""
    ).values.tolist() == [
        ["", "rise_fall", "Unit 2", 660],
        ["Belfast", "islanding", "=a note", ""],
    ]


def test_each_label_that_matches_nothing_is_named_with_its_line_and_cause(lake, give):
    give(
        "Belfast,@12:01:40,impulse",
        "Belfst,@12:03:40,impulse",
        "Belfast,2026-03-09 12:00:00,normal",
        "Belfast,@12:11:00,normal",
        "Belfast,@12:07:00,transient",
        "Belfast,@12:08:00,normal",
    )
    said = cli(lake.root, "run", "--select", "unmatched_labels")
    reasons = read(lake, "unmatched_labels").set_index("line").reason
    assert reasons.index.tolist() == [3, 4, 5, 6]
    assert reasons[3].endswith("The nearest is Belfast")
    assert "no data then" in reasons[4] and "no data then" in reasons[5]
    assert "no event" in reasons[6]
    assert "labels.csv, line 3 (Belfst, 2026-03-05 12:03:40)" in said.stdout + said.stderr


def test_labels_that_come_before_their_recording_match_once_it_does(lake, tmp_path):
    (tmp_path / "labels.csv").write_text("site,time,label\ncork,2026-03-05 12:00:10,normal\n")
    add(lake, "labels", tmp_path / "labels.csv")
    make(lake, "unmatched_labels")
    assert read(lake, "unmatched_labels").site.tolist() == ["cork"]
    values = 50 + np.arange(600) % 7 / 1000
    path = write_series(tmp_path / "Cork.csv", "2026-03-05 12:00", values, "100ms", ("time", "f"))
    add(lake, "pmu", path)
    make(lake, "unmatched_labels")
    assert read(lake, "unmatched_labels").empty
