"""The files that are written from an issued forecast."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from bayesbed.core.errors import InputError
from bayesbed.core.files import TABLE_SUFFIXES, check_outputs, check_suffix, write_table, write_text
from bayesbed.core.options import option
from bayesbed.core.request import Request
from bayesbed.outputs import exports
from bayesbed.outputs.levels import GivenLevels, Levels
from bayesbed.results.forecast import MOST_PATHS, Forecast
from bayesbed.results.hubs import hub_file
from bayesbed.runs.alerts import AlertRule
from bayesbed.runs.issue import Issue
from bayesbed.runs.page import PAGE_SUFFIXES, write_report

_WRITTEN_PATHS = 500
_SUFFIXES = {
    "out": TABLE_SUFFIXES,
    "paths": TABLE_SUFFIXES,
    "hubverse": TABLE_SUFFIXES,
    "excel": (".xlsx",),
    "json": (".json", ""),
    "report": PAGE_SUFFIXES,
}
_KIND_BY_SUFFIX = {".xlsx": "excel", ".html": "report", ".json": "json"}  # for a file that is given as `out`


class Outputs(Request):
    """The files to write, and what shapes them. docs/weekly-routine.md explains each."""

    out: Path | None = None
    excel: Path | None = None
    paths: Path | None = None
    hubverse: Path | None = None
    json_file: Annotated[Path | None, Field(alias="json")] = None
    report: Path | None = None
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
        files = {kind: path for kind, path in (named | {"report": self.report}).items() if path}
        if self.out:
            kind = _KIND_BY_SUFFIX.get(self.out.suffix.lower(), "out")
            files["out" if kind in files else kind] = self.out
        return files

    @property
    def page(self) -> Path | None:
        return self.files.get("report")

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
        check_outputs(*self.files.values(), checked_later=[self.hubverse] if self.tasks else [])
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
    """Return the issue with the notices of its hub file. That may be refused, so it comes before any other."""
    files = outputs.files
    if "hubverse" in files:
        hub = hub_file(issue.forecast, outputs.target, outputs.reference_date, outputs.samples, outputs.tasks)
        issue = replace(issue, forecast=issue.forecast.with_notices(*hub.notices))
        write_table(files["hubverse"], hub.table)
    forecast = issue.forecast
    if "out" in files:
        write_table(files["out"], forecast.to_frame())
    if "paths" in files:
        write_table(files["paths"], forecast.paths(_WRITTEN_PATHS))
    if "excel" in files:
        exports.write_excel(files["excel"], forecast, issue.track_record, issue.stated_chances, issue.thresholds)
    if "json" in files:
        alerts = exports.Alerts(issue.alerts, issue.new_alerts, outputs.alert_within, issue.stale)
        write_text(files["json"], exports.risk_json(forecast, outputs.levels, alerts))
    if "report" in files:
        write_report(issue, files["report"], title=outputs.title)
    return issue
