"""How the cores are used: by threads that each take a whole day, file, fold or chunk.

The threads inside BLAS and OpenMP spin while they wait for one another, so beside one other busy
process they make a step several times slower. Whole tasks only share the cores.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

_limits = [4]
_here = threading.local()
_blas_lock = threading.Lock()
_blas_callers = 0
_blas_restore = ExitStack()


def cores() -> int:
    """Those that this process may use, which `taskset` or a container can make few."""
    return os.process_cpu_count() or 1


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
        with _serial_libraries():
            yield
    finally:
        _limits.pop()


@lru_cache(1)
def _libraries(_imported: int) -> ThreadpoolController:
    """Looking for them takes milliseconds, so it is done again only after an import."""
    return ThreadpoolController()


@contextmanager
def _serial_libraries() -> Iterator[None]:
    """OpenMP has a limit for each thread. BLAS has one for all: the last to leave restores it."""
    global _blas_callers
    libraries = _libraries(len(sys.modules))
    blas = libraries.select(user_api="blas")
    with libraries.select(user_api="openmp").limit(limits=1):
        with _blas_lock:
            _blas_callers += 1
            if any(library["num_threads"] != 1 for library in blas.info()):
                _blas_restore.enter_context(blas.limit(limits=1))
        try:
            yield
        finally:
            with _blas_lock:
                _blas_callers -= 1
                if _blas_callers == 0:
                    _blas_restore.close()


def in_threads[T, R](
    function: Callable[[T], R], items: Iterable[T], most: int = 256
) -> Iterator[R]:
    """`map`, with several items at once. `most` bounds the memory that they take together."""
    items = list(items)
    count = min(most, threads(), len(items))
    if getattr(_here, "is_worker", False):
        yield from map(function, items)
        return
    with _serial_libraries():
        if count <= 1:
            yield from map(function, items)
            return
        abandoned = threading.Event()
        with ThreadPoolExecutor(count, initializer=_become_worker, initargs=(abandoned,)) as pool:
            try:
                yield from pool.map(function, items)
            finally:
                abandoned.set()


def stop_if_abandoned() -> None:
    """For a long loop in `in_threads`, since an interrupt reaches only the main thread."""
    abandoned = getattr(_here, "abandoned", None)
    if abandoned and abandoned.is_set():
        raise CancelledError


class Workers:
    """The caller's thread and the others that it may use, for tasks that take milliseconds."""

    def __init__(self, pool: ThreadPoolExecutor | None = None) -> None:
        self.pool = pool

    def map[R](self, function: Callable[..., R], *arguments: Iterable[Any]) -> list[R]:
        """The caller takes each task that no other thread has begun, so a slow one holds up few."""
        tasks = list(zip(*arguments, strict=True))
        if self.pool is None or len(tasks) < 2:
            return [function(*task) for task in tasks]
        futures = [self.pool.submit(function, *task) for task in tasks[:-1]]
        own = [function(*tasks.pop())]
        while futures and futures[-1].cancel():
            futures.pop()
            own.append(function(*tasks.pop()))
        return [future.result() for future in futures] + own[::-1]


@contextmanager
def workers() -> Iterator[Workers]:
    """Threads that last for many calls of `map`, as the steps of a training loop need."""
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise it hands
    # each step's arrays back to the system, and the next step takes a page fault for every 4 kB.
    bytes(31 * 2**20)
    with _serial_libraries(), ExitStack() as stack:
        pool = None
        if threads() > 1:
            pool = ThreadPoolExecutor(threads() - 1, initializer=_become_worker)
            stack.callback(pool.shutdown, cancel_futures=True)
        yield Workers(pool)


def release_memory() -> None:
    """Hand back what threads have freed. glibc keeps it for their use alone, so a process that
    builds one step after another would grow by the sum of their needs."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


def _become_worker(abandoned: threading.Event | None = None) -> None:
    _here.abandoned = abandoned
    _here.is_worker = True
    _libraries(len(sys.modules)).limit(limits=1, user_api="openmp")  # each thread has its own
