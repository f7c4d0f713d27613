"""The errors that bayesbed raises on purpose."""

from collections.abc import Iterable


class BayesbedError(Exception):
    """A failure whose message is complete: the cause, where it is, and what to do."""

    exit_code = 1


class InputError(BayesbedError, ValueError):
    """The user's data, options or files cannot be used as they are."""

    exit_code = 2


class FitError(BayesbedError, RuntimeError):
    """Training or sampling ran, but its result cannot be trusted."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote items for a message, cutting a long list short."""
    names = [repr(str(item)) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
