"""The rules that read tables. All are of the ingest stage, so no alert waits for a model."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from grid_pipeline.alerts.alert import PAUSES, Alert
from grid_pipeline.alerts.arrivals import SLOW_SERIES, Arrivals
from grid_pipeline.errors import first_few
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.links import event_path, explorer_url
from grid_pipeline.reports.words import duration, hertz, millihertz, number, percent, slope
from grid_pipeline.settings.alerts import AlertSettings, Rule
from grid_pipeline.settings.grid import BandSettings, GridSettings

Row = dict[str, Any]

TABLES: dict[Rule, str] = {
    "statutory_excursion": "neso_events",
    "disturbance": "disturbance_measures",
    "oscillation": "pmu_oscillation_pieces",
    "low_damping": "pmu_mode_estimates",
}
URGENT: tuple[Rule, ...] = ("statutory_excursion", "disturbance")
_SIZE_SHARE, _ROCOF_SHARE = 0.4, 0.25
_SPIKE = timedelta(seconds=4)
"""Until this much has followed its start, an event cannot be told from a spike."""
_LONGEST_WINDOW = timedelta(minutes=40)
_NAMED_SITES = 4


def _when(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S} UTC"


def _chains(alerts: Iterable[Alert]) -> list[list[Alert]]:
    """The alerts of one rule, gathered where one goes on from another."""
    ended: list[list[Alert]] = []
    going: list[list[Alert]] = []
    for alert in sorted(alerts, key=lambda alert: alert.start):
        for chain in [*going]:
            if alert.start - chain[-1].end > PAUSES[alert.rule]:
                going.remove(chain)
                ended.append(chain)
        if own := next((chain for chain in going if chain[-1].touches(alert)), None):
            own.append(alert)
            own.sort(key=lambda each: each.end)
        else:
            going.append([alert])
    return ended + going


def _whole(chain: list[Alert]) -> Alert:
    """The worst of a chain, over the time of it all."""
    worst, last = max(chain, key=lambda alert: alert.rank), chain[-1]
    span = {"start": min(alert.start for alert in chain), "end": last.end}
    now = {"is_over": last.is_over, "frequency_hz": last.frequency_hz}
    return worst.model_copy(update=span | now)


def _with_span(alert: Alert) -> Alert:
    lasted = duration((alert.end - alert.start).total_seconds())
    return alert.model_copy(
        update={"text": f"{alert.text} Seen for {lasted} from {_when(alert.start)}."}
    )


class Rules:
    def __init__(self, lake: Lake, arrivals: Arrivals) -> None:
        self._arrivals, self._explorer = arrivals, explorer_url(lake.root, "")
        self._settings, self._band = lake.settings[AlertSettings], lake.settings[BandSettings]
        self._limits = lake.settings[GridSettings].area.outer_limits

    def find(self, rows: dict[Rule, list[Row]]) -> list[Alert]:
        """One alert for each physical event in the rules' tables."""
        episodes = list(self._excursions(rows["statutory_excursion"]))
        swings = [_whole(chain) for chain in _chains(self._oscillations(rows["oscillation"]))]
        modes = [_whole(chain) for chain in _chains(self._modes(rows["low_damping"]))]
        # A single window under the limit is expected now and then of a mode that is just over it.
        modes = [mode for mode in modes if mode.end - mode.start > _LONGEST_WINDOW]
        disturbances = [
            alert
            for alert in map(_whole, _chains(self._disturbances(rows["disturbance"], swings)))
            if not any(map(alert.touches, episodes))
        ]
        return [*episodes, *disturbances, *map(_with_span, [*swings, *modes])]

    def _alert(self, rule: Rule, row: Row, sites: Sequence[str], **fields: Any) -> Alert:
        return Alert(
            rule=rule,
            subject=f"{row.get('nominal_hz', self._band.nominal_hz):g}",
            start=row["start_time"],
            end=row["end_time"],
            is_over=self._arrivals.have_passed(sites, row["end_time"], PAUSES[rule]),
            **fields,
        )

    def _event_link(self, row: Row, site: str | None = None) -> str:
        return self._explorer + event_path(row["start_time"], site)

    def _excursions(self, rows: list[Row]) -> Iterator[Alert]:
        for row in rows:
            seconds, extreme_hz = row["seconds_outside_statutory"], row["extreme_hz"]
            if seconds and self._arrivals.have_passed([SLOW_SERIES], row["start_time"], _SPIKE):
                yield self._alert(
                    "statutory_excursion",
                    row,
                    [SLOW_SERIES],
                    text=f"Frequency reached {hertz(extreme_hz)} at {_when(row['extreme_time'])}, "
                    f"and was outside the {self._limits} for {seconds} s.",
                    severity={"depth": abs(extreme_hz - self._band.nominal_hz), "seconds": seconds},
                    details={"extreme_hz": extreme_hz, "seconds_outside_statutory": seconds},
                    link=self._event_link(row),
                )

    def _disturbances(self, rows: list[Row], swings: list[Alert]) -> Iterator[Alert]:
        band = self._band
        room_hz = min(
            band.nominal_hz - band.statutory_low_hz, band.statutory_high_hz - band.nominal_hz
        )
        least_hz = self._settings.size_hz or _SIZE_SHARE * room_hz
        least_rocof = self._settings.rocof_hz_per_s or _ROCOF_SHARE * room_hz
        for row in rows:
            if row["shape"] == "spike" or None in (row["extreme_hz"], row["before_hz"]):
                continue
            size_hz, rocof = row["extreme_hz"] - row["before_hz"], row["rocof_1s_hz_per_s"]
            is_fast = row["shape"] == "step" and abs(rocof or 0) >= least_rocof
            sites = row["sites"] or [SLOW_SERIES]
            if abs(size_hz) < least_hz and not is_fast:
                continue
            if not self._arrivals.have_passed(sites, row["start_time"], _SPIKE):
                continue
            if row["shape"] != "step" and any(_is_during(row, swing) for swing in swings):
                continue
            yield self._alert(
                "disturbance",
                row,
                sites,
                text=_disturbance_text(row, size_hz),
                severity={"size": abs(size_hz)} | ({"rocof": abs(rocof)} if is_fast else {}),
                details={name: row[name] for name in ("extreme_hz", "rocof_1s_hz_per_s", "sites")}
                | {"size_hz": round(size_hz, 6)},
                link=self._event_link(row, next(iter(row["sites"]), None)),
            )

    def _oscillations(self, rows: list[Row]) -> Iterator[Alert]:
        for row in rows:
            amplitude_hz, site = row["amplitude_hz"], row["largest_site"]
            if row["kind"] == "ringdown" or amplitude_hz < self._settings.oscillation_amplitude_hz:
                continue
            source = f"is at {row['source_site']}" if row["source_site"] else "is unknown"
            shown = ("kind", "frequency_hz", "amplitude_hz", "largest_site", "source_site")
            yield self._alert(
                "oscillation",
                row,
                row["shape_site"],
                text=f"A {row['kind']} oscillation at {hertz(row['frequency_hz'], 2)} reached "
                f"{number(1000 * amplitude_hz, 1)} mHz at {site}. Its source {source}.",
                frequency_hz=row["frequency_hz"],
                severity={"amplitude": amplitude_hz},
                details={name: row[name] for name in shown},
                link=self._event_link(row, site),
            )

    def _modes(self, rows: list[Row]) -> Iterator[Alert]:
        for row in rows:
            if row["damping_high"] < self._settings.damping_ratio:
                yield self._alert(
                    "low_damping",
                    row,
                    row["sites"],
                    text=f"The mode at {hertz(row['frequency_hz'], 2)} has little damping: as low "
                    f"as {percent(row['damping_ratio'], 1)}, and surely under "
                    f"{percent(row['damping_high'], 1)}.",
                    frequency_hz=row["frequency_hz"],
                    severity={"lightness": 1 / max(row["damping_high"], 0.001)},
                    details={name: row[name] for name in ("frequency_hz", "damping_ratio")},
                    link=f"{self._explorer}/oscillations",
                )


def _is_during(row: Row, swing: Alert) -> bool:
    is_then = row["start_time"] <= swing.end and swing.start <= row["end_time"]
    return bool(is_then and swing.subject == f"{row['nominal_hz']:g}")


def _disturbance_text(row: Row, size_hz: float) -> str:
    text = f"Frequency moved by {millihertz(size_hz)} to {hertz(row['extreme_hz'])}"
    text += f", from {_when(row['start_time'])}"
    if row["rocof_1s_hz_per_s"] is not None:
        text += f", at up to {slope(row['rocof_1s_hz_per_s'])}"
    if row["sites"]:
        text += f". Seen at {first_few(row['sites'], _NAMED_SITES)}"
    if row["origin_site"]:
        text += f". It began near {row['origin_site']}"
    return f"{text}."
