"""How dates, times and numbers are written. Each is settled for the whole table, never row by row."""

import datetime as dt
import re

import numpy as np
from jaxtyping import Int
from numpy import ndarray

from bayesbed.core.options import option
from bayesbed.reading.apply.layout import Layout, time_column
from bayesbed.reading.cells import clocks, dates, numbers, periods
from bayesbed.reading.cells.column import Column, as_text
from bayesbed.reading.cells.moments import FINANCIAL_YEAR_STARTS, financial_period, iso_week, us_week
from bayesbed.reading.description import JOINT, equation
from bayesbed.reading.propose.proposal import Proposal
from bayesbed.reading.sources.header import plain
from bayesbed.reading.sources.table import Table

_TIME_WORDS = r"\b(hour|hr|tm|uhrzeit|zeit|heure|hora)\b|time\b"
_RUN_OF_DATES = 40  # more than a month, so that the days are seen to roll over
_EVEN_DATES = 12  # gaps enough to show a rhythm: a year of months
_EVEN_SPREAD = 2.2  # the longest gap over the shortest, with one report missed


def propose(layout: Layout, separator: str | None, proposal: Proposal) -> None:
    propose_date_order([layout.date], proposal)
    _propose_periods(layout.date, proposal)
    _propose_decimal([layout.value, *layout.extras.values()], separator, proposal)


def propose_time(table: Table, date: int, proposal: Proposal) -> None:
    """The column that gives a date column's times: one named to match it, or else the next, if it is like 14:30."""
    if time_column(table, proposal.description, date) is not None:
        return

    def stem(j: int) -> list[str]:
        """'Admit time' and 'admission date' have the same."""
        bare = re.sub(rf"{_TIME_WORDS}|\b(dt|day|datum|of|on|at)\b|date\b", "", table.plain_names[j])
        return [word[:3] for word in bare.split()]

    def holds_clocks(j: int) -> bool:
        sample = table.sample(j)
        return 2 * sum(clocks.clock(cell, table.names[j]) is not None for cell in sample) > len(sample)

    timed = [j for j, name in enumerate(table.plain_names) if j != date and re.search(_TIME_WORDS, name)]
    named = [j for j in timed if stem(j) == stem(date) or (not stem(j) and j == date + 1)]
    following = range(len(table.header))[date + 1 : date + 2]
    beside = [j for j in following if any(re.search(r"\d:\d", as_text(cell)) for cell in table.sample(j))]
    if (found := next(filter(holds_clocks, named + beside), None)) is not None:
        entry = equation(table.names[date], [table.names[found]])
        proposal.guess("time", entry, "It holds times of day, and stands beside the dates or is named like them.")


def propose_date_order(columns: list[Column], proposal: Proposal) -> None:
    if proposal.description.date_order:
        return
    orders = dates.possible_orders(columns)
    year_first = _gaps(orders.pop("ymd", []))
    even = [order for order, days in orders.items() if _are_even(_gaps(days))]
    if len(year_first) >= _RUN_OF_DATES and year_first.max() <= 14:
        proposal.guess("date_order", "ymd", "With the year first, the dates run on day by day or week by week.")
    elif len(orders) == 1:
        proposal.guess("date_order", next(iter(orders)), "Some of the dates can be read in no other way.")
    elif orders.get("dmy") == orders.get("mdy"):
        return
    elif len(even) == 1:
        proposal.guess("date_order", even[0], "Only this order spaces the dates evenly.")
    else:
        proposal.ask(dates.unclear_order(columns[0]), date_order="dmy")


def _gaps(days: list[dt.datetime]) -> Int[ndarray, " gap"]:
    return np.diff(np.unique(np.array([day.toordinal() for day in days], int)))


def _are_even(gaps: Int[ndarray, " gap"]) -> bool:
    return len(gaps) >= _EVEN_DATES and bool(gaps.max() <= _EVEN_SPREAD * gaps.min())


def _propose_periods(column: Column, proposal: Proposal) -> None:
    """The two systems of weeks give a 53rd week to different years. Without one, the header decides."""
    cells = periods.with_period_letter(dates.written(column), column.name)
    weeks = periods.numbered_weeks(cells).values()
    if not weeks:
        proposal.refuse_given("weeks", "no date is a numbered week")
    elif proposal.description.weeks is None:
        only_us = any(us_week(*week) and not iso_week(*week) for week in weeks)
        only_iso = any(iso_week(*week) and not us_week(*week) for week in weeks)
        if proposal.known:
            proposal.take("weeks", "iso")
        elif only_us or only_iso:
            proposal.guess("weeks", "us" if only_us else "iso", "Only this system has the 53rd week that is here.")
        elif re.search(r"\b(mmwr|cdc|epi)", plain(column.name)):
            proposal.guess("weeks", "us", "The header names US epidemiological weeks, which end on Saturdays.")
        else:
            proposal.guess("weeks", "iso", "Nothing marks them as US weeks.")
    has_two_years = any(financial_period(cell.lower()) for cell in cells.values() if isinstance(cell, str))
    if not (has_two_years or JOINT in column.name or re.search(r"financial|fiscal|fy", plain(column.name))):
        proposal.refuse_given("year_starts", "no date is in a financial year")
    elif has_two_years and proposal.description.year_starts is None:
        proposal.guess("year_starts", FINANCIAL_YEAR_STARTS, "Most years written like 2020-21 start in April.")


def _propose_decimal(columns: list[Column], separator: str | None, proposal: Proposal) -> None:
    if proposal.description.decimal:
        return
    unclear: dict[Column, list[int]] = {}
    for column in columns:
        for i, cell in enumerate(column.distinct):
            if len(marks := numbers.possible_marks(cell)) == 1:
                proposal.guess("decimal", marks[0], "Some of the numbers can be read in no other way.")
                return
            if marks:
                unclear.setdefault(column, []).append(i)
    for column, marked in unclear.items():  # every mark is followed by three digits
        smallest = min((column.distinct[i] for i in marked), key=_digits)
        unmarked = [_digits(cell) for cell in column.distinct if isinstance(cell, str) and cell.isdecimal()]
        if max(unmarked, default=0) >= 500 and _digits(smallest) < 2000:
            reason = "Numbers like 998 beside 1.004 show which mark separates thousands."
            proposal.guess("decimal", "," if "." in smallest else ".", reason)
            return
    if unclear and separator == ",":
        proposal.guess("decimal", ".", "Commas separate the columns.")
    elif unclear:
        column, marked = next(iter(unclear.items()))
        text = f"{column.locate(marked[0])} could have three decimals or a thousands separator."
        proposal.ask(
            f"{text} Name the decimal mark with {option('decimal')}.", decimal="," if separator == ";" else "."
        )


def _digits(text: str) -> int:
    return int(re.sub(r"\D", "", text))
