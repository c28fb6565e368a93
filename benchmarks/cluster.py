"""A backfill on Celery, with Redis, Postgres and two workers on loopback.

Twelve simulated months are built in order, in reverse and on the workers, one of which is killed
in the middle of a step. With --ui they are also built as a backfill in the UI. All the lakes must
hold the same tables.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import dagster as dg
import httpx
import pandas as pd
import pyarrow.parquet as pq

from benchmarks.processes import free_port, start, start_redis, wait_until
from grid_pipeline.lake.layout import Lake
from grid_pipeline.lake.months import month_range, shift_month
from grid_pipeline.orchestration.home import enter
from grid_pipeline.sources.simulator.files import write_neso
from grid_pipeline.sources.simulator.national import simulate_gb

MONTHS = month_range("2023-01", "2023-12")
TABLES = ("neso_raw", "neso_clean", "neso_windows", "neso_events", "neso_scores")
COMMAND = (sys.executable, "-m", "grid_pipeline")


def start_postgres(stack: ExitStack, folder: Path) -> str:
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = debian[-1] if debian else Path(shutil.which("initdb") or "initdb")
    data, port = folder / "postgres", free_port()
    data.mkdir(mode=0o700)
    owner = {"cwd": data}
    if os.geteuid() == 0:  # Postgres refuses to run as root
        folder.chmod(0o711)
        shutil.chown(data, "nobody")
        owner["user"] = "nobody"
    setup = [initdb, "-D", data, "-U", "grid", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
    subprocess.run(setup, check=True, stdout=subprocess.DEVNULL, **owner)
    log, server = folder / "postgres.log", initdb.with_name("postgres")
    start(stack, log, server, "-D", data, "-p", port, "-h", "127.0.0.1", "-k", data, **owner)
    wait_until(lambda: "ready to accept" in log.read_text())
    return f"postgresql+psycopg2://grid@127.0.0.1:{port}/postgres"


def new_lake(root: Path) -> Lake:
    lake = Lake(root)
    lake.change_setting("encoder", "epochs", 1)
    return lake


def land(lake: Lake, files: list[Path]) -> None:
    command = [*COMMAND, "--lake", lake.root, "add", "neso", *files]
    subprocess.run(command, check=True, capture_output=True)


def simulate(folder: Path) -> list[Path]:
    """Two hours across each month's end, with a dip from 20 s before midnight."""
    files = []
    for seed, month in enumerate(MONTHS[:-1]):
        (part := folder / month).mkdir()
        start_time = pd.Timestamp(shift_month(month, 1)) - pd.Timedelta("1h")
        series = simulate_gb(7200, seed=seed)
        series[3580:3640] = (series[3580:3640] - 0.6).round(3)
        files += write_neso(part, series, start=start_time.isoformat())
    return files


def build_on_workers(stack: ExitStack, folder: Path, lake: Lake) -> None:
    with (enter(lake) / "dagster.yaml").open("a") as file:
        file.write(f"\nstorage:\n  postgres:\n    postgres_url: {start_postgres(stack, folder)}\n")
    env = os.environ | {"GRID_BROKER_URL": start_redis(stack, folder), "GRID_REDELIVER_S": "20"}
    logs = [folder / f"worker-{number}.log" for number in range(3)]
    workers = [start(stack, log, *COMMAND, "worker", env=env) for log in logs[:2]]
    lake.change_setting("operations", "parallel_months", 4)
    selection = ["--select", "neso_scores", "--select", "neso_events"]
    run = start(
        stack, folder / "run.log", *COMMAND, "run", "--lake", lake.root, *selection, env=env
    )
    wait_until(lambda: "neso_clean" in logs[0].read_text() or run.poll() is not None)
    os.killpg(workers[0].pid, signal.SIGKILL)
    print("Killed a worker. Starting another.", flush=True)
    start(stack, logs[2], *COMMAND, "worker", env=env)
    if run.wait(1500):
        sys.exit("\n".join(log.read_text()[-3000:] for log in (*logs, folder / "run.log")))


