"""How the page and the summary write numbers and dates. `templates/words.js` does the same in the browser."""

import math

import numpy as np
import pandas as pd

from bayesbed.core.calendar import Calendar
from bayesbed.results.forecast import Forecast

UNKNOWN = "–"
_SHORT = {"hourly": "%a %H:%M", "daily": "%a {day} %b", "weekly": "{day} %b", "monthly": "%b %Y", "quarterly": "%b %Y"}
_LONG = {"hourly": "%a {day} %b %Y, %H:%M", "daily": "%a {day} %b %Y", "weekly": "{day} %b %Y"}


def percent(chance: float) -> str:
    """A chance from a finite sample is never quite 0 or 1."""
    if math.isnan(chance):
        return UNKNOWN
    return "<1%" if chance < 0.01 else ">99%" if chance > 0.99 else f"{_rounded(100 * chance)}%"


def scale(unit: str) -> int:
    """People read 106%, though the data holds 1.06."""
    return 100 if unit == "fraction" else 1


def amount(unit: str, value: float) -> str:
    """Beds, or a percentage of them. Only a number below 10 keeps a decimal.

    >>> amount("beds", 1234.5), amount("beds", -2.26), amount("fraction", 1.06)
    ('1,235', '−2.3', '106%')
    """
    if math.isnan(value):
        return UNKNOWN
    size = abs(value) * scale(unit)
    digits = f"{_rounded(size):,}" if size >= 10 else f"{_rounded(10 * size) / 10:g}"
    sign = "−" if value < 0 and digits != "0" else ""
    return f"{sign}{digits}" if unit == "beds" else f"{sign}{digits}%"


def change(unit: str, value: float) -> str:
    """With its sign."""
    text = amount(unit, value)
    return f"+{text}" if value > 0 and text.strip("0%") else text


def short_date(calendar: Calendar, date: pd.Timestamp) -> str:
    return UNKNOWN if pd.isna(date) else date.strftime(_SHORT[calendar.name]).format(day=date.day)


def long_date(calendar: Calendar, date: pd.Timestamp) -> str:
    return UNKNOWN if pd.isna(date) else date.strftime(_LONG.get(calendar.name, "%B %Y")).format(day=date.day)


def when(forecast: Forecast) -> str:
    """The periods that risks are about."""
    if np.all(forecast.window):
        return forecast.when
    first, last = (long_date(forecast.calendar, date) for date in forecast.dates[forecast.window][[0, -1]])
    return f"on {first}" if first == last else f"from {first} to {last}"


def _rounded(value: float) -> int:
    """Halves go up, as they do in the browser."""
    return math.floor(value + 0.5)
