"""Times of day: in a column beside the dates, in an option, and where the clocks change."""

import datetime as dt
import re
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Shaped
from numpy import ndarray

from bayesbed.core.calendar import HOURS_A_DAY
from bayesbed.core.errors import InputError
from bayesbed.core.options import option
from bayesbed.reading.cells import stamps
from bayesbed.reading.cells.column import Column, as_text
from bayesbed.reading.cells.dates import zone
from bayesbed.reading.cells.moments import moment
from bayesbed.reading.cells.numbers import is_missing

HOUR = np.timedelta64(3600, "s")
DAY = HOURS_A_DAY * HOUR
_ANY_MIDNIGHT = dt.datetime(2000, 1, 1)
_FALL_BACK_MONTHS = (3, 4, 10, 11)  # autumn in either hemisphere
_FALL_BACK_HOURS = (1, 2, 3)
_SUNDAY = 6


def time_of_day(times: Shaped[ndarray, " row"]) -> Shaped[ndarray, " row"]:
    return times - times.astype("datetime64[D]")


def has_times(times: Shaped[ndarray, " row"]) -> bool:
    return bool((time_of_day(pd.unique(times)) > 0 * HOUR).any())


def census_time(text: str | None) -> np.timedelta64:
    """The time of the daily count, as the time since midnight."""
    try:
        time = dt.time.fromisoformat((text or "0").zfill(5 if text and ":" in text else 2))
    except ValueError:
        raise InputError(f"{option('census_at', text)} is not a time of day. Write it like 12:00.") from None
    return np.timedelta64(dt.timedelta(hours=time.hour, minutes=time.minute), "s")


def with_clock(days: Shaped[ndarray, " row"], column: Column) -> Shaped[ndarray, " row"]:
    """Dates with the times of a column added. Dates that have times of their own keep them."""
    if has_times(days):
        return days
    column.refuse_uncalculated()
    clocks = [dt.timedelta(0) if is_missing(cell) else clock(cell, column.name) for cell in column.distinct]
    if None in clocks:
        wrong = [i for i, time in enumerate(clocks) if time is None]
        raise column.bad(wrong, "is not a time like 14:30", "Correct it.")
    seconds = column.spread(np.array(clocks, "timedelta64[s]").astype(np.int64))
    return days + stamps.undrifted(seconds).astype("timedelta64[s]")


def clock(cell: Any, header: str) -> dt.timedelta | None:
    """14:30, 2:30 PM, 1430, a spreadsheet's 0.604, or in a column of hours 14."""
    if isinstance(cell, dt.timedelta):
        return cell
    text = as_text(cell)
    if re.fullmatch(r"0\.[0-9]+", text):
        return dt.timedelta(seconds=round(float(text) * HOURS_A_DAY * 3600))
    if re.fullmatch(r"[0-9]{1,4}", text):
        hours = re.search(r"hour|hr|heure|hora", header.casefold())
        text = f"{text}:00" if hours and len(text) <= 2 else f"{text.zfill(4)[:2]}:{text.zfill(4)[2:]}"
    found = moment(f"{_ANY_MIDNIGHT.date()} {text}")
    return None if found is None else found.replace(tzinfo=None) - _ANY_MIDNIGHT


def in_repeated_hour(times: Shaped[ndarray, " row"], timezone: str | None) -> Bool[ndarray, " row"]:
    """The times that come twice as the clocks go back. Without a zone, those that could, in most of the world."""
    index = pd.DatetimeIndex(times)
    if timezone:
        return index.tz_localize(zone(timezone), ambiguous="NaT", nonexistent="shift_forward").isna()
    return index.month.isin(_FALL_BACK_MONTHS) & (index.day_of_week == _SUNDAY) & index.hour.isin(_FALL_BACK_HOURS)


def in_skipped_hour(times: Shaped[ndarray, " row"], timezone: str | None) -> Bool[ndarray, " row"]:
    """The times that never come, as the clocks go forward."""
    either = np.ones(len(times), bool)
    return pd.DatetimeIndex(times).tz_localize(zone(timezone), ambiguous=either, nonexistent="NaT").isna()
