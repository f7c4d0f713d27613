"""Labels of periods whose dates depend on the header or on a convention: numbered weeks and financial years."""

import datetime as dt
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
_US_WEEKS = re.compile(r"\b(mmwr|cdc|epi)")
_ENDING = re.compile(r"\bend(ing|ed)?\b")
_YEAR_AND_MONTH = re.compile(r"\S+ [A-Za-z]+|\d{4}-M\d+")


class Numbering(NamedTuple):
    """How weeks are numbered, and the month in which a financial year starts. None leaves it to the file."""

    weeks: str | None = None
    year_starts: int | None = None


class Resolved(NamedTuple):
    """The cells, with dates for the labels, and the conventions that some label needed."""

    cells: dict[int, Any]
    used: Numbering


def resolve(column: Column, cells: dict[int, Any], given: Numbering) -> Resolved:
    header = column.name
    cells = _with_period_letter(cells, header)
    spelt_out = years.spelt_out(column, cells, given.year_starts)
    cells = cells | spelt_out
    labels = {i: cell for i, cell in cells.items() if isinstance(cell, str)}
    starts = given.year_starts or FINANCIAL_YEAR_STARTS
    financial = {i: day for i, label in labels.items() if (day := financial_period(label.lower(), starts))}
    dated = cells | financial
    if JOINT in header and _ENDING.search(plain(header)):
        months = {i: moment(dated[i]) for i, label in labels.items() if _YEAR_AND_MONTH.fullmatch(label)}
        dated |= {i: pd.Timestamp(first) + pd.offsets.MonthEnd(0) for i, first in months.items() if first}
    numbered = {i: (int(match[1]), int(match[2])) for i, label in labels.items() if (match := _WEEK.fullmatch(label))}
    weeks = (given.weeks or _week_system(list(numbered.values()), header)) if numbered else None
    last_day = us_week if weeks == "us" else iso_week
    dated |= {i: last_day(*week) for i, week in numbered.items()}
    return Resolved(dated, Numbering(weeks, starts if financial or spelt_out else None))


def notes_on(used: Numbering) -> list[str]:
    notes = []
    if used.weeks == "us":
        notes.append("US epidemiological weeks, dated their Saturdays (--weeks iso for ISO weeks)")
    if used.year_starts:
        notes.append(f"financial years start in {dt.date(2000, used.year_starts, 1):%B} (--year-starts can move that)")
    return notes


def _with_period_letter(cells: dict[int, Any], header: str) -> dict[int, Any]:
    """2024-01 and 202401 are the first week, quarter or month, as the header says."""
    words = plain(header).split()
    letters = [key for key, name in _NUMBERED.items() if any(re.fullmatch(name, word) for word in words)]
    if len(letters) != 1:
        return cells
    numbered = {i: match for i, cell in cells.items() if (match := _YEAR_AND_NUMBER.fullmatch(as_text(cell)))}
    return cells | {i: f"{match[1]}-{letters[0]}{int(match[2])}" for i, match in numbered.items()}


def _week_system(weeks: list[tuple[int, int]], header: str) -> str:
    """The two systems give a 53rd week to different years. Without one, the header decides."""
    if any(us_week(*week) and not iso_week(*week) for week in weeks):
        return "us"
    if any(iso_week(*week) and not us_week(*week) for week in weeks):
        return "iso"
    return "us" if _US_WEEKS.search(plain(header)) else "iso"
