"""A column of dates. Day and month are settled for the whole column, never row by row."""

import datetime as dt
import re
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
from jaxtyping import Shaped
from numpy import ndarray

from bayesbed.core import options
from bayesbed.core.errors import InputError
from bayesbed.reading.cells import periods, stamps
from bayesbed.reading.cells.column import EPOCH_1900, Column
from bayesbed.reading.cells.footnotes import bare_date
from bayesbed.reading.cells.moments import is_date, moment, serial, swappable
from bayesbed.reading.cells.numbers import is_missing
from bayesbed.reading.cells.periods import Numbering

type Moments = dict[int, Any]  # for each distinct cell, its datetime or None

_LIKELY_YEARS = range(1900, 2201)
_UNSTATED = Numbering()


class Dates(NamedTuple):
    values: Shaped[ndarray, " row"]  # datetime64[s] on the local clock, NaT where blank
    utc: bool  # stamped in UTC, and left so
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
    cells = written(column)
    resolved = periods.resolve(days, cells, numbering)
    if no_such_week := [i for i, cell in resolved.items() if cell is None]:
        system = "a US" if numbering.weeks == "us" else "an ISO"
        raise InputError(
            f"{days.locate(no_such_week[0])} is not {system} week. Check it and {options.option('weeks')}."
        )
    order = _order(column, order)
    moments: Moments = {i: moment(cell, order) or serial(cell, epoch) for i, cell in resolved.items()}
    if unreadable := [i for i, found in moments.items() if found is None]:
        raise days.bad(unreadable, "is not a date", "Write it like 2024-03-31.")
    _refuse_missing_year(days, cells, moments)
    if unlikely := [i for i, found in moments.items() if found.year not in _LIKELY_YEARS]:
        if 2 * len(unlikely) > len(moments):
            raise InputError(
                f"The dates in column {column.name!r} are in years far from ours. "
                "If they were shifted to hide identities, shift them all back by the same number of weeks."
            )
        raise days.bad(unlikely, "has an unlikely year", "Correct it.")
    each = [moments.get(i) for i in range(len(days.distinct))]
    midnights = days.spread(np.array([found and found.replace(tzinfo=None) for found in each], "datetime64[s]"))
    values = _undrifted(midnights + time_of_day) if time_of_day.any() else midnights
    if local := zone(timezone):
        offsets = days.spread(np.array([found and found.utcoffset() for found in each], "timedelta64[s]"))
        converted = pd.DatetimeIndex(values - offsets, tz=dt.UTC).tz_convert(local).tz_localize(None)
        values = np.where(np.isnat(offsets), values, converted.to_numpy())
    utc = not local and all(found.utcoffset() == dt.timedelta(0) for found in moments.values())
    latest = max(moments.values(), key=lambda found: found.replace(tzinfo=None), default=None)
    clock = local or (latest.tzinfo if latest else None)  # None is this computer's
    return Dates(values, utc, pd.Timestamp.now(clock).tz_localize(None))


def _undrifted(times: Shaped[ndarray, " row"]) -> Shaped[ndarray, " row"]:
    given = ~np.isnat(times)
    days = times[given].astype("datetime64[D]")
    times[given] = days + stamps.undrifted((times[given] - days).astype(np.int64)).astype("timedelta64[s]")
    return times


def zone(name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"{options.option('timezone', name)} is not known. Give a name such as Europe/London."
        ) from None


def written(column: Column) -> dict[int, Any]:
    """The distinct days in a column, without their times and footnote marks."""
    cells = enumerate(column.by_day[0].distinct)
    return {i: bare_date(cell) if isinstance(cell, str) else cell for i, cell in cells if not is_missing(cell)}


def possible_orders(columns: list[Column]) -> dict[str, list[dt.datetime]]:
    """Each order in which all the dates like 01/02/2024 can be read, with those dates. Empty if there are none."""
    days = [column.by_day[0] for column in columns]
    cells = [(column, i, cell) for column in days for i, cell in enumerate(column.distinct) if swappable(cell)]
    readable = [(column, i, cell) for column, i, cell in cells if is_date(cell) or moment(cell, "ymd")]
    dated = [(column, i, cell) for column, i, cell in readable if is_date(cell)]
    orders = {}
    at_fault = {}
    for order, among in (("dmy", dated), ("mdy", dated), ("ymd", readable)):
        found = [moment(cell, order) for _, _, cell in among]
        if None in found:
            column, i, _ = among[found.index(None)]
            at_fault[order] = column.locate(i)
        elif found:
            orders[order] = list(filter(None, found))
    if len(at_fault) == 3:
        raise InputError(
            f"{at_fault['dmy']} has the month first, but {at_fault['mdy']} the day. Use one order throughout."
        )
    return orders


def unclear_order(column: Column) -> str:
    either = f"{options.option('date_order', 'dmy')} or {options.option('date_order', 'mdy')}"
    return (
        f"The dates in column {column.name!r} could have the day or the month first, and none settles it. Add {either}."
    )


def _order(column: Column, given: str | None) -> str:
    """The given order, unless the column can be read only in another."""
    orders = possible_orders([column])
    if given in orders:
        return str(given)
    orders.pop("ymd", None)
    if len(orders) == 2 and orders["dmy"] != orders["mdy"]:
        raise InputError(unclear_order(column))
    return next(iter(orders), "dmy")


def _refuse_missing_year(column: Column, cells: dict[int, Any], found: Moments) -> None:
    """Jan-21 is a month. But Jan-01, Jan-08, Jan-15 are days whose year was lost."""
    short = [i for i, cell in cells.items() if isinstance(cell, str) and re.fullmatch(r"[A-Za-z]+\W*\d\d", cell)]
    if len(short) >= 3 and np.mean(np.diff([found[i].month for i in short]) == 0) > 0.5:
        raise InputError(f"{column.locate(short[0])} seems to be a day without a year. Export the dates in full.")


def option(value: Any, keyword: str) -> pd.Timestamp:
    """A date given as an option, with its time of day if it has one.

    It may not depend on the order of day and month.
    """
    found = {moment(value, order) for order in ("dmy", "mdy")} - {None}
    if len(found) != 1:
        raise InputError(f"{keyword} {str(value)!r} is not a clear date. Write it like 2024-03-31.")
    return pd.Timestamp(found.pop()).tz_localize(None)


def has_time(value: Any, keyword: str) -> bool:
    """Midnight counts as a time of day only where it was typed."""
    given = option(value, keyword)
    return given != given.normalize() or (isinstance(value, str) and ":" in value)


def last_moment(value: Any, keyword: str) -> pd.Timestamp:
    """The end of an option's date. One without a time lasts its whole day."""
    given = option(value, keyword)
    return given if has_time(value, keyword) else given + pd.Timedelta(days=1, seconds=-1)
