import pytest

from grid_pipeline.sources.simulator.files import write_neso
from grid_pipeline.sources.simulator.national import simulate_gb


@pytest.fixture
def quick(lake):
    """Settings under which the models train in moments."""
    lake.change_setting("encoder", "epochs", 1)
    return lake


@pytest.fixture
def simulated(tmp_path):
    """Writes simulated hours from a start, with a trip in each, in NESO's format."""

    def write(start, hours=3, seed=0):
        trips = dict.fromkeys(range(1500, hours * 3600, 3600), 1800)
        folder = tmp_path / f"simulated-{seed}"
        folder.mkdir(exist_ok=True)
        return write_neso(folder, simulate_gb(hours * 3600, seed=seed, trips_mw=trips), start=start)

    return write
