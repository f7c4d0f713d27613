"""The report: one HTML file that asks nothing of the network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from bayesbed.core.forecast import Forecast
from bayesbed.report import chart

AT_RISK = 0.05  # the chance of passing capacity from which a site is named
_BUSY = 0.5  # and that of passing the highest threshold below capacity


@dataclass(frozen=True, eq=False)
class Contents:
    """`issued` and `tested` are track records by site: n, mae, last_value_mae, coverage_95."""

    forecast: Forecast
    past: pd.DataFrame  # dates by sites
    issued: pd.DataFrame
    tested: pd.DataFrame
    scores: pd.DataFrame
    facts: dict[str, str]
    excluded: dict[str, str]


def render(contents: Contents, thresholds: Sequence[float]) -> str:
    forecast, thresholds = contents.forecast, sorted({*thresholds, 100.0})

    def show(value: float) -> str:
        if forecast.unit != "beds":
            return f"{value * (100 if forecast.unit == 'fraction' else 1):.3g}%"
        return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"

    risk = forecast.risk(thresholds)
    above = [f"above_{threshold:g}" for threshold in thresholds]
    full = forecast.chance_by_period(100)
    sites: list[dict[str, Any]] = []
    for row, site in risk.sort_values(above[::-1], ascending=False, kind="stable").to_dict("index").items():
        name = site["site"]
        drawn = chart.fan_chart(forecast, row, contents.past[name], full[row], show)
        record = {
            label: own.loc[name]
            for label, own in (("issued", contents.issued), ("tested", contents.tested))
            if name in own.index
        }
        sites.append(
            site | {"id": f"site-{row}", "chart": drawn, "chances": [site[c] for c in above], "record": record}
        )
    warning = max((threshold for threshold in thresholds if threshold < 100), default=100)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesbed.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"beds": show, "percent": chart.percent, "day": lambda date: f"{date.day} {date:%B %Y}"}
    environment.tests["known"] = lambda value: not np.isnan(value)
    return environment.get_template("report.html").render(
        contents=contents,
        forecast=forecast,
        span=forecast.span,
        sites=sites,
        at_risk=[site for site in sites if site["above_100"] >= AT_RISK],
        busy=[site for site in sites if site["above_100"] < AT_RISK and site[f"above_{warning:g}"] >= _BUSY],
        unsized=[site for site in sites if np.isnan(site["capacity"])],
        warning=warning,
        thresholds=thresholds,
        frame=chart,
    )
