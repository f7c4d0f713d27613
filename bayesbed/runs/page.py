"""`bayesbed.write_report`: what a run knows that its page shows."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError
from bayesbed.core.files import check_outputs, check_suffix, write_text
from bayesbed.core.keywords import Name
from bayesbed.core.version import __version__
from bayesbed.outputs.levels import GivenLevels, Levels
from bayesbed.outputs.page.hindsight import Earlier
from bayesbed.outputs.page.plan import Planned
from bayesbed.past.days_off import public_holidays
from bayesbed.results.forecast import Forecast
from bayesbed.runs.issue import Issue
from bayesbed.runs.overdue import overdue_notices
from bayesbed.runs.run import Run
from bayesbed.scoring.tables import FORECAST, REFERENCE

PAGE_SUFFIXES = (".html", ".htm", "")
_PAST_COUNTS = 35_000  # over all sites, so that a page grows no larger as its run grows old
_PAST_PERIODS = (70, 400)  # the fewest and the most that a page looks back over


def write_report(
    source: Issue | Run, path: Name, thresholds: GivenLevels | None = None, title: str | None = None
) -> None:
    """Write the page for the bed meeting, for an issued forecast or for a run's latest one.

    Args:
        source: What `issue` returned, or a run.
        path: The HTML file.
        thresholds: The escalation levels, as percentages of the open beds, or as a mapping from their names to those.
        title: The page's heading.
    """
    if not isinstance(source, Issue | Run):
        raise InputError("A page needs a Run, or what `issue` returns. For a file, use issue(data, report=path).")
    check_outputs(Path(path))
    check_suffix(Path(path), PAGE_SUFFIXES)
    issue = source if isinstance(source, Issue) else _latest(source)
    write_text(Path(path), Pages(issue).page(Levels.of(thresholds or issue.thresholds), title))


@dataclass(frozen=True, eq=False)
class Pages:
    """The pages of one issue, which share what is costly to work out."""

    issue: Issue

    def page(self, levels: Levels, title: str | None, part: Forecast | None = None) -> str:
        """For all of the issue's sites, or for the `part` of its forecast that is about some."""
        from bayesbed.outputs.page.render import PageContents, render

        issue, run = self.issue, self.issue.run
        forecast = part or issue.forecast
        is_whole = part is None and issue.selected is None
        code = run.spec.data.holidays
        plan = None
        if issue.plan:
            plan = Planned(
                issue.plan.table,
                pd.DataFrame() if part else issue.plan.curve,
                *issue.costs.checked(),
                issue.plan.baseline,
            )
        contents = PageContents(
            forecast=forecast,
            levels=levels,
            title=title,
            holidays=public_holidays(code) if code else {},
            explanation=issue.explanation,
            causes=lambda: issue.changes,
            plan=plan,
            earlier=self._earlier,
            tested=self._tested[self._tested.index.isin(forecast.sites)],
            scores=run.fit_tables.get("scores", pd.DataFrame()) if is_whole else pd.DataFrame(),
            facts=_facts(run),
        )
        return render(contents)

    @cached_property
    def _earlier(self) -> list[Earlier]:
        """The forecasts from the periods that a page looks back over, and always the one before this."""
        ledger, forecast = self.issue.run.ledger, self.issue.forecast
        periods = np.clip(_PAST_COUNTS // len(forecast.sites), *_PAST_PERIODS)
        since = forecast.known.past.dates()[-periods - 1 :][0]
        before = [issued for issued in ledger.forecasts if issued.origin < forecast.origin]
        found = []
        for issued in [issued for issued in before if issued.origin >= since] or before[-1:]:
            figures = ledger.figures(issued)
            found.append(Earlier(issued.origin, figures.sites, figures.quantiles, figures.chances, figures.groups))
        return found

    @cached_property
    def _tested(self) -> pd.DataFrame:
        return _as_tested(self.issue.run.fit_tables.get("site_scores"))


def _latest(run: Run) -> Issue:
    forecast = run.latest_forecast()
    return Issue(run, forecast.with_notices(*overdue_notices(forecast, brought_news=False)))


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
    trials = run.fit_tables.get("trials", pd.DataFrame())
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
