import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from grid_pipeline.lake.layout import Lake
from grid_pipeline.reports import pages
from grid_pipeline.reports.oscillations import event_section, month_section
from grid_pipeline_tests import machines
from grid_pipeline_tests.machines import record, tone
from grid_pipeline_tests.support import add, make, read

TABLES = ("pmu_oscillations", "pmu_oscillation_shapes", "pmu_modes", "pmu_spectrogram")
SLOWEST_HZ = machines.modes()[0][0]


def at(text):
    return pytest.approx(pd.Timestamp(text, tz="UTC").timestamp(), abs=30)


def land(lake, site, start, frequency_hz, rate_hz=10, **channels):
    path = lake.root.parent / f"{site}-{start[:13]}.parquet"
    times = pd.Timestamp(start) + pd.to_timedelta(
        np.arange(len(frequency_hz)) * 10**6 // rate_hz, "us"
    )
    columns = {"site": site, "time": times, "frequency": frequency_hz, **channels}
    pd.DataFrame(columns).to_parquet(path)
    add(lake, "pmu", path)


def quiet(seconds, rate_hz=10, nominal_hz=50):
    time = np.arange(seconds * rate_hz) / rate_hz
    return time, np.random.default_rng(0).normal(nominal_hz, 5e-4, len(time))


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """Machine A is forced from 23:50 to 00:10 over a month's end. A 60 Hz site has its own tone."""
    lake = Lake(tmp_path_factory.mktemp("network") / "lake")
    for site, channels in record(3 * 3600, drive=tone(SLOWEST_HZ, 8, 6600, 7800)).items():
        name = site.replace("D", "D<b>")
        land(lake, name, "2025-01-31 22:00", channels["frequency_hz"], mw=channels["active_mw"])
    time, values = quiet(3 * 3600, nominal_hz=60)
    land(lake, "Far", "2025-01-31 22:00", values + tone(SLOWEST_HZ, 0.004, 6000, 7000)(time))
    make(lake, *TABLES)
    return lake


def test_an_oscillation_across_a_months_end_is_one_row_with_its_source(network):
    _, row = read(network, "pmu_oscillations").itertuples()
    assert (row.month, row.kind, row.nominal_hz) == ("2025-01", "sustained", 50)
    assert row.start_time.timestamp() == at("2025-01-31 23:50")
    assert row.end_time.timestamp() == at("2025-02-01 00:10")
    assert (row.source_site, row.largest_site, row.site_count) == ("A", "D<b>", 4)
    assert row.amplitude_hz == pytest.approx(8 * abs(machines.response(SLOWEST_HZ, 0)[3]), rel=0.15)


def test_frames_that_the_settings_keep_also_count_in_finding_the_source(lake):
    lake.change_setting("pmu_clean", "unusable_status", 0xC000)
    for site, channels in record(2400, drive=tone(SLOWEST_HZ, 8, 600, 1800)).items():
        hz, mw = channels["frequency_hz"], channels["active_mw"]
        land(lake, site, "2025-01-10 12:00", hz, mw=mw, status=0x2000)
    make(lake, "pmu_oscillations")
    assert read(lake, "pmu_oscillations").source_site.tolist() == ["A"]


def test_sites_of_another_nominal_frequency_are_never_pooled(network):
    shapes = read(network, "pmu_oscillation_shapes").groupby("start_time").site.agg(sorted)
    assert shapes.tolist() == [["Far"], ["A", "B", "C", "D<b>"]]
    assert set(read(network, "pmu_modes").sites.explode()) == {"A", "B", "C", "D<b>"}


def test_each_mode_keeps_its_name_and_is_low_only_where_it_truly_is(network):
    modes = read(network, "pmu_modes")
    january = modes[modes.month == "2025-01"].groupby("mode")
    assert january.size().tolist() == [6, 6, 6]
    hz, damping, _ = zip(*machines.modes(), strict=True)
    assert january.frequency_hz.median().tolist() == pytest.approx(hz, rel=0.01)
    assert january.damping_ratio.median().tolist() == pytest.approx(damping, abs=0.005)
    assert set(modes[modes.frequency_hz > 1].damping_state) == {"very_low"}
    assert "very_low" not in set(modes[modes.frequency_hz < 1].damping_state)


def test_the_spectrogram_has_the_noises_density(network):
    spectra = read(network, "pmu_spectrogram")
    far = np.stack(spectra[spectra.nominal_hz == 60].power_db)
    assert len(far) == 9
    assert np.median(far) == pytest.approx(10 * np.log10(2 * 5e-4**2 / 10), abs=0.3)


def test_the_pages_name_the_source_and_keep_sites_as_text(network):
    found, shapes, modes, spectra = (
        pq.read_table(network.tables / name / "month=2025-01") for name in TABLES
    )
    macros = pages.TEMPLATES.get_template("oscillations.html").module
    event = macros.event(event_section(found, shapes, {"A": "teal"}))
    assert 'stroke="var(--teal)"' in event
    assert "The source is <b>A</b>" in event
    assert "The source is <b>unknown</b>. No site has power or current." in event
    month = macros.month(month_section(found, modes, spectra))
    assert month.count("Mostly under 3%") == 2
    assert "of the 60 Hz sites" in month
    assert "D&lt;b&gt;" in month
    assert "D<b>" not in event + month


def test_an_oscillation_of_days_is_one_row_whichever_day_comes_first(lake):
    time, values = quiet(50 * 3600)
    hz = np.interp(time, [0, time[-1]], [1.0, 1.1])
    is_on = (time > 1800) & (time < 49.5 * 3600)
    values += 0.003 * 3 ** (time / time[-1]) * np.sin(2 * np.pi * np.cumsum(hz) / 10) * is_on
    land(lake, "S", "2025-03-01 00:00", values[25 * 36_000 :])
    make(lake, "pmu_oscillations")
    land(lake, "S", "2025-02-27 23:00", values[: 25 * 36_000])
    make(lake, "pmu_oscillations")
    (row,) = read(lake, "pmu_oscillations").itertuples()
    assert row.start_time.timestamp() == at("2025-02-27 23:30")
    assert row.end_time.timestamp() == at("2025-03-02 00:30")
    assert (row.kind, row.frequency_hz) == ("growing", pytest.approx(1.05, abs=0.005))


def test_a_fast_site_shows_what_10_hz_cannot_despite_dropouts(lake):
    time, values = quiet(900, rate_hz=30)
    values += tone(8.3, 0.05, 300, 600)(time)
    values[::211] = 0
    land(lake, "Fast", "2025-01-10 12:00", values, rate_hz=30)
    make(lake, "pmu_oscillations")
    (row,) = read(lake, "pmu_oscillations").itertuples()
    assert (row.frequency_hz, row.amplitude_hz) == pytest.approx((8.3, 0.05), abs=0.003)


@pytest.mark.parametrize("name", ["gmlc_events.csv", "oklahoma.csv", "fingrid_trip.csv"])
def test_real_disturbances_are_no_lasting_oscillation(lake, real_data, name):
    options = {"gmlc": {"start": "2020-01-01"}, "fing": {"timezone": "Europe/Helsinki"}}
    add(lake, "pmu", real_data / "pmu" / name, **options.get(name[:4], {}))
    make(lake, *TABLES)
    assert set(read(lake, "pmu_oscillations").kind) <= {"ringdown"}
