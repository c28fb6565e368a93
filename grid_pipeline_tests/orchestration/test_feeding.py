"""The sensor and its runs, in a lake into which files keep coming."""

import dagster as dg
import numpy as np
import pytest

from grid_pipeline.orchestration import scheduling
from grid_pipeline.orchestration.names import LAUNCHER_TAG
from grid_pipeline.sources.landing import folder as landing
from grid_pipeline.steps.graph import default_steps
from grid_pipeline_tests.support import add, make, read, wander, write_series

SENSOR = {LAUNCHER_TAG: "sensor"}
Status = dg.DagsterRunStatus


@pytest.fixture
def drop(lake, monkeypatch):
    monkeypatch.setattr(landing, "WHOLE_LINES_REST_S", 0)
    (lake.landing / "neso").mkdir(parents=True)

    def write(name, start, values, cut=0):
        path = write_series(lake.landing / "neso" / name, start, values)
        path.write_bytes(path.read_bytes()[: -cut or None])

    return write


def dip(seconds_after):
    return np.concatenate([np.full(20, 50.01), np.linspace(49.7, 49.3, 20), wander(seconds_after)])


def test_a_half_copied_file_holds_up_no_other_and_no_run_reads_it(lake, daemon, drop):
    drop("replaced.csv", "2023-02-09", wander(100))
    make(lake, "neso_raw")
    drop("replaced.csv", "2023-02-09", wander(50), cut=4)
    drop("whole.csv", "2023-02-10", wander(100))
    drop("half.csv", "2023-02-11", wander(100), cut=4)
    assert daemon.wanted() == [("ingest_month", "2023-02")]
    assert daemon.materialise("2023-02", "neso_raw", **SENSOR).success
    assert read(lake, "neso_raw").time.dt.day.value_counts().to_dict() == {9: 100, 10: 100}


def test_large_files_are_read_by_a_run_and_no_month_is_launched_meanwhile(
    lake, daemon, drop, monkeypatch
):
    monkeypatch.setattr(scheduling, "SMALL_BYTES", 0)
    drop("old.csv", "2023-01-10", wander(100))
    make(lake, "neso_raw")
    drop("new.csv", "2023-02-10", wander(100))
    (request,) = daemon.tick().run_requests
    assert request.job_name == "read_files"
    daemon.record(request, Status.STARTED)
    assert daemon.wanted() == []


def test_a_months_run_has_its_checks_and_no_listing_of_files_beside_it(daemon, drop):
    drop("a.csv", "2023-02-10", wander(100))
    (request,) = daemon.tick().run_requests
    checks = {key.name for key in request.asset_check_keys}
    assert "complete_share" in checks
    assert "up_to_date" not in checks
    daemon.record(request, Status.STARTED)
    assert ("read_files", None) not in daemon.wanted()


def test_the_report_gets_its_turn_though_there_is_always_more_to_ingest(lake, daemon, drop):
    launched = []
    for minute in range(7):
        drop(f"{minute}.csv", f"2023-02-10 12:0{minute}", wander(60))
        requests = daemon.tick().run_requests
        assert requests[0].job_name == "ingest_month"
        for request in requests:
            daemon.record(request, Status.SUCCESS)
        launched += [request.job_name for request in requests]
    assert launched.count("report_month") == 1
    daemon.record(dg.RunRequest(job_name="collate"), Status.STARTED)
    daemon.record(requests[0], Status.STARTED)
    assert daemon.wanted() == []


def test_a_run_tells_of_what_is_going_on_and_leaves_the_past_to_the_sensor(
    lake, daemon, portal, tmp_path
):
    add(lake, "neso", write_series(tmp_path / "past.csv", "2023-02-10", dip(200)))
    add(lake, "neso", write_series(tmp_path / "now.csv", "2023-02-20", dip(0)))
    daemon.materialise("2023-02", "neso_events", **SENSOR)
    assert [(post["start_time"][:10], post["state"]) for post in portal.posts] == [
        ("2023-02-20", "open")
    ]
    daemon.tick()
    assert len(portal.posts) == 1
    make(lake, *(step.name for step in default_steps() if step.stage == "ingest"))
    daemon.tick()
    assert [post["start_time"][:10] for post in portal.posts] == ["2023-02-20", "2023-02-10"]
