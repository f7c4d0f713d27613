"""A forecast as a workbook, and its risks as JSON."""

import json
from collections.abc import Sequence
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

_SHEET_ROWS = 1_048_575
_CHANCES = ("above", "full", "chance", "probability")  # columns, by how their names begin
_NOT_OCCUPANCY = ("horizon", "covered", "happened", "capacity_binds")


class Alerts(NamedTuple):
    sites: Sequence[str]
    new: Sequence[str]
    within: int | None  # periods
    stale: bool


def write_excel(
    path: Path, forecast: Forecast, track_record: pd.DataFrame, stated: pd.DataFrame, thresholds: Sequence[float]
) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    def cell(sheet: Any, name: str, value: Any) -> Any:
        if isinstance(value, str):
            text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", value))
            text.data_type, text.quotePrefix = "s", value.startswith(("=", "+", "-", "@"))  # never a formula
            return text
        if value is None or value is pd.NaT:
            return None
        if isinstance(value, pd.Timestamp):
            return value.date() if forecast.calendar.frequency.tick != "h" else value.to_pydatetime()
        number = WriteOnlyCell(sheet, None if pd.isna(value) else value)
        number.number_format = _number_format(name, value, forecast.unit)
        return number

    answers = by_period.chances(forecast, thresholds) | by_period.beds(forecast)
    columns = {name: values[forecast.scheduled] for name, values in answers.items()}
    sheets = {"Forecast": forecast.summary().assign(**columns), "Risk": forecast.risk(thresholds)}
    if forecast.hierarchy.groups:
        sheets["Spare beds"] = forecast.spare_beds()
    if forecast.scenario:
        sheets["Scenario"] = forecast.scenario.risk(thresholds)
        sheets["Assumptions"] = pd.DataFrame({"note": forecast.assumptions})
    if forecast.notices:
        sheets["Notices"] = pd.DataFrame(forecast.notices)[["severity", "site", "kind", "text"]]
    sheets["Track record"] = track_record.tail(_SHEET_ROWS)
    if len(stated):
        sheets["Stated chances"] = stated.tail(_SHEET_ROWS)
    if len(sheets["Forecast"]) > _SHEET_ROWS:
        raise InputError(f"This forecast has more rows than a sheet holds. Write it as CSV with {option('out')}.")
    book = Workbook(write_only=True)
    for title, table in sheets.items():
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "B2"
        header = [WriteOnlyCell(sheet, name) for name in table]
        for i, heading in enumerate(header):
            heading.font = Font(bold=True)
            sheet.column_dimensions[get_column_letter(i + 1)].width = (
                30 if heading.value in ("site", "note", "text") else 13
            )
        sheet.append(header)
        for row in table.itertuples(index=False):
            sheet.append([cell(sheet, name, value) for name, value in zip(table, row, strict=True)])
    with replacing(path) as draft:
        book.save(draft)


def _number_format(column: str, value: float, unit: str) -> str:
    if column.startswith(_CHANCES):
        return "0%"
    if unit == "beds" or column.startswith(_NOT_OCCUPANCY):
        return "General" if float(value).is_integer() else "0.0"
    return "0.0%" if unit == "fraction" else '0.0"%"'


def risk_json(forecast: Forecast, levels: Levels, alerts: Alerts) -> str:
    """docs/weekly-routine.md lists the fields. What is unknown is null."""
    label = forecast.calendar.label
    thresholds = levels.thresholds
    fields = {
        "origin": label(forecast.origin),
        "dates": [label(date) for date in forecast.dates],
        "unit": forecast.unit,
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
    if forecast.scenario:
        fields["scenario"] = {
            "assumptions": forecast.assumptions,
            "sites": _risk_records(forecast.scenario, thresholds),
        }
    return json.dumps(fields, indent=1, allow_nan=False)


def _risk_records(forecast: Forecast, thresholds: Sequence[float]) -> list[dict[str, Any]]:
    risk = forecast.risk(thresholds)
    risk = risk.assign(
        **{
            name: own.dt.strftime(forecast.calendar.frequency.date_format)
            for name, own in risk.select_dtypes("datetime").items()
        }
    )
    answers = by_period.chances(forecast, thresholds) | by_period.beds(forecast)
    answers["peak"] = forecast.demand.peak_periods()
    risk = risk.assign(**{f"{name}_by_period": list(values) for name, values in answers.items()})
    return json.loads(risk.to_json(orient="records", double_precision=4))
