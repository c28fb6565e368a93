"""Progress of long work: a bar on a terminal, and a log line now and then for everywhere else."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")

LOGGER = logging.getLogger(__name__)
LOG_EVERY_S = 5.0


def progress(
    items: Iterable[T], label: str, total: int | None, *, unit: str = "step", initial: int = 0
) -> Iterator[T]:
    """The same items. With `unit="B"` they are blocks of bytes, and each counts by its length."""
    started = logged = time.monotonic()
    done, counts = initial, {"unit": unit, "unit_scale": unit == "B", "initial": initial}
    with tqdm(desc=label, total=total, leave=False, delay=1, disable=None, **counts) as bar:
        for item in items:
            yield item
            size = len(item) if isinstance(item, bytes) else 1
            bar.update(size)
            done += size
            if (now := time.monotonic()) - logged >= LOG_EVERY_S:
                logged = now
                LOGGER.info(tqdm.format_meter(done, total, now - started, 0, label, **counts))
