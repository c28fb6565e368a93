"""Score oscillations, sources and modes against the network benchmark's truth.

    python -m benchmarks.score_oscillations LAKES DATA [DATA ...] [--peer PYTHON]

Each DATA folder goes through the product into a lake of its own under LAKES, with default settings.
The trial without the source's own site calls the same functions on the files' arrays. PYTHON is
that of an environment with `oscillowatch`, which is then tried on the same recordings.
"""

import subprocess
import time
from collections import Counter
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd

from grid_pipeline import open_lake
from grid_pipeline.signals.oscillations.channels import Channel
from grid_pipeline.signals.oscillations.lasting import find_lasting
from grid_pipeline.signals.oscillations.source import measure_flow
from grid_pipeline.signals.oscillations.survey import Site, survey

RATE_HZ, RECORDING, MINUTE = 30, pd.Timedelta(minutes=40), pd.Timedelta(minutes=1)
TABLES = ("pmu_oscillations", "pmu_modes")
COLUMNS = {
    "frequency": "frequency_hz",
    "voltage_kv": "voltage",
    "angle_deg": "angle",
    "mw": "active_mw",
    "mvar": "reactive_mvar",
}


def during(rows, recording):
    start = recording.recording_start
    return rows[rows.start_time.between(start - MINUTE, start + RECORDING)]


def score_oscillations(found, truth):
    for recording in truth.itertuples():
        own = during(found, recording)
        lasting = own[own.kind != "ringdown"]
        if not recording.kind.startswith("forced"):
            yield "other recordings with a lasting one", len(lasting) > 0
            if recording.kind in ("ambient", "ringdown"):
                yield f"{recording.kind} recordings with one ringdown", len(own) == 1
            continue
        hits = lasting[
            ((lasting.frequency_hz - recording.oscillation_hz).abs() <= 0.01)
            & ((lasting.start_time - recording.start_time).abs() <= MINUTE)
            & ((lasting.end_time - recording.end_time).abs() <= MINUTE)
        ]
        yield "forced found", len(hits) == 1
        yield "forced is the only row, and sustained", own.kind.tolist() == ["sustained"]
        yield "source right", (hits.source_site == recording.source_site).any()
        yield "source wrong", (lasting.source_site.dropna() != recording.source_site).any()
        yield "largest swing is the source", (hits.largest_site == recording.source_site).any()


def score_modes(found, truth, modes):
    weak = modes[(modes.frequency_hz < 1) & (modes.damping_ratio < 0.045)]
    for recording in truth.itertuples():
        own = during(found, recording)
        for row in own[own.damping_state != "ok"].itertuples():
            near = modes[(modes.frequency_hz / row.frequency_hz - 1).abs() < 0.03]
            limit = 0.05 if row.damping_state == "low" else 0.03
            yield "calls of low damping that are true", (near.damping_ratio < limit).any()
        if recording.kind.startswith("forced"):
            beside = own[(own.frequency_hz - recording.oscillation_hz).abs() < 0.01]
            near = modes[(modes.frequency_hz / recording.oscillation_hz - 1).abs() < 0.04]
            least = near.damping_ratio.min() - 0.015 if len(near) else np.inf
            yield "forced reported as a mode", (beside.damping_ratio < least).any()
        if recording.kind != "ambient":
            continue
        for _, mode in weak.iterrows():
            hits = own[
                ((own.frequency_hz / mode.frequency_hz - 1).abs() <= 0.02)
                & ((own.damping_ratio - mode.damping_ratio).abs() <= 0.01)
            ]
            yield "weak modes found", len(hits) > 0
            for row in hits.itertuples():
                yield "their phases within 20°", phase_error(row, mode) <= 20
                yield (
                    "their intervals hold the truth",
                    (row.damping_low <= mode.damping_ratio <= row.damping_high),
                )


def phase_error(row, mode):
    sizes, phases = (
        np.array([mode[f"{site}_{name}"] for site in row.sites])
        for name in ("amplitude", "phase_deg")
    )
    errors = row.phases_deg - phases
    return np.abs((errors - errors[sizes.argmax()] + 180) % 360 - 180)[sizes >= 0.5].max()


