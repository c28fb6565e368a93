import os
import shutil
import signal
import sys
import time
from contextlib import ExitStack

import pytest

from benchmarks.processes import start, start_redis, wait_until

WORKER = """
import os, sys, time
from celery import Celery
from grid_pipeline.orchestration.worker import work

app = Celery(broker=sys.argv[1])

@app.task(name="endless")
def endless():
    with open(sys.argv[2], "a") as file:
        print(os.getpgrp(), file=file)
    time.sleep(600)

work(app, sys.argv[1], patience_s=2)
"""


@pytest.mark.skipif(not shutil.which("redis-server"), reason="needs redis-server")
def test_a_long_step_stays_with_its_worker_until_that_worker_dies(tmp_path):
    celery = pytest.importorskip("celery")
    takers = tmp_path / "takers"
    takers.touch()
    with ExitStack() as stack:
        url = start_redis(stack, tmp_path)
        command = sys.executable, "-c", WORKER, url, takers
        workers = {start(stack, tmp_path / "workers.log", *command).pid for _ in range(2)}
        with celery.Celery(broker=url) as app:
            wait_until(lambda: len(app.control.ping(timeout=0.5)) == 2)
            app.send_task("endless", queue="dagster")
        wait_until(takers.read_text)
        time.sleep(7)
        (first,) = map(int, takers.read_text().split())
        os.killpg(first, signal.SIGKILL)
        wait_until(lambda: set(map(int, takers.read_text().split())) == workers, 120)
