"""The arrays that the package passes around, and two ways of taking them apart."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
State = dict[str, NDArray[Any]]
"""A trained model as named numeric arrays, which the lake stores without pickling."""


class Snapshot(Protocol):
    """Where a training loop leaves its progress, so that an interrupted run resumes."""

    def load(self) -> State | None: ...

    def save(self, state: State) -> None: ...


def named_under(state: State, prefix: str) -> State:
    """The arrays whose names begin with the prefix, without it."""
    return {name.removeprefix(prefix): state[name] for name in state if name.startswith(prefix)}


def batches(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]
