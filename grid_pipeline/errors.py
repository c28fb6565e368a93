"""What can go wrong in a way that a user can act on."""


class GridError(Exception):
    """A failure whose message names the file or month, the cause and the remedy."""


class Absent(GridError):
    """Something cannot be built yet. The message says what is missing and how to supply it."""


class BadSettings(GridError):
    """A mistake in settings.toml."""
