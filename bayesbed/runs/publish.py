"""The files that are written from an issued forecast."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from bayesbed.core.errors import InputError
from bayesbed.core.files import (
    STANDARD_OUTPUT,
    TABLE_SUFFIXES,
    check_folder,
    check_outputs,
    check_suffix,
    write_table,
    write_text,
)
from bayesbed.core.options import option
from bayesbed.core.request import Request
from bayesbed.outputs.exports import Alerts, risk_json, write_excel
from bayesbed.outputs.levels import GivenLevels, Levels
from bayesbed.outputs.tables import table_files
from bayesbed.results.forecast import MOST_PATHS, Forecast
from bayesbed.results.hubs import hub_file
from bayesbed.runs.alerts import AlertRule
from bayesbed.runs.hospital_pages import hospitals, write_hospital_pages
from bayesbed.runs.issue import Issue
from bayesbed.runs.page import PAGE_SUFFIXES, Pages
from bayesbed.runs.tables import write_tables

_WRITTEN_PATHS = 500
_SUFFIXES = {
    "out": TABLE_SUFFIXES,
    "paths": TABLE_SUFFIXES,
    "hubverse": TABLE_SUFFIXES,
    "explain": TABLE_SUFFIXES,
    "summary": (".txt", ""),
    "excel": (".xlsx",),
    "json": (".json", ""),
    "report": PAGE_SUFFIXES,
}
_KIND_BY_SUFFIX = {".xlsx": "excel", ".html": "report", ".json": "json"}  # for a file that is given as `out`


class Outputs(Request):
    """The files to write, and what shapes them. docs/outputs.md explains each."""

    out: Path | None = None
    excel: Path | None = None
    paths: Path | None = None
    hubverse: Path | None = None
    json_file: Annotated[Path | None, Field(alias="json")] = None
    report: Path | None = None
    summary: Path | None = None
    explain: Path | None = None
    tables: Path | None = None
    pages: Path | None = None
    by: str | None = None
    threshold: GivenLevels = ()
    alert: float | None = None
    alert_within: Annotated[int, Field(ge=1)] | None = None
    title: str | None = None
    target: str | None = None
    reference_date: Any = None
    samples: Annotated[int, Field(ge=0, le=MOST_PATHS)] = 0
    tasks: Path | None = None

    @property
    def files(self) -> dict[str, Path]:
        """By kind."""
        named = {"excel": self.excel, "paths": self.paths, "hubverse": self.hubverse, "json": self.json_file}
        named |= {"report": self.report, "summary": self.summary, "explain": self.explain}
        files = {kind: path for kind, path in named.items() if path}
        if self.out:
            kind = _KIND_BY_SUFFIX.get(self.out.suffix.lower(), "out")
            files["out" if kind in files else kind] = self.out
        return files

    @property
    def page(self) -> Path | None:
        """The page, or else the folder of pages."""
        return self.files.get("report", self.pages)

    @property
    def written(self) -> list[Path]:
        """Files and folders."""
        return [*self.files.values(), *filter(None, (self.tables, self.pages))]

    @property
    def levels(self) -> Levels:
        return Levels.of(self.threshold)

    @property
    def alert_rule(self) -> AlertRule | None:
        return None if self.alert is None else AlertRule(self.levels.thresholds[-1], self.alert, self.alert_within)

    def check(self) -> None:
        """Before any work is done."""
        Levels.of(self.threshold)
        if self.alert_within and self.alert is None:
            raise InputError(f"{option('alert_within')} limits an alert. Ask for one with {option('alert', 0.2)}.")
        if (self.pages is None) != (self.by is None):
            example = f"{option('pages', 'pages')} {option('by', 'hospital')}"
            raise InputError(f"A page for each hospital needs a folder and a column, as in {example}.")
        for folder in filter(None, (self.tables, self.pages)):
            if folder.is_file() or folder == STANDARD_OUTPUT:
                raise InputError(f"{folder} cannot hold files. Give the name of a folder.")
            check_folder(folder)
        tables = table_files(self.tables).values() if self.tables else ()
        check_outputs(*self.files.values(), *tables, checked_later=[self.hubverse] if self.tasks else [])
        for kind, path in self.files.items():
            check_suffix(path, _SUFFIXES[kind])
        if not self.hubverse and (idle := self.given("target", "reference_date", "samples", "tasks")):
            raise InputError(f"{option(idle[0])} shapes a hub's file. Name that with {option('hubverse')}.")
        if self.title and not self.page:
            raise InputError(f"{option('title')} is the page's. Name that with {option('report')}.")

    def thresholds_for(self, forecast: Forecast) -> tuple[float, ...]:
        if self.threshold and np.isnan(forecast.capacity).all():
            raise InputError(
                f"A threshold is a percentage of capacity. Give {option('capacity')} a column or a number."
            )
        return self.levels.thresholds

    def alerts_of(self, forecast: Forecast) -> list[str]:
        return self.alert_rule.sites(forecast) if self.alert_rule else []


def write_outputs(issue: Issue, outputs: Outputs) -> Issue:
    """Return the issue with the notices of its files. What may be refused comes before anything is written."""
    files = outputs.files
    if outputs.by:
        hospitals(issue, outputs.by)
    if "hubverse" in files:
        hub = hub_file(issue.forecast, outputs.target, outputs.reference_date, outputs.samples, outputs.tasks)
        issue = replace(issue, forecast=issue.forecast.with_notices(*hub.notices))
        write_table(files["hubverse"], hub.table)
    forecast = issue.forecast
    if "out" in files:
        write_table(files["out"], forecast.to_frame())
    if "paths" in files:
        write_table(files["paths"], forecast.paths(_WRITTEN_PATHS))
    if "explain" in files:
        write_table(files["explain"], issue.explanation)
    if "excel" in files:
        write_excel(files["excel"], forecast, issue.thresholds, _further_sheets(issue))
    if "json" in files:
        write_text(files["json"], risk_json(forecast, outputs.levels, _alerts(issue, outputs.alert_rule)))
    if "summary" in files:
        from bayesbed.outputs.summary import summary

        write_text(files["summary"], summary(forecast, outputs.levels, _alerts(issue, outputs.alert_rule)))
    if outputs.tables:
        write_tables(issue, outputs.tables)
    pages = Pages(issue)
    if "report" in files:
        write_text(files["report"], pages.page(outputs.levels, outputs.title))
    if outputs.pages and outputs.by:
        notices = write_hospital_pages(pages, outputs.pages, outputs.by, outputs.levels, outputs.title)
        issue = replace(issue, forecast=forecast.with_notices(*notices)) if notices else issue
    return issue


def _alerts(issue: Issue, rule: AlertRule | None) -> Alerts:
    if rule is None:
        return Alerts(stale=issue.stale)
    return Alerts(issue.alerts, issue.new_alerts, rule.probability, rule.within, rule.when(issue.forecast), issue.stale)


def _further_sheets(issue: Issue) -> dict[str, pd.DataFrame]:
    why = issue.explanation.pivot_table("value", ["site", "date"], "part", "sum", sort=False)
    sheets = {"Why": why.reset_index(), "What changed": issue.changes}
    if issue.plan:
        sheets |= {"Plan": issue.plan.table, "Plan in all": issue.plan.summary, "Trade-off": issue.plan.curve}
    return sheets | {"Track record": issue.track_record, "Stated chances": issue.stated_chances}
