"""A lake that is fed by the minute lists its files often, and must still see every change."""

import shutil

import pytest

from grid_pipeline.lake.layout import Lake
from grid_pipeline.sources.landing import folder
from grid_pipeline.sources.staging import cache
from grid_pipeline_tests.support import add, make, read, wander, write_series


@pytest.fixture
def listed(lake, tmp_path):
    add(lake, "neso", write_series(tmp_path / "a.csv", "2023-01-10", wander(60)))
    make(lake, "neso_raw")
    assert cache.parsed_files(Lake(lake.root), "neso")
    return lake


def test_listing_again_opens_no_files_records(listed, monkeypatch):
    monkeypatch.setattr(folder, "read_record", lambda path: pytest.fail(f"{path} was opened"))
    monkeypatch.setattr(cache, "read_json", lambda path: pytest.fail(f"{path} was opened"))
    (parsed,) = cache.parsed_files(Lake(listed.root), "neso")
    assert [piece.rows for piece in parsed.pieces] == [60]


def test_a_file_that_is_overwritten_in_place_is_read_again(listed):
    write_series(listed.landing / "neso/a.csv", "2023-01-11", wander(60))
    make(listed, "neso_raw")
    assert set(read(listed, "neso_raw").time.dt.day) == {11}


def test_new_options_for_the_same_bytes_are_heeded(listed, tmp_path):
    add(listed, "neso", tmp_path / "a.csv", timezone="Europe/Helsinki")
    make(listed, "neso_raw")
    assert str(read(listed, "neso_raw").time.min()) == "2023-01-09 22:00:00+00:00"


def test_a_deleted_cache_is_noticed(listed):
    shutil.rmtree(listed.cache / "read")
    assert [file.name for file in cache.unread_files(Lake(listed.root), "neso")] == ["a.csv"]
