"""The commands of the routine: fit, forecast, report, refit."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import bayesbed
from bayesbed.cli import show
from bayesbed.cli.options import READING, given, takes
from bayesbed.runs import keywords

ALERT = 3
STALE = 4
FITTING = (keywords.HorizonKeywords, keywords.ModelKeywords, keywords.TotalKeywords)
FORECASTING = (
    keywords.QuestionKeywords,
    keywords.CostKeywords,
    keywords.HorizonKeywords,
    keywords.TotalKeywords,
    keywords.NewerDataKeywords,
)

RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder written by `bayesbed fit`.")]
RunOrData = Annotated[
    str | None, Argument(metavar="RUN|DATA", help="A run, or data to forecast from with nothing trained.")
]
NewerData = Annotated[
    str | None, Argument(metavar="NEWER", help="For a run, newer observations: the whole file, or the new rows.")
]
Keep = Annotated[bool, Option(help="Let the run remember this data and this forecast.")]


@takes(*FITTING, READING)
def fit(
    data: Annotated[str | None, Argument(metavar="DATA", help="Occupancy; without it, a simulated hospital.")] = None,
    out: Annotated[Path, Option(metavar="RUN", help="The folder to save the run in.")] = Path("run"),
    example: Annotated[str | None, Option(metavar="psychiatric|icu", help="Use this simulated example.")] = None,
    until: Annotated[str | None, Option(metavar="DATE", help="Leave out the data after this date.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier run; keep its track record.")] = False,
    discard: Annotated[bool, Option("--discard", help="Replace it even if newer data or forecasts are lost.")] = False,
    **options: Any,
) -> None:
    """Fit the members, average them, and save the run."""
    run = bayesbed.fit(
        data, example=example, until=until, out=out, overwrite=overwrite, discard=discard, **given(options)
    )
    show.fitted(run, out)


@takes(*FITTING)
def refit(
    run: RunFolder,
    until: Annotated[str | None, Option(metavar="DATE", help="Take back what came after this date, undoably.")] = None,
    discard: Annotated[bool, Option("--discard", help="Give up for good whatever has been taken back.")] = False,
    **options: Any,
) -> None:
    """Train anew on the run's own data, and keep its track record."""
    show.fitted(bayesbed.refit(run, until=until, discard=discard, **given(options)), run)


@takes(keywords.OutputKeywords, keywords.RiskKeywords, *FORECASTING, keywords.HubKeywords, READING)
def forecast(run: RunOrData = None, data: NewerData = None, keep: Keep = True, **options: Any) -> None:
    """Forecast from a saved run, or straight from data. Nothing is trained."""
    from bayesbed.core.files import STANDARD_OUTPUT
    from bayesbed.runs.publish import Outputs

    source, newer = sources(run, data)
    issue = bayesbed.issue(source, newer, keep=keep, **given(options))
    outputs = Outputs.of(given(options))
    show.notices(issue.notices)
    if STANDARD_OUTPUT not in outputs.files.values():
        show.forecast(issue.forecast, issue.thresholds)
        if issue.plan:
            show.plan(issue.plan)
        show.track_record(issue)
        show.alerts(issue, outputs.alert)
        for path in outputs.written:
            show.line(f"Wrote {path}.")
    if issue.alerts:
        raise typer.Exit(ALERT)
    if outputs.alert and issue.stale and newer is not None and not issue.brought_news:
        raise typer.Exit(STALE)


@takes(keywords.RiskKeywords, *FORECASTING, READING)
def report(
    run: RunOrData = None,
    data: NewerData = None,
    out: Annotated[Path | None, Option(metavar="FILE.html", help="The page; report.html by default.")] = None,
    keep: Keep = True,
    **options: Any,
) -> None:
    """Write one self-contained page for the bed meeting, from a saved run or straight from data."""
    page = out or (None if options.get("pages") else Path("report.html"))
    show.notices(bayesbed.issue(*sources(run, data), keep=keep, **given(options | {"report": page})).notices)
    for written in filter(None, (page, options.get("pages")) if page != Path("-") else ()):
        show.line(f"Wrote {written}.")


def sources(run: str | None, data: str | None) -> tuple[str, str | None]:
    """A configuration may name the data without a run."""
    if run is not None:
        return run, data
    if data is None:
        raise bayesbed.InputError("Name a run or a file of data, on the command line or as a key in --config.")
    return data, None
