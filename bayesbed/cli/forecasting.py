"""The commands of the weekly routine: fit, forecast, report, refit."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import bayesbed
from bayesbed.cli import show
from bayesbed.cli.options import ARRANGING, ASKING, FITTING, HUB, READING, UNTRAINED, UPDATING, given, takes

ALERT = 3

RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder written by `bayesbed fit`.")]
RunOrData = Annotated[
    Path, Argument(metavar="RUN|DATA", help="A run, or a data file to forecast from with nothing trained.")
]
NewerData = Annotated[
    Path | None, Argument(metavar="NEWER", help="For a run, newer observations: the whole file, or the new rows.")
]
Keep = Annotated[bool, Option(help="Let the run remember this data and this forecast.")]
Restart = Annotated[bool, Option("--restart", help="Discard an interrupted search.")]
Thresholds = Annotated[
    list[float] | None,
    Option("--threshold", metavar="PERCENT", help="Of capacity; 85, 92 and 100 by default. May be repeated."),
]


@takes(UNTRAINED, FITTING, ARRANGING, READING)
def fit(
    data: Annotated[Path | None, Argument(metavar="DATA", help="Occupancy; without it, a simulated hospital.")] = None,
    out: Annotated[Path, Option(metavar="RUN", help="The folder to save the run in.")] = Path("run"),
    example: Annotated[str | None, Option(metavar="psychiatric|icu", help="Use this simulated example.")] = None,
    until: Annotated[str | None, Option(metavar="DATE", help="Leave out the data after this date.")] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace an earlier run, and keep its track record.")
    ] = False,
    discard: Annotated[bool, Option("--discard", help="Replace it even if newer data or forecasts are lost.")] = False,
    restart: Restart = False,
    **options: Any,
) -> None:
    """Fit the members, average them, and save the run."""
    saving: dict[str, Any] = {"out": out, "overwrite": overwrite, "discard": discard, "restart": restart}
    show.fitted(bayesbed.fit(data, example=example, until=until, **saving, **given(options)), out)


@takes(UNTRAINED, FITTING, ARRANGING)
def refit(
    run: RunFolder,
    until: Annotated[str | None, Option(metavar="DATE", help="First take back what came after this date.")] = None,
    restart: Restart = False,
    **options: Any,
) -> None:
    """Train anew on the run's own data, and keep its track record."""
    show.fitted(bayesbed.refit(run, until=until, restart=restart, **given(options)), run)


@takes(ARRANGING, ASKING, HUB, UNTRAINED, UPDATING, READING)
def forecast(
    source: RunOrData,
    data: NewerData = None,
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="Write the quantiles.")] = None,
    excel: Annotated[Path | None, Option(metavar="FILE.xlsx", help="Write a workbook.")] = None,
    paths: Annotated[Path | None, Option(metavar="FILE.csv", help="Write 500 joint sample paths.")] = None,
    hubverse: Annotated[Path | None, Option(metavar="FILE.csv", help="Write the hubverse format.")] = None,
    json: Annotated[Path | None, Option(metavar="FILE.json", help="Write the risks; - for standard output.")] = None,
    threshold: Thresholds = None,
    alert: Annotated[
        float | None,
        Option(metavar="PROBABILITY", help="Exit 3 if a site passes the highest threshold with this probability."),
    ] = None,
    keep: Keep = True,
    **options: Any,
) -> None:
    """Forecast from a saved run, or straight from a data file. Nothing is trained."""
    from bayesbed.outputs.exports import risk_json
    from bayesbed.results.risk import percentages

    to_terminal = json == Path("-")
    files: dict[str, Any] = {
        "out": out,
        "excel": excel,
        "paths": paths,
        "hubverse": hubverse,
        "json": None if to_terminal else json,
    }
    issue = bayesbed.issue(source, data, keep=keep, threshold=threshold, alert=alert, **files, **given(options))
    thresholds = percentages(threshold)
    if to_terminal:
        typer.echo(risk_json(issue.forecast, thresholds, issue.alerts))
    else:
        show.forecast(issue.forecast, thresholds)
        show.track_record(issue.track_record, issue.stated_chances)
        show.alerts(issue.forecast, issue.alerts, thresholds[-1], alert)
        for path in filter(None, files.values()):
            show.line(f"Wrote {path}.")
    if issue.alerts:
        raise typer.Exit(ALERT)


@takes(ARRANGING, ASKING, UNTRAINED, UPDATING, READING)
def report(
    source: RunOrData,
    data: NewerData = None,
    out: Annotated[Path, Option(metavar="FILE.html", help="The page to write.")] = Path("report.html"),
    title: Annotated[str | None, Option(metavar="TEXT", help="The page's title.")] = None,
    threshold: Thresholds = None,
    keep: Keep = True,
    **options: Any,
) -> None:
    """Write one self-contained page for the bed meeting, from a saved run or straight from a data file."""
    bayesbed.issue(source, data, keep=keep, report=out, title=title, threshold=threshold, **given(options))
    show.line(f"Wrote {out}.")
