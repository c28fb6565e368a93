"""What a column's name says: its quantity, its unit and its site."""

import re
from collections import Counter
from dataclasses import dataclass, field
from math import pi

from grid_pipeline.sources.reading.exporters import Exporter

UNITS: dict[str, dict[str, float]] = {
    "frequency_hz": {"Hz": 1, "mHz": 1e-3},
    "voltage": {"V": 1, "kV": 1e3, "pu": 0},
    "current": {"A": 1, "kA": 1e3, "pu": 0},
    "angle": {"deg": pi / 180, "rad": 1},
    "current_angle": {"deg": pi / 180, "rad": 1},
    "active_mw": {"W": 1e-6, "kW": 1e-3, "MW": 1},
    "reactive_mvar": {"var": 1e-6, "kvar": 1e-3, "Mvar": 1},
}
"""Each channel's units, and their sizes where known."""
UNIT = r"(?i)(?:^|[ _(\[/])({})(?:s|olts?|mps?|rees?|ians?)?[)\]]?(?:$| \|)"
FREQUENCY = r"(?i)(?P<site>.*?)(?P<joint>[:._ -]*)(?:{})(?![a-z])(?P<rest>.*)"
DOUBTFUL = (
    r"\b(nom(inal)?|sampl(e|ing)|ref|set ?point|sched\w*|target|soll|limit|over|under|rocof|dt"
    r"|delta|rate|slew|std|alarm|flags?|stat(us)?|qual(ity)?|valid|err(or)?|d f(req\w*)?)\b"
)
"""Such a column is a frequency only if its values move about 50 or 60."""
DERIVED = r"\b(min|max|avg|average|mean|dev(iation)?|filt(ered)?|smooth(ed)?)\b"
"""Such a column is taken only for want of another."""
NOT_A_SITE = r"(?i)dev(iation)?|value|measured|actual|avg|average|mean|raw|grid|system|en|in|"
CURRENT = r"\b(i[abcmp]?|i[abc]?(mag|ang|[w-z]?pm|pa)|cur(r|rent)?|amps?)\b"
ANGLE = r"\b([vi]?[abc]?ang(le)?|[vi]pa|deg(rees?)?|rad(ians?)?|theta|phi|ph(ase)?$)\b"
ANGLE += r"|\b[vi][abcp] a$|^a( \d+)?$"
# The first that fits is taken. They are matched against the name's words.
QUANTITIES = {
    "": r"\b(time|digitals?|factor|apparent|thd|re|im(ag\w*)? part|imag\w*|real$|nominal|base)\b",
    "quality": r"\b(qi|qual(ity)?)\b",
    "status": r"\b(stat|status|flags?)( word| \d+)?$",
    "reactive_mvar": r"\b([mk]?vars?|q|reactive)\b",
    "active_mw": r"\b([mk]w|p(?! (m|a|mag|ang)\b)|active|power)\b",
    "current_angle": rf"(?=.*{CURRENT}).*({ANGLE})",
    "angle": ANGLE,
    "current": CURRENT,
    "voltage": r"\b(v[abcmp]?|v[abc]?(mag|pm)|u|k?volt(age|s)?|kv|mag(nitude)?)\b",
}
NOT_A_CHANNEL = r"\b(rocof|freq\w*|df\w*|dt)\b|\b(p|q|power)\b.* pu\b"
POSITIVE = r"\b([vi] 1|[vi]p|pos(itive)?|ps)\b|\+"
NOT_POSITIVE = r"\b([vi] [02]|neg(ative)?|zero)\b"


@dataclass
class Site:
    """The column of each channel, and the units that are known. `key` is in the columns' names."""

    name: str = ""
    key: str = ""
    columns: dict[str, int] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    is_numbered: bool = False


def squeeze(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def words(name: str) -> str:
    """`Bus1.VoltageMag` is `bus 1 voltage mag`."""
    name = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})(?<![Mk])", " ", name)
    name = re.sub("voltage|current|angle|power|status|freq(uency)?", r" \g<0> ", name.lower())
    return " ".join(re.findall(r"[^\W\d_]+|\d+|\+", name))


def unit_of(name: str, channel: str) -> str:
    return next((u for u in UNITS.get(channel, ()) if re.search(UNIT.format(u), name)), "")


