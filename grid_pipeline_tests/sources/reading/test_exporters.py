"""Each known exporter's header, and headers that only the general rules can read."""

import numpy as np
import pandas as pd
import pytest

from grid_pipeline.errors import GridError
from grid_pipeline_tests.support import read_file, wander

START = pd.Timestamp("2024-03-15 10:00:00")
HERTZ = wander(120)
ISO = "%Y-%m-%d %H:%M:%S.%f"


def write(path, header, fields="{f}", time=ISO, step="100ms", mark=","):
    times = pd.date_range(START, periods=len(HERTZ), freq=step)
    rows = [
        f"{t.strftime(time)}{mark}{fields.format(f=f, g=round(f + 0.02, 3), n=n)}"
        for n, (t, f) in enumerate(zip(times, HERTZ, strict=True))
    ]
    path.write_text("\n".join([header, *rows, ""]).lstrip("\n"))
    return path


def channels(rows):
    """Each site's first value of every channel but frequency."""
    firsts = rows.drop(columns=["time", "frequency_hz"]).groupby("site").head(1).set_index("site")
    return {site: row.dropna().to_dict() for site, row in firsts.iterrows()}


V, I = {"voltage": 1, "angle": 2}, {"current": 3, "current_angle": 4}  # noqa: E741
HEADERS = {
    "t,f,VoltageMag,VoltageAng,CurrentMag,CurrentAng": {"file": V | I},
    "T,F,VOLTAGEMAG,VOLTAGEANG,CURRENTMAG,CURRENTANG": {"file": V | I},
    "t,f,vp_m,vp_a,ip_m,ip_a": {"file": V | I},
    "t,f,SOC,P (pu),Bradford Voltage": {"file": {"voltage": 3}},
    "t,f,Vm,Va": {"file": V},
    "t,f,V_mag,V_phase,I_mag,I_phase": {"file": V | I},
    "t,f,Voltage (kV),Angle (deg),Current,Angle": {"file": V | I},
    "t,f,Va_mag,Vb_mag,V1_mag,V2_mag,Va_ang,V1_ang": {"file": {"voltage": 3, "angle": 6}},
    "t,Hz,mw,mvar": {"file": {"active_mw": 1, "reactive_mvar": 2}},
    "t,f,Reactive Power,Power Factor,Active Power": {"file": {"active_mw": 3, "reactive_mvar": 1}},
    "t,f,P (kW),Q [kvar]": {"file": {"active_mw": 0.001, "reactive_mvar": 0.002}},
    "t,f,STAT,dfdt,ROCOF,DFREQ,Freq_Alarm": {"file": {"status": 1}},
    "t,Bus1.F,Bus1.V,Bus1.A,Bus2.V,Line1.P": {"Bus1": V},
    "t,S_1:Freq,S_1:Va:Magnitude,S_1:Va:Angle,S_1:Over_Freq": {"S_1": V},
    "t,[2] TVA_SHELBY:ABBF,[3] TVA_SHELBY-PM1:ABBV,[4] TVA_SHELBY-PA1:ABBVH,[5] TVA_SHELBY:ABBS": {
        "SHELBY": V | {"status": 3}
    },
    "t,[2] GPA_BAY:FREQ,[3] GPA_BAY-L1_I1_500:MAG,[4] GPA_BAY-L1_I1_500:ANG,[5] GPA_BAY:FLAG": {
        "BAY": {"current": 1, "current_angle": 2, "status": 3}
    },
    "t,G_A:F Elm Frequency,G_A-PM1:V Voltage Magnitude,G_A-PA1:VH Voltage Phase Angle": {"Elm": V},
}


@pytest.mark.parametrize("header", HEADERS)
def test_each_column_reaches_its_channel(tmp_path, header):
    fields = ",".join(["{f}", *map(str, range(1, header.count(",")))])
    rows = read_file(write(tmp_path / "file.csv", header, fields), "pmu")
    assert channels(rows) == HEADERS[header]
    assert rows.frequency_hz.tolist() == HERTZ.tolist()


@pytest.mark.parametrize(
    ("header", "sites"),
    [
        ("Bus_C:Frequency,Bus_D:Frequency,Bus_C:V,Bus_D:V", ["Bus_C", "Bus_D"]),
        ("Bus_F:Frequency,Bus_V:Frequency,Bus_F:V,Bus_V:V", ["Bus_F", "Bus_V"]),
        ("Over Freq,Delta Freq,Over Voltage,Delta Voltage", ["Over", "Delta"]),
        (
            "Frequency_Cork,Frequency_Cork North,Voltage_Cork,Voltage_Cork North",
            ["Cork", "Cork North"],
        ),
        ("Cork (Hz),Derry (Hz),Cork (kV),Derry (kV)", ["Cork", "Derry"]),
        ("Freq1,Freq2,Voltage1,Voltage2", ["file Freq1", "file Freq2"]),
        ("Freq,Freq2,Voltage,Voltage2", ["file Freq", "file Freq2"]),
    ],
)
def test_every_frequency_column_is_a_site_with_its_own_channels(tmp_path, header, sites):
    rows = read_file(write(tmp_path / "file.csv", f"time,{header}", "{f},{g},1,2"), "pmu")
    assert channels(rows) == {sites[0]: {"voltage": 1}, sites[1]: {"voltage": 2}}
    np.testing.assert_allclose(rows[rows.site == sites[1]].frequency_hz, HERTZ + 0.02)


