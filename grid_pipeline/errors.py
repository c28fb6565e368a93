"""What can go wrong in a way that a user can act on."""

from collections.abc import Sequence


class GridError(Exception):
    """A failure whose message names the file or month, the cause and the remedy."""


class Absent(GridError):
    """Something cannot be built yet. The message says what is missing and how to supply it."""


class BadSettings(GridError):
    """A mistake in settings.toml."""


def first_few(items: Sequence[str], most: int, separator: str = ", ") -> str:
    """A list for a message: `a, b and 3 more`."""
    shown = separator.join(items[:most])
    return f"{shown} and {len(items) - most:,} more" if len(items) > most else shown
