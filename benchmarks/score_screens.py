"""Score a lake's screens against the planted benchmark's truth.

    python -m benchmarks.score_screens LAKE LABELS.csv

An event is found if a detected one on its site overlaps the 10 s before to the 60 s after its
time. A false alarm is a detected event that starts in a `normal` block of 900 s.
"""

from pathlib import Path

import click
import pandas as pd

BLOCK, BEFORE, AFTER, WINDOW = (pd.Timedelta(seconds=seconds) for seconds in (900, 10, 60, 10))


def published_events(screen: pd.DataFrame) -> pd.DataFrame:
    """The published screen's flagged windows, joined where they touch."""
    flagged = screen[screen.is_paper_flagged].sort_values(["site", "start_time"])
    is_first = ~(flagged.groupby("site").start_time.diff() <= WINDOW)
    events = flagged.groupby(is_first.cumsum()).agg(
        site=("site", "first"), start_time=("start_time", "min"), end_time=("start_time", "max")
    )
    return events.assign(end_time=events.end_time + WINDOW)


def read_truth(labels: Path) -> pd.DataFrame:
    truth = pd.read_csv(labels, dtype={"site": str})
    return truth.assign(time=pd.to_datetime(truth.time, utc=True, format="ISO8601"))


def found_events(events: pd.DataFrame, planted: pd.DataFrame) -> pd.DataFrame:
    """A row for each planted event, under its `index`, and each detected one that finds it."""
    pairs = planted.reset_index().merge(events, on="site")
    hits = pairs[(pairs.start_time <= pairs.time + AFTER) & (pairs.end_time >= pairs.time - BEFORE)]
    return hits.assign(error_s=(hits.start_time - hits.time).dt.total_seconds().abs())


def score(events: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    planted = truth[truth.label != "normal"]
    hits = found_events(events[["site", "start_time", "end_time"]], planted)
    found = planted.assign(is_found=planted.index.isin(hits["index"])).groupby("label").is_found
    errors_s = hits.groupby("index").error_s.min()

    normal = truth[truth.label == "normal"]
    calm_blocks = set(zip(normal.site, normal.time.dt.floor(BLOCK), strict=True))
    blocks = zip(events.site, events.start_time.dt.floor(BLOCK), strict=True)
    calm_hours = len(calm_blocks) * BLOCK / pd.Timedelta(hours=1)
    return {
        **{f"{label} found, %": 100 * share for label, share in found.mean().items()},
        "false alarms a site-hour": sum(block in calm_blocks for block in blocks) / calm_hours,
        "onsets within 1 s, %": 100 * (errors_s <= 1).mean(),
    }


@click.command(help=__doc__)
@click.argument("lake", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("labels", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(lake: Path, labels: Path) -> None:
    truth = read_truth(labels)
    columns = ["site", "start_time", "is_paper_flagged"]
    screens = {
        "published": published_events(pd.read_parquet(lake / "tables/pmu_screen", columns=columns)),
        "default": pd.read_parquet(lake / "tables/pmu_detections"),
    }
    scores = pd.DataFrame({name: score(events, truth) for name, events in screens.items()})
    click.echo(scores.round(2).to_string())


if __name__ == "__main__":
    main()
