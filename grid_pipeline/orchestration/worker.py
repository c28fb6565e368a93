"""A Celery worker that runs steps. The run tells it where the lake and Dagster's storage are."""

import os
import socket
from importlib.util import find_spec

from grid_pipeline.errors import GridError
from grid_pipeline.orchestration.resource import broker_url


def serve() -> None:
    if not (broker_url() and find_spec("dagster_celery")):
        raise GridError(
            "A worker needs the `cluster` extra, and GRID_BROKER_URL set to Redis's address, such "
            "as redis://127.0.0.1:6379/0."
        )
    from dagster_celery.make_app import make_app
    from dagster_celery.tasks import create_task

    app = make_app({"broker": broker_url(), "backend": broker_url()})
    # A step is safe to run twice, so the task of a worker that dies goes to another.
    patience_s = int(os.environ.get("GRID_REDELIVER_S", "900"))
    app.conf.update(
        task_acks_late=True,
        task_reject_on_worker_lost=True,
        worker_prefetch_multiplier=1,
        broker_transport_options={"visibility_timeout": patience_s},
    )
    create_task(app)
    name = f"{os.getpid()}@{socket.gethostname()}"
    app.worker_main(["worker", "--queues=dagster", "--concurrency=1", f"--hostname={name}"])
