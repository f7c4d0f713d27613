"""The horizon at a glance: a column for each hour, day, week or month."""

from collections.abc import Iterator, Mapping
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from numpy import ndarray

from bayesbed.core.calendar import DAYS_A_WEEK, SATURDAY
from bayesbed.core.distribution import level
from bayesbed.outputs.levels import Levels
from bayesbed.outputs.page.meeting import percent_in_use
from bayesbed.outputs.page.words import long_date
from bayesbed.results.forecast import Forecast

_MOST_COLUMNS = 14  # fit a phone and a printed page
_HOURS = (1, 2, 3, 4, 6, 12, 24)  # to a column


class Column(NamedTuple):
    """One period or, in a long horizon, several."""

    top: str
    bottom: str
    dates: str
    day_off: bool
    periods: Bool[ndarray, " horizon"]


class Grid(NamedTuple):
    """A column of several periods shows its busiest, and the chance at any time in it. NaN is unknown."""

    step: str  # what a column is, such as "month"
    columns: list[Column]
    patients: Float[ndarray, "site column"]
    in_use: Float[ndarray, "site column"]  # as a percentage of the open beds
    chance: Float[ndarray, "site column"]  # of the headline's event


def grid(forecast: Forecast, levels: Levels, holidays: Mapping[date, str]) -> Grid:
    shown = np.flatnonzero(np.broadcast_to(forecast.window, len(forecast.dates)))
    step, keys = _steps(forecast.dates[shown], forecast.calendar.period)
    columns = list(_columns(forecast, step, [shown[keys == key] for key in range(keys.max() + 1)], holidays))
    patients = np.where(forecast.scheduled, level(forecast.quantiles, 0.5), np.nan)
    in_use = percent_in_use(patients, np.median(forecast.joint.capacity, axis=2))

    def highest(values: Float[ndarray, "site horizon"]) -> Float[ndarray, "site column"]:
        return np.stack([np.fmax.reduce(values[:, column.periods], axis=1) for column in columns], axis=1)

    chance = np.stack([levels.chance(forecast, column.periods) for column in columns], axis=1)
    return Grid(step, columns, highest(patients), highest(in_use), chance)


def _steps(dates: pd.DatetimeIndex, period: str) -> tuple[str, Int[ndarray, " date"]]:
    """What a column is, and each date's column."""
    places = np.arange(len(dates))
    size = -(-len(dates) // _MOST_COLUMNS)
    months, distinct = dates.to_period("M").factorize()
    if size == 1:
        return period, places
    if len(distinct) > 3 and period != "quarter":
        return "month", months // -(-len(distinct) // _MOST_COLUMNS)
    if period == "hour":
        size = next((hours for hours in _HOURS if hours >= size), -(-size // _HOURS[-1]) * _HOURS[-1])
        return "hour" if size < _HOURS[-1] else "day", places // size
    return ("week", places // DAYS_A_WEEK) if period == "day" else (period, places // size)


def _columns(
    forecast: Forecast, step: str, places: list[Int[ndarray, " _"]], holidays: Mapping[date, str]
) -> Iterator[Column]:
    for steps in places:
        first, last = forecast.dates[steps[[0, -1]]]
        headings = {
            "hour": (f"{first:%H:%M}", f"{first:%a}"),
            "day": (f"{first:%a}", f"{first.day}"),
            "week": (f"{first.day}", f"{first:%b}"),
        }
        top, bottom = headings.get(step, (f"{first:%b}", f"{first:%Y}"))
        dates = " to ".join(dict.fromkeys(long_date(forecast.calendar, day) for day in (first, last)))
        within_a_day = step in ("hour", "day")
        holiday = holidays.get(first.date()) if within_a_day else None
        day_off = bool(holiday) or (within_a_day and first.day_of_week >= SATURDAY)
        periods = np.isin(np.arange(len(forecast.dates)), steps)
        yield Column(top, bottom, f"{dates}, {holiday}" if holiday else dates, day_off, periods)
