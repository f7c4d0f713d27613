"""The command that turns a forecast into a decision: plan."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import bayesbed
from bayesbed.cli import show
from bayesbed.cli.forecasting import FORECASTING, NewerData, RunOrData, sources
from bayesbed.cli.options import READING, given, takes


@takes(*FORECASTING, READING)
def plan(
    run: RunOrData = None,
    data: NewerData = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the beds for each site and date.")] = None,
    **options: Any,
) -> None:
    """Choose the beds to open, at the least expected cost."""
    found = bayesbed.plan(*sources(run, data), out=out, **given(options))
    show.notices(found.notices)
    if out == Path("-"):
        return
    show.plan(found)
    if out:
        show.line(f"Wrote {out}.")
