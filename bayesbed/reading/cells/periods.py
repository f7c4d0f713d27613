"""Labels of periods whose dates depend on the header or on a convention: numbered weeks and financial years."""

import re
from typing import Any, NamedTuple

import pandas as pd

from bayesbed.reading.cells import years
from bayesbed.reading.cells.column import Column, as_text
from bayesbed.reading.cells.moments import FINANCIAL_YEAR_STARTS, financial_period, iso_week, moment, us_week
from bayesbed.reading.description import JOINT
from bayesbed.reading.sources.header import plain

_YEAR_AND_NUMBER = re.compile(r"((?:19|20)\d\d(?:[-/]\d{2,4}(?= ))?)[-/ ]?(\d\d?)")
_NUMBERED = {"W": r"(year|iso|epi|mmwr)?(week|wk)s?|kw|woche", "Q": r"(year)?(quarter|qtr)", "M": r"(year)?month|monat"}
_WEEK = re.compile(r"(\d{4})[-/ ]?(?:k?w|week ?)(\d\d?)", re.IGNORECASE | re.ASCII)


class Numbering(NamedTuple):
    """How weeks are numbered, and the month in which a financial year starts. By default, ISO and April."""

    weeks: str | None = None
    year_starts: int | None = None


def resolve(column: Column, cells: dict[int, Any], numbering: Numbering) -> dict[int, Any]:
    """The cells, with dates for the labels. A week that does not exist is None."""
    cells = with_period_letter(cells, column.name)
    cells |= years.spelt_out(column, cells, numbering.year_starts)
    labels = {i: cell for i, cell in cells.items() if isinstance(cell, str)}
    starts = numbering.year_starts or FINANCIAL_YEAR_STARTS
    dated = cells | {i: day for i, label in labels.items() if (day := financial_period(label.lower(), starts))}
    if JOINT in column.name and re.search(r"\bend(ing|ed)?\b", plain(column.name)):
        months = {
            i: moment(dated[i]) for i, label in labels.items() if re.fullmatch(r"\S+ [A-Za-z]+|\d{4}-M\d+", label)
        }
        dated |= {i: pd.Timestamp(first) + pd.offsets.MonthEnd(0) for i, first in months.items() if first}
    last_day = us_week if numbering.weeks == "us" else iso_week
    return dated | {i: last_day(*week) for i, week in numbered_weeks(labels).items()}


def numbered_weeks(cells: dict[int, Any]) -> dict[int, tuple[int, int]]:
    """The year and the week of each cell like 2024-W05."""
    matches = {i: _WEEK.fullmatch(cell) for i, cell in cells.items() if isinstance(cell, str)}
    return {i: (int(match[1]), int(match[2])) for i, match in matches.items() if match}


def with_period_letter(cells: dict[int, Any], header: str) -> dict[int, Any]:
    """2024-01 and 202401 are the first week, quarter or month, as the header says."""
    words = plain(header).split()
    letters = [key for key, name in _NUMBERED.items() if any(re.fullmatch(name, word) for word in words)]
    if len(letters) != 1:
        return dict(cells)
    numbered = {i: match for i, cell in cells.items() if (match := _YEAR_AND_NUMBER.fullmatch(as_text(cell)))}
    return cells | {i: f"{match[1]}-{letters[0]}{int(match[2])}" for i, match in numbered.items()}
