"""Progress of long work: a bar on a terminal, and now and then a line for logs and the UI."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

LINE_EVERY_S = 5.0
_meters: list[Callable[[], str]] = []
"""One for each loop that is going on, the outermost first."""


def progress[T](
    items: Iterable[T], label: str, total: int | None, *, unit: str = "step", initial: int = 0
) -> Iterator[T]:
    """The same items. With `unit="B"` they are blocks of bytes, and each counts by its length."""
    started, done = time.monotonic(), initial
    counts = {"unit": unit, "unit_scale": unit == "B", "initial": initial}

    def meter() -> str:
        elapsed_s = time.monotonic() - started
        if total == 1:
            return f"{label}: working for {elapsed_s:.0f} s"
        return str(tqdm.format_meter(done, total, elapsed_s, 0, label, **counts))

    _meters.append(meter)
    try:
        with tqdm(desc=label, total=total, leave=False, delay=1, disable=None, **counts) as bar:
            for item in items:
                yield item
                size = len(item) if isinstance(item, bytes) else 1
                bar.update(size)
                done += size
    finally:
        _meters.remove(meter)


@contextmanager
def reported_to(listener: Callable[[str], object]) -> Iterator[None]:
    """Give `listener` a line on the loops every few seconds, even while one item takes long."""
    is_over = threading.Event()

    def report() -> None:
        while not is_over.wait(LINE_EVERY_S):
            if lines := [meter() for meter in _meters.copy()]:
                listener(" | ".join(lines))

    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield
    finally:
        is_over.set()
        reporter.join()


def print_unless_terminal(line: str) -> None:
    """A terminal has the bar."""
    if not sys.stderr.isatty():
        print(line, file=sys.stderr, flush=True)
