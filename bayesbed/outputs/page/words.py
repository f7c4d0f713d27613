"""How the page writes numbers and dates."""

import numpy as np
import pandas as pd

from bayesbed.core.calendar import Calendar

_SHORT = {"hourly": "%a %H:%M", "daily": "%a {day} %b", "weekly": "{day} %b", "monthly": "%b %Y", "quarterly": "%b %Y"}
_LONG = {"hourly": "%a {day} %b %Y, %H:%M", "daily": "%a {day} %b %Y", "weekly": "{day} %b %Y"}


def percent(chance: float) -> str:
    """A chance from a finite sample is never quite 0 or 1."""
    if np.isnan(chance):
        return "–"
    return "<1%" if chance < 0.01 else ">99%" if chance > 0.99 else f"{chance:.0%}"


def amount(unit: str, value: float) -> str:
    """Beds, or a percentage of them."""
    if np.isnan(value):
        return "–"
    if unit != "beds":
        return f"{value * (100 if unit == 'fraction' else 1):.3g}%"
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def short_date(calendar: Calendar, date: pd.Timestamp) -> str:
    return "–" if pd.isna(date) else date.strftime(_SHORT[calendar.name]).format(day=date.day)


def long_date(calendar: Calendar, date: pd.Timestamp) -> str:
    return date.strftime(_LONG.get(calendar.name, "%B %Y")).format(day=date.day)
