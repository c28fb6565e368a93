"""`open_lake`, as a notebook uses it."""

import pandas as pd
import pytest

from grid_pipeline import open_lake
from grid_pipeline.errors import GridError
from grid_pipeline_tests.support import wander, write_series


def test_a_notebook_lands_builds_and_reads(tmp_path, monkeypatch):
    for name in ("GRID_LAKE", "DAGSTER_HOME"):
        monkeypatch.setenv(name, "")
    lake, values = open_lake(tmp_path / "lake"), wander(3000)
    lake.add(
        "pmu",
        write_series(tmp_path / "a.csv", "2023-02-01 00:59:30", values, "20ms"),
        site="Cork",
        timezone="Europe/Paris",
    )
    lake.run(select="pmu_clean")
    assert len(lake.table("landed_files")) == 1
    assert lake.sql(
        "SELECT month, count(*) FROM pmu_raw GROUP BY 1 ORDER BY 1"
    ).values.tolist() == [["2023-01", 1500], ["2023-02", 1500]]
    span = "2023-01-31T23:59:59", pd.Timestamp("2023-02-01 01:00:01", tz="Europe/Paris")
    assert len(lake.samples("cork", *span)) == 20
    assert lake.samples("Cork", *span, raw=True).frequency_hz.tolist() == values[1450:1550].tolist()
    assert lake.samples(None, *span).empty
    with pytest.raises(GridError, match=r"no site Kork.*Cork"):
        lake.samples("Kork", *span)
    with pytest.raises(GridError, match="no table"):
        lake.table("pmu_raw; SELECT 1")


def test_looking_at_a_mistyped_lake_creates_none(tmp_path):
    lake = open_lake(tmp_path / "lak")
    for look in (lake.status, lake.models, lambda: lake.sql("SELECT 1"), lambda: lake.remove("a")):
        with pytest.raises(GridError, match="no lake at"):
            look()
    assert list(tmp_path.iterdir()) == []
