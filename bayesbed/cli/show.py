"""Tables on the terminal. Cells are plain text, so a site's name is never taken for markup."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bayesbed.core import progress
from bayesbed.core.notices import Notice

if TYPE_CHECKING:
    import pandas as pd

    from bayesbed.outputs.findings import Findings
    from bayesbed.planning.plan import Plan
    from bayesbed.results.forecast import Forecast
    from bayesbed.runs.issue import Issue
    from bayesbed.runs.run import Run

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_SITES = 20
_ROWS = 40
_SCORED_FORECASTS = 28
_NEAR_ONE = 1.02  # an R-hat of 1.006 passes, and must not read as 1.01, which fails
_SHARES = ("coverage", "covered", "above", "inclusion", "full", "chance", "probability", "happened")


def _console() -> Console:
    console = Console(highlight=False, emoji=False, markup=False)
    return console if console.is_terminal else Console(highlight=False, emoji=False, markup=False, width=160)


def line(text: str = "") -> None:
    _console().print(_CONTROL.sub(" ", text), soft_wrap=True)


def notices(given: Sequence[Notice]) -> None:
    """On standard error: all that are about the whole result, and those of the first few sites."""
    sites = list(dict.fromkeys(notice.site for notice in given if notice.site))
    shown = {None, *sites[:_SITES]}
    for notice in given:
        if notice.site in shown:
            progress.say(_CONTROL.sub(" ", str(notice)))
    if len(sites) > _SITES:
        progress.say(f"... and notes on {len(sites) - _SITES:,} more sites, in the report, --excel and --json.")


def simulated_label(simulated: bool) -> str:
    return " (simulated data)" if simulated else ""


def _cell(name: str, value: Any, dates: str) -> str:
    if hasattr(value, "strftime"):
        return "" if value != value else value.strftime(dates)
    if not isinstance(value, float):
        return _CONTROL.sub(" ", str(value))
    if math.isnan(value):
        return ""
    if name.startswith(_SHARES):
        return f"{value:.0%}"
    size = abs(value)
    if 1 < size < _NEAR_ONE:
        return f"{value:.3f}"
    return f"{value:,.0f}" if value.is_integer() or size >= 100 else f"{value:.1f}" if size >= 10 else f"{value:.3g}"


def table(title: str, frame: "pd.DataFrame", most: int = _ROWS) -> None:
    from bayesbed.core.files import date_format

    dates = date_format(frame)
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name, kind in frame.dtypes.items():
        shown.add_column(
            Text(str(name).replace("_", " ")), justify="right" if kind.kind in "fiu" else "left", overflow="fold"
        )
    for row in frame.head(most).itertuples(index=False):
        shown.add_row(*(Text(_cell(str(name), value, dates)) for name, value in zip(frame.columns, row, strict=True)))
    line()
    _console().print(title, style="bold", soft_wrap=True)
    _console().print(shown)
    if len(frame) > most:
        line(f"... and {len(frame) - most:,} more")


def scores(title: str, summary: "pd.DataFrame") -> None:
    table(title, summary[["model", "relative_wis", "mae", "rmse", "coverage_80", "coverage_95"]])


def fitted(run: "Run", folder: Path) -> None:
    from bayesbed.results.risk import THRESHOLDS

    panel = run.panel
    latest = run.latest_forecast()
    notices(latest.notices)
    table("Weights of the members", run.tables["weights"])
    if "scores" in run.tables:
        first, last = map(panel.calendar.label, panel.dates()[[run.spans.validation, -1]])
        label = simulated_label(panel.simulated)
        scores(f"Validation on {first} to {last}, which these fits had not seen{label}", run.tables["scores"])
    if "importance" in run.tables:
        table("Rise in mean absolute error when a covariate is shuffled", run.tables["importance"])
    forecast(latest, THRESHOLDS)
    line()
    line(f"Saved the run in {folder}.")
    if run.spec.study:
        line(f"The study's tables and figures are in {folder / 'study'}.")


def track_record(issue: "Issue") -> None:
    from bayesbed.scoring.risks import brier

    record = issue.record(_SCORED_FORECASTS)
    if len(record.scores):
        by_horizon = record.scores.groupby("horizon")
        means = by_horizon[["wis", "last_value_wis", "covered_80", "covered_95"]].mean()
        means.insert(0, "scored", by_horizon.size())
        count = record.scores["origin"].nunique()
        table(f"Track record of the latest {count} forecast(s) (lower WIS is better)", means.reset_index())
    stated_chances(brier(record.chances))
    line()


def stated_chances(scores: "pd.DataFrame") -> None:
    if len(scores):
        table("The stated chances beside what happened (a lower Brier score is better)", scores)


def alerts(issue: "Issue", probability: float | None) -> None:
    threshold = issue.thresholds[-1]
    for site in issue.alerts:
        capped = threshold == 100 or (threshold > 100 and issue.forecast.capped[issue.forecast.sites.index(site)])
        event = "is full" if capped else f"passes {threshold:g}% of capacity"
        new = " This is new." if site in issue.new_alerts else ""
        line(f"ALERT: {site} {event} with probability {probability:g} or more.{new}")
    if probability and issue.stale and not issue.alerts:
        line("STALE: no site alerts, but a report is overdue, so this is no all-clear.")


def forecast(issued: "Forecast", thresholds: Sequence[float]) -> None:
    """Sums over each period, such as a week's admissions, fill no beds and so have no risks."""
    label = simulated_label(issued.simulated)
    _medians(issued, label)
    if issued.is_summed and not issued.scenarios and not (issued.capacity >= 0).any():
        return
    _risks(issued, thresholds, label)
    if issued.hierarchy.groups and len(spare := issued.spare_beds()):
        table("Where there are likely to be beds when a site is full", spare, _SITES // 2)
    for name, scenario in issued.scenarios.items():
        _risks(scenario, thresholds, " under the scenario" if name == "scenario" else f" under {name!r}")
    if issued.assumptions:
        line()
    for sentence in issued.assumptions:
        line(sentence)


def _medians(issued: "Forecast", label: str) -> None:
    rows = issued.summary()
    columns = list(rows.columns[rows.columns.get_loc("median") : -1])
    rows["latest"] = rows["site"].map(dict(zip(issued.sites, issued.latest, strict=True)))
    rows, unit = _in_percent(rows, ["latest", *columns], issued.unit)
    if issued.is_summed:
        unit = f"sums over each {issued.calendar.period}"
    title = f"Forecast from {issued.calendar.label(issued.origin)}"
    if len(issued.sites) == 1:
        table(f"{title} for {issued.sites[0]}, in {unit}", rows[["date", *columns]], len(rows))
    elif len(rows):
        last = _groups_first(rows.drop_duplicates("site", keep="last"), issued)  # not all sites report on all days
        dated = ["date"] if last["date"].nunique() > 1 else []
        title += f" for {issued.calendar.label(last['date'].max())}, in {unit}{label}"
        table(title, last[["site", *dated, "latest", *columns]], _SITES)


def _risks(issued: "Forecast", thresholds: Sequence[float], label: str) -> None:
    title = f"Chance of passing a percentage of capacity, or being full, at any time {issued.when}"
    risk, _ = _in_percent(issued.risk(thresholds), ["capacity", "peak"], issued.unit)
    chances = [name for name in risk if name.startswith(("above", "full"))]
    if "beds_needed" in risk:
        beds = risk["beds_needed"].map(lambda count: _cell("", count, ""))
        risk["beds_needed"] = beds.where(~risk["capacity_binds"], "at least " + beds)
    if risk["capacity"].isna().all():
        title = f"The peak {issued.when}"
        chances = []
        risk = risk.drop(columns=["capacity", "beds_to_open"], errors="ignore")
    risk = _groups_first(risk.sort_values(chances[::-1], ascending=False), issued)
    if (abs(issued.capacity - issued.capacity[:, :1]) > 0).any():
        risk["capacity"] = [
            f"{beds:g} on {issued.calendar.label(day)}" if beds >= 0 and day == day else ""
            for beds, day in risk[["capacity", "capacity_date"]].to_numpy()
        ]
    columns = ["site", "capacity", "peak", "beds_needed", "beds_to_open", "beds_saved", *chances]
    table(title + label, risk.filter(columns), _SITES // 2 + min(len(issued.hierarchy.groups), _SITES))


def _groups_first(rows: "pd.DataFrame", issued: "Forecast") -> "pd.DataFrame":
    """The outermost first, as a long table is cut short."""
    rank = {name: -place - 1 for place, name in enumerate(issued.hierarchy.groups)}
    return rows.sort_values("site", key=lambda sites: sites.map(rank).fillna(0), kind="stable")


def _in_percent(rows: "pd.DataFrame", columns: list[str], unit: str) -> tuple["pd.DataFrame", str]:
    """People read 106%, though a workbook holds 1.06."""
    return (rows.assign(**(100 * rows[columns])), "percent") if unit == "fraction" else (rows, unit)


def plan(found: "Plan") -> None:
    period = found.forecast.calendar.period
    label = simulated_label(found.forecast.simulated)
    rows = found.table
    begins = rows["beds"].ne(rows.groupby("site")["beds"].shift())
    steps = rows[begins].rename(columns={"date": "from"})[["site", "from", "beds", "change"]]
    if len(steps) > _ROWS:  # one row for each site shows more of them
        beds = rows.groupby("site", sort=False)
        steps = beds.agg(fewest=("beds", "min"), most=("beds", "max"), change_at_most=("change", "max")).reset_index()
    table(f"The beds to have open, and their change from {found.baseline}{label}", steps)
    table(f"Expected bed-{period}s over the whole plan, and their cost", found.summary)
    table(f"The trade-off: bed-{period}s short and empty as a missing bed grows dearer", found.curve)
    line()
    for sentence in found.forecast.assumptions:
        line(sentence)


def findings(found: "Findings") -> None:
    notices(found.notices)
    for name, title in found.titles.items():
        table(title + simulated_label(found.simulated), found.tables[name])
    line()
    for sentence in found.verdict:
        line(sentence)
