"""What `add` makes of folders."""

import pytest

from grid_pipeline import open_lake
from grid_pipeline.errors import GridError
from grid_pipeline_tests.sources.reading.test_containers import record
from grid_pipeline_tests.support import make, read, wander, write_series


def recordings(folder, *names, hours_apart=0):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_series(
            folder / name, f"2024-03-15 {seed * hours_apart}:00", wander(50, seed), "100ms"
        )
    return [folder / name for name in names]


def sites(lake):
    make(lake, "pmu_raw")
    return read(lake, "pmu_raw").groupby("site").size().to_dict()


def test_folders_name_sites_and_stray_or_hidden_files_are_skipped_by_name(lake, tmp_path):
    names = ["Sligo/2024-03-15.csv", "Derry/2024-03-15.csv", "Derry/.checkpoints/Derry-copy.csv"]
    recordings(tmp_path / "rec", *names)
    (tmp_path / "rec/Sligo/visit.txt").write_text("Clock checked")
    (tmp_path / "rec/map.pdf").write_bytes(b"%PDF" + b"x" * 200_000)
    lines = open_lake(lake.root).add("pmu", tmp_path / "rec")
    assert sites(lake) == {"Derry": 50, "Sligo": 50}
    skipped = " ".join(line for line in lines if line.startswith("Skipped"))
    assert all(name in skipped for name in ("Derry-copy.csv", "visit.txt", "map.pdf"))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["north/data.csv", "south/data.csv"], {"north", "south"}),
        (["mon/Cork.csv", "tue/Cork.csv"], {"Cork"}),
        (["mon/data.csv", "tue/data.csv"], {"data"}),
        (["a/Cork.csv", "b/Derry.csv"], {"Cork", "Derry"}),
        (["Sligo/2024/2024-03-15.csv"], {"Sligo"}),
    ],
)
def test_a_files_folder_counts_where_its_own_name_fails(lake, tmp_path, names, expected):
    open_lake(lake.root).add("pmu", *recordings(tmp_path, *names, hours_apart=1))
    assert set(sites(lake)) == expected


def test_a_folder_of_strays_is_a_fault(lake, tmp_path):
    (tmp_path / "rec").mkdir()
    (tmp_path / "rec/about.txt").write_text("Nothing yet")
    with pytest.raises(GridError, match="holds no files to add as pmu"):
        open_lake(lake.root).add("pmu", tmp_path / "rec")


def test_a_comtrade_pair_lands_once_whichever_half_is_given(lake, tmp_path):
    for suffix, content in zip(("cfg", "dat"), record(), strict=True):
        (tmp_path / f"r.{suffix}").write_bytes(content)
    assert len(open_lake(lake.root).add("pmu", *tmp_path.glob("r.*"))) == 1
    assert "landed already" in open_lake(lake.root).add("pmu", tmp_path / "r.dat")[0]
    assert sites(lake) == {"Elm": 100}


def test_two_loggers_that_nothing_tells_apart_are_not_made_one_site(lake, tmp_path):
    with pytest.raises(GridError, match="own --site"):
        open_lake(lake.root).add("pmu", *recordings(tmp_path, "620/data.csv", "621/data.csv"))


def test_folders_dropped_by_hand_name_sites_too(lake):
    recordings(lake.landing / "pmu", "trip/Sligo.csv", "trip/Derry.csv", "Cork/unit7.csv")
    config, data = record()
    (lake.landing / "pmu/r.cfg").write_bytes(config)
    assert sites(lake) == {"Cork": 50, "Derry": 50, "Sligo": 50}
    (lake.landing / "pmu/r.dat").write_bytes(data)
    assert sites(lake)["Elm"] == 100
