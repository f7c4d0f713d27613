"""A forecast as a workbook, and its risks as JSON."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from bayesbed.core.errors import InputError
from bayesbed.core.files import replacing
from bayesbed.core.options import option
from bayesbed.outputs import by_period
from bayesbed.outputs.levels import Levels
from bayesbed.results.forecast import Forecast
from bayesbed.results.risk import FULL

_SHEET_ROWS = 1_048_575
_CHANCES = ("above", "full", "chance", "probability")  # columns, by how their names begin
_NOT_OCCUPANCY = ("horizon", "covered", "happened", "capacity_binds")
_WIDE = ("site", "note", "text", "question", "columns")
_KEY = (
    ("Will it be full?", "full, above_N", "Chances, given how the site's beds usually open and close."),
    ("How many beds must be open?", "beds_needed", "The beds that every patient who wants one has, 19 times in 20."),
    ("How many beds must be open?", "beds_to_open", "Those beyond capacity, which is today's beds or the stated ones."),
)


class Alerts(NamedTuple):
    sites: Sequence[str] = ()
    new: Sequence[str] = ()
    probability: float | None = None  # None if no alert was asked for
    within: int | None = None  # periods
    when: str = ""  # those periods, in words
    stale: bool = False


def write_excel(
    path: Path, forecast: Forecast, thresholds: Sequence[float], further: Mapping[str, pd.DataFrame]
) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    def cell(sheet: Any, name: str, value: Any, unit: str) -> Any:
        if isinstance(value, str):
            text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", value))
            text.data_type, text.quotePrefix = "s", value.startswith(("=", "+", "-", "@"))  # never a formula
            return text
        if value is None or value is pd.NaT:
            return None
        if isinstance(value, pd.Timestamp):
            return value.date() if forecast.calendar.frequency.tick != "h" else value.to_pydatetime()
        number = WriteOnlyCell(sheet, None if pd.isna(value) else value)
        number.number_format = _number_format(name, value, unit)
        return number

    sheets = _sheets(forecast, thresholds)
    sheets |= {name: table.tail(_SHEET_ROWS) for name, table in further.items() if len(table) or name == "Track record"}
    sheets["Key"] = pd.DataFrame(_KEY, columns=["question", "columns", "text"])
    if len(sheets["Forecast"]) > _SHEET_ROWS:
        raise InputError(f"This forecast has more rows than a sheet holds. Write it as CSV with {option('out')}.")
    book = Workbook(write_only=True)
    for title, table in sheets.items():
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "B2"
        header = [WriteOnlyCell(sheet, name) for name in table]
        for i, heading in enumerate(header):
            heading.font = Font(bold=True)
            sheet.column_dimensions[get_column_letter(i + 1)].width = 30 if heading.value in _WIDE else 13
        sheet.append(header)
        for row in table.itertuples(index=False):
            unit = "fraction" if getattr(row, "figure", None) == FULL else forecast.unit  # a change in a chance
            sheet.append([cell(sheet, name, value, unit) for name, value in zip(table, row, strict=True)])
    with replacing(path) as draft:
        book.save(draft)


def _sheets(forecast: Forecast, thresholds: Sequence[float]) -> dict[str, pd.DataFrame]:
    answers = by_period.chances(forecast, thresholds) | by_period.beds(forecast)
    columns = {name: values[forecast.scheduled] for name, values in answers.items()}
    sheets = {"Forecast": forecast.summary().assign(**columns), "Risk": forecast.risk(thresholds)}
    if forecast.hierarchy.groups:
        sheets["Spare beds"] = forecast.spare_beds()
    if forecast.scenarios:
        risks = (scenario.risk(thresholds).assign(scenario=name) for name, scenario in forecast.scenarios.items())
        sheets["Scenario"] = pd.concat(risks)
        sheets["Assumptions"] = pd.DataFrame({"note": forecast.assumptions})
    if forecast.notices:
        sheets["Notices"] = pd.DataFrame(forecast.notices)[["severity", "site", "kind", "text"]]
    return sheets


def _number_format(column: str, value: float, unit: str) -> str:
    if column.startswith(_CHANCES):
        return "0%"
    if unit == "beds" or column.startswith(_NOT_OCCUPANCY):
        return "General" if float(value).is_integer() else "0.0"
    return "0.0%" if unit == "fraction" else '0.0"%"'


def risk_json(forecast: Forecast, levels: Levels, alerts: Alerts) -> str:
    """docs/outputs.md lists the fields. What is unknown is null."""
    label = forecast.calendar.label
    thresholds = levels.thresholds
    fields = {
        "origin": label(forecast.origin),
        "dates": [label(date) for date in forecast.dates],
        "unit": "sums" if forecast.is_summed else forecast.unit,
        "simulated": forecast.simulated,
        "thresholds": list(thresholds),
        "when": forecast.when,
        "tested_horizon": forecast.tested,
        "levels": {name: percent for percent, name in levels.names.items()},
        "headline": levels.event,
        "alerts": list(alerts.sites),
        "new_alerts": list(alerts.new),
        "alert_within": alerts.within,
        "stale": alerts.stale,
        "notices": [asdict(notice) for notice in forecast.notices],
        "not_reporting": forecast.not_reporting,
        "groups": dict(forecast.hierarchy.groups),
        "sites": _risk_records(forecast, thresholds),
    }
    scenarios = {
        name: {"assumptions": scenario.assumptions, "sites": _risk_records(scenario, thresholds)}
        for name, scenario in forecast.scenarios.items()
    }
    if scenarios:
        fields |= {"scenario": next(iter(scenarios.values())), "scenarios": scenarios}
    return json.dumps(fields, indent=1, allow_nan=False)


def _risk_records(forecast: Forecast, thresholds: Sequence[float]) -> list[dict[str, Any]]:
    risk = forecast.risk(thresholds)
    risk = risk.assign(
        **{
            name: dates.dt.strftime(forecast.calendar.frequency.date_format)
            for name, dates in risk.select_dtypes("datetime").items()
        }
    )
    answers = by_period.chances(forecast, thresholds) | by_period.beds(forecast)
    answers["peak"] = forecast.demand.peak_periods()
    risk = risk.assign(**{f"{name}_by_period": list(values) for name, values in answers.items()})
    return json.loads(risk.to_json(orient="records", double_precision=4))
