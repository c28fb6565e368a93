"""What the event page and the monthly report show of oscillations and modes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from grid_pipeline.reports.charts import Chart
from grid_pipeline.reports.spectrogram import MOST_COLUMNS, picture, to_shades
from grid_pipeline.reports.words import UNKNOWN, amplitude, duration, hertz, moment, number, percent
from grid_pipeline.signals.oscillations.modes import BLOCK_S
from grid_pipeline.signals.oscillations.spectrogram import FREQUENCIES_HZ
from grid_pipeline.signals.oscillations.subspace import LOW_DAMPING, VERY_LOW_DAMPING

MOST_ON_A_PAGE, MOST_ARROWS, MOST_LASTING, MOST_RINGDOWNS, MOST_MODES = 3, 24, 30, 5, 8
MOST_NAMED, NAMES_APART = 6, 0.25


def event_section(
    oscillations: pa.Table, shapes: pa.Table, colours: Mapping[str | None, str]
) -> dict[str, Any]:
    """`oscillations` are the rows to show, `shapes` at least theirs, and `colours` the sites'."""
    found, sites = oscillations.to_pandas(), shapes.to_pandas()
    found = found.assign(is_rung=found.kind == "ringdown")
    found = found.sort_values(["is_rung", "amplitude_hz"], ascending=[True, False])
    shown = []
    for row in found.head(MOST_ON_A_PAGE).itertuples():
        own = sites[(sites.start_time == row.start_time) & (sites.frequency_hz == row.frequency_hz)]
        shown.append(_explained(row, own.assign(colour=[colours.get(s, "grey") for s in own.site])))
    return {"shown": shown, "more": len(found) - len(shown)}


def _explained(row: Any, sites: pd.DataFrame) -> dict[str, Any]:
    tips = sites.amplitude_hz / sites.amplitude_hz.max() * np.exp(1j * np.radians(sites.phase_deg))
    sites = sites.assign(tip=tips, x=100 * np.real(tips), y=-100 * np.imag(tips))
    has_energy = bool(sites.energy_share.notna().any())
    ranked = sites.sort_values("energy_share", ascending=False) if has_energy else sites
    return {
        "row": row,
        "facts": _facts(row),
        "source": None if pd.isna(row.source_site) else row.source_site,
        "arrows": list(sites.head(MOST_ARROWS)[::-1].itertuples()),
        "named": _named(sites, row.source_site),
        "ring": amplitude(sites.amplitude_hz.max()),
        "has_energy": has_energy,
        "ranking": [
            {
                "site": site.site,
                "colour": site.colour,
                "size": amplitude(site.amplitude_hz),
                "phase": f"{number(site.phase_deg, 0)}°" if site.is_clear else "in the noise",
                "share": np.nan_to_num(site.energy_share),
                "share_text": percent(site.energy_share),
            }
            for site in ranked.itertuples()
        ],
    }


def _named(sites: pd.DataFrame, source: str | None) -> list[Any]:
    """The source and the largest swings, less those whose names would cover another."""
    named: list[Any] = []
    for site in sorted(sites.itertuples(), key=lambda s: (s.site != source, -s.amplitude_hz)):
        is_apart = all(abs(site.tip - other.tip) > NAMES_APART for other in named)
        if site.site == source or (is_apart and abs(site.tip) > NAMES_APART):
            named.append(site)
    return named[:MOST_NAMED]


def month_section(oscillations: pa.Table, modes: pa.Table, spectrogram: pa.Table) -> dict[str, Any]:
    """The month's rows of each table. `oscillations` may hold earlier months' too."""
    found, estimates, spectra = (rows.to_pandas() for rows in (oscillations, modes, spectrogram))
    grids = []
    for nominal_hz, own in spectra.groupby("nominal_hz"):
        span = own.start_time.min(), own.start_time.max() + pd.Timedelta(seconds=BLOCK_S)
        during = found[(found.nominal_hz == nominal_hz) & (found.end_time > span[0])]
        lasting = during[during.kind != "ringdown"]
        rung = during[(during.kind == "ringdown") & (during.start_time >= span[0])]
        listed = [
            lasting.nlargest(MOST_LASTING, "amplitude_hz").sort_values("start_time"),
            rung.nlargest(MOST_RINGDOWNS, "amplitude_hz"),
        ]
        x_span = span[0].timestamp(), span[1].timestamp()
        grids.append(
            {
                "nominal_hz": nominal_hz,
                "picture": _spectrogram(own, lasting, x_span),
                "lasting": len(lasting),
                "growing": int((lasting.kind == "growing").sum()),
                "ringdowns": len(rung),
                "rows": [_listed(row) for rows in listed for row in rows.itertuples()],
                "modes": _modes(estimates[estimates.nominal_hz == nominal_hz], x_span),
            }
        )
    return {"grids": grids}


