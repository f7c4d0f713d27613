"""The page for the bed meeting: one HTML file that asks nothing of the network.

Its tables and sentences are in the HTML. Its script folds rows, draws charts, and answers a reader's "what if?".
"""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from typing import Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup

from bayesbed.core.distribution import level
from bayesbed.core.notices import Notice
from bayesbed.outputs.levels import Levels
from bayesbed.outputs.page import chart, curves, meeting, words
from bayesbed.outputs.page.cells import Cells
from bayesbed.outputs.page.changes import changes
from bayesbed.outputs.page.grid import grid
from bayesbed.outputs.page.hindsight import Earlier, Hindsight
from bayesbed.outputs.page.plan import Planned, plan_shown
from bayesbed.outputs.page.rows import Row, rows
from bayesbed.outputs.page.why import why
from bayesbed.results.assumptions import UNNAMED
from bayesbed.results.forecast import Forecast
from bayesbed.results.risk import AT_RISK, FULL, LIKELY, events

ABOUT_AGE = ("overdue", "old data")  # kinds of notice
_ABOUT_THE_MODEL = ("stand-in", "drift", "new site", "broken member", "member left out", "outdated draws")
_FAILING = 0.75  # a 95% band that has lately held less than this share of outcomes is flagged
_ENOUGH = 10  # outcomes, before it is
_MOST_CHANGES = 8
_NEIGHBOURS = 50  # more sites than this are not taken to share beds, unless a group says so
_MONTHS_FROM = pd.Timedelta(days=90)  # in a longer forecast, a peak is dated by its month


@dataclass(frozen=True, eq=False)
class PageContents:
    forecast: Forecast
    levels: Levels
    title: str | None
    holidays: Mapping[date, str]
    explanation: pd.DataFrame
    causes: Callable[[], pd.DataFrame]  # of what has changed since the last forecast
    plan: Planned | None
    earlier: Sequence[Earlier]  # the run's latest forecasts before this one, the oldest first
    tested: pd.DataFrame  # the scores at fitting, with the columns of `Hindsight.scores`
    scores: pd.DataFrame  # of the members
    facts: dict[str, str]


class _Scenario(NamedTuple):
    name: str
    assumptions: Sequence[str]
    answers: list[dict[str, Any]]


def render(contents: PageContents) -> str:
    forecast, levels = with_total(contents.forecast), contents.levels
    hindsight = Hindsight(forecast, contents.earlier)
    records = {"As issued": hindsight.scores().to_dict("index"), "Tested at fitting": contents.tested.to_dict("index")}
    figures = _figures(forecast, levels, records)
    expected = meeting.expected(forecast, levels, pd.Timestamp.today())
    in_use = meeting.percent_in_use(forecast.latest, meeting.beds_now(forecast))
    ordered = rows(
        forecast, figures, [np.array([site["headline"] for site in figures]).round(2), in_use, forecast.latest]
    )
    columns = grid(forecast, levels, contents.holidays)
    busiest = forecast.dates.get_indexer([site["peak_date"] for site in figures]).clip(0)
    cells = Cells(forecast, levels)
    spare = defaultdict(list)
    for other in (forecast if len(figures) <= _NEIGHBOURS else contents.forecast).spare_beds().to_dict("records"):
        spare[other["site"]].append(other)
    template = _environment().get_template("page/report.html")
    return template.render(
        **_wording(forecast),
        contents=contents,
        forecast=forecast,
        levels=levels,
        sized=np.isfinite(forecast.capacity).any(),
        rows=ordered,
        sites=[row for row in ordered if row.kind == "site"],
        records=records,
        notes=_notes(forecast.notices),
        technical=[notice for notice in forecast.notices if _is_technical(notice)],
        flags=[notice for notice in forecast.notices if notice.site is None and not _is_technical(notice)],
        meeting_cells=cells.meeting(expected),
        grid_cells=cells.grid(columns),
        expected=expected,
        grid=columns,
        why=why(forecast, contents.explanation, busiest),
        plan=contents.plan and plan_shown(forecast, contents.plan, columns.columns),
        changes=changes(forecast, contents.earlier[-1], contents.causes).to_dict("records") if contents.earlier else [],
        spare=spare,
        scenarios=[
            _Scenario("The scenario" if name == UNNAMED else name, other.assumptions, _answers(other, levels))
            for name, other in forecast.scenarios.items()
        ],
        hindsight=hindsight,
        brier=hindsight.brier().to_dict("records"),
        settings=_settings(contents, forecast, hindsight),
        numbers=_numbers(forecast, ordered, hindsight),
    )


def with_total(forecast: Forecast) -> Forecast:
    """Unless the beds do not add up, or a group or the file has their total already."""
    counted = forecast.hierarchy.counted(forecast.known.past.sites)
    held = any(len(sites) == len(counted) for sites in forecast.hierarchy.groups.values())
    held |= bool(forecast.hierarchy.overlapping) and not forecast.hierarchy.groups
    adds_up = forecast.unit == "beds" and not forecast.hierarchy.may_be_percent
    return forecast.with_total() if adds_up and len(counted) > 1 and not held else forecast


