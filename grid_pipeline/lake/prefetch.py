"""Reading the next piece while this one is worked on."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor


def prefetched[T](items: Iterator[T]) -> Iterator[T]:
    """The same items, none of them None, each made in another thread before it is asked for."""
    with ThreadPoolExecutor(1) as maker:
        coming = maker.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = maker.submit(next, items, None)
            yield item
