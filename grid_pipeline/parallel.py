"""How the cores are used: by threads that each take a whole day, file, fold or chunk.

The threads inside BLAS and OpenMP spin while they wait for one another, so beside one other busy
process they make a step several times slower. Whole tasks only share the cores.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_limits = [4]
_here = threading.local()


def cores() -> int:
    """Those that this process may use, which `taskset` or a container can make few."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def threads() -> int:
    """How many tasks may run at once from here. Inside one of them, it is 1."""
    told = os.environ.get("OMP_NUM_THREADS", "")
    if getattr(_here, "is_worker", False):
        return 1
    return min(_limits[-1], max(1, int(told)) if told.isdecimal() else cores())


@contextmanager
def at_most(count: int) -> Iterator[None]:
    """Limit the tasks that run at once in this process, and give each library one thread."""
    _limits.append(count)
    try:
        with _libraries(len(sys.modules)).limit(limits=1):
            yield
    finally:
        _limits.pop()


@lru_cache(1)
def _libraries(_imported: int) -> ThreadpoolController:
    """Looking for them takes milliseconds, so it is done again only after an import."""
    return ThreadpoolController()


def in_threads(function: Callable[[T], R], items: Iterable[T], most: int = 256) -> Iterator[R]:
    """`map`, with several items at once. `most` bounds the memory that they take together."""
    items = list(items)
    count = min(most, threads(), len(items))
    if getattr(_here, "is_worker", False):
        yield from map(function, items)
        return
    with _libraries(len(sys.modules)).limit(limits=1):
        if count <= 1:
            yield from map(function, items)
            return
        with ThreadPoolExecutor(count, initializer=_become_worker) as pool:
            yield from pool.map(function, items)


def _become_worker() -> None:
    _here.is_worker = True
    _libraries(len(sys.modules)).limit(limits=1, user_api="openmp")  # each thread has its own
