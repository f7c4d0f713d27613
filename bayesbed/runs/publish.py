"""An issued forecast, and the files that are written from it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd

from bayesbed.core.errors import InputError
from bayesbed.core.files import check_outputs, write_csv, write_text
from bayesbed.outputs import exports
from bayesbed.outputs.page.changes import Earlier
from bayesbed.past.days_off import public_holidays
from bayesbed.reading import dates
from bayesbed.results.forecast import Forecast
from bayesbed.results.risk import percentages
from bayesbed.runs.run import Run
from bayesbed.runs.track_record import track_record
from bayesbed.scoring.tables import FORECAST, REFERENCE

type Name = str | Path | None

_WRITTEN_PATHS = 500
_FOR_A_HUB = ("target", "reference_date", "samples", "tasks")


class Issue(NamedTuple):
    """A forecast, the run that made it, and how the run's earlier forecasts have fared."""

    run: Run
    forecast: Forecast
    track_record: pd.DataFrame  # by site, origin and horizon
    stated_chances: pd.DataFrame  # by site, origin and event
    alerts: Sequence[str] = ()

    @classmethod
    def of(cls, run: Run, forecast: Forecast) -> Self:
        return cls(run, forecast, *track_record(run.ledger.forecasts, run.ledger.panel))


@dataclass(frozen=True)
class Outputs:
    """The files to write, and what shapes them. docs/weekly-routine.md explains each."""

    out: Name = None
    excel: Name = None
    paths: Name = None
    hubverse: Name = None
    json: Name = None
    report: Name = None
    threshold: Sequence[float] | float | None = None
    alert: float | None = None
    title: str | None = None
    target: str | None = None
    reference_date: Any = None
    samples: int | None = None
    tasks: Name = None

    @classmethod
    def among(cls, options: dict[str, Any]) -> tuple[Self, dict[str, Any]]:
        """Those that some options ask for, and the other options. A workbook or a page may be given as `out`."""
        names = {field.name for field in fields(cls)}
        asked = {name: value for name, value in options.items() if name in names}
        kind = {".xlsx": "excel", ".html": "report"}.get(Path(asked.get("out") or "").suffix.lower())
        if kind and not asked.get(kind):
            asked[kind] = asked.pop("out")
        return cls(**asked), {name: value for name, value in options.items() if name not in names}

    @property
    def files(self) -> list[Path]:
        return [
            Path(name) for name in (self.out, self.excel, self.paths, self.hubverse, self.json, self.report) if name
        ]

    def check(self) -> None:
        """Before any work is done."""
        percentages(self.threshold)
        check_outputs(*self.files)
        if not self.hubverse and (idle := [name for name in _FOR_A_HUB if getattr(self, name) is not None]):
            raise InputError(f"--{idle[0].replace('_', '-')} shapes a hub's file. Name that with --hubverse.")

    def written(self, issue: Issue) -> Issue:
        """With its alerts. Whatever may be refused comes before the first file."""
        forecast = issue.forecast
        thresholds = percentages(self.threshold)
        alerts = [] if self.alert is None else forecast.alerts(thresholds[-1], self.alert)
        if self.hubverse:
            reference = self.reference_date and dates.option(self.reference_date, "--reference-date").normalize()
            table = forecast.hubverse(self.target, reference_date=reference, samples=self.samples, tasks=self.tasks)
            write_csv(Path(self.hubverse), table)
        if self.out:
            write_csv(Path(self.out), forecast.to_frame())
        if self.paths:
            write_csv(Path(self.paths), forecast.paths(_WRITTEN_PATHS))
        if self.excel:
            exports.write_excel(Path(self.excel), forecast, issue.track_record, issue.stated_chances, thresholds)
        if self.json:
            write_text(Path(self.json), exports.risk_json(forecast, thresholds, alerts))
        if self.report:
            write_report(issue, self.report, thresholds, self.title)
        return issue._replace(alerts=alerts)


def write_report(
    source: Issue | Run, path: str | Path, thresholds: Sequence[float] | None = None, title: str | None = None
) -> None:
    """Write the page for the bed meeting, for an issued forecast or for a run's latest one."""
    from bayesbed.outputs.page.render import Contents, render

    if not isinstance(source, Issue | Run):
        raise InputError("A page needs a Run, or what `issue` returns. For a file, use issue(data, report=path).")
    issue = source if isinstance(source, Issue) else Issue.of(source, source.forecast())
    run = issue.run
    forecast = issue.forecast
    code = run.spec.data.holidays
    earlier = [own for own in run.ledger.forecasts if own.origin < forecast.origin][-1:]
    contents = Contents(
        forecast=forecast,
        title=title,
        holidays=public_holidays(code) if code else {},
        earlier=next((Earlier(own.origin, own.sites, own.quantiles, own.chances, own.groups) for own in earlier), None),
        issued=_as_issued(issue.track_record, len(forecast.dates)),
        stated=issue.stated_chances,
        tested=_as_tested(run.tables.get("site_scores")),
        scores=run.tables.get("scores", pd.DataFrame()),
        facts=_facts(run),
        excluded=run.excluded,
    )
    write_text(Path(path), render(contents, percentages(thresholds)))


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
        own = scores[(scores["model"] == model) & (scores["n"] > 0)].set_index("site")
        count = own["n"].groupby("site").sum()
        totals = own[["mae", "coverage_95"]].mul(own["n"], axis=0).groupby("site").sum()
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
        "Made with": f"bayesbed {version('bayesbed')}",
    }
