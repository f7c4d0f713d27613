"""`bayesbed.write_report`: what a run knows that its page shows."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bayesbed.core.errors import InputError
from bayesbed.core.files import check_outputs, check_suffix, write_text
from bayesbed.core.keywords import Name
from bayesbed.core.version import __version__
from bayesbed.outputs.page.changes import Earlier
from bayesbed.past.days_off import public_holidays
from bayesbed.results.risk import percentages
from bayesbed.runs.issue import Issue
from bayesbed.runs.overdue import overdue_notices
from bayesbed.runs.run import Run
from bayesbed.scoring.tables import FORECAST, REFERENCE

PAGE_SUFFIXES = (".html", ".htm", "")
_SCORED_FORECASTS = 56  # the latest ones, so that a page takes no longer as its run grows old


def write_report(
    source: Issue | Run, path: Name, thresholds: Sequence[float] | None = None, title: str | None = None
) -> None:
    """Write the page for the bed meeting, for an issued forecast or for a run's latest one."""
    from bayesbed.outputs.page.render import PageContents, render

    if not isinstance(source, Issue | Run):
        raise InputError("A page needs a Run, or what `issue` returns. For a file, use issue(data, report=path).")
    check_outputs(Path(path))
    check_suffix(Path(path), PAGE_SUFFIXES)
    issue = source if isinstance(source, Issue) else _latest(source)
    run = issue.run
    code = run.spec.data.holidays
    record = issue.record(_SCORED_FORECASTS)
    contents = PageContents(
        forecast=issue.forecast,
        title=title,
        holidays=public_holidays(code) if code else {},
        earlier=_earlier(issue),
        issued=_as_issued(pd.concat([record.scores, record.of_groups]), len(issue.forecast.dates)),
        stated=record.chances,
        tested=_as_tested(run.tables.get("site_scores")),
        scores=run.tables.get("scores", pd.DataFrame()) if issue.selected is None else pd.DataFrame(),
        facts=_facts(run),
    )
    write_text(Path(path), render(contents, percentages(thresholds or issue.thresholds)))


def _latest(run: Run) -> Issue:
    forecast = run.latest_forecast()
    return Issue(run, forecast.with_notices(*overdue_notices(forecast, brought_news=False)))


def _earlier(issue: Issue) -> Earlier | None:
    ledger = issue.run.ledger
    before = [issued for issued in ledger.forecasts if issued.origin < issue.forecast.origin]
    if not before:
        return None
    figures = ledger.figures(before[-1])
    return Earlier(before[-1].origin, figures.sites, figures.quantiles, figures.chances, figures.groups)


def _as_issued(scores: pd.DataFrame, horizon: int) -> pd.DataFrame:
    """By site. `lately` is the coverage over the last two horizons of dates."""
    if scores.empty:
        return scores
    recent = scores["date"] >= scores["date"].drop_duplicates().nlargest(2 * horizon).min()
    columns = {
        "mae": (scores["median"] - scores["observed"]).abs(),
        "last_value_mae": (scores["last_value"] - scores["observed"]).abs(),
        "coverage_95": scores["covered_95"],
        "lately": scores["covered_95"].where(recent),
    }
    by_site = pd.DataFrame(columns).groupby(scores["site"])
    return by_site.mean().assign(n=by_site.size())


def _as_tested(scores: pd.DataFrame | None) -> pd.DataFrame:
    if scores is None:
        return pd.DataFrame()

    def pooled(model: str) -> pd.DataFrame:
        rows = scores[(scores["model"] == model) & (scores["n"] > 0)].set_index("site")
        count = rows["n"].groupby("site").sum()
        totals = rows[["mae", "coverage_95"]].mul(rows["n"], axis=0).groupby("site").sum()
        return totals.div(count, axis=0).assign(n=count)

    table = pooled(FORECAST)
    return table.assign(last_value_mae=pooled(REFERENCE)["mae"], lately=table["coverage_95"])


def _facts(run: Run) -> dict[str, str]:
    trials = run.tables.get("trials", pd.DataFrame())
    engine = "sampled by NUTS, which passed its convergence checks" if run.draws is not None else "in closed form"
    last = run.panel.dates()[run.spans.test - 1]
    search = f"{len(trials):,} trials, of which {sum(trials.get('failed', ())):,} diverged"
    return {
        "Fitted on": f"data up to {run.panel.calendar.label(last)}, with seed {run.spec.seed}",
        "Search": search if len(trials) else "none: nothing was trained",
        "Averaging": f"Zellner's g-prior with g = {run.spec.average.g}, {engine}",
        "Combiner": run.spec.combiner,
        "Made with": f"bayesbed {__version__}",
    }
