"""A column of dates. Day and month are settled for the whole column, never row by row."""

import datetime as dt
import re
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
from jaxtyping import Int, Shaped
from numpy import ndarray

from bayesbed.core.errors import InputError
from bayesbed.reading.cells import EPOCH_1900, Column, as_text
from bayesbed.reading.header import plain
from bayesbed.reading.moments import moment, serial, swappable
from bayesbed.reading.numbers import is_missing

type Moments = dict[int, Any]  # for each distinct cell, its datetime or None

_LIKELY_YEARS = range(1900, 2201)
_YEAR_AND_NUMBER = re.compile(r"((?:19|20)\d\d)[-/ ]?(\d\d?)")
_NUMBERED_PERIODS = {"W": r"(year|iso|epi)?(week|wk)s?|kw|woche", "Q": r"(year)?(quarter|qtr)", "M": r"(year)?month"}
_EVEN_DATES = 12  # gaps enough to show a rhythm: a year of months
_EVEN_SPREAD = 2.2  # the longest gap over the shortest, with one report missed
_RUN_OF_DATES = 40  # more than a month, so that the days are seen to roll over
_RUN_GAP_DAYS = 14


class Dates(NamedTuple):
    values: Shaped[ndarray, " row"]  # datetime64[s] on the local clock, NaT where blank
    order: str | None  # "dmy", "mdy" or "ymd", if the column needed one
    utc: bool  # stamped in UTC, and left so


def parse(
    column: Column, order: str | None = None, timezone: str | None = None, epoch: dt.datetime = EPOCH_1900
) -> Dates:
    """`order` settles a column that could be read both ways.

    Times keep the clock that they were written in, unless they carry a zone and `timezone` names another.
    """
    column.refuse_uncalculated()
    cells = {i: cell for i, cell in enumerate(column.distinct) if not is_missing(cell)}
    moments, order = _in_one_order(column, _with_period_letter(cells, column.name), order, epoch)
    _refuse_missing_year(column, cells, moments)
    local = zone(timezone)
    values = [None] * len(column.distinct)
    for i, found in moments.items():
        if found.year not in _LIKELY_YEARS:
            raise InputError(f"{column.locate(i)} has an unlikely year. Correct it.")
        values[i] = (found.astimezone(local) if local and found.tzinfo else found).replace(tzinfo=None)
    utc = not local and all(found.utcoffset() == dt.timedelta(0) for found in moments.values())
    return Dates(column.spread(pd.DatetimeIndex(values).as_unit("s")), order, utc)


def zone(name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"--timezone {name!r} is not known. Give a name such as Europe/London.") from None


def _with_period_letter(cells: dict[int, Any], header: str) -> dict[int, Any]:
    """2024-01 and 202401 are the first week, quarter or month, as the header says."""
    words = plain(header).split()
    letters = [key for key, name in _NUMBERED_PERIODS.items() if any(re.fullmatch(name, word) for word in words)]
    if len(letters) != 1:
        return cells
    numbered = {i: match for i, cell in cells.items() if (match := _YEAR_AND_NUMBER.fullmatch(as_text(cell)))}
    return cells | {i: f"{match[1]}-{letters[0]}{int(match[2])}" for i, match in numbered.items()}


def _in_one_order(
    column: Column, cells: dict[int, Any], order: str | None, epoch: dt.datetime
) -> tuple[Moments, str | None]:
    """Every cell's moment, and the order of day and month if it mattered."""
    day_first = {i: moment(cell) or serial(cell, epoch) for i, cell in cells.items()}
    month_first = {i: moment(cell, "mdy") for i, cell in cells.items() if swappable(cell)}
    if month_first:
        year_first = {i: moment(cell, "ymd") for i, cell in cells.items()}
        if None not in year_first.values() and (order == "ymd" or _runs_on(year_first)):
            return year_first, "ymd"
    readings = {"dmy": day_first, "mdy": day_first | month_first}
    failures = {name: [i for i, found in reading.items() if found is None] for name, reading in readings.items()}
    possible = [name for name, failed in failures.items() if not failed]
    if not possible:
        raise _unreadable(column, failures)
    if readings["dmy"] == readings["mdy"]:
        return day_first, None
    if len(possible) == 1:
        order = possible[0]
    elif order is None or order not in readings:
        order = _likelier(column, readings)
    return readings[order], order


def _unreadable(column: Column, failures: dict[str, list[int]]) -> InputError:
    hopeless = sorted(set(failures["dmy"]) & set(failures["mdy"]))
    if hopeless:
        return InputError(f"{column.locate(hopeless[0])} is not a date. Write it like 2024-03-31.")
    return InputError(
        f"{column.locate(failures['dmy'][0])} has the month first, but {column.locate(failures['mdy'][0])} has "
        "the day first. Use one order throughout."
    )


def _gaps(moments: Moments) -> Int[ndarray, " gap"]:
    return np.diff(np.unique(np.array([found.toordinal() for found in moments.values()], int)))


def _runs_on(moments: Moments) -> bool:
    """24/03/31 is read as year, month, day only if that makes the dates run on, day by day or week by week."""
    gaps = _gaps(moments)
    return len(gaps) >= _RUN_OF_DATES and bool(gaps.max() <= _RUN_GAP_DAYS)


def _even(moments: Moments) -> bool:
    gaps = _gaps(moments)
    return len(gaps) >= _EVEN_DATES and bool(gaps.max() <= _EVEN_SPREAD * gaps.min())


def _likelier(column: Column, readings: dict[str, Moments]) -> str:
    """The one order that gives evenly spaced dates, as the first of each month does over several years."""
    fitting = [name for name, reading in readings.items() if _even(reading)]
    if len(fitting) == 1:
        return fitting[0]
    unclear = next(i for i, found in readings["dmy"].items() if found != readings["mdy"][i])
    raise InputError(
        f"{column.locate(unclear)} could have the day or the month first, and no other date settles it. "
        "Which is it? Add --date-order dmy or --date-order mdy."
    )


def _refuse_missing_year(column: Column, cells: dict[int, Any], found: Moments) -> None:
    """Jan-21 is a month. But Jan-01, Jan-08, Jan-15 are days whose year was lost."""
    short = [i for i, cell in cells.items() if isinstance(cell, str) and re.fullmatch(r"[A-Za-z]+\W*\d\d", cell)]
    if len(short) >= 3 and np.mean(np.diff([found[i].month for i in short]) == 0) > 0.5:
        raise InputError(f"{column.locate(short[0])} seems to be a day without a year. Export the dates in full.")


def option(value: Any, flag: str) -> pd.Timestamp:
    """A date given as an option. It may not depend on the order of day and month."""
    found = {moment(value, order) for order in ("dmy", "mdy")} - {None}
    if len(found) != 1:
        raise InputError(f"{flag} {str(value)!r} is not a clear date. Write it like 2024-03-31.")
    return pd.Timestamp(found.pop()).tz_localize(None).normalize()
