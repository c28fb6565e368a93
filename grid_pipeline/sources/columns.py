"""Finding the time, frequency and site columns by their names."""

import re
from dataclasses import dataclass

from grid_pipeline.sources import limits
from grid_pipeline.sources.options import ReadOptions, Source, Unreadable

ZONE = r"(?:utc|gmt|z|local)?"
STAMP = rf"dtm|{ZONE}(?:datetime|timestamp|dateandtime|starttime|epoch|unixtime|unix|ts){ZONE}"
CLOCK = rf"{ZONE}(?:time|t|seconds|secs?){ZONE}(?:s|ms|secs?|seconds)?"
SITE = (
    r"(?:site|station)(?:id|name|code)?",
    r"(?:pmu|fdr|device|terminal|location)(?:id|name|code)?|(?:term|unit)id",
    r"id|idcode",
)
LABEL = ("label", "class", "eventtype")
# A name may have a site before the quantity, and a channel number and a unit after it.
QUANTITY = r"(?:(?P<site>.+?)(?P<joint>[:._ -]*))??(?:{})\d*[ _(\[]*(?:{})?[)\]]?"
FREQUENCY = QUANTITY.format(r"freq(?:uency)?|(?<![a-z])f", r"(?:dev(?:iation)?[ _(\[]*)?(?:m?hz)?")
VOLTAGE = QUANTITY.format(r"voltage[ _]?(?:mag(?:nitude)?)?|(?<![a-z])(?:v|vm|vmag|mag)", "k?v")
ANGLE = QUANTITY.format(r"voltage[ _]?ang(?:le)?|(?<![a-z])(?:a|va|vang|angle)", "deg|rad")
NOT_FREQUENCY = r"(?:^|[^a-z])(?:over|under|nominal|nom|rocof|d|delta|sample|sampling)[ _]?$"


@dataclass(frozen=True)
class Channel:
    """One site's columns: the index of each quantity, by its name in the lake."""

    site: str | None
    values: dict[str, int]


@dataclass(frozen=True)
class Layout:
    names: list[str]
    time: list[int]
    channels: list[Channel]
    site: int | None = None
    is_fnet: bool = False
    needs_zone: bool = False

    @property
    def used(self) -> list[int]:
        values = [index for channel in self.channels for index in channel.values.values()]
        return sorted({*self.time, *values, *([] if self.site is None else [self.site])})


FNET = Layout(
    ["unit", "date", "time", "tenth", "first", "final", "voltage", "angle"],
    time=[1, 2, 3],
    channels=[Channel(None, {"frequency_hz": 5, "voltage": 6, "angle": 7})],
    site=0,
    is_fnet=True,
)


def squeeze(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def find_layout(names: list[str], source: Source, options: ReadOptions) -> Layout | None:
    """The layout under this header, or None if the line is not a header."""
    if len(names) > limits.COLUMNS:
        raise Unreadable(f"it has {len(names):,} columns, and the limit is {limits.COLUMNS:,}")
    names = [name.strip()[: 2 * limits.SITE_NAME] for name in names]
    plain = [squeeze(name) for name in names]

    def find(*patterns: str, told: str | None = None) -> list[int]:
        wanted = [re.escape(squeeze(told))] if told else patterns
        return [i for each in wanted for i, name in enumerate(plain) if re.fullmatch(each, name)][
            :1
        ]

    date, clock = find(f"(?:date|day){ZONE}"), find(CLOCK)
    time = find(STAMP, told=options.time_column)
    if not time and not options.time_column:
        time = [*date, *clock]
    site = find(*SITE, told=options.site_column)
    if source == "labels":
        channels = [Channel(None, {"label": index}) for index in find(*LABEL)]
    else:
        told = find(told=options.frequency_column) if options.frequency_column else None
        channels = _channels(names, told, find("value"))
    if not time or not channels or (options.site_column and not site):
        return None
    if source == "neso":
        if len(channels) > 1:
            raise Unreadable("it has several frequency columns. Name one with --frequency-column")
        return Layout(
            names, time, [Channel(None, {"frequency_hz": channels[0].values["frequency_hz"]})]
        )
    is_fingrid = source == "pmu" and [name for name in plain if name][-2:] == ["time", "value"]
    return Layout(names, time, channels, site[0] if site else None, needs_zone=is_fingrid)


def _matches(pattern: str, names: list[str]) -> dict[int, re.Match[str]]:
    found = {index: re.fullmatch(pattern, name, re.IGNORECASE) for index, name in enumerate(names)}
    return {index: match for index, match in found.items() if match}


def _first_by_owner(pattern: str, names: list[str]) -> dict[str, int]:
    found = reversed(_matches(pattern, names).items())
    return {match["site"] or "": index for index, match in found}


def _channels(names: list[str], told: list[int] | None, fallback: list[int]) -> list[Channel]:
    matches = _matches(FREQUENCY, names)
    owners = {
        index: match["site"] or ""
        for index, match in matches.items()
        if not re.search(NOT_FREQUENCY, match["site"] or "", re.IGNORECASE)
    }
    # Channels with one owner, such as OpenPMU's Freq0 and Freq4, are one site's phases.
    firsts = {owner: index for index, owner in reversed(owners.items())}
    indices = told if told is not None else sorted(firsts.values()) or fallback
    others = {"voltage": _first_by_owner(VOLTAGE, names), "angle": _first_by_owner(ANGLE, names)}
    channels = []
    for index in indices:
        owner, values = owners.get(index, ""), {"frequency_hz": index}
        values |= {name: columns[owner] for name, columns in others.items() if owner in columns}
        is_named = len(indices) > 1 or (index in matches and matches[index]["joint"] in (":", "."))
        channels.append(Channel(owner if is_named and owner else None, values))
    return channels
