import io

import pandas as pd
import pytest

from grid_pipeline_tests.explorer.recording import FALL_S, NORTH, ODD, SPIKE_S, START, SWING_S
from grid_pipeline_tests.support import make, read

SAID = ["start_time", "label", "labelled_by", "note", "mw"]


def exported(client, name="disturbances", **query):
    text = client.get(f"/{name}.csv", params=query).raise_for_status().text
    return pd.read_csv(io.StringIO(text), parse_dates=["start_time"])


def seconds(rows):
    return list((rows.start_time.dt.tz_localize(None) - START).dt.total_seconds())


def say(client, **said):
    time = exported(client, sort="magnitude").start_time[0].isoformat()
    return client.post("/api/labels", json={"disturbance": {"time": time, **said}})


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, [SWING_S[0], FALL_S, SPIKE_S]),
        ({"sort": "magnitude", "order": "up"}, [SWING_S[0], SPIKE_S, FALL_S]),
        ({"site": ODD, "least_mhz": ""}, [SWING_S[0], FALL_S]),
        ({"least_mhz": 100}, [FALL_S]),
        ({"kind": "Spike"}, [SPIKE_S]),
        ({"start": "2025-02-01 00:04", "end": "2025-02-01 00:05"}, [SWING_S[0]]),
    ],
)
def test_the_list_is_sorted_and_filtered_by_its_address(reader, query, expected):
    assert seconds(exported(reader, **query)) == pytest.approx(expected, abs=10)


def test_oscillations_are_listed_with_a_way_to_their_page(reader):
    (row,) = exported(reader, "oscillations", kind="Sustained", site=NORTH).itertuples()
    assert row.frequency_hz == pytest.approx(0.7, abs=0.01)
    assert f"/event?time={row.start_time:%Y-%m-%dT%H:%M:%S}" in reader.get("/oscillations").text


def test_filters_that_leave_nothing_say_so(reader):
    query = {"kind": "no such", "site": NORTH, "note": "(", "named_by": "person"}
    for name in ("disturbance", "oscillation"):
        assert f"No {name} fits" in reader.get(f"/{name}s", params=query).text
        assert exported(reader, f"{name}s", **query).empty


def test_what_is_shown_at_once_is_what_the_run_then_writes(client, lake):
    note = '=cmd|"a", then\nÆrø'
    for said, expected in [
        ({"label": "impulse", "note": note, "mw": 1200}, ["impulse", "person", note, 1200]),
        ({"label": "transient"}, ["transient", "person", note, 1200]),
        ({"label": "", "note": " ", "mw": 0}, ["rise_fall", "measures", "", ""]),
    ]:
        say(client, **said).raise_for_status()
        before = exported(client, sort="magnitude")[SAID].astype(object).fillna("")
        assert 'role="status" hidden' not in client.get("/").text
        make(lake, "disturbance_sites")
        assert 'role="status" hidden' in client.get("/").text

        written = read(lake, "disturbances").sort_values("size_hz")[SAID].astype(object).fillna("")
        assert written.iloc[0].tolist()[1:] == expected
        guarded = [f"'{note}" if cell == note else cell for cell in expected]
        assert before.iloc[0].tolist()[1:] == guarded
        assert exported(client, sort="magnitude")[SAID].astype(object).fillna("").equals(before)


def test_a_class_reaches_each_site_that_saw_it_in_an_ordinary_file(client, lake):
    say(client, label="impulse")
    (file,) = lake.landing.glob("labels/*.csv")
    assert set(pd.read_csv(file).site.fillna("")) == {"", NORTH, f"'{ODD}"}
    make(lake, "unmatched_labels")
    assert set(read(lake, "pmu_labels").site.dropna()) == {NORTH, ODD}
    assert read(lake, "unmatched_labels").empty


@pytest.mark.parametrize(
    ("said", "reason"),
    [
        ({"label": "islanding"}, "islanding"),
        ({"note": "x" * 2001}, "at most 2000"),
        ({"mw": "much"}, "valid number"),
        ({"time": "2020-01-01", "label": "normal"}, "No disturbance starts"),
    ],
)
def test_a_label_that_is_refused_says_why_and_lands_nothing(client, lake, said, reason):
    response = say(client, **said)
    assert response.is_client_error and reason in response.text
    assert not list(lake.landing.glob("labels/*"))
