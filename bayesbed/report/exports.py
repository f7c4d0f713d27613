"""A forecast as a workbook, and its risks as JSON."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bayesbed.core.errors import InputError
from bayesbed.core.files import replacing
from bayesbed.core.forecast import Forecast

_SHEET_ROWS = 1_048_575


def write_excel(path: Path, forecast: Forecast, track_record: pd.DataFrame, thresholds: Sequence[float]) -> None:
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
        if isinstance(value, pd.Timestamp):
            return value.date()
        number = WriteOnlyCell(sheet, None if pd.isna(value) else value)
        plain = "0.000" if forecast.unit == "fraction" else "General" if float(value).is_integer() else "0.0"
        number.number_format = "0%" if name.startswith("above") else plain
        return number

    by_period = forecast.risk_by_period(thresholds)["probability"].to_numpy().reshape(-1, len(thresholds))
    chances = {f"above_{threshold:g}": column for threshold, column in zip(thresholds, by_period.T, strict=True)}
    sheets = {"Forecast": forecast.summary().assign(**chances), "Risk": forecast.risk(thresholds)}
    sheets["Track record"] = track_record.tail(_SHEET_ROWS)
    if len(sheets["Forecast"]) > _SHEET_ROWS:
        raise InputError("This forecast has more rows than a sheet holds. Write it as CSV with --out.")
    book = Workbook(write_only=True)
    for title, table in sheets.items():
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "B2"
        header = [WriteOnlyCell(sheet, name) for name in table]
        for i, heading in enumerate(header):
            heading.font = Font(bold=True)
            sheet.column_dimensions[get_column_letter(i + 1)].width = 30 if heading.value in ("site", "note") else 13
        sheet.append(header)
        for row in table.itertuples(index=False):
            sheet.append([cell(sheet, name, value) for name, value in zip(table, row, strict=True)])
    with replacing(path) as draft:
        book.save(draft)


def risk_json(forecast: Forecast, thresholds: Sequence[float], alerts: Sequence[str]) -> str:
    """docs/weekly-routine.md lists the fields. What is unknown is null."""
    risk = forecast.risk(thresholds).assign(peak_date=lambda table: table["peak_date"].dt.strftime("%Y-%m-%d"))
    sites = json.loads(risk.to_json(orient="records", double_precision=4))
    by_period = forecast.risk_by_period(thresholds)["probability"].to_numpy().reshape(len(sites), -1, len(thresholds))
    for site, chances in zip(sites, by_period, strict=True):
        for threshold, column in zip(thresholds, chances.T, strict=True):
            site[f"above_{threshold:g}_by_period"] = [None if pd.isna(chance) else chance for chance in column]
    heading = {"origin": str(forecast.origin.date()), "dates": [str(date) for date in forecast.dates.date]}
    facts = {"unit": forecast.unit, "simulated": forecast.simulated, "thresholds": list(thresholds)}
    return json.dumps(heading | facts | {"alerts": list(alerts), "sites": sites}, indent=1, allow_nan=False)
