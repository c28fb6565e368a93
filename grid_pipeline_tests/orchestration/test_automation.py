"""The sensor and the schedule: tick by tick, and under a live daemon."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import dagster as dg
import pytest
from dagster_graphql import DagsterGraphQLClient

from grid_pipeline.errors import GridError
from grid_pipeline.lake.build import build
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.status import survey
from grid_pipeline.orchestration.names import LOCKED_TAG
from grid_pipeline.orchestration.resource import LakeResource, life_lock
from grid_pipeline.orchestration.schedule import neso_monthly
from grid_pipeline.sources.portal import downloads
from grid_pipeline.steps.graph import default_steps
from grid_pipeline_tests.support import add, cli, make, read, wander, write_series, written


def test_on_an_empty_lake_the_sensor_says_what_to_do_first(daemon):
    assert "grid-pipeline add neso" in daemon.tick().skip_message


def test_months_added_out_of_order_are_listed_in_order_with_their_history(daemon, instance):
    instance.add_dynamic_partitions("months", ["2023-03", "2021-12", "2023-01"])
    instance.report_runless_asset_event(dg.AssetMaterialization("neso_raw", partition="2023-03"))
    daemon.tick()
    assert instance.get_dynamic_partitions("months") == ["2021-12", "2023-01", "2023-03"]
    assert instance.get_materialized_partitions(dg.AssetKey("neso_raw")) == {"2023-03"}


def test_a_file_still_being_copied_is_left_until_it_rests(lake, daemon):
    (lake.landing / "pmu").mkdir(parents=True)
    path = write_series(lake.landing / "pmu/site.csv", "2010-01-10", wander(100), "100ms")
    path.write_bytes(path.read_bytes()[:-5])
    assert "site.csv may still be being copied" in daemon.tick().skip_message
    lake.change_setting("operations", "settle_s", 0)
    assert daemon.wanted() == [("ingest_month", "2010-01")]


def test_a_failed_month_is_not_launched_over_and_over_and_holds_up_nothing(lake, daemon, tmp_path):
    add(lake, "neso", write_series(tmp_path / "a.csv", "2023-02-10", wander(100)))
    lake.change_setting("operations", "settle_s", 0)
    (lake.landing / "neso/fnew-2023-1.csv").write_text("nonsense")
    make(lake, "landed_files")
    bad, good = daemon.tick().run_requests
    daemon.record(bad, dg.DagsterRunStatus.FAILURE)
    assert [each.partition_key for each in daemon.tick().run_requests] == [good.partition_key]
    make_month(lake, "ingest", "2023-02")
    assert daemon.wanted() == [("collate", None)]


def make_month(lake, stage, month):
    opened = Lake(lake.root)
    for step in (step for step in default_steps() if step.stage == stage):
        build(opened, step, month)


def test_cancelled_work_waits_to_be_asked_and_nothing_is_built_on_it(
    lake, daemon, tmp_path, monkeypatch
):
    add(lake, "neso", write_series(tmp_path / "a.csv", "2023-02-10", wander(100)))
    make(lake, "monthly_report")
    lake.change_setting("band", "low_hz", 49.9)
    (request,) = daemon.tick().run_requests
    daemon.record(request, dg.DagsterRunStatus.CANCELED)
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 7200)
    assert "ingest_month 2023-02 was cancelled. To resume it" in daemon.tick().skip_message
    make_month(lake, "ingest", "2023-02")
    daemon.record(request, dg.DagsterRunStatus.SUCCESS)
    assert daemon.wanted() == [("collate", None)]


def test_measurements_do_not_wait_for_a_training_in_progress(lake, daemon, instance, tmp_path):
    instance.add_run(dg.DagsterRun("train", status=dg.DagsterRunStatus.STARTED))
    add(lake, "neso", write_series(tmp_path / "a.csv", "2023-02-10", wander(100)))
    make(lake, "landed_files")
    assert daemon.wanted() == [("ingest_month", "2023-02")]


def test_a_mistake_in_the_settings_is_posted_once_to_the_last_good_address(lake, daemon, portal):
    daemon.tick()
    (lake.root / "settings.toml").write_text("[operations]\nwebhook_ur = 1")
    for _ in range(2):
        with pytest.raises(GridError, match="webhook_ur"):
            daemon.tick()
    assert [(post["event"], "webhook_ur" in post["text"]) for post in portal.posts] == [
        ("run_failed", True)
    ]


def test_a_silent_portal_fails_the_schedule_in_time_and_is_posted(
    lake, portal, instance, monkeypatch
):
    monkeypatch.setattr(downloads, "SCHEDULE_DEADLINE_S", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        lake.change_setting("portal", "url", f"http://127.0.0.1:{silent.getsockname()[1]}")
        resources = {"lake": LakeResource(root=str(lake.root))}
        with (
            pytest.raises(GridError),
            dg.build_schedule_context(instance, resources=resources) as context,
        ):
            list(neso_monthly(context))
    assert [post["event"] for post in portal.posts] == ["run_failed"]


def test_a_run_whose_process_died_stops_blocking_the_queue(lake, daemon, instance, monkeypatch):
    run = instance.add_run(
        dg.DagsterRun("train", tags={LOCKED_TAG: "yes"}, status=dg.DagsterRunStatus.STARTED)
    )
    instance.report_engine_event("Working.", run)
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 60)
    hold = "import filelock, sys\nwith filelock.FileLock(sys.argv[1]): print(flush=True); input()"
    command = [sys.executable, "-c", hold, life_lock(lake, run.run_id).lock_file]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert "Waiting" in daemon.tick().skip_message
        process.kill()
    daemon.tick()
    assert instance.get_run_by_id(run.run_id).is_failure


@contextmanager
def live_ui(lake):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "grid_pipeline",
        "ui",
        "--lake",
        lake.root,
        "--port",
        str(port),
    ]
    with (lake.root / "ui.log").open("w") as log:
        process = subprocess.Popen(
            command,
            stdout=log,
            stderr=log,
            env=os.environ | {"GRID_SCHEDULE": "* * * * *"},
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        )
    try:
        wait_until(lambda: is_listening(port))
        yield DagsterGraphQLClient("127.0.0.1", port)
    finally:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(40)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(2)


def is_current(lake):
    found = survey(Lake(lake.root), default_steps())
    return all(v.state != "stale" for verdicts in found.values() for v in verdicts.values())


def test_a_late_and_a_revised_month_reach_their_scores_unaided(quick, portal, simulated):
    lake = quick
    lake.change_setting("training", "months", ["2023-01"])
    lake.change_setting("portal", "first_month", "2023-01")
    for month, hours in (("2022-12", 1), ("2023-01", 12), ("2023-02", 2)):
        (path,) = simulated(f"{month}-10", hours)
        portal.publish(path.name, path.read_bytes())
    assert cli(lake.root, "run", "2023-01:2023-02").returncode == 0
    before = written(lake)
    for month, hours in (("2023-02", 3), ("2023-03", 2)):
        (path,) = simulated(f"{month}-10", hours, seed=1)
        portal.publish(path.name, path.read_bytes(), "2026-09-01T00:00:00.000001")
    with live_ui(lake) as client:
        selector = (
            'repositoryLocationName: "grid_pipeline.definitions", '
            'repositoryName: "__repository__", scheduleName: "neso_monthly"'
        )
        client._execute(
            f"mutation {{ startSchedule(scheduleSelector: {{{selector}}}) {{ __typename }} }}"
        )
        wait_until(
            lambda: (lake.reports / "monthly_report/2023-03.html").exists() and is_current(lake)
        )
    minutes = read(lake, "neso_scores").groupby("month", observed=True).size().to_dict()
    assert minutes == {"2023-01": 720, "2023-02": 180, "2023-03": 120}
    changed = {name for name, _ in written(lake).items() - before.items()}
    lists = {"reports/drift_report.html", "reports/index.html", "tables/grid_response/part.parquet"}
    assert {name for name in changed if "2023-02" not in name and "2023-03" not in name} == lists
