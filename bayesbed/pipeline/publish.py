"""`bayesbed.write_report`: gathers what the page shows."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from bayesbed.core.files import write_text
from bayesbed.core.forecast import THRESHOLDS, percentages
from bayesbed.pipeline.routine import Issue
from bayesbed.pipeline.run import Run
from bayesbed.report.page import Contents, render
from bayesbed.scoring.tables import FORECAST, REFERENCE


def write_report(source: Issue | Run, path: str | Path, thresholds: Sequence[float] = THRESHOLDS) -> None:
    """Write the HTML report for an issued forecast, or for a run's latest one."""
    issue = source if isinstance(source, Issue) else Issue(source, source.forecast(), pd.DataFrame())
    run, panel = issue.run, issue.run.panel
    past = pd.DataFrame(panel.values.T, panel.dates(), panel.sites).tail(max(3 * run.spec.steps_ahead, 24))
    records = _as_issued(issue.track_record), _as_tested(run.tables["site_scores"])
    contents = Contents(issue.forecast, past, *records, run.tables["scores"], _facts(run), run.excluded)
    write_text(Path(path), render(contents, percentages(thresholds)))


def _as_issued(scores: pd.DataFrame) -> pd.DataFrame:
    if scores.empty:
        return scores
    errors = {
        name: (scores[column] - scores["observed"]).abs()
        for name, column in (("mae", "median"), ("last_value_mae", "last_value"))
    }
    by_site = pd.DataFrame(errors | {"coverage_95": scores["covered_95"]}).groupby(scores["site"])
    return by_site.mean().assign(n=by_site.size())


def _as_tested(scores: pd.DataFrame) -> pd.DataFrame:
    def pooled(model: str) -> pd.DataFrame:
        own = scores[(scores["model"] == model) & (scores["n"] > 0)].set_index("site")
        count = own["n"].groupby("site").sum()
        return (
            own[["mae", "coverage_95"]].mul(own["n"], axis=0).groupby("site").sum().div(count, axis=0).assign(n=count)
        )

    return pooled(FORECAST).assign(last_value_mae=pooled(REFERENCE)["mae"])


def _facts(run: Run) -> dict[str, str]:
    average, trials = run.spec.average, run.tables.get("trials", pd.DataFrame())
    engine = "sampled by NUTS, which passed its convergence checks" if run.draws is not None else "in closed form"
    last = run.panel.dates()[run.spans.test - 1]
    return {
        "Fitted on": f"data up to {last.date()}, with seed {run.spec.seed}",
        "Search": f"{len(trials):,} trials, of which {sum(trials.get('failed', ())):,} diverged",
        "Averaging": f"Zellner's g-prior with g = {average.g}, {engine}",
        "Intervals": run.spec.intervals.method,
        "Made with": f"bayesbed {version('bayesbed')}",
    }
