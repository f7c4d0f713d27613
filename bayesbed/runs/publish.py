"""The files that are written from an issued forecast."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from bayesbed.core.errors import InputError
from bayesbed.core.files import TABLE_SUFFIXES, check_outputs, check_suffix, write_table, write_text
from bayesbed.core.options import option
from bayesbed.core.request import Request, Several
from bayesbed.outputs import exports
from bayesbed.results.forecast import MOST_PATHS, Forecast
from bayesbed.results.hubs import hub_file
from bayesbed.results.risk import percentages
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
    threshold: Several[float] = ()
    alert: float | None = None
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

    def check(self) -> None:
        """Before any work is done."""
        percentages(self.threshold)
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
        return percentages(self.threshold)

    def alerts_of(self, forecast: Forecast) -> list[str]:
        return [] if self.alert is None else forecast.alerts(percentages(self.threshold)[-1], self.alert)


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
        write_text(files["json"], exports.risk_json(forecast, issue.thresholds, issue.alerts, issue.stale))
    if "report" in files:
        write_report(issue, files["report"], title=outputs.title)
    return issue
