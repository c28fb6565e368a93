import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from grid_pipeline.lake.layout import Lake
from grid_pipeline_tests.portal import FakePortal
from grid_pipeline_tests.support import cli

os.environ["GRID_OFFLINE"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"  # the tests already run one to a core
# For the commands that tests start, whose warnings pytest does not see.
os.environ["PYTHONWARNINGS"] = "error:The 'generic' unit for NumPy"
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"{report.longrepr[2]}, under --no-skips"
    return report


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings with known answers."""
    folder = os.environ.get("GRID_TEST_DATA")
    if not folder:
        pytest.skip("GRID_TEST_DATA does not name the folder of real recordings")
    return Path(folder)


@pytest.fixture
def lake(tmp_path):
    return Lake(tmp_path / "lake")


@pytest.fixture(scope="session")
def demo_lake(tmp_path_factory):
    """A finished demo, built once for all workers. Copy it before changing it."""
    base = tmp_path_factory.getbasetemp()
    root = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "demo_lake"
    with FileLock(f"{root}.lock"):
        if not (root / "reports" / "index.html").exists():
            result = cli(root, "demo")
            assert result.returncode == 0, result.stderr
    return Lake(root)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if program is None:
        pytest.skip("there is no chromium on PATH")
    offline = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=offline)


@pytest.fixture
def portal(lake):
    """A portal on loopback that the lake's settings point at. It is the lake's webhook too."""
    with FakePortal() as server:
        lake.change_setting("portal", "url", server.url)
        lake.change_setting("operations", "webhook_url", f"{server.url}/hook")
        yield server
        server.shutdown()
