"""What one row of the benchmark is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Case:
    """Ours and the baseline on one input. `agree` raises if their results differ."""

    work: str
    rival: str
    target: float | None
    ours: Callable[[], Any]
    baseline: Callable[[], Any]
    agree: Callable[[Any, Any], object]
    repeats: int = 3
    flops: float | None = None
    """The arithmetic that one call of `ours` needs, where matrix products are its limit."""
    is_bf16: bool = False
    text_bytes: int | None = None
    """The text that one call of `ours` reads, where parsing is its limit."""
    size: Callable[[Any], float] | None = None
    """Set where results are compared by their size in bytes a sample, and not by time."""
