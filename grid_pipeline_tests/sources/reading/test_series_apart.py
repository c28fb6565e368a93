"""Two series are never blended, and a site's name depends on nothing but the site."""

import numpy as np
import pandas as pd
import pytest

from grid_pipeline.errors import GridError
from grid_pipeline.sources.reading import text
from grid_pipeline.sources.reading.sites import sites_in_paths
from grid_pipeline_tests.support import read_file, wander, write_series


def series(name, step="100ms", delay="0s", offset=0.0, column="site"):
    times = pd.date_range("2024-03-15", periods=200, freq=step) + pd.Timedelta(delay)
    return pd.DataFrame({column: name, "time": times, "f": np.round(wander(200) + offset, 3)})


def save(tmp_path, *parts, by=None):
    rows = pd.concat(parts)
    (rows.sort_values(by) if by else rows).to_csv(tmp_path / "a.csv", index=False)
    return tmp_path / "a.csv"


@pytest.mark.parametrize("names", [("North", "South"), ("7", "9")])
def test_a_column_whose_values_take_turns_is_the_site_whatever_its_name(tmp_path, names):
    other = series(names[1], delay="50ms", offset=0.05, column="where")
    rows = read_file(save(tmp_path, series(names[0], column="where"), other, by="time"), "pmu")
    assert rows.groupby("site").size().to_dict() == dict.fromkeys(names, 200)


@pytest.mark.parametrize(("source", "step"), [("pmu", "100ms"), ("neso", "1s")])
def test_a_second_series_below_the_first_is_refused_with_its_line(tmp_path, source, step):
    parts = [series(n, step, offset=n / 100, column="where") for n in (1, 2)]
    with pytest.raises(GridError, match=r"line 202: .*--site-column"):
        read_file(save(tmp_path, *parts), source)
    assert len(read_file(save(tmp_path, parts[0], parts[0]), source)) == 400


def test_another_sites_header_further_down_is_refused(tmp_path):
    parts = [series("").drop(columns="site").rename(columns={"f": f"{s}:Freq"}) for s in "AB"]
    (tmp_path / "a.csv").write_text("".join(part.to_csv(index=False) for part in parts))
    with pytest.raises(GridError, match="line 202: a different header"):
        read_file(tmp_path / "a.csv", "pmu")


def test_the_slow_series_is_picked_with_site_and_never_renamed(tmp_path):
    path = save(tmp_path, series("GB", "1s"), series("IE", "1s", offset=0.1), by="time")
    with pytest.raises(GridError, match="Pick one with --site"):
        read_file(path, "neso")
    rows = read_file(path, "neso", site="ie")
    np.testing.assert_allclose(rows.frequency_hz, wander(200) + 0.1)
    assert "the series 'GB' is not used" in rows.attrs["remarks"]
    with pytest.raises(GridError, match="lake of its own"):
        read_file(write_series(path, "2019-01-01", wander(50)), "neso", site="Ireland")


@pytest.mark.parametrize("block", [2000, 1 << 20])
@pytest.mark.parametrize("names", [["A"], ["B"], ["A", "B"], ["A", "a"]])
def test_a_prefix_does_not_depend_on_blocks_or_on_who_reports(tmp_path, monkeypatch, block, names):
    monkeypatch.setattr(text, "BLOCK_BYTES", block)
    rows = read_file(save(tmp_path, *map(series, names)), "pmu", site="UK")
    assert set(rows.site) == {f"UK {name.upper()}" for name in names}


@pytest.mark.parametrize("name", ["1", "STATION_1", "cork"])
def test_site_replaces_a_factory_name_and_is_not_doubled(tmp_path, name):
    assert set(read_file(save(tmp_path, series(name)), "pmu", site="Cork").site) == {"Cork"}


@pytest.mark.parametrize(
    "sites",
    [
        {"campaign/Sligo.csv": "Sligo", "campaign/Galway.csv": "Galway"},
        {"campaign/Sligo.csv": "Sligo"},
        {"rec/Sligo/2026-03-01_1200.csv": "Sligo", "rec/Derry/2026-03-01_1200.csv": "Derry"},
        {"rec/Sligo/2026/data.csv": "Sligo"},
        {"Sligo/unit7.csv": "Sligo", "Derry/unit7.csv": "Derry"},
        {"mon/Cork.csv": "Cork", "tue/Cork.csv": "Cork", "week 2/Cork_2026-03-09.csv": "Cork"},
        {
            "n/Derry.csv": "Derry",
            "n/Larne.csv": "Larne",
            "s/Cork.csv": "Cork",
            "s/Cobh.csv": "Cobh",
        },
        {"A/x.csv": "A x", "A/y.csv": "A y", "B/x.csv": "B x", "B/y.csv": "B y"},
    ],
)
def test_the_part_of_a_path_that_differs_names_the_site(sites):
    assert sites_in_paths(list(sites)) == list(sites.values())


def test_a_clock_that_jumps_back_is_named_with_its_line(tmp_path):
    late = series("A", "1s", delay="80s", offset=-0.6)
    rows = read_file(save(tmp_path, series("A", "1s"), late), "neso")
    assert any("back 119 s at line 202 of a.csv" in remark for remark in rows.attrs["remarks"])
