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
            return value.date() if forecast.calendar.frequency.tick != "h" else value.to_pydatetime()
        number = WriteOnlyCell(sheet, None if pd.isna(value) else value)
        plain = "0.000" if forecast.unit == "fraction" else "General" if float(value).is_integer() else "0.0"
        number.number_format = "0%" if name.startswith("above") else plain
        return number

    chances = {f"above_{limit:g}": forecast.chance_by_period(limit)[forecast.scheduled] for limit in thresholds}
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
    label = forecast.calendar.label
    risk = forecast.risk(thresholds).assign(peak_date=lambda table: table["peak_date"].map(label))
    sites = json.loads(risk.to_json(orient="records", double_precision=4))
    for threshold in thresholds:
        for site, chances in zip(sites, forecast.chance_by_period(threshold), strict=True):
            site[f"above_{threshold:g}_by_period"] = [None if pd.isna(chance) else chance for chance in chances]
    heading = {"origin": label(forecast.origin), "dates": [label(date) for date in forecast.dates]}
    facts = {"unit": forecast.unit, "simulated": forecast.simulated, "thresholds": list(thresholds)}
    return json.dumps(
        heading | facts | {"alerts": list(alerts), "not_reporting": forecast.not_reporting, "sites": sites},
        indent=1,
        allow_nan=False,
    )
