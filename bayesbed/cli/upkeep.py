"""The commands that look after a run: history, undo, rename, retire."""

from typing import Annotated, Any

from typer import Argument, Option

from bayesbed.cli import show
from bayesbed.cli.forecasting import RunFolder
from bayesbed.cli.options import takes


@takes()
def history(run: RunFolder, **_: Any) -> None:
    """List what each update changed."""
    import bayesbed
    from bayesbed.core.files import date_format

    table = bayesbed.history(run)
    forecasts = table["forecast"].dt.strftime(date_format(table)).fillna("")
    for entry, origin in zip(table.itertuples(), forecasts, strict=True):
        show.line("  ".join(filter(None, (str(entry.entry), entry.time, entry.action, entry.source))))
        show.line(f"     {entry.summary}" + (f"; issued the forecast from {origin}" if origin else ""))


@takes()
def undo(run: RunFolder, **_: Any) -> None:
    """Take back the latest update, whole."""
    import bayesbed

    show.line(bayesbed.undo(run))


@takes()
def rename(
    run: RunFolder, old: Annotated[str, Argument(metavar="OLD")], new: Annotated[str, Argument(metavar="NEW")], **_: Any
) -> None:
    """Give a site a new name. Its history and track record follow."""
    import bayesbed

    show.line(bayesbed.rename(run, old, new))


@takes()
def retire(
    run: RunFolder,
    sites: Annotated[list[str], Argument(metavar="SITE...")],
    reopen: Annotated[bool, Option("--reopen", help="Bring retired sites back.")] = False,
    **_: Any,
) -> None:
    """Stop forecasting a site. Its data is kept."""
    import bayesbed

    show.line(bayesbed.retire(run, *sites, reopen=reopen))
