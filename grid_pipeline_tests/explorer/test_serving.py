"""The guards, the empty lake and the commands, each against an explorer of the test's own."""

import os
import re
import socket
import subprocess
import sys
from http.client import HTTPConnection

import httpx
import pytest

from grid_pipeline.explorer import serving
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.links import event_path, explorer_url, report_url
from grid_pipeline.lake.status import outcome
from grid_pipeline.orchestration.metadata import figures
from grid_pipeline.steps.graph import graph
from grid_pipeline_tests.explorer.recording import FALL_S, at
from grid_pipeline_tests.support import add, cli, wander, write_series

LABEL = {"lines": [{"time": at(FALL_S), "label": "normal"}]}


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8022", 200),
        ("127.0.0.1:9", 200),
        ("[::1]:8022", 200),
        ("other.example", 403),
        ("localhost.other.example:3001", 403),
        ("127.0.0.1@other.example", 403),
    ],
)
def test_it_answers_through_a_tunnel_and_under_no_other_name(reader, host, status):
    for path in ("/", "/static/labels.js", "/reports/index.html"):
        assert reader.get(path, headers={"host": host}).status_code == status


def test_only_its_own_pages_may_save(client, lake):
    for headers in (
        {"origin": "https://other.example"},
        {"origin": "http://127.0.0.1:3000"},
        {"origin": "null"},
        {"sec-fetch-site": "same-site"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"},
        {"content-type": "text/plain"},
    ):
        assert client.post("/api/labels", json=LABEL, headers=headers).status_code == 403
    assert not list(lake.landing.glob("labels/*"))
    tunnel = {"host": "localhost:8022", "origin": "http://localhost:8022"}
    assert client.post("/api/labels", json=LABEL, headers=tunnel).status_code == 204


def test_no_file_outside_the_reports_is_served(client, lake):
    (lake.reports / "link.json").symlink_to(lake.root / "lake.json")
    for path in (
        "/reports/../lake.json",
        "/reports/%2e%2e%2flake.json",
        f"/reports/{lake.root}/lake.json",
        "/reports/link.json",
        "/reports/monthly_report",
        "/reports/%00",
        "/static/../app.py",
        "/lake.json",
    ):
        connection = HTTPConnection("127.0.0.1", client.base_url.port)  # sends a path as it is
        connection.request("GET", path)
        assert connection.getresponse().status == 404, path
        connection.close()


def test_text_from_the_browser_is_never_run_as_sql(reader, tmp_path):
    text = f"x'; COPY (SELECT 1) TO '{tmp_path}/ran'; --"
    span = {"start": at(0), "end": at(1)}
    for path, names in {
        "/disturbances": ("sort", "order", "start", "site", "kind", "note"),
        "/api/timeline": ("site", "channel", "start"),
        "/event": ("time", "site"),
        "/api/label-form": ("time",),
    }.items():
        for name in names:
            response = reader.get(path, params=span | {"time": at(FALL_S), name: text})
            assert response.status_code in (200, 400), (path, name)
    assert not (tmp_path / "ran").exists()


def test_an_empty_lake_says_what_to_do_and_is_not_created(served, tmp_path):
    with served(root := tmp_path / "my lake") as client:
        for path in ("/", "/disturbances", "/reports/index.html"):
            assert "grid-pipeline add pmu FILE... --lake &#39;" in client.get(path).text
        assert client.post("/api/labels", json=LABEL).status_code == 400
        assert not root.exists()
        add(Lake(root), "neso", write_series(tmp_path / "a.csv", "2025-01-01", wander(60)))
        assert "no run has built" in client.get("/").text
        (root / "reports").mkdir()
        (root / "reports/study.html").write_text("<body>A study needs no samples")
        assert "A study needs" in client.get("/reports/study.html").text


def test_links_lead_to_their_pages(reader, built):
    for name, month, title in [
        ("index", None, "reports"),
        ("monthly_report", "2025-01", "January"),
    ]:
        shown = figures(graph()[name], outcome(built, graph()[name], month))
        url = httpx.URL(shown["open in the explorer"].url)
        assert url.port == 3001
        assert title in re.findall("<h1>(.*)</h1>", reader.get(url.path).text)[0]
    assert "Sudden fall" in reader.get(event_path(at(FALL_S))).text


def test_links_take_a_tunnels_port(tmp_path):
    lake = Lake(tmp_path / "reports" / "lake")
    lake.change_setting("explorer", "link_port", 8022)
    assert report_url(lake.reports / "a b.html") == "http://127.0.0.1:8022/reports/a%20b.html"
    assert explorer_url(lake.root) == "http://127.0.0.1:8022/"


def test_a_port_in_use_is_named(tmp_path):
    with serving.listen(0) as taken:
        result = cli(tmp_path, "explore", "--port", port := taken.getsockname()[1])
    assert result.returncode == 1 and f"Port {port} cannot be used" in result.stderr


def test_the_explorer_of_ui_finds_a_free_port_and_ends_with_dagster(tmp_path):
    """A sleeper stands in for Dagster, and is started as Dagster is."""
    (tmp_path / "dagster.py").write_text(
        "import os, time; print(os.environ['GRID_EXPLORER_PORT'], flush=True); time.sleep(99)"
    )
    lake = Lake(tmp_path / "lake")
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    command = [sys.executable, "-m", "grid_pipeline", "ui", "--lake", lake.root]
    with serving.listen(0) as taken:
        lake.change_setting("explorer", "port", taken.getsockname()[1])
        environment = os.environ | {"PYTHONPATH": paths}
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as ui:
            try:
                (port,) = {re.findall(r"\d+", ui.stdout.readline())[-1] for _ in range(2)}
                response = httpx.get(f"http://127.0.0.1:{port}", timeout=60, trust_env=False)
                assert str(lake.root) in response.text
            finally:
                ui.kill()
            ui.communicate(timeout=30)  # the explorer holds the other end
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(port)))
