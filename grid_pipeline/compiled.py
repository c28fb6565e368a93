"""Loops that numba compiles. Import this inside a function: loading numba takes half a second."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """The function as machine code that lets other threads run. It is kept for the next process."""
    options = {"nogil": True, "error_model": "numpy"} | options
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # a read-only install, with no home folder to write to either
        return numba.njit(function, **options)
