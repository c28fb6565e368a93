"""The networks, called from plain Python, while something else wants the same cores."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.case import Case
from benchmarks.processes import start
from benchmarks.rows import fixmatch
from grid_pipeline.arrays import Floats, State
from grid_pipeline.learning.ssl.event_classifier import train_event_classifier
from grid_pipeline.learning.ssl.training import predict
from grid_pipeline.learning.tctss.encoder import embed
from grid_pipeline.learning.tctss.train import train_encoder
from grid_pipeline.settings.ssl import SslSettings
from grid_pipeline.settings.tctss import EncoderSettings
from grid_pipeline.signals.images import SHAPE
from grid_pipeline.sources.simulator.national import simulate_gb

MOST_SLOWDOWN = 1.6
"""A busy process leaves one of two cores, so work that uses both well comes near 2."""


@cache
def week() -> Floats:
    return (simulate_gb(7 * 86_400, seed=0).reshape(-1, 60) - 50).astype(np.float32)


@cache
def images() -> Floats:
    return np.random.default_rng(0).standard_normal((40_000, *SHAPE), np.float32)


def encoder() -> State:
    return train_encoder(week(), EncoderSettings(epochs=2))


def classifier() -> State:
    planted = images()[:2000], np.arange(2000) % 4
    return train_event_classifier(images()[:2000], planted=planted, settings=SslSettings(steps=60))


def cases(scratch: Path) -> Iterator[Case]:
    def beside_busy(work: Callable[[], Any]) -> Any:
        with ExitStack() as stack:
            start(stack, scratch / "busy.log", sys.executable, "-c", "while True: pass")
            return work()

    works = {
        "TC-TSS training": encoder,
        "embeddings": partial(embed, encoder(), np.tile(week(), (10, 1))),
        "SAT-SSL training on events": classifier,
        "classes of events": partial(predict, classifier(), images()),
        "FixMatch on pictures": partial(fixmatch.ours, *fixmatch.tinted_pictures()),
    }
    for name, work in works.items():
        yield Case(
            work=f"{name}, beside a busy process",
            rival="the same alone",
            target=1 / MOST_SLOWDOWN,
            ours=partial(beside_busy, work),
            baseline=work,
            agree=np.testing.assert_equal,
        )

    with ProcessPoolExecutor(2, get_context("spawn")) as pool:

        def at_once(work: Callable[[], State]) -> list[State]:
            return [future.result() for future in [pool.submit(work), pool.submit(work)]]

        for name in ("TC-TSS training", "SAT-SSL training on events"):
            work = works[name]
            at_once(work)  # both processes import what they need
            yield Case(
                work=f"{name}, in two processes at once",
                rival="one after the other",
                target=1,
                ours=partial(at_once, work),
                baseline=lambda work=work: [work(), work()],
                agree=np.testing.assert_equal,
            )
