import os
from pathlib import Path

import pytest
from hypothesis import settings

from grid_pipeline.lake.layout import Lake

os.environ["GRID_OFFLINE"] = "1"
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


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