def frequency_name(name: str) -> re.Match[str] | None:
    """The parts of a name that says frequency."""
    name = re.sub(r"(?i)[ _(\[]*m?hz([)\]]|$)", "", name.split(" | ")[0])
    if match := re.fullmatch(FREQUENCY.format("freq(?:uen[a-z]+)?|frq|(?<![a-z])fq"), name):
        return match
    match = re.fullmatch(FREQUENCY.format("(?<![a-z])f(?!.*[:._ -]f$)"), name)
    return match if match and not quantity_of(words(match["rest"])) else None


def quantity_of(text: str) -> str:
    return next((name for name, pattern in QUANTITIES.items() if re.search(pattern, text)), "")


def name_sites(names: list[str], chosen: list[int], exporter: Exporter) -> list[Site]:
    """A site for each chosen frequency column. No two get one name."""
    sites = []
    for index in chosen:
        name = key = ""
        declared = re.fullmatch(exporter.columns.get("frequency_hz", "$^"), names[index], re.I)
        if declared and (name := declared.groupdict().get("site") or ""):
            key = declared.groupdict().get("key", name)
        elif parts := frequency_name(names[index]):
            rest = parts["rest"].strip(" _-.:()[]")
            key = parts["site"]
            if not key and not re.fullmatch(NOT_A_SITE, rest):
                key = rest
            is_prefix = parts["site"] and (parts["joint"] in (":", ".") or len(chosen) > 1)
            if is_prefix or (not parts["site"] and re.fullmatch(r"[A-Z]\D{2,}", key)):
                name = key
        elif len(chosen) > 1:
            name = key = re.sub(UNIT.format("m?hz"), "", names[index]).strip()
        sites.append(Site(name, words(key), {"frequency_hz": index}))
    counts = Counter(site.name.casefold() for site in sites)
    for site, index in zip(sites, chosen, strict=True):
        if len(sites) > 1 and (not site.name or counts[site.name.casefold()] > 1):
            is_repeated = [names[i].casefold() for i in chosen].count(names[index].casefold()) > 1
            site.name = f"column {index + 1}" if is_repeated else names[index]
            site.is_numbered = True
    return sites


def attach(
    sites: list[Site], names: list[str], free: list[int], given: dict[int, str], exporter: Exporter
) -> None:
    """Give each site the best of the free columns for each channel, a positive sequence first.

    The lowest rank is the best: a column that the user gave, then one that the exporter declares
    or that names its site.
    """
    ranked, quantity = list[tuple[int, int, str, Site]](), ""
    by_length = sorted(sites, key=lambda site: -len(site.key))
    has_phases = any(re.search(r"\bvb\b", words(name)) for name in names)
    for index in free:
        name, text = names[index], f" {words(names[index])} "
        site = next((each for each in by_length if each.key and f" {each.key} " in text), None)
        rank = 2 if site else 5
        if site:
            text = text.replace(f" {site.key} ", " ", 1)
        elif len(sites) == 1 and (index in given or not (sites[0].key and re.search("[:.]", name))):
            site = sites[0]
        elif not re.search(r"[:.\d]", name):
            site = next((each for each in sites if not each.key), None)
        before, quantity = quantity, quantity_of(text.strip())
        if not has_phases and re.fullmatch(r"va( \d+)?", text.strip()):  # as in Vm, Va
            quantity = "angle"
        if (before, quantity) == ("current", "angle") and not re.search(r"\b(v|volt)", text):
            quantity = "current_angle" if "angle" in {each[2] for each in ranked} else "angle"
        if re.search(NOT_POSITIVE, text):
            rank += 1
        if re.search(POSITIVE, text):
            rank -= 1
        for declared, pattern in exporter.columns.items():
            if re.fullmatch(pattern, name, re.IGNORECASE):
                quantity, rank = declared, rank - 3
        if index in given:
            quantity, rank = given[index], -9
        if site and quantity and (index in given or not re.search(NOT_A_CHANNEL, text)):
            ranked.append((rank, index, quantity, site))
    for _, index, quantity, site in sorted(ranked, key=lambda each: each[:2]):
        unit = unit_of(names[index], quantity) or exporter.units.get(quantity)
        if site.columns.setdefault(quantity, index) == index and unit:
            site.units[quantity] = unit
