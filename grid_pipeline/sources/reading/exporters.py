"""The layouts of known exporters, as data. They add to the general rules in columns.py."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Exporter:
    """`header` is a pattern found in the header, joined by commas, or in a row if there is none.

    `columns` has a pattern for each channel, which may say the `site`, and the `key` that the
    site's other columns hold. The `units` and `options` stand where the file and the user are
    silent. Power is `three_phase` times the product of the phasors.
    """

    header: str
    columns: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    options: dict[str, object] = field(default_factory=dict)
    names: str = ""
    source: str | None = None
    local_zone: str | None = None
    start_in_name: str = "^$"
    three_phase: float = 3


UNKNOWN = Exporter("")
NESO = Exporter(r"^(?=.*\bdtm\b)(?=.*\bf\b)", source="neso")
SI = {"voltage": "V", "current": "A", "angle": "deg", "current_angle": "deg"}
UTC: dict[str, object] = {"timezone": "UTC"}
EXPORTERS = {
    "NESO": NESO,
    "netztransparenz": Exporter(
        r"^date,time,frequency_\[hz\]", options={"timezone": "Europe/Berlin"}
    ),
    **{
        f"the Power Grid Frequency Database at {hertz} Hz": Exporter(
            rf",f{hertz}(_\w+)?,(.*,)?qi",
            {"frequency_hz": rf"f{hertz}(_(?P<site>\w+))?"},
            options=UTC | {"unit": "mhz-deviation", "nominal": hertz},
        )
        for hertz in (50, 60)
    },
    # The header is generic, so the zone is asked for and not assumed.
    "Fingrid": Exporter(r"(^|,)time,value,*$", source="pmu", local_zone="Europe/Helsinki"),
    "openHistorian": Exporter(
        r"(^|,)\[\d+\] [^,]+:",
        {
            "frequency_hz": r"\[\d+\] (?P<key>([a-z]+_)?(?P<site>[^:]+)):(freq|(\w{3})?f)",
            "status": r".*:(\w{3})?s",
            "voltage": r".*-PM\d+:(\w{3})?v",
            "angle": r".*-PA\d+:(\w{3})?vh?",
            "current": r".*-PM\d+:(\w{3})?i",
            "current_angle": r".*-PA\d+:(\w{3})?ih?",
        },
        SI,
        UTC,
    ),
    "openPDC": Exporter(
        r"[^ ,]:F [^,]+ Frequency",
        {"frequency_hz": r"(?P<key>\S+):F (?P<site>.+) Frequency"},
        SI,
        UTC,
    ),
    "SEL": Exporter(r":[VI]\w*:Magnitude", units=SI),
    "JSIS": Exporter(
        r"^[^,]* \| T \| ",
        {"frequency_hz": r"((?P<site>[^.|]+)\.)?[^|]*\| F \|.*"},
        options=UTC,
        start_in_name=r"\d{8}_\d{6}",
        three_phase=3**0.5,  # its voltages are between lines
    ),
    "OpenPMU": Exporter(
        r"frame,mag0,angle0,freq0",
        {"frequency_hz": "freq0", "voltage": "mag0", "angle": "angle0"},
        {"angle": "deg"},
        UTC,
    ),
    "FNET": Exporter(
        r"^[^,]+,\d{5,6},\d{1,6},\d\d?(,[-+]?[\d.]+){4}$",
        units={"voltage": "V", "angle": "rad"},
        options=UTC | {"time_format": "%m%d%y %H%M%S"},
        names="unit id,date,time,tenth,first,frequency,voltage,angle",
    ),
}
