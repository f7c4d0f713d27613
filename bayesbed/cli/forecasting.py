"""The commands of the weekly routine: fit, forecast, report, refit."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from bayesbed.cli import show
from bayesbed.cli.options import FITTING, READING, UPDATING, given, takes
from bayesbed.cli.outputs import check_files
from bayesbed.core.errors import InputError

ALERT = 3

RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder written by `bayesbed fit`.")]
NewerData = Annotated[
    Path | None, Argument(metavar="DATA", help="Newer observations: the whole file, or the new rows.")
]
Keep = Annotated[bool, Option(help="Let the run remember this data and this forecast.")]
Restart = Annotated[bool, Option("--restart", help="Discard an interrupted search.")]
Thresholds = Annotated[
    list[float] | None,
    Option("--threshold", metavar="PERCENT", help="Of capacity; 85, 92 and 100 by default. May be repeated."),
]


@takes(FITTING, READING)
def fit(
    data: Annotated[Path | None, Argument(metavar="DATA", help="Occupancy; without it, a simulated hospital.")] = None,
    out: Annotated[Path, Option(metavar="RUN", help="The folder to save the run in.")] = Path("run"),
    example: Annotated[str | None, Option(metavar="psychiatric|icu", help="Use this simulated example.")] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace an earlier run, and keep its track record.")
    ] = False,
    discard: Annotated[bool, Option("--discard", help="Replace it even if newer data or forecasts are lost.")] = False,
    restart: Restart = False,
    **options: Any,
) -> None:
    """Train the networks, average them, and save the run."""
    import bayesbed
    from bayesbed.core.progress import say

    if example and data:
        raise InputError("Give either DATA or --example, not both.")
    source = bayesbed.example(example) if example else data
    if example:
        say(f"This uses the built-in simulated example {example!r}.")
    show.fitted(
        bayesbed.fit(source, out=out, overwrite=overwrite, discard=discard, restart=restart, **given(options)), out
    )


@takes(FITTING)
def refit(
    run: RunFolder,
    until: Annotated[str | None, Option(metavar="DATE", help="First take back what came after this date.")] = None,
    restart: Restart = False,
    **options: Any,
) -> None:
    """Train anew on the run's own data, and keep its track record."""
    import bayesbed

    show.fitted(bayesbed.refit(run, until=until, restart=restart, **given(options)), run)


@takes(UPDATING, READING)
def forecast(
    run: RunFolder,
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
    """Forecast from a saved run. Nothing is retrained."""
    from bayesbed.core.files import write_csv, write_text
    from bayesbed.core.forecast import percentages
    from bayesbed.pipeline.routine import issuing
    from bayesbed.report import exports

    thresholds = percentages(threshold)
    to_terminal = json == Path("-")
    if out and out.suffix.lower() == ".xlsx" and not excel:
        out, excel = None, out
    outputs = (out, excel, paths, hubverse, None if to_terminal else json)
    check_files(*outputs)
    with issuing(run, data, keep=keep, **given(options)) as issue:
        issued = issue.forecast
        alerts = [] if alert is None else issued.alerts(thresholds[-1], alert)
        for path, rows in ((out, issued.to_frame), (paths, lambda: issued.paths(500)), (hubverse, issued.hubverse)):
            if path:
                write_csv(path, rows())
        if excel:
            exports.write_excel(excel, issued, issue.track_record, thresholds)
        if json:
            text = exports.risk_json(issued, thresholds, alerts)
            typer.echo(text) if to_terminal else write_text(json, text)
    if not to_terminal:
        show.forecast(issued, thresholds)
        show.track_record(issue.track_record)
        show.line()
        for site in alerts:
            show.line(f"ALERT: {site} passes {thresholds[-1]:g}% of capacity with probability {alert:g} or more.")
        for path in filter(None, outputs):
            show.line(f"Wrote {path}.")
    if alerts:
        raise typer.Exit(ALERT)


@takes(UPDATING, READING)
def report(
    run: RunFolder,
    data: NewerData = None,
    out: Annotated[Path, Option(metavar="FILE.html", help="The page to write.")] = Path("report.html"),
    threshold: Thresholds = None,
    keep: Keep = True,
    **options: Any,
) -> None:
    """Write one self-contained page for the bed meeting."""
    from bayesbed.core.forecast import percentages
    from bayesbed.pipeline.publish import write_report
    from bayesbed.pipeline.routine import issuing

    thresholds = percentages(threshold)
    check_files(out)
    with issuing(run, data, keep=keep, **given(options)) as issue:
        write_report(issue, out, thresholds)
    show.line(f"Wrote {out}.")
