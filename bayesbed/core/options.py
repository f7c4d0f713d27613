"""How a message names an option or a command: as Python spells it, unless the command line is running."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, Protocol


class Help(NamedTuple):
    """Annotates a keyword with what the command line and a saved configuration say about it."""

    placeholder: str
    text: str


class Spelling(Protocol):
    def option(self, name: str, value: object) -> str: ...

    def command(self, name: str, arguments: tuple[object, ...], options: dict[str, object]) -> str: ...


class _Python:
    def option(self, name: str, value: object) -> str:
        return f"{name}=" if value is None else f"{name}={value!r}"

    def command(self, name: str, arguments: tuple[object, ...], options: dict[str, object]) -> str:
        words = [*map(repr, arguments), *(self.option(key, value) for key, value in options.items())]
        return f"bayesbed.{'read' if name == 'tidy' else name}({', '.join(words)})"


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=_Python())  # noqa: B039


def option(name: str, value: object = None) -> str:
    """Name an option, with a value if one is given. A switch takes True, and a repeated option a list.

    >>> option("week_ends", "saturday")
    "week_ends='saturday'"
    """
    return _spelling.get().option(name, value)


def command(name: str, *arguments: object, **options: object) -> str:
    """Write a whole call that the user can copy.

    >>> command("rename", "run", "Elm", "Elm House")
    "bayesbed.rename('run', 'Elm', 'Elm House')"
    """
    return _spelling.get().command(name, arguments, options)


@contextmanager
def spelt(spelling: Spelling) -> Iterator[None]:
    """Use another spelling for the messages that are made inside."""
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)
