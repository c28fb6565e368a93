"""Names for the array types that the package passes around."""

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
