from grid_pipeline.lake.layout import Lake
from grid_pipeline.sources.landing.folder import still_arriving
from grid_pipeline.sources.landing.withdrawal import withdraw
from grid_pipeline_tests.support import add, make, read, wander, write_series


def test_a_namesake_wins_only_where_it_has_rows(lake, tmp_path):
    add(lake, "neso", write_series(tmp_path / "a.csv", "2023-01-01", wander(100)))
    make(lake, "neso_clean")
    add(lake, "neso", write_series(tmp_path / "a.csv", "2023-01-01", wander(80, 1)))
    make(lake, "neso_clean")
    assert read(lake, "neso_clean").frequency_hz.tolist() == [*wander(80, 1), *wander(100)[80:]]


def test_files_of_one_name_with_other_times_or_sites_all_count(lake, tmp_path):
    for seed, (site, day) in enumerate([("A", 1), ("A", 2), ("B", 1)]):
        path = write_series(tmp_path / "data.csv", f"2023-01-0{day}", wander(50, seed), "100ms")
        add(lake, "pmu", path, site=site)
    make(lake, "pmu_clean")
    assert read(lake, "pmu_clean").groupby("site").size().to_dict() == {"A": 100, "B": 50}


def test_adding_a_file_again_replaces_its_options(lake, tmp_path):
    path = write_series(tmp_path / "a.csv", "2023-01-01 12:00", wander(50), "100ms")
    assert any("read as UTC" in remark for remark in add(lake, "pmu", path, site="old"))
    make(lake, "pmu_clean")
    add(lake, "pmu", path, site="new", timezone="Europe/Paris")
    make(lake, "pmu_clean")
    rows = read(lake, "pmu_clean")
    assert (set(rows.site), rows.time[0].hour) == ({"new"}, 11)


def test_a_removed_files_rows_leave_the_lake_and_its_bytes_do_not(lake, tmp_path):
    paths = [write_series(tmp_path / f"{m}.csv", f"2023-0{m}-10", wander(100)) for m in (1, 2)]
    add(lake, "neso", *paths)
    make(lake, "neso_windows")
    kept = withdraw(Lake(lake.root), "1.csv")
    make(lake, "neso_windows")
    assert [path.parent.name for path in lake.tables.glob("neso_*/*/*.parquet")] == [
        "month=2023-02"
    ] * 3
    assert kept.read_bytes() == paths[0].read_bytes()


def test_only_a_file_dropped_by_hand_must_settle(lake, tmp_path):
    add(lake, "neso", write_series(tmp_path / "added.csv", "2023-01-01", wander(100)))
    dropped = write_series(lake.landing / "neso/dropped.csv", "2023-01-02", wander(100))
    (lake.landing / "neso/next.csv.part").write_text("dtm")
    assert still_arriving(lake) == [dropped]
    make(lake, "neso_raw")
    assert len(read(lake, "neso_raw")) == 200
