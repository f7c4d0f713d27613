"""A column of dates. Day and month are settled for the whole column, never row by row."""

import datetime as dt
import re
from itertools import takewhile
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
from jaxtyping import Int, Shaped
from numpy import ndarray

from bayesbed.core.errors import InputError
from bayesbed.reading.cells import periods, stamps
from bayesbed.reading.cells.column import EPOCH_1900, Column
from bayesbed.reading.cells.footnotes import bare_date
from bayesbed.reading.cells.moments import moment, serial, swappable
from bayesbed.reading.cells.numbers import is_missing
from bayesbed.reading.cells.periods import Numbering

type Moments = dict[int, Any]  # for each distinct cell, its datetime or None

_LIKELY_YEARS = range(1900, 2201)
_UNSTATED = Numbering()
_EVEN_DATES = 12  # gaps enough to show a rhythm: a year of months
_EVEN_SPREAD = 2.2  # the longest gap over the shortest, with one report missed
_RUN_OF_DATES = 40  # more than a month, so that the days are seen to roll over
_RUN_GAP_DAYS = 14


class Dates(NamedTuple):
    values: Shaped[ndarray, " row"]  # datetime64[s] on the local clock, NaT where blank
    order: str | None  # "dmy", "mdy" or "ymd", if the column needed one
    utc: bool  # stamped in UTC, and left so
    numbering: Numbering  # what the labels of periods needed
    now: pd.Timestamp  # the present moment on the same clock


def parse(
    column: Column,
    order: str | None = None,
    timezone: str | None = None,
    epoch: dt.datetime = EPOCH_1900,
    numbering: Numbering = _UNSTATED,
) -> Dates:
    """`order` settles a column that could be read both ways.

    Times keep the clock that they were written in, unless they carry a zone and `timezone` names another.
    """
    days, time_of_day = column.by_day
    days.refuse_uncalculated()
    cells = {i: cell for i, cell in enumerate(days.distinct) if not is_missing(cell)}
    cells |= {i: bare_date(cell) for i, cell in cells.items() if isinstance(cell, str)}
    resolved = periods.resolve(days, cells, numbering)
    if no_such_week := [i for i, cell in resolved.cells.items() if cell is None]:
        system = "a US" if resolved.used.weeks == "us" else "an ISO"
        raise InputError(f"{days.locate(no_such_week[0])} is not {system} week. Correct it, or check --weeks iso|us.")
    moments, order = _in_one_order(days, resolved.cells, order, epoch)
    _refuse_missing_year(days, cells, moments)
    if unlikely := [i for i, found in moments.items() if found.year not in _LIKELY_YEARS]:
        raise days.bad(unlikely, "has an unlikely year", "Correct it.")
    each = [moments.get(i) for i in range(len(days.distinct))]
    written = days.spread(np.array([found and found.replace(tzinfo=None) for found in each], "datetime64[s]"))
    values = _undrifted(written + time_of_day)
    if local := zone(timezone):
        offsets = days.spread(np.array([found and found.utcoffset() for found in each], "timedelta64[s]"))
        converted = pd.DatetimeIndex(values - offsets, tz=dt.UTC).tz_convert(local).tz_localize(None)
        values = np.where(np.isnat(offsets), values, converted.to_numpy())
    utc = not local and all(found.utcoffset() == dt.timedelta(0) for found in moments.values())
    latest = max(moments.values(), key=lambda found: found.replace(tzinfo=None), default=None)
    return Dates(values, order, utc, resolved.used, now(local or (latest.tzinfo if latest else None)))


def now(clock: dt.tzinfo | None) -> pd.Timestamp:
    """The present moment in a zone, or else on this computer's clock."""
    return pd.Timestamp.now(clock).tz_localize(None)


def _undrifted(times: Shaped[ndarray, " row"]) -> Shaped[ndarray, " row"]:
    given = ~np.isnat(times)
    days = times[given].astype("datetime64[D]")
    times[given] = days + stamps.undrifted((times[given] - days).astype(np.int64)).astype("timedelta64[s]")
    return times


def zone(name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"--timezone {name!r} is not known. Give a name such as Europe/London.") from None


def _in_one_order(
    column: Column, cells: dict[int, Any], order: str | None, epoch: dt.datetime
) -> tuple[Moments, str | None]:
    """Every cell's moment, and the order of day and month if it mattered."""
    day_first = {i: moment(cell) or serial(cell, epoch) for i, cell in cells.items()}
    month_first = {i: moment(cell, "mdy") for i, cell in cells.items() if swappable(cell)}
    if month_first:
        in_turn = ((i, moment(cell, "ymd")) for i, cell in cells.items())
        year_first = dict(takewhile(lambda pair: pair[1], in_turn))
        if len(year_first) == len(cells) and (order == "ymd" or _runs_on(year_first)):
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
        return column.bad(hopeless, "is not a date", "Write it like 2024-03-31.")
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
    """A date given as an option, with its time of day if it has one.

    It may not depend on the order of day and month.
    """
    found = {moment(value, order) for order in ("dmy", "mdy")} - {None}
    if len(found) != 1:
        raise InputError(f"{flag} {str(value)!r} is not a clear date. Write it like 2024-03-31.")
    return pd.Timestamp(found.pop()).tz_localize(None)


def has_time(value: Any, flag: str) -> bool:
    """Midnight counts as a time of day only where it was typed."""
    given = option(value, flag)
    return given != given.normalize() or (isinstance(value, str) and ":" in value)


def last_moment(value: Any, flag: str) -> pd.Timestamp:
    """The end of an option's date. One without a time lasts its whole day."""
    given = option(value, flag)
    return given if has_time(value, flag) else given + pd.Timedelta(days=1, seconds=-1)
