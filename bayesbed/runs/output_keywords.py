"""The keywords that name and shape a forecast's outputs. `keywords.py` says how they are used."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypedDict

from bayesbed.core.keywords import Name
from bayesbed.core.options import Help


class RiskKeywords(TypedDict, total=False):
    """Risks and the page."""

    threshold: Annotated[
        float | str | Sequence[float | str] | Mapping[str, float],
        Help("[NAME=]PERCENT", "An escalation level, such as 92 or Red=95; 85, 92 and 100 by default."),
    ]
    title: Annotated[str, Help("TEXT", "The page's title.")]
    pages: Annotated[Name, Help("DIR", "Write a page for each hospital, holding no other's data.")]
    by: Annotated[str, Help("COLUMN", "The column that says whose page each site is on.")]


class OutputKeywords(TypedDict, total=False):
    """Files and alerts."""

    out: Annotated[Name, Help("FILE", "Write the quantiles, as .csv or .parquet.")]
    excel: Annotated[Name, Help("FILE.xlsx", "Write a workbook.")]
    paths: Annotated[Name, Help("FILE", "Write 500 joint sample paths.")]
    json: Annotated[Name, Help("FILE.json", "Write the risks; - for standard output.")]
    report: Annotated[Name, Help("FILE.html", "Write the page for the bed meeting.")]
    tables: Annotated[Name, Help("DIR", "Write tables for Power BI and Excel.")]
    summary: Annotated[Name, Help("FILE.txt", "Write a few lines to paste into an email; - for standard output.")]
    explain: Annotated[Name, Help("FILE", "Write the parts that sum to each median, as .csv or .parquet.")]
    alert: Annotated[float, Help("PROBABILITY", "Exit 3 if a site passes the highest threshold with this probability.")]
    alert_within: Annotated[int, Help("N", "Alert only on the next N periods.")]


class HubKeywords(TypedDict, total=False):
    """Forecast hubs."""

    hubverse: Annotated[Name, Help("FILE", "Write the hubverse format, as .csv or .parquet.")]
    target: Annotated[str, Help("NAME", "The hub's name for what is forecast.")]
    reference_date: Annotated[Any, Help("DATE", "The date that horizons count from; by default, the open round's.")]
    samples: Annotated[int, Help("N", "Add this many joint sample paths to the hub's file.")]
    tasks: Annotated[Name, Help("tasks.json", "Fit the hub's file to this, and refuse it if the hub would.")]
