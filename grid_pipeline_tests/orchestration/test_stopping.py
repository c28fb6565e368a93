import signal
import subprocess
import sys
import time

import dagster as dg
import pytest

from grid_pipeline.lake.layout import Lake
from grid_pipeline.orchestration.home import enter
from grid_pipeline_tests.support import wander, write_series


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_with_no_trace_and_no_more_downloads(lake, portal, tmp_path, number):
    for month in range(1, 7):
        path = write_series(tmp_path / f"fnew-2023-{month}.csv", f"2023-0{month}-10", wander(100))
        portal.publish(path.name, path.read_bytes())
    command = [sys.executable, "-m", "grid_pipeline", "run", "2023-01:2023-06", "--lake", lake.root]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not portal.requests and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(number)
        said = process.communicate(timeout=120)[1]
    assert (process.returncode, "Traceback" in said) == (128 + number, False)
    assert len(portal.downloads) <= 1 and portal.posts == []
    with dg.DagsterInstance.from_config(str(lake.root / "dagster")) as instance:
        assert instance.get_runs()[0].status == dg.DagsterRunStatus.CANCELED


def test_brackets_in_the_lakes_path_do_not_turn_telemetry_on(tmp_path, monkeypatch):
    for name in ("GRID_LAKE", "DAGSTER_HOME"):
        monkeypatch.setenv(name, "")
    lake = Lake(tmp_path / "lake [2026]")
    with dg.DagsterInstance.from_config(str(enter(lake))) as instance:
        assert not instance.telemetry_enabled
    assert (lake.root / "dagster/history").is_dir()