def _answers(forecast: Forecast, levels: Levels) -> list[dict[str, Any]]:
    """Each site's row of `Forecast.risk`, with the chance of the headline's event."""
    risk = forecast.risk(levels.thresholds).assign(headline=levels.chance(forecast))
    return risk.to_dict("records")


def _figures(forecast: Forecast, levels: Levels, records: Mapping[str, Mapping[str, Any]]) -> list[dict[str, Any]]:
    """What the page says about each site or group, beyond its tables of periods."""
    figures = _answers(forecast, levels)
    medians = level(forecast.quantiles, 0.5)
    places = {day: place for place, day in enumerate(forecast.dates)}
    for number, (site, asked) in enumerate(zip(figures, forecast.demand.asked, strict=True)):
        scores = [record[site["site"]] for record in records.values() if site["site"] in record]
        lately = next((score["lately"] for score in scores if score["n"] >= _ENOUGH), np.nan)
        planned = forecast.capacity[number, asked]
        site |= {
            "above": [site[event] for event in events(levels.thresholds) if event != FULL],
            "failing": f"{lately:.0%}" if lately < _FAILING else "",
            "stale": number < len(forecast.known.rows) and np.isnan(forecast.past.values[number, -1]),
            "tightest": medians[number, places.get(site["capacity_date"], 0)],
            "planned": round(planned[0]) if len(planned) else np.nan,
            "planned_moves": len(planned) and np.ptp(planned) > 0,
        }
    return figures


def _is_technical(notice: Notice) -> bool:
    is_remark = notice.site is None and notice.severity == "info" and notice.kind not in ABOUT_AGE
    return is_remark or notice.kind in _ABOUT_THE_MODEL


def _notes(notices: Sequence[Notice]) -> dict[str, str]:
    """By site, those that a bed meeting can act on."""
    clauses: dict[str, list[str]] = {}
    for notice in notices:
        if notice.site is not None and not _is_technical(notice):
            clauses.setdefault(notice.site, []).append(notice.text)
    return {site: "; ".join(texts) for site, texts in clauses.items()}


def _settings(contents: PageContents, forecast: Forecast, hindsight: Hindsight) -> dict[str, Any]:
    """What the script needs to know that is the same for every site."""
    levels, calendar = contents.levels, forecast.calendar
    settings = {
        "levels": [
            {"percent": percent, "name": levels.names.get(percent, ""), "colour": colour}
            for percent, colour in zip(levels.thresholds, levels.colours, strict=True)
        ],
        "inBeds": forecast.unit == "beds",
        "when": words.when(forecast),
        "period": calendar.period,
        "atRisk": AT_RISK,
        "likely": LIKELY,
        "someSilent": bool(forecast.not_reporting),
        "axis": chart.axis(calendar, chart.charted_dates(forecast), contents.holidays)._asdict(),
    }
    if hindsight.said:
        settings["pastAxis"] = chart.axis(calendar, hindsight.dates, contents.holidays)._asdict()
        settings["pastOrigins"] = [said.origin - hindsight.first for said, _ in hindsight.outcomes]
    return settings


def _numbers(forecast: Forecast, ordered: list[Row], hindsight: Hindsight) -> Markup:
    """The script's figures for each row, as JavaScript. They hold no text of the user's."""
    lines = chart.lines(forecast)
    past = hindsight.lines() if hindsight.said else [None] * len(lines)
    numbers = {name: number for number, name in enumerate(forecast.sites)}
    sites = []
    for row in ordered:
        site = row.figures
        beds = curves.bed_curves(forecast.demand, row.number) if forecast.counts_beds else None
        sites.append(
            {
                "number": row.number,
                "parent": row.parent,
                "kind": row.kind,
                "members": [numbers[member] for member in forecast.hierarchy.groups.get(row.name, ())],
                "capped": site["capacity_binds"],
                "full": site[FULL],
                "stated": site["above"],
                "above": curves.above(forecast.joint, row.number),
                "beds": beds and beds._asdict(),
                "planned": site["planned"],
                "chart": lines[row.number],
                "past": past[row.number],
            }
        )
    return Markup(json.dumps(sites, separators=(",", ":")).replace(".0,", ","))


def _wording(forecast: Forecast) -> dict[str, Any]:
    """The templates' functions for this forecast's unit and calendar."""
    short = cache(partial(words.short_date, forecast.calendar))
    is_long = forecast.dates[-1] - forecast.dates[0] > _MONTHS_FROM
    return {
        "amount": cache(partial(words.amount, forecast.unit)),
        "change": partial(words.change, forecast.unit),
        "day": cache(partial(words.long_date, forecast.calendar)),
        "short": short,
        "when": words.when(forecast),
        "roughly": (lambda day: words.UNKNOWN if pd.isna(day) else f"{day:%b %Y}") if is_long else short,
    }


def _tier(chance: float) -> str:
    return "likely" if chance >= LIKELY else "possible" if chance >= AT_RISK else ""


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesbed.outputs"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": words.percent, "tier": _tier}
    environment.globals |= {"AT_RISK": AT_RISK, "LIKELY": LIKELY, "ABOUT_AGE": ABOUT_AGE, "MOST_CHANGES": _MOST_CHANGES}
    environment.tests["known"] = lambda value: not math.isnan(value)
    environment.tests["several"] = lambda periods: periods.sum() > 1
    return environment