def build_in_the_ui(folder: Path, lake: Lake, files: list[Path]) -> None:
    """Backfill `ingest_month` as the UI does, and let the sensor train and score."""
    port, log = free_port(), folder / "ui.log"
    place = 'repositoryLocationName: "grid_pipeline.definitions", repositoryName: "__repository__"'

    def ask(query: str) -> dict:
        with suppress(httpx.TransportError):
            url = f"http://127.0.0.1:{port}/graphql"
            return httpx.post(url, json={"query": query}, trust_env=False, timeout=60).json()[
                "data"
            ]
        return {}

    with ExitStack() as stack:
        start(stack, log, *COMMAND, "ui", "--lake", lake.root, "--port", port)
        wait_until(lambda: ask("{ version }"))
        sensor = f'sensorSelector: {{{place}, sensorName: "keep_current"}}'
        state = ask(f"{{ sensorOrError({sensor}) {{ ... on Sensor {{ id }} }} }}")["sensorOrError"]
        ask(f'mutation {{ stopSensor(id: "{state["id"]}") {{ __typename }} }}')
        land(lake, files)
        with dg.DagsterInstance.from_config(str(lake.root / "dagster")) as instance:
            instance.add_dynamic_partitions("months", MONTHS)
            job = f'partitionSetName: "ingest_month_partition_set", repositorySelector: {{{place}}}'
            months = f"{{selector: {{{job}}}, partitionNames: {json.dumps(MONTHS)}}}"
            launch = f"launchPartitionBackfill(backfillParams: {months})"
            ask(f"mutation {{ {launch} {{ __typename }} }}")
            wait_until(lambda: instance.get_backfills()[0].status.value != "REQUESTED", 900, 2)
            assert [run.is_success for run in instance.get_runs()] == [True] * len(MONTHS)
        ask(f"mutation {{ startSensor({sensor}) {{ __typename }} }}")
        wait_until((lake.reports / "index.html").exists, 1500, 2)
    assert log.read_text().count("tctss_encoder: built") == 1


def main() -> None:
    os.environ |= {"GRID_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))  # so that the servers stop too
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder, started = Path(name), time.monotonic()
        files = simulate(folder)
        lakes = {way: new_lake(folder / way) for way in ("in order", "in reverse", "on Celery")}
        for lake in lakes.values():
            land(lake, files)
        if "--ui" in sys.argv:
            lakes["in the UI"] = new_lake(folder / "ui")
            build_in_the_ui(folder, lakes["in the UI"], files)
        for way, step in (("in order", 1), ("in reverse", -1)):
            script = (
                "import sys; from grid_pipeline.orchestration.stages import run\n"
                "for month in sys.argv[2:]:\n"
                "    run(sys.argv[1], [month], ['neso_windows', 'neso_events'])\n"
                "sys.exit(bool(run(sys.argv[1], None, ['neso_scores'])))"
            )
            command = [sys.executable, "-c", script, lakes[way].root, *MONTHS[::step]]
            subprocess.run(command, check=True, capture_output=True)
            print(f"Built {len(MONTHS)} simulated months {way}.", flush=True)
        build_on_workers(stack, folder, lakes["on Celery"])
        for table in TABLES:
            first, *others = (pq.read_table(lake.tables / table) for lake in lakes.values())
            assert all(first.equals(other) for other in others), table
            print(f"{table}: {len(first):,} rows, equal {', '.join(lakes)}.")
        events = pd.read_parquet(lakes["on Celery"].tables / "neso_events")
        for month in MONTHS[1:]:
            midnight = pd.Timestamp(month, tz="UTC")
            (start_time,) = events.start_time[
                (events.start_time <= midnight) & (events.end_time > midnight)
            ]
            assert start_time < midnight
        print(
            f"Each excursion across a month's end is one event. {time.monotonic() - started:.0f} s."
        )


if __name__ == "__main__":
    main()