def read_recordings(data, count):
    """For each recording, each site's channels."""
    sites = {path.stem: pd.read_parquet(path, columns=[*COLUMNS]) for path in data.glob("G*")}
    for number in range(count):
        yield {
            site: {
                name: rows[column].to_numpy().reshape(count, -1)[number].astype(float)
                for column, name in COLUMNS.items()
            }
            for site, rows in sorted(sites.items())
        }


def score_left_out(data, truth):
    for recording, sites in zip(truth.itertuples(), read_recordings(data, len(truth)), strict=True):
        if recording.kind.startswith("forced"):
            others = {
                site: Site(
                    Channel.of(channels["frequency_hz"], RATE_HZ),
                    channels["frequency_hz"][::3],
                    partial(measure_flow, recorded=channels, rate_hz=RATE_HZ, first_s=0),
                )
                for site, channels in sites.items()
                if site != recording.source_site
            }
            yield "a source named without its site", any(one.source_site for one in survey(others))


def score_peer(data, truth, python, scratch):
    """Both get one site, that of the largest swing or the first, for five minutes at 10 Hz.

    Those minutes hold every onset. The peer is too slow for more.
    """
    from scipy.signal import resample_poly

    chosen = truth.largest_site.fillna("G01")
    recordings = zip(read_recordings(data, len(truth)), chosen, strict=True)
    series = np.stack([sites[site]["frequency_hz"] for sites, site in recordings])
    series = resample_poly(series - series.mean(), 1, 3, axis=1)[:, 5950:8950]
    np.save(scratch / "given.npy", series)
    peer = Path(__file__).parent / "baselines/oscillowatch_peer.py"
    subprocess.run([python, peer, scratch / "given.npy", scratch / "alarms.csv"], check=True)
    alarms = pd.read_csv(scratch / "alarms.csv")
    find_lasting([Channel.of(series[0], 10)])  # imports are not timed
    began = time.process_time()
    waves = [find_lasting([Channel.of(values, 10)]) for values in series]
    click.echo(f"ours: {time.process_time() - began:.2f} CPU s")
    for recording, ours in zip(truth.itertuples(), waves, strict=True):
        found_hz = {
            "peer": alarms[alarms.recording == recording.Index].frequency_hz.to_numpy(),
            "ours": np.array([wave.frequency_hz for wave in ours if wave.kind != "ringdown"]),
        }
        for name, hz in found_hz.items():
            if recording.kind.startswith("forced"):
                near = hz[np.abs(hz - recording.oscillation_hz) <= 0.1]
                error_hz = abs(np.median(near) - recording.oscillation_hz) if len(near) else np.inf
                yield f"clips, {name}: forced within 0.1 Hz", error_hz <= 0.1
                yield f"clips, {name}: forced within 0.01 Hz", error_hz <= 0.01
            else:
                kind = "ambient" if recording.kind == "ambient" else "loss or ringdown"
                yield f"clips, {name}: {kind} with an alarm", len(hz) > 0


@click.command(help=__doc__)
@click.argument("lakes", type=click.Path(file_okay=False, path_type=Path))
@click.argument("folders", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--peer", type=click.Path(exists=True))
def main(lakes, folders, peer):
    scores = {}
    for data in folders:
        lake = open_lake(lakes / data.name)
        if not lake.root.exists():
            lake.add("pmu", *sorted(data.glob("G*.parquet")))
        lake.run(select=TABLES)
        oscillations, modes = map(lake.table, TABLES)
        times = ["recording_start", "start_time", "end_time"]
        truth = pd.read_csv(data / "truth.csv", parse_dates=times)
        results = [
            *score_oscillations(oscillations, truth),
            *score_left_out(data, truth),
            *score_modes(modes, truth, pd.read_csv(data / "modes.csv")),
            *(score_peer(data, truth, peer, lakes) if peer else ()),
        ]
        hits, tries = (
            Counter(name for name, hit in results if hit),
            Counter(name for name, _ in results),
        )
        scores[data.name] = {name: f"{hits[name]} of {count}" for name, count in tries.items()}
    click.echo(pd.DataFrame(scores).sort_index().fillna("").to_string())


if __name__ == "__main__":
    main()
