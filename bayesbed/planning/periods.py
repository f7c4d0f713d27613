"""Stretches of a forecast as people name them: by dates, by weekdays or by months."""

import calendar
import re

import pandas as pd

from bayesbed.reading.cells import dates

_MONTHS = [name.lower() for name in calendar.month_name[1:]]
_WEEKDAYS = [name.lower() for name in calendar.day_name]
_MONTH_AND_YEAR = re.compile(r"\d{4}[-/]\d\d?|\d\d?[-/]\d{4}|[a-z]+ \d{4}", re.IGNORECASE)
_SHORTEST_NAME = 3
_ALMOST_A_DAY = pd.Timedelta(days=1) - pd.Timedelta(seconds=1)


def stretch(
    first: str | None, last: str | None, begins: pd.Timestamp, keyword: str
) -> tuple[pd.Timestamp, pd.Timestamp]:
    """Its first and last moments. Of named months, it is the first such stretch that has not ended at `begins`."""
    opening, closing = _number(first, _MONTHS), _number(last, _MONTHS)
    if opening is not None and closing is not None:
        final = begins.to_period("M") + (closing + 1 - begins.month) % len(_MONTHS)
        return (final - (closing - opening) % len(_MONTHS)).start_time, final.end_time
    start = begins if first is None else _next(first, begins, keyword)[0]
    return start, pd.Timestamp.max if last is None else _next(last, max(start, begins), keyword)[1]


def _next(name: str, begins: pd.Timestamp, keyword: str) -> tuple[pd.Timestamp, pd.Timestamp]:
    """The first and last moments of a date, of a year's month, or of the next weekday or month of that name."""
    if (weekday := _number(name, _WEEKDAYS)) is not None:
        day = begins.normalize() + pd.Timedelta(days=(weekday - begins.day_of_week) % len(_WEEKDAYS))
        return day, day + _ALMOST_A_DAY
    if _number(name, _MONTHS) is not None:
        return stretch(name, name, begins, keyword)
    if _MONTH_AND_YEAR.fullmatch(name):
        month = dates.option(name, keyword).to_period("M")
        return month.start_time, month.end_time
    return dates.option(name, keyword), dates.last_moment(name, keyword)


def _number(typed: str | None, names: list[str]) -> int | None:
    if typed is None or len(typed) < _SHORTEST_NAME:
        return None
    return next((number for number, name in enumerate(names) if name.startswith(typed.lower())), None)
