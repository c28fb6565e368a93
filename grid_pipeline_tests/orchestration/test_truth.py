"""What Dagster's UI shows agrees with the lake."""

import re

import dagster as dg
import pytest
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from benchmarks.processes import wait_until
from grid_pipeline import open_lake, progress
from grid_pipeline.definitions import defs
from grid_pipeline.lake.build import publish
from grid_pipeline.lake.layout import Lake
from grid_pipeline.orchestration.mirror import mirror
from grid_pipeline.orchestration.resource import MONTHS
from grid_pipeline.steps.graph import graph
from grid_pipeline_tests.support import add, make, wander, write_series

JANUARY, FEBRUARY = "2023-01", "2023-02"


@pytest.fixture
def january(lake, tmp_path):
    values = wander(600)
    values[200:260] -= 0.3
    add(lake, "neso", write_series(tmp_path / "a.csv", "2023-01-10", values))


def shown(instance, name, month=JANUARY):
    status = instance.get_status_by_partition(dg.AssetKey(name), [month], MONTHS)[month]
    return status and status.value


def latest(instance, name):
    return instance.get_latest_materialization_event(dg.AssetKey(name)).asset_materialization


def check(instance, name, check_name):
    key = dg.AssetCheckKey(dg.AssetKey(name), check_name)
    record = instance.event_log_storage.get_latest_asset_check_execution_by_key([key]).get(key)
    is_done = record and record.status.value != "PLANNED"
    return record.event.dagster_event.event_specific_data if is_done else None


def test_the_lineage_is_the_steps_own_and_each_has_its_code_version():
    nodes = defs.resolve_asset_graph()
    for name, step in graph().items():
        node = nodes.get(dg.AssetKey(name))
        parents = {key.path[0] for key in node.parent_keys} - {"neso_download"}
        assert (parents, node.code_version) == ({n.name for n in step.inputs}, step.code)


def test_what_is_absent_stays_missing_and_studies_do_not_start(lake, january, daemon, instance):
    study = next(step.name for step in graph().values() if step.stage == "study")
    names = [
        "pmu_raw",
        "pmu_clean",
        "neso_clean",
        "monthly_report",
        study,
        "neso_download",
        "neso_raw",
    ]
    result = daemon.materialise(JANUARY, *names)
    assert result.success
    assert [shown(instance, name) for name in names[:4]] == [None, None, *["MATERIALIZED"] * 2]
    assert check(instance, "pmu_clean", "coverage") is None
    assert check(instance, "neso_clean", "coverage").passed  # the month is partial, and has no gap
    assert not (lake.tables / study).exists() and not lake.models.exists()
    assert latest(instance, "neso_events").metadata["dagster/row_count"].value == 1  # built for it


def test_a_backfills_forced_result_has_no_count_and_is_taken_back(
    lake, january, daemon, instance, tmp_path
):
    add(lake, "pmu", write_series(tmp_path / "b.csv", "2023-02-10", wander(100), "100ms"))
    for month in (JANUARY, FEBRUARY):
        assert daemon.materialise(month, "neso_clean", **{"dagster/backfill": "b"}).success
    assert latest(instance, "neso_clean").metadata.keys() == {"state"}
    mirror(instance, Lake(lake.root))
    assert latest(instance, "neso_clean").metadata["dagster/row_count"].value == 600
    assert shown(instance, "neso_clean", FEBRUARY) is None


def test_a_changed_setting_shows_what_is_stale_and_why(lake, january, instance):
    make(lake, "neso_events")
    mirror(instance, Lake(lake.root))
    assert shown(instance, "neso_events") == "MATERIALIZED"
    lake.change_setting("excursions", "join_within_s", 5)
    mirror(instance, Lake(lake.root))
    events, clean = (check(instance, name, "up_to_date") for name in ("neso_events", "neso_clean"))
    assert (events.passed, clean.passed) == (False, True)
    assert re.match(r"2023-01 is stale.*join_within_s changed from 30 to 5", events.description)
    make(lake, "neso_events")
    add(lake, "neso", write_series(lake.root / "more.csv", "2023-01-11", wander(60)))
    make(lake, "neso_events")
    mirror(instance, Lake(lake.root))
    assert check(instance, "neso_events", "up_to_date").passed
    assert not check(instance, "neso_clean", "coverage").passed  # most of a day lies between them
    last = instance.event_log_storage.get_maximum_record_id()
    mirror(instance, Lake(lake.root))
    assert instance.event_log_storage.get_maximum_record_id() == last


def test_a_failure_is_green_again_once_its_cause_is_mended(lake, january, daemon, instance):
    make(lake, "neso_raw")
    (lake.landing / "neso/fnew-2023-1.csv").write_text("<html>Sorry</html>")
    assert not daemon.materialise(JANUARY, "landed_files", "neso_raw").success
    assert shown(instance, "neso_raw") == "FAILED"
    readable = check(instance, "landed_files", "files_readable")
    assert "fnew-2023-1.csv, line 1: it is a web page" in readable.metadata["failing"].value
    open_lake(lake.root).remove("fnew-2023-1.csv")
    mirror(instance, Lake(lake.root))
    assert shown(instance, "neso_raw") == "MATERIALIZED"


def test_a_new_month_leaves_no_mark_on_a_settled_model(quick, january, daemon, instance, tmp_path):
    def status():
        nodes, context = defs.resolve_asset_graph(), LoadingContextForTest(instance)
        resolver = CachingStaleStatusResolver(instance, nodes, context)
        return resolver.get_status(dg.AssetKey("tctss_encoder")).value

    daemon.materialise(JANUARY, "neso_windows")
    assert daemon.materialise(None, "tctss_encoder").success
    lake = open_lake(quick.root)
    lake.restore(lake.models()[0]["version"])
    add(quick, "neso", write_series(tmp_path / "b.csv", "2023-02-10", wander(600)))
    daemon.materialise(FEBRUARY, "neso_windows")
    assert status() == "STALE"
    mirror(instance, Lake(quick.root))
    assert (status(), len(lake.models())) == ("FRESH", 1)


def test_a_long_step_shows_its_progress_in_the_log(january, daemon, instance, monkeypatch):
    def is_logged():
        logs = instance.all_logs(instance.get_runs(limit=1)[0].run_id)
        return any(log.user_message.startswith(f"neso_clean {JANUARY}: working") for log in logs)

    def publish_once_logged(task, *others):
        if task.step.name == "neso_clean":
            wait_until(is_logged)
        publish(task, *others)

    monkeypatch.setattr(progress, "LINE_EVERY_S", 0.05)
    monkeypatch.setattr("grid_pipeline.lake.build.publish", publish_once_logged)
    assert daemon.materialise(JANUARY, "neso_clean").success
    assert is_logged()
