"""A Celery worker that runs steps. The run tells it where the lake and Dagster's storage are."""

import os
import socket
import threading
import time
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from grid_pipeline.errors import GridError
from grid_pipeline.orchestration.resource import broker_url

HELD_KEY = "unacked_index"
"""Redis's sorted set of the tasks that workers hold, by when each was taken."""


def serve() -> None:
    if not (broker_url() and find_spec("dagster_celery")):
        raise GridError(
            "A worker needs the `cluster` extra, and GRID_BROKER_URL set to Redis's address, such "
            "as redis://127.0.0.1:6379/0."
        )
    from dagster_celery.make_app import make_app
    from dagster_celery.tasks import create_task

    app = make_app({"broker": broker_url(), "backend": broker_url()})
    create_task(app)
    work(app, broker_url() or "", patience_s=_patience_s())


def _patience_s() -> int:
    given = os.environ.get("GRID_REDELIVER_S", "900")
    if not given.isdecimal() or int(given) < 1:
        raise GridError(f"GRID_REDELIVER_S is {given!r}, and must be a whole number of seconds.")
    return int(given)


def work(app: Any, url: str, *, patience_s: int) -> None:
    """Run tasks until stopped. A step is safe to run twice, so a dead worker's goes to another."""
    app.conf.update(
        task_acks_late=True,
        task_reject_on_worker_lost=True,
        worker_prefetch_multiplier=1,
        broker_transport_options={
            "visibility_timeout": patience_s,
            "unacked_index_key": HELD_KEY,
            # By default a worker looks for abandoned tasks only every 100 s.
            "unacked_restore_interval": min(10, patience_s),
            "unacked_restore_throttle": 1,
        },
    )
    threading.Thread(target=_renew_leases, args=(url, patience_s / 4), daemon=True).start()
    name = f"{os.getpid()}@{socket.gethostname()}"
    app.worker_main(["worker", "--queues=dagster", "--concurrency=1", f"--hostname={name}"])


def _renew_leases(url: str, every_s: float) -> None:
    """Celery hands out again any task that was taken too long ago, even from a healthy worker.

    So a worker keeps moving the time at which it took its own up to the present.
    """
    import redis
    from celery.worker.state import reserved_requests

    server = redis.Redis.from_url(url, socket_timeout=every_s)
    while True:
        time.sleep(every_s)
        held = {task.message.delivery_tag: time.time() for task in reserved_requests.copy()}
        if held:
            with suppress(redis.RedisError):  # Celery reports a lost broker, and reconnects
                server.zadd(HELD_KEY, held, xx=True)
