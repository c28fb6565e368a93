"""The section on PMU events, by class and site."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from grid_pipeline.reports.event_plots import CLASS_COLOURS, Card, Trace, event_figure
from grid_pipeline.reports.figures import GREY, legend_above, new_figure
from grid_pipeline.reports.words import duration, millihertz, moment, number

CARDS = 6
NAMES = {
    "impulse": "Impulse",
    "transient": "Transient",
    "rise_fall": "Rise or fall",
    "normal": "Normal",
    "unclassified": "Not classified",
}
SOURCES = {"people": "people’s labels", "planted": "simulated events planted in calm recordings"}


@dataclass
class SitesMonth:
    """What the template shows. Each table is the lake's of the same name."""

    seconds: dict[str, float]
    """How long each site recorded."""
    trace: Callable[[str, np.datetime64, float, float], Trace]
    """A site's samples from some seconds before a time to some seconds after it."""
    measured: pd.DataFrame
    """`pmu_events`."""
    classes: pd.DataFrame | None
    groups: pd.DataFrame

    @cached_property
    def events(self) -> pd.DataFrame:
        """The events with their labels, and the disturbance that each is a view of."""
        events = self.measured.assign(label="unclassified", labelled_by=None)
        if self.classes is not None:
            named = self.classes[["site", "start_time", "label", "confidence", "labelled_by"]]
            events = self.measured.merge(named, how="left").fillna({"label": "unclassified"})
        events = events.sort_values(["start_time", "site"], ignore_index=True)
        groups = self.groups[["start_time", "last_start_time", "site_count"]]
        latest = pd.merge_asof(events[["start_time"]], groups, on="start_time")
        is_shared = events.start_time <= latest.last_start_time
        is_another_view = is_shared & latest.last_start_time.duplicated()
        return events.assign(
            disturbance=(~is_another_view).cumsum(),
            site_count=latest.site_count.where(is_shared, 1).astype(int),
        )

    @property
    def label_source(self) -> str | None:
        """What the classifier learned from, or None if no event has a class."""
        if self.classes is None or self.classes.empty:
            return None
        return " and ".join(SOURCES[kind] for kind in self.classes.label_source[0].split(" and "))

    def rows(self) -> list[dict[str, str]]:
        counts = self.events.groupby(["site", "label"]).size()
        labels = [label for label in NAMES if label in set(self.events.label)]
        totals = self.events.site.value_counts()
        return [
            {
                "Site": site,
                "Recorded": duration(seconds),
                **{NAMES[label]: f"{counts.get((site, label), 0):,}" for label in labels},
                "All events": f"{totals.get(site, 0):,}",
                # A rate from a few minutes would be an extrapolation.
                "Events an hour": number(
                    totals.get(site, 0) * 3600 / seconds if seconds >= 3600 else None, 2
                ),
            }
            for site, seconds in self.seconds.items()
        ]

    def timeline(self) -> Figure:
        places = {site: place for place, site in enumerate(self.seconds)}
        figure, axes = new_figure(height=min(12, 1 + 0.35 * len(places)))
        for label, name in NAMES.items():
            rows = self.events[self.events.label == label]
            if len(rows):
                areas = np.clip(300 * rows.size_hz.abs().fillna(0), 8, 120)
                style = {"color": CLASS_COLOURS.get(label, GREY), "alpha": 0.7, "linewidth": 0}
                axes.scatter(rows.start_time, rows.site.map(places), areas, label=name, **style)
        axes.set_yticks(range(len(places)), [site[:24] for site in places])
        axes.set_ylim(len(places) - 0.5, -0.5)
        first, last = self.events.start_time.iloc[[0, -1]]
        pad = max(pd.Timedelta(minutes=1), (last - first) / 40)
        axes.set_xlim(first - pad, last + pad)
        for handle in filter(None, legend_above(axes).legend_handles):
            handle.set(sizes=[30])
        return figure

    def cards(self) -> list[Card]:
        """The largest disturbances of each class in turn, each at the site that saw most of it."""
        largest = self.events.sort_values("size_hz", key=np.abs, ascending=False, kind="stable")
        largest = largest.drop_duplicates("disturbance")
        turn = largest.groupby("label").cumcount() + len(largest) * (largest.label == "normal")
        chosen = turn.sort_values(kind="stable").index[:CARDS]
        return [self._card(row) for _, row in largest.loc[chosen].iterrows()]

    def _card(self, event: pd.Series) -> Card:
        length_s = (event.end_time - event.start_time).total_seconds()
        facts = {
            "Size": millihertz(event.size_hz),
            "Steepest": f"{number(event.max_rocof_hz_per_s)} Hz/s",
        }
        if not np.isnan(event.oscillation_hz):
            facts["Rings at"] = f"{event.oscillation_hz:.2f} Hz"
            facts["Damping"] = f"{100 * event.damping_ratio:z.1f}%".replace("-", "−")
        if event.site_count > 1:
            facts["Seen at"] = f"{event.site_count} sites"
        tag = NAMES[event.label]
        if event.labelled_by == "model":
            tag += f", {event.confidence:.0%}"
        onset = event.start_time.to_datetime64()
        trace = self.trace(event.site, onset, 5 + length_s / 4, 10 + 1.25 * length_s)
        title = f"{event.site} · {moment(event.start_time)}"
        return Card(title, tag, event_figure(trace, length_s), facts)