def test_a_column_name_written_twice_is_two_sites(tmp_path):
    rows = read_file(write(tmp_path / "file.csv", "time,f,f", "{f},{g}"), "pmu")
    assert rows.groupby("site").size().to_dict() == {"file column 2": 120, "file column 3": 120}


@pytest.mark.parametrize(
    ("header", "fields", "time", "mark"),
    [
        ("", "{f},", "%Y/%m/%d,%H:%M:%S", ","),
        ("", "{f}", "%Y-%m-%d %H:%M:%S", " "),
        ("Zeitpunkt;Netz;Temperatur", "{f};21", "%d.%m.%Y %H:%M:%S", ";"),
        ("Messung vom Dach\n\nDatum;Uhrzeit;Wert", "{f}", "%d.%m.%Y;%H:%M:%S", ";"),
        ("HDR,SYSTEM FREQUENCY DATA", "{f}", "FREQ,%Y%m%d%H%M%S", ","),
        ("when,n,reading", "{n},{f}", "%b %d %Y %H:%M:%S", ","),
    ],
)
def test_the_one_time_and_the_one_column_near_nominal_are_taken(
    tmp_path, header, fields, time, mark
):
    rows = read_file(write(tmp_path / "a.csv", header, fields, time, "1s", mark), "neso")
    assert rows.time.tolist() == pd.date_range(START, periods=120, freq="1s").tolist()
    assert rows.frequency_hz.tolist() == HERTZ.tolist()
    assert any("is taken for the frequency" in remark for remark in rows.attrs["remarks"])


def test_options_settle_what_is_unclear_and_reach_every_channel(tmp_path):
    path = write(tmp_path / "a.csv", "when,Cork,Derry,x,y,status", "{f},{g},7,8,9")
    with pytest.raises(GridError, match=r"'Cork', 'Derry' all hold.*--frequency-column"):
        read_file(path, "pmu")
    told = ["active_mw=x", "current=5", "status="]
    rows = read_file(path, "pmu", frequency_column="2", channel=told)
    assert channels(rows) == {"a": {"active_mw": 7, "current": 8}}
    assert "these columns are not used: Derry, status" in rows.attrs["remarks"]
    assert set(read_file(path, "pmu", frequency_column="Cork,Derry").site) == {"Cork", "Derry"}


def test_jsis_takes_types_and_units_from_its_header_and_its_start_from_its_name(tmp_path):
    path = tmp_path / "Elm_20240315_100000.csv"
    path.write_text(
        "Time,Elm.a,Elm.b,Elm.c,Elm.d,Elm.e\nT,F,VPM,VPA,IPM,IPA\nsecond,Hz,kV,DEG,A,DEG\n"
        "Time,Frequency,Bus,Bus,Line 1,Line 1\n"
        + "".join(f"{n / 10},60,500,10,1000,-50\n" for n in range(50))
    )
    rows = read_file(path, "pmu")
    assert rows.time[1] == START + pd.Timedelta("100ms")
    assert rows.attrs["units"]["Elm"]["voltage"] == "kV"
    # 866 MVA between lines, lagging by 60 degrees.
    assert (rows.active_mw[0], rows.reactive_mvar[0]) == pytest.approx((433.0127, 750))


def test_power_comes_from_phasors_only_if_their_units_are_known(tmp_path):
    fields = "{f},100,0.5,2,0.5"
    known = write(tmp_path / "a.csv", "t,f,V (kV),V angle (rad),I (kA),I angle (rad)", fields)
    assert read_file(known, "pmu").active_mw[0] == pytest.approx(600)
    unknown = write(tmp_path / "b.csv", "t,f,V,V angle,I,I angle", fields)
    assert "active_mw" not in read_file(unknown, "pmu")


