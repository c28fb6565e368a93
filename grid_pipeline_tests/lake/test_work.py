"""Work follows the change, and nothing is built from a stale input."""

import shutil

import numpy as np
import pandas as pd
import pytest

from grid_pipeline import open_lake
from grid_pipeline.lake import build as write_path
from grid_pipeline.lake.build import build
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.plan import Task
from grid_pipeline.lake.status import next_work
from grid_pipeline.sources.staging import cache, split
from grid_pipeline.steps.graph import default_steps, graph, with_inputs
from grid_pipeline_tests.support import add, make, read, wander, write_series, written

MEASUREMENTS = [
    step.name
    for step in default_steps()
    if step.table and step.stage in ("ingest", "collate", "report")
]


def falling(length, rate_hz, at_s, seed):
    rng = np.random.default_rng(seed)
    since_s = np.maximum(np.arange(length) / rate_hz - at_s, 0)
    noise = np.cumsum(rng.normal(0, 3e-4, length)) + rng.normal(0, 5e-4, length)
    return np.round(50 + noise - 0.4 * (1 - np.exp(-since_s / 4)) * np.exp(-since_s / 90), 4)


def test_minute_by_minute_day_by_day_in_reverse_and_at_once_give_the_same_tables(tmp_path):
    start = pd.Timestamp("2024-01-31 23:57")
    series = {"neso": (1, falling(360, 1, 175, 0)), "A": (10, falling(3600, 10, 175, 1))}
    series["B"] = 10, falling(3600, 10, 175.3, 2)

    def built(name, spans):
        lake = Lake(tmp_path / name)
        for first, stop in spans:
            for site, (rate, values) in series.items():
                path = tmp_path / f"{name}-{first}.csv"
                own = values[first * 60 * rate : stop * 60 * rate]
                write_series(path, start + pd.Timedelta(minutes=first), own, f"{1000 // rate}ms")
                add(
                    lake,
                    *(("neso", path) if rate == 1 else ("pmu", path)),
                    **({} if rate == 1 else {"site": site}),
                )
            make(lake, *MEASUREMENTS)
        return {name: open_lake(lake.root).table(name) for name in MEASUREMENTS}

    at_once = built("once", [(0, 6)])
    assert (len(at_once["neso_events"]), len(at_once["pmu_event_groups"])) == (1, 1)
    minutes = [(minute, minute + 1) for minute in range(6)]
    orders = {"minutes": minutes, "days": [(0, 3), (3, 6)], "reverse": minutes[::-1]}
    for order, spans in orders.items():
        for name, table in built(order, spans).items():
            pd.testing.assert_frame_equal(table, at_once[name], obj=f"{name}, {order}")


def test_one_more_minute_touches_one_day_of_one_site(lake, tmp_path):
    def land(site, start):
        path = write_series(
            tmp_path / f"{site}{start[8:16]}.csv".replace(":", ""), start, wander(600), "100ms"
        )
        add(lake, "pmu", path, site=site)

    for day in range(10, 14):
        land("A", f"2023-01-{day} 12:00")
        land("B", f"2023-01-{day} 12:00")
    make(lake, *MEASUREMENTS)
    before = written(lake)
    land("A", "2023-01-12 12:01")
    make(lake, *MEASUREMENTS)
    changed = {name for name, _ in written(lake).items() - before.items()}
    assert {name.split("/")[1] for name in changed} >= {"pmu_raw", "pmu_clean", "pmu_events"}
    assert [name for name in changed if "site-B" in name] == []
    assert {name[-18:-8] for name in changed if graph()[name.split("/")[1]].is_daily} == {
        "2023-01-12"
    }


def test_a_row_is_encoded_twice(lake, tmp_path, monkeypatch):
    encoded, write = [], write_path.write_parquet

    def counting(file, table, rows, *rest):
        encoded.append(len(rows) if "frequency_hz" in rows.column_names else 0)
        return write(file, table, rows, *rest)

    for module in (write_path, split):
        monkeypatch.setattr(module, "write_parquet", counting)
    add(lake, "neso", write_series(tmp_path / "a.csv", "2023-01-31 23:00", wander(7200)))
    make(lake, "neso_clean")
    assert sum(encoded) == 2 * 7200
    assert not list(lake.cache.rglob("*.parquet"))


def test_a_step_built_alone_first_brings_its_inputs_up_to_date(lake, tmp_path):
    values = wander(3000)
    add(lake, "neso", write_series(tmp_path / "a.csv", "2023-01-10", values))
    make(lake, "monthly_report")
    lake.change_setting("band", "low_hz", 49.97)
    build(Lake(lake.root), graph()["monthly_report"], "2023-01")
    assert read(lake, "neso_days").seconds_below.tolist() == [np.sum(values < 49.97)]
    states = open_lake(lake.root).status().set_index("asset").state
    assert states["monthly_report"] == "current" and not lake.models.exists()


def test_status_reads_no_file_and_calls_nothing_current_that_an_unread_one_may_change(
    lake, tmp_path, monkeypatch
):
    add(lake, "neso", write_series(tmp_path / "a.csv", "2023-01-10", wander(100)))
    make(lake, "neso_events")
    add(lake, "neso", write_series(tmp_path / "b.csv", "2023-01-10", wander(200)))
    monkeypatch.setattr(cache.Reader, "batches", lambda *_, **__: pytest.fail("It was read."))
    found = open_lake(lake.root).status().set_index("asset").loc["neso_events"]
    assert found.state == "stale" and "b.csv is not read yet" in found.reason


def test_losing_the_cache_rewrites_nothing(lake, tmp_path):
    for number in range(2):
        path = write_series(tmp_path / f"{number}.csv", f"2023-01-31 23:5{number}", wander(570))
        add(lake, "neso", path)
    make(lake, "monthly_report")
    before = written(lake)
    shutil.rmtree(lake.cache)
    make(lake, "monthly_report")
    assert written(lake) == before


def test_a_month_that_cannot_be_cleaned_holds_up_no_other(lake, tmp_path):
    add(lake, "neso", write_series(tmp_path / "a.csv", "2023-01-10", wander(100, nominal=60)))
    add(lake, "neso", write_series(tmp_path / "b.csv", "2023-02-10", wander(100)))
    build(Lake(lake.root), graph()["monthly_report"], "2023-02")
    states = open_lake(lake.root).status().query("asset == 'monthly_report'")
    assert states.state.tolist() == ["failed", "current"]
    assert "near 60 Hz" in states.reason.iloc[0]


def test_months_sealed_digest_are_not_planned_day_by_day_until_a_file_changes(
    lake, tmp_path, monkeypatch
):
    for month in range(1, 7):
        add(lake, "neso", write_series(tmp_path / "a.csv", f"2023-0{month}-10", wander(100)))
    make(lake, "neso_windows")
    judged, judge = [], Task.verdict
    monkeypatch.setattr(Task, "verdict", lambda task: judged.append(task.part) or judge(task))
    steps = with_inputs(["neso_windows"])
    assert (next_work(Lake(lake.root), steps), [part for part in judged if part.day]) == ({}, [])
    (lake.tables / "neso_clean/month=2023-02/2023-02-10.parquet").write_bytes(b"cut short")
    assert next_work(Lake(lake.root), steps) == {
        ("ingest", "2023-02"): ["neso_clean", "neso_windows"]
    }
    assert {part.month for part in judged if part.day} == {"2023-01", "2023-02", "2023-03"}
