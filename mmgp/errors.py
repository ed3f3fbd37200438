"""The one exception that the command line shows without a traceback, and messages for the user."""

import sys


class UserError(ValueError):
    """A file or an argument is wrong. The message names it and says why."""


def first_few(items: list[str], limit: int = 3, separator: str = ", ") -> str:
    """A list that is short enough for a message."""
    more = [f"and {len(items) - limit} more"] if len(items) > limit else []
    return separator.join(items[:limit] + more)


def notify(message: str) -> None:
    """Say what was understood or left out, beside the results."""
    print(message, file=sys.stderr)
