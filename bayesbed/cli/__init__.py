"""The command line: parse, call, print. Heavy libraries are imported only by the command that needs them."""

import os
import sys
import warnings

import typer

from bayesbed.cli import checking, forecasting, inspecting, planning, upkeep
from bayesbed.cli.command import Command
from bayesbed.cli.spelling import Shell
from bayesbed.core.errors import BayesbedError
from bayesbed.core.notices import BayesbedWarning
from bayesbed.core.options import spelt
from bayesbed.core.progress import show_progress
from bayesbed.core.version import __version__

app = typer.Typer(
    help="Forecast hospital bed occupancy, with uncertainty that a planner can trust.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    forecasting.fit,
    forecasting.forecast,
    forecasting.report,
    planning.plan,
    upkeep.history,
    upkeep.undo,
    upkeep.rename,
    upkeep.retire,
    forecasting.refit,
    checking.backtest,
    checking.diagnose,
    checking.compare,
    inspecting.describe,
    inspecting.tidy,
):
    app.command(cls=Command)(command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"bayesbed {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    """Options that come before any command."""


def main(arguments: list[str] | None = None) -> None:
    os.environ["MPLBACKEND"] = "agg"  # figures go to files, and on Windows matplotlib would open windows
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            # A file or a pipe gets UTF-8, as every output does. A terminal that cannot show a name must not crash.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    try:
        with show_progress(), spelt(Shell()), warnings.catch_warnings():
            warnings.simplefilter("ignore", BayesbedWarning)  # each command prints its notices
            app(arguments, prog_name="bayesbed", windows_expand_args=False)  # a pattern is one DATA
    except BayesbedError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(error.exit_code)
