import shutil
import threading
from contextlib import contextmanager

import httpx
import pytest

from grid_pipeline.explorer import serving
from grid_pipeline.lake.layout import Lake
from grid_pipeline_tests.explorer.recording import land
from grid_pipeline_tests.support import make


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explorer")
    land(lake := Lake(folder / "lake"), folder)
    make(lake, "pmu_overview", "neso_overview", "disturbance_sites", "index")
    return lake


@pytest.fixture
def lake(built, tmp_path):
    return Lake(shutil.copytree(built.root, tmp_path / "lake"))


@contextmanager
def _served(root):
    server = serving.server_for(root)
    with serving.listen(0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        with httpx.Client(base_url=url, trust_env=False, timeout=120, verify=False) as client:
            yield client
        server.should_exit = server.force_exit = True
        thread.join()


@pytest.fixture(scope="session")
def served():
    """Gives a client of a real explorer, on a free port of loopback."""
    return _served


@pytest.fixture
def client(lake):
    """Of a copy of the lake, which the test may change."""
    with _served(lake.root) as client:
        yield client


@pytest.fixture(scope="module")
def reader(built):
    """Of the shared lake."""
    with _served(built.root) as client:
        yield client
