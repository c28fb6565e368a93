"""Score `disturbances` against the network benchmark's truth, from its files.

    python -m benchmarks.score_networks FOLDER...

Each FOLDER holds a Parquet file for each site, truth.csv and system.json. It goes into a new lake
with no labels, and with default settings but for the grid's response. A loss or ringdown owns the
rows that start in its recording, and is named by the one nearest its onset. A site that has no
event within 30 s of that onset has misnamed it.
"""

import json
import tempfile
from pathlib import Path

import click
import pandas as pd

from benchmarks.processes import grid_pipeline

LABEL_OF_KIND = {"generation_loss": "rise_fall", "load_loss": "rise_fall", "ringdown": "transient"}
NEAR = pd.Timedelta(seconds=30)


def build(folder: Path, lake: Path) -> None:
    response = json.loads((folder / "system.json").read_text())["response_mw_per_hz"]
    lake.mkdir(exist_ok=True)
    (lake / "settings.toml").write_text(f"[grid]\nresponse_mw_per_hz = {response}\n")
    grid_pipeline(lake, "add", "pmu", *sorted(folder.glob("*.parquet")))
    grid_pipeline(lake, "run", "--select", "pmu_event_classes", "--select", "disturbances")


def score(folder: Path, lake: Path) -> dict[str, str]:
    truth = pd.read_csv(folder / "truth.csv", parse_dates=["recording_start", "start_time"])
    rows = pd.read_parquet(lake / "tables/disturbances").sort_values("start_time")
    views = pd.read_parquet(lake / "tables/pmu_event_classes").astype({"site": str})
    truth["rows"] = truth.recording_start.map(rows.start_time.dt.floor("h").value_counts())
    truth = truth.fillna({"rows": 0}).assign(expected=truth.kind.map(LABEL_OF_KIND))

    events = truth.dropna(subset="expected").astype({"start_time": rows.start_time.dtype})
    nearest = {"on": "start_time", "direction": "nearest", "tolerance": NEAR}
    found = pd.merge_asof(events, rows.drop(columns="mw"), **nearest)
    sites = pd.DataFrame({"site": [path.stem for path in folder.glob("*.parquet")]})
    seen = pd.merge_asof(
        events.merge(sites, how="cross"), views.sort_values("start_time"), by="site", **nearest
    )
    losses = found.dropna(subset="mw")
    errors = (losses.estimated_mw / losses.mw - 1).abs().fillna(float("inf"))
    by_shape = found["shape"].map({"step": "rise_fall", "oscillation": "transient"})
    counts = {
        "losses and ringdowns in one row": found.rows == 1,
        "ambient recordings with no row": truth.rows[truth.kind == "ambient"] == 0,
        "forced oscillations in one row": truth.rows[truth.kind.str.startswith("forced")] == 1,
        "rows named rightly": found.label == found.expected,
        "the same by measures alone": by_shape == found.expected,
        "site views named rightly": seen.label == seen.expected,
        "origin right": found.origin_site == found.source_site,
    }
    scores = {name: f"{is_right.sum()} of {len(is_right)}" for name, is_right in counts.items()}
    return scores | {"median error in MW": f"{errors.median():.1%}"}


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folders: tuple[Path, ...]) -> None:
    scores = {}
    for folder in folders:
        with tempfile.TemporaryDirectory() as lake:
            build(folder, Path(lake))
            scores[folder.name] = score(folder, Path(lake))
    click.echo(pd.DataFrame(scores).to_string())


if __name__ == "__main__":
    main()