def _facts(row: Any) -> dict[str, str]:
    return {
        "Began": moment(row.start_time),
        "Lasted": duration((row.end_time - row.start_time).total_seconds()),
        "Frequency": hertz(row.frequency_hz),
        "Amplitude": amplitude(row.amplitude_hz),
        "Damping": _damping(row),
    }


def _damping(row: Any) -> str:
    if row.kind != "growing":
        return percent(row.damping_ratio, 1)
    doubling_s = np.log(2) / (-row.damping_ratio * 2 * np.pi * row.frequency_hz)
    return f"doubles in {duration(doubling_s)}"


def _listed(row: Any) -> dict[str, str]:
    unnamed = UNKNOWN if row.kind == "ringdown" else "unknown"
    source = unnamed if pd.isna(row.source_site) else row.source_site
    names = {"Kind": row.kind.capitalize(), "Source": source, "Largest swing": row.largest_site}
    return names | _facts(row)


def _spectrogram(spectra: pd.DataFrame, lasting: pd.DataFrame, span: tuple[float, float]) -> Chart:
    blocks = ((spectra.start_time - spectra.start_time.min()).dt.total_seconds() // BLOCK_S).array
    merged = int(blocks.max()) // MOST_COLUMNS + 1
    power = np.full((int(blocks.max()) // merged + 1, len(FREQUENCIES_HZ)), np.nan)
    np.fmax.at(power, np.asarray(blocks, int) // merged, np.stack(spectra.power_db))
    low, high = np.nanquantile(power, [0.05, 0.998])
    shades = to_shades(power, low, max(high, low + 10))
    # A browser blurs the few columns of a short recording into each other.
    image = picture(shades.repeat(max(1, MOST_COLUMNS // len(shades)), axis=0))
    y_span = FREQUENCIES_HZ[0] - 0.01, FREQUENCIES_HZ[-1] + 0.01
    chart = Chart("Frequency of the swing, Hz", "", 300, span, y_span, image=image)
    chart.dots(lasting.start_time, lasting.frequency_hz, "red", "A lasting oscillation begins")
    return chart


def _modes(estimates: pd.DataFrame, span: tuple[float, float]) -> list[dict[str, Any]]:
    """The least damped of the modes that are seen again and again, in order of frequency."""
    counts = estimates.groupby("mode").size()
    regular = estimates[estimates["mode"].map(counts) >= 0.15 * counts.max()]
    medians = regular.groupby("mode")[["damping_ratio", "frequency_hz"]].median()
    chosen = medians.nsmallest(MOST_MODES, "damping_ratio").sort_values("frequency_hz")
    return [_mode(name, regular[regular["mode"] == name], span) for name in chosen.index]


def _mode(name: str, rows: pd.DataFrame, span: tuple[float, float]) -> dict[str, Any]:
    top = max(8, 110 * rows.damping_high.quantile(0.95))
    chart = Chart("Damping, %", height=130, x_span=span, y_span=(0, top))
    middles = rows.start_time + (rows.end_time - rows.start_time) / 2
    # A null between two windows that lie apart breaks the lines.
    breaks = np.flatnonzero(middles.diff() > pd.Timedelta(seconds=2 * BLOCK_S))
    times = middles.to_numpy("datetime64[us]")
    times = np.insert(times, breaks, times[breaks])
    values = {
        column: np.insert(100 * rows[column].to_numpy(), breaks, np.nan)
        for column in ("damping_low", "damping_high", "damping_ratio")
    }
    if len(rows) > 100:
        chart.faint_line(times, values["damping_high"], name="Upper bound")
        chart.line(times, values["damping_ratio"])
    else:
        strokes = [values["damping_low"], values["damping_high"], np.full(len(times), np.nan)]
        chart.faint_line(times.repeat(3), np.ravel(strokes, order="F"), name="Interval")
        chart.dots(times, values["damping_ratio"])
    chart.rule("orange", y=100 * LOW_DAMPING)
    chart.rule("red", y=100 * VERY_LOW_DAMPING)

    widest = rows.iloc[int(rows.sites.map(len).argmax())]
    is_large, is_against = widest.amplitudes >= 0.3, np.abs(widest.phases_deg) > 90
    shares = rows.damping_state.value_counts(normalize=True)
    very_low, low = shares.get("very_low", 0), 1 - shares.get("ok", 0)
    return {
        "name": name,
        "chart": chart,
        "state": _usual_state(very_low, low),
        "sides": [widest.sites[is_large & (is_against == side)].tolist() for side in (False, True)],
        "facts": {
            "Median damping": percent(rows.damping_ratio.median(), 1),
            "Windows": number(len(rows), 0),
            "Surely under 5%": percent(low),
            "Surely under 3%": percent(very_low),
        },
    }


def _usual_state(very_low_share: float, low_share: float) -> str:
    if very_low_share >= 0.5:
        return "very_low"
    return "low" if low_share >= 0.5 else "ok"
