"""Progress reports from long steps. The library is silent unless a console is attached."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console

_console: ContextVar[Console | None] = ContextVar("console", default=None)


@contextmanager
def show_progress(console: Console | None = None) -> Iterator[None]:
    """Show progress bars and messages, on standard error by default, for the calls made inside."""
    token = _console.set(console or Console(stderr=True))
    try:
        yield
    finally:
        _console.reset(token)


def say(message: str) -> None:
    """Tell the user something, verbatim."""
    if console := _console.get():
        console.print(message, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def step(label: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """A progress bar. Yields the function that advances it; without a total the bar only pulses."""
    console = _console.get()
    if console is None or not console.is_terminal:
        say(label)
        yield lambda amount: None
        return
    from rich.progress import Progress, TimeElapsedColumn

    columns = [*Progress.get_default_columns(), TimeElapsedColumn()]
    with Progress(*columns, console=console, transient=True) as bars:
        task = bars.add_task(label, total=total)
        yield lambda amount: bars.advance(task, amount)
