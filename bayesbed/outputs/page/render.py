"""The page for the bed meeting: one HTML file that asks nothing of the network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from bayesbed.core.distribution import level
from bayesbed.outputs.levels import Levels
from bayesbed.outputs.page import chart, words
from bayesbed.outputs.page.changes import Earlier, changes
from bayesbed.outputs.page.grid import coming_days, grid
from bayesbed.results.forecast import AT_RISK, LIKELY, Forecast
from bayesbed.results.risk import FULL, events
from bayesbed.scoring import risks

_FAILING = 0.75  # a 95% band that has lately held less than this share of outcomes is flagged
_ENOUGH = 10  # outcomes, before it is


@dataclass(frozen=True, eq=False)
class PageContents:
    """`issued` and `tested` are track records by site: n, mae, last_value_mae, coverage_95, and that `lately`."""

    forecast: Forecast
    title: str | None
    holidays: Mapping[Any, str]  # by date
    earlier: Earlier | None
    issued: pd.DataFrame
    stated: pd.DataFrame  # chances, beside what happened
    tested: pd.DataFrame
    scores: pd.DataFrame
    facts: dict[str, str]


def render(contents: PageContents, thresholds: Sequence[float]) -> str:
    forecast = _with_total(contents.forecast)
    contents = replace(contents, forecast=forecast)
    today = pd.Timestamp.today()
    axis = chart.Axis(forecast, contents.holidays)
    rows = _rows(contents, axis, thresholds)
    groups = [row for row in reversed(rows) if row["site"] in forecast.hierarchy.groups]
    sites = [row for row in rows if row["site"] not in forecast.hierarchy.groups]
    sites.sort(key=lambda row: [-np.nan_to_num(row[name], nan=-1) for name in reversed(events(thresholds))])
    template = _environment(forecast).get_template("report.html")
    return template.render(
        contents=contents,
        forecast=forecast,
        groups=groups,
        sites=sites,
        counted=[row for row in sites if row["site"] not in forecast.hierarchy.overlapping],
        totals=groups + [row for row in sites if row["site"] in forecast.hierarchy.overlapping],
        axis=axis,
        frame=chart,
        grid=grid(forecast, contents.holidays),
        coming_days=coming_days(forecast, today),
        changes=contents.earlier and changes(forecast, contents.earlier).to_dict("records"),
        spare=forecast.spare_beds().to_dict("records"),
        brier=risks.brier(contents.stated).to_dict("records"),
        thresholds=thresholds,
        state=Levels(tuple(thresholds)).state,
    )


def _with_total(forecast: Forecast) -> Forecast:
    """Unless the beds do not add up, or a group or the file has their total already."""
    counted = forecast.hierarchy.counted(forecast.known.past.sites)
    held = any(len(sites) == len(counted) for sites in forecast.hierarchy.groups.values())
    held |= bool(forecast.hierarchy.overlapping) and not forecast.hierarchy.groups
    adds_up = forecast.unit == "beds" and not forecast.hierarchy.may_be_percent
    return forecast.with_total() if adds_up and len(counted) > 1 and not held else forecast


def _rows(contents: PageContents, axis: chart.Axis, thresholds: Sequence[float]) -> list[dict[str, Any]]:
    """All that the page says about each site or group."""
    forecast = contents.forecast
    rows = forecast.risk(thresholds).to_dict("records")
    others = forecast.scenario.risk(thresholds).to_dict("records") if forecast.scenario else [None] * len(rows)
    medians = level(forecast.quantiles, 0.5)
    headline = Levels(tuple(thresholds)).chance(forecast)
    for number, (row, other) in enumerate(zip(rows, others, strict=True)):
        name = row["site"]
        kinds = {"As issued": contents.issued, "Tested at fitting": contents.tested}
        records = {kind: table.loc[name] for kind, table in kinds.items() if name in table.index}
        lately = next((own["lately"] for own in records.values() if own["n"] >= _ENOUGH), np.nan)
        row |= {
            "row": number,
            "headline": headline[number],
            "chart": chart.Chart(axis, number),
            "chances": [row[event] for event in events(thresholds) if event != FULL],
            "records": records,
            "failing": f"{lately:.0%}" if lately < _FAILING else "",
            "stale": number < len(forecast.known.rows) and np.isnan(forecast.past.values[number, -1]),
            "tightest": medians[number, (forecast.dates == row["capacity_date"]).argmax()],
            "scenario": other,
        }
    return rows


def _tier(chance: float) -> str:
    return "likely" if chance >= LIKELY else "possible" if chance >= AT_RISK else ""


def _environment(forecast: Forecast) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesbed.outputs"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "beds": partial(words.amount, forecast.unit),
        "percent": words.percent,
        "day": partial(words.long_date, forecast.calendar),
        "short": partial(words.short_date, forecast.calendar),
        "tier": _tier,
    }
    environment.globals |= {"AT_RISK": AT_RISK, "LIKELY": LIKELY}
    environment.tests["known"] = lambda value: not np.isnan(value)
    environment.tests["in_tier"] = lambda chance, tier: _tier(chance) == tier
    return environment
