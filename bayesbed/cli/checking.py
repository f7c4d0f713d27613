"""The commands that check a model: backtest, diagnose, compare."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bayesbed.cli import show
from bayesbed.cli.forecasting import RunFolder
from bayesbed.cli.options import FITTING, READING, given, takes
from bayesbed.cli.outputs import check_files, check_folder

Results = Annotated[Path | None, Option(metavar="DIR", help="Where to write; by default, a folder in the run.")]


@takes(FITTING, READING)
def backtest(
    data: Annotated[Path, Argument(metavar="DATA")],
    train_end: Annotated[str, Option(metavar="DATE", help="The last date to train on, and the first origin.")],
    every: Annotated[int, Option(metavar="N", help="Periods between origins.")] = 1,
    refit_every: Annotated[int | None, Option(metavar="N", help="Fit anew after this many origins.")] = None,
    paths: Annotated[int, Option(metavar="N", min=0, help="Also write this many joint paths from each origin.")] = 0,
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the forecasts and scores.")] = Path("backtest"),
    **options: Any,
) -> None:
    """Score forecasts from rolling origins, beside a last-value forecast."""
    from bayesbed.pipeline import backtest as rolling

    check_folder(out)
    check_files(*(out / f"{name}.csv" for name in rolling.TABLES))
    result = rolling.backtest(data, train_end=train_end, every=every, refit_every=refit_every, **given(options))
    result.save(out, paths)
    label = " (simulated data)" * result.issued[0].simulated
    show.scores(f"Scores over {len(result.issued)} origins{label}", result.summary)
    tests = result.tests.query("first == 'forecast' and second == 'last-value' and loss == 'wis'")
    show.table("Diebold-Mariano against the last value, by WIS", tests[["horizon", "statistic", "p_value", "verdict"]])
    show.line()
    if len(result.notes):
        show.line(f"{len(result.notes):,} forecasts had odd data or a simpler model standing in; see notes.csv.")
    show.line(f"Wrote {', '.join(f'{name}.csv' for name in rolling.TABLES)} in {out}.")


def diagnose(run: RunFolder, out: Results = None) -> None:
    """Check the meta-layer with ArviZ: convergence, fit, and sensitivity to g."""
    import bayesbed

    _present(bayesbed.diagnose, run, out or run / "diagnose")


def compare(run: RunFolder, out: Results = None) -> None:
    """Set the closed form, NUTS and MC dropout side by side."""
    import bayesbed

    _present(bayesbed.compare, run, out or run / "compare")


def _present(check: Callable[[Any], Any], run: Path, folder: Path) -> None:
    import bayesbed

    check_folder(folder)
    findings = check(bayesbed.load(run))
    findings.save(folder)
    show.findings(findings)
    show.line(f"Wrote the tables and figures in {folder}.")
