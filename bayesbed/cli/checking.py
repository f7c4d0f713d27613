"""The commands that check a model: backtest, diagnose, compare."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bayesbed
from bayesbed.cli import show
from bayesbed.cli.forecasting import FITTING, RunFolder
from bayesbed.cli.options import READING, given, takes

Results = Annotated[Path | None, Option(metavar="DIR", help="Where to write; by default, a folder in the run.")]


@takes(*FITTING, READING)
def backtest(
    data: Annotated[str, Argument(metavar="DATA")],
    train_end: Annotated[str, Option(metavar="DATE", help="The last date to train on, and the first origin.")],
    every: Annotated[int, Option(metavar="N", help="Periods between origins.")] = 1,
    refit_every: Annotated[int | None, Option(metavar="N", help="Fit anew after this many origins.")] = None,
    paths: Annotated[int, Option(metavar="N", min=0, help="Also write this many joint paths from each origin.")] = 0,
    against: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Score your own forecasts beside ours. May be repeated.")
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the forecasts and scores.")] = Path("backtest"),
    **options: Any,
) -> None:
    """Score forecasts from rolling origins, beside a last-value forecast."""
    result = bayesbed.backtest(
        data,
        train_end=train_end,
        every=every,
        refit_every=refit_every,
        against=against or (),
        out=out,
        paths=paths,
        **given(options),
    )
    show.notices(result.notices)
    label = show.simulated_label(result.issued[0].simulated)
    show.scores(f"Scores over {len(result.issued)} origins{label}", result.summary)
    tests = result.tests.query("first == 'forecast' and second == 'last-value' and loss == 'wis'")
    show.table("Diebold-Mariano against the last value, by WIS", tests[["horizon", "statistic", "p_value", "verdict"]])
    show.stated_chances(result.brier)
    show.line()
    if len(result.notes):
        show.line(f"{len(result.notes):,} forecasts had odd data or a simpler model standing in; see notes.csv.")
    show.line(f"Wrote the forecasts and their scores in {out}.")


@takes()
def diagnose(run: RunFolder, out: Results = None, **_: Any) -> None:
    """Check the sampler, the members, the priors, and the intervals on unseen origins."""
    _present(bayesbed.diagnose, run, out or run / "diagnose")


@takes()
def compare(run: RunFolder, out: Results = None, **_: Any) -> None:
    """Set the closed form, NUTS and MC dropout side by side."""
    _present(bayesbed.compare, run, out or run / "compare")


def _present(check: Callable[[Any, Path], Any], run: Path, folder: Path) -> None:
    show.findings(check(bayesbed.load(run), folder))
    show.line(f"Wrote the tables and figures in {folder}. Its index.html shows them all.")
