"""A year written as one number beside a month, quarter or week, which need not be the year that they lie in."""

import re
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesbed.core.calendar import DAYS_A_WEEK
from bayesbed.core.errors import InputError
from bayesbed.core.options import option
from bayesbed.reading.cells.column import Column
from bayesbed.reading.cells.moments import moment
from bayesbed.reading.description import JOINT
from bayesbed.reading.sources.header import plain

_FINANCIAL = re.compile(r"\b(financial|fiscal|fy)\b")
_QUARTER = re.compile(r"(\d{4})[-/ ]?(q(?:uarter ?)?[1-4])", re.IGNORECASE)
_WEEK = re.compile(r"\d{4}[- ](k?w|week ?)\d\d?", re.IGNORECASE)
_MONTH = re.compile(r"\d{4}(?: (?P<name>[a-z]+)|(?: |-m)\d\d?)(?: \d\d?)?", re.IGNORECASE)
_NAMED_BY_ITS_END = 7  # from July on, a year is named for the one that it ends in; earlier, countries differ
_ONE_WEEK = pd.Timedelta(days=DAYS_A_WEEK)
_FIRST_TO_LAST_WEEK = (51, 52)  # weeks between them, in a year of 52 or 53
_SPELL_IT_OUT = "Write each year like 2021-22, beside the month's name or the quarter"


class _Month(NamedTuple):
    cell: int
    year: int
    month: int
    named: bool


def spelt_out(column: Column, cells: dict[int, Any], starts: int | None) -> dict[int, str]:
    """New labels for the cells that lie in a financial year such as 2022, which begins in the month `starts`."""
    financial = bool(_FINANCIAL.search(plain(column.name)))
    if starts == 1 or not (financial or JOINT in column.name):
        return {}
    labels = {i: cell for i, cell in cells.items() if isinstance(cell, str)}
    quarters = {i: match for i, label in labels.items() if (match := _QUARTER.fullmatch(label))}
    if quarters and (financial or starts):
        _clear_start(column, next(iter(quarters)), starts)
        return {i: f"{int(match[1]) - 1}-{match[1]} {match[2]}" for i, match in quarters.items()}
    if financial and (weeks := [i for i, label in labels.items() if _WEEK.fullmatch(label)]):
        raise InputError(f"{column.locate(weeks[0])} is a week of a financial year. Give each week's date instead.")
    return _months_spelt_out(column, labels, financial, starts)


def _months_spelt_out(column: Column, labels: dict[int, str], financial: bool, starts: int | None) -> dict[int, str]:
    """The rows' order shows whether the year changes between December and January."""
    matches = {i: match for i, label in labels.items() if (match := _MONTH.fullmatch(label))}
    months = [
        _Month(i, day.year, day.month, bool(match["name"])) for i, match in matches.items() if (day := moment(match[0]))
    ]
    turns = [(first, then) for first, then in pairwise(months) if (first.month, then.month) == (12, 1)]
    rows = np.bincount(column.codes)  # a January with fewer rows may be where another site begins
    within = [then for first, then in turns if first.year == then.year and rows[then.cell] >= rows[first.cell]]
    if within and not financial:
        raise InputError(
            f"{column.locate(within[0].cell)} follows the December of the same year. If the years are financial, "
            "call their column Fiscal Year; if not, correct the year."
        )
    calendar_years = not within and any(then.named and then.year == first.year + 1 for first, then in turns)
    if not (financial and months) or calendar_years:
        return {}
    starts = _clear_start(column, months[0].cell, starts)
    if not (within or months[0].named):
        raise InputError(f"{column.locate(months[0].cell)} may count months from the year's start. {_SPELL_IT_OUT}.")
    return {cell: f"{year - (month >= starts)}{labels[cell][4:]}" for cell, year, month, _ in months}


def _clear_start(column: Column, cell: int, starts: int | None) -> int:
    if starts is None:
        raise InputError(
            f"{column.locate(cell)} is in a financial year. Give its first month, as in {option('year_starts', 10)}, "
            f"or {option('year_starts', 1)} for calendar years."
        )
    if starts < _NAMED_BY_ITS_END:
        raise InputError(f"{column.locate(cell)} may name the year in which it starts or ends. {_SPELL_IT_OUT}.")
    return starts


def across_new_year(tidy: pd.DataFrame) -> pd.Series:
    """The weeks' dates, where a calendar year stood beside the week that spans New Year.

    Monday 30 December 2024 is in week 1, so a spreadsheet writes 2024 52, 2024 1, 2025 2.
    """
    dates = tidy["date"]
    since, until = _weeks_to_neighbours(dates, tidy["site"])
    year_late = (-until).isin(_FIRST_TO_LAST_WEEK) & (since >= min(_FIRST_TO_LAST_WEEK))
    dates = dates.mask(year_late, dates + (until - 1) * _ONE_WEEK)
    since, until = _weeks_to_neighbours(dates, tidy["site"])
    year_early = (-since).isin(_FIRST_TO_LAST_WEEK) & ~(until < min(_FIRST_TO_LAST_WEEK)) & (dates.dt.month == 1)
    dates = dates.mask(year_early, dates + (1 - since) * _ONE_WEEK)
    return dates.astype(tidy["date"].dtype)


def _weeks_to_neighbours(dates: pd.Series, sites: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Since the site's row before and until its row after, reading upward if the latest is at the top."""
    by_site = dates.groupby(sites, observed=True)
    from_above = by_site.diff() / _ONE_WEEK
    to_below = -by_site.diff(-1) / _ONE_WEEK
    latest_first = (from_above == -1).sum() > (from_above == 1).sum()
    return (-to_below, -from_above) if latest_first else (from_above, to_below)
