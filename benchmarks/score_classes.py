"""The planted benchmark's events that a lake misses or misnames, with no labels and with a few.

    python -m benchmarks.score_classes LAKE LABELS.csv

LAKE holds the benchmark's recordings and no labels. Each draw lands 140 rows of the truth, up to
10 s off, and is judged on the other events. The labels are withdrawn at the end.
"""

import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd

from benchmarks.processes import grid_pipeline
from benchmarks.score_screens import found_events, read_truth

GIVEN, DRAWS = 140, 3


def wrong_share(lake: Path, truth: pd.DataFrame) -> str:
    grid_pipeline(lake, "run", "--select", "pmu_event_classes")
    events = pd.read_parquet(lake / "tables/pmu_events")
    events = events.merge(pd.read_parquet(lake / "tables/pmu_event_classes"))
    planted = truth[truth.label != "normal"]
    hits = found_events(
        events[["site", "start_time", "end_time"]].assign(named=events.label), planted
    )
    named = hits.sort_values("error_s").groupby("index").named.first().reindex(planted.index)
    return f"{(named != planted.label).mean():.2%} of {len(planted):,}"


@click.command(help=__doc__)
@click.argument("lake", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("labels", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(lake: Path, labels: Path) -> None:
    truth = read_truth(labels)
    click.echo(f"no labels: {wrong_share(lake, truth)}")
    for seed in range(DRAWS):
        random = np.random.default_rng(seed)
        given = truth.iloc[random.permutation(len(truth))[:GIVEN]]
        late = pd.to_timedelta(random.uniform(-10, 10, GIVEN).round(1), "s")
        with tempfile.TemporaryDirectory() as folder:
            given.assign(time=given.time + late).to_csv(Path(folder, "rough.csv"), index=False)
            grid_pipeline(lake, "add", "labels", Path(folder, "rough.csv"))
        click.echo(f"{GIVEN} labels, draw {seed}: {wrong_share(lake, truth.drop(given.index))}")
        grid_pipeline(lake, "remove", "labels", "rough.csv")


if __name__ == "__main__":
    main()
