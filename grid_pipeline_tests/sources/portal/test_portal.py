import io
import zipfile

import httpx
import numpy as np
import pytest

from grid_pipeline.errors import Absent, GridError
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.months import shift_month, this_month
from grid_pipeline.sources.network import Offline, refuse_if_offline
from grid_pipeline.sources.portal import client
from grid_pipeline.sources.portal.downloads import download, due_months, missing_months
from grid_pipeline_tests.support import make, read


def month_file(month, value=50.01):
    rows = (f"{month}-01 00:00:{second:02},{value + second / 1000:.3f}" for second in range(60))
    return "\r\n".join(["dtm,f", *rows, ""]).encode()


@pytest.fixture(autouse=True)
def hurry(monkeypatch):
    monkeypatch.setattr(client, "REQUEST_INTERVAL_S", 0.01)


def test_a_zip_called_csv_is_followed_through_the_redirect_and_kept_byte_for_byte(lake, portal):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("fNew 2021 3.csv", month_file("2021-03"))
    portal.publish("fnew-2021-3.csv", packed.getvalue())
    portal.publish("fnew-2021-10.csv", month_file("2021-10"))
    download(Lake(lake.root), "2021-03")
    make(lake, "neso_clean")
    assert (lake.landing / "neso/fnew-2021-3.csv").read_bytes() == packed.getvalue()
    assert read(lake, "neso_clean").frequency_hz.iloc[[0, -1]].tolist() == [50.01, 50.069]


@pytest.mark.parametrize("fault", [429, 503, "cut", "silent"])
def test_a_passing_fault_is_retried(lake, portal, fault):
    lake.change_setting("portal", "timeout_s", 0.5)
    portal.publish("fnew-2023-1.csv", month_file("2023-01"))
    portal.faults = [fault]
    download(Lake(lake.root), "2023-01")
    assert (lake.landing / "neso/fnew-2023-1.csv").read_bytes() == month_file("2023-01")


@pytest.mark.parametrize(
    ("faults", "cause", "tries"),
    [([404], "404", 1), (["html"], "web page", 1), ([503] * 9, "503", 5)],
)
def test_a_lasting_fault_lands_nothing(lake, portal, faults, cause, tries):
    portal.publish("fnew-2023-1.csv", month_file("2023-01"))
    portal.faults = faults
    with pytest.raises(GridError, match=f"fnew-2023-1.csv.*{cause}"):
        download(Lake(lake.root), "2023-01")
    assert len(portal.downloads) == tries
    assert not list(lake.landing.rglob("*.csv")) + list(lake.root.rglob("*.tmp"))


def test_a_page_in_place_of_the_catalogue_points_at_the_setting(lake, portal):
    portal.catalogue_page = b"<html>moved</html>"
    with pytest.raises(GridError, match=r"\[portal\]"):
        download(Lake(lake.root), "2023-01")


def test_an_unpublished_month_says_so(lake, portal):
    with pytest.raises(Absent, match="not published 2023-02"):
        download(Lake(lake.root), "2023-02")


def test_only_a_revised_month_is_fetched_again_and_the_old_upload_is_kept(lake, portal):
    portal.publish("fnew-2023-1.csv", month_file("2023-01"))
    for _ in range(2):
        download(Lake(lake.root), "2023-01")
    assert len(portal.downloads) == 1
    portal.publish("fnew-2023-1.csv", month_file("2023-01", 49.9), "2026-06-01T00:00:00.000001")
    download(Lake(lake.root), "2023-01")
    make(lake, "neso_clean")
    assert read(lake, "neso_clean").frequency_hz[0] == 49.9
    assert next(lake.root.glob("withdrawn/neso/*/*.csv")).read_bytes() == month_file("2023-01")


def test_requests_are_spaced_out(lake, portal, monkeypatch):
    monkeypatch.setattr(client, "REQUEST_INTERVAL_S", 0.3)
    portal.publish("fnew-2023-1.csv", month_file("2023-01"))
    download(Lake(lake.root), "2023-01")
    to_the_portal = [time for time, path in portal.requests if not path.startswith("/signed")]
    assert np.diff(to_the_portal).min() >= 0.29


def test_the_schedule_looks_back_two_months_unless_told_otherwise(lake, portal):
    recent = shift_month(this_month(), -2)
    for month in ("2023-01", "2023-02", recent):
        portal.publish(f"fnew-{month}.csv", month_file(month))
    assert [resource.month for resource in due_months(Lake(lake.root))] == [recent]
    lake.change_setting("portal", "first_month", "2023-02")
    download(Lake(lake.root), recent)
    assert [resource.month for resource in due_months(Lake(lake.root))] == ["2023-02"]
    assert missing_months(Lake(lake.root))[:2] == ["2023-02", "2023-03"]


def test_offline_allows_loopback_only():
    refuse_if_offline(httpx.Request("GET", "http://127.0.0.1:1/"))
    with pytest.raises(Offline, match=r"portal\.invalid"):
        refuse_if_offline(httpx.Request("GET", "https://portal.invalid/"))


def test_a_simulated_lake_takes_no_download(tmp_path):
    with pytest.raises(Absent, match="simulated"):
        download(Lake(tmp_path, is_simulated=True), "2023-01")