@pytest.mark.parametrize(
    ("column", "fields", "expected"),
    [
        ("status", ["0", "32768", "-32768", "0x2000", "2048"], [0, 0x8000, 0x8000, 0x2000, 2048]),
        ("Quality", ["Good", "Bad", "Good", "Suspect", "ok"], [0, 0x8000, 0, 0x8000, 0]),
        ("QI", ["0", "1", "2", "0", "0"], [0, 0x8000, 0x8000, 0, 0]),
        ("mw", ["(0.24)", "0.5-", '"(1,250.5)"', "−2", "-"], [-0.24, -0.5, -1250.5, -2, -7]),
        (
            "voltage",
            ['"230,000.5"', '"1,250"', "-9999", "3.4e38", "0"],
            [230000.5, 1250, -7, -7, 0],
        ),
    ],
)
def test_flags_thousands_and_fill_values(tmp_path, column, fields, expected):
    lines = [f"2024-03-15 10:00:00.{n},50,{field}\n" for n, field in enumerate(fields)]
    (tmp_path / "a.csv").write_text(f"time,f,{column}\n{''.join(lines)}")
    rows = read_file(tmp_path / "a.csv", "pmu")
    assert rows.iloc[:, 2].fillna(-7).tolist() == expected


def test_the_frequency_database_is_a_deviation_with_a_flag_for_each_site(tmp_path):
    path = write(tmp_path / "a.csv", ";f60_AB;QI_AB;f60_CD;QI_CD", "-12.5;0;3;1", ISO, "1s", ";")
    with pytest.raises(GridError, match=r"'AB' and 'CD'.*--site"):
        read_file(path, "neso")
    for site, first in (("ab", [59.9875, 0]), ("CD", [60.003, 0x8000])):
        assert read_file(path, "neso", site=site).iloc[0, 1:3].tolist() == first


@pytest.mark.parametrize(
    ("header", "hours"), [("DATE;TIME;FREQUENCY_[HZ]", 10), ("dtm;f", 11), ("time;f", 12)]
)
def test_each_publisher_keeps_its_own_clock(tmp_path, header, hours):
    mark = ";" if "DATE" in header else " "
    (tmp_path / "a.csv").write_text(f"{header}\n15.06.2025{mark}12:00:00;49,987\n")
    rows = read_file(tmp_path / "a.csv", "neso")
    assert (rows.time[0].hour, rows.frequency_hz[0]) == (hours, 49.987)


@pytest.mark.parametrize(
    ("header", "spell"),
    [
        ("SOC,FRACSEC", lambda us: f"{us // 10**6},{us % 10**6}"),
        ("SOC,FRACSEC", lambda us: f"{us // 10**6},{round(us % 10**6 * 2**24 / 1e6) + 2**24}"),
        ("time,ms", lambda us: f"{pd.Timestamp(us // 10**6, unit='s')},{us % 10**6 // 1000}"),
        ("Ticks", lambda us: 621_355_968_000_000_000 + 10 * us),
        ("time", lambda us: f"{pd.Timestamp(us, unit='us') + pd.Timedelta('2h')} CEST"),
        ("time", lambda us: f"{pd.Timestamp(us, unit='us') - pd.Timedelta('8h')} PST"),
    ],
)
def test_other_ways_of_telling_the_time(tmp_path, header, spell):
    times = pd.date_range(START, periods=120, freq="20ms", unit="us")
    lines = [f"{spell(int(us))},50\n" for us in times.asi8]
    (tmp_path / "a.csv").write_text(f"{header},f\n{''.join(lines)}")
    assert read_file(tmp_path / "a.csv", "pmu").time.tolist() == times.tolist()


def test_zone_letters_with_two_meanings_need_the_zone(tmp_path):
    path = write(tmp_path / "a.csv", "time,f", time=f"{ISO} IST")
    with pytest.raises(GridError, match=r"IST.*--timezone"):
        read_file(path, "pmu")
    assert read_file(path, "pmu", timezone="Asia/Kolkata").time[0] == START - pd.Timedelta("330min")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Year,Month,Day,Hour,Minute,Second", "{t.year},{t.month},{t.day},{t.hour},{t.minute},{s}"),
        ("Day,Month,YY,Hour,Min,Sec,ms", "{t:%d,%m,%y,%H,%M,%S},{ms}"),
        ("Year,Month,Day,Time", "{t.year},{t.month},{t.day},{t:%H:%M:%S.%f}"),
        ("Date,Hour,Minute,Second", "{t:%F},{t.hour},{t.minute},{s}"),
        ("Year,Month,Day,Hour,Minute,Second,Time", "{t:%Y,%m,%d,%H,%M,%S,%F %T.%f}"),
    ],
)
def test_a_time_in_separate_columns(tmp_path, header, row):
    times = pd.date_range("2024-03-04 23:59:50", periods=200, freq="100ms", unit="us")
    lines = [f"{header},Frequency"]
    for t, hertz in zip(times, wander(200), strict=True):
        ms = t.microsecond // 1000
        lines.append(f"{row.format(t=t, s=f'{t.second + ms / 1000:g}', ms=ms)},{hertz}")
    (path := tmp_path / "Cork.csv").write_text("\n".join(lines) + "\n")
    rows = read_file(path, "pmu")
    assert [*rows.time] == [*times] and [*rows.frequency_hz] == [*wander(200)]
