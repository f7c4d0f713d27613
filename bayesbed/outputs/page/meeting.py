"""The bed meeting's table: patients and free beds now, and at the times that a meeting asks about."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from numpy import ndarray

from bayesbed.core.calendar import SATURDAY
from bayesbed.core.distribution import order_statistics
from bayesbed.outputs.levels import Levels
from bayesbed.outputs.page.words import short_date
from bayesbed.results.forecast import Forecast

RANGE = np.array([0.1, 0.5, 0.9])
_NEXT_HOURS = 4
_LATER = {"weekly": 4, "monthly": 3, "quarterly": 2}  # periods ahead, for the table's second time


class Time(NamedTuple):
    """A column of the table."""

    name: str
    dates: str
    periods: Bool[ndarray, " horizon"]


class Expected(NamedTuple):
    """At the busiest moment of a time. NaN is unknown, or says that the site takes no count then."""

    time: Time
    patients: Float[ndarray, "site 3"]  # at RANGE
    free: Float[ndarray, "site 3"]  # negative where there are more patients than beds
    in_use: Float[ndarray, " site"]  # the likely percentage of the open beds
    chance: Float[ndarray, " site"]  # of the headline's event


def percent_in_use(patients: Float[ndarray, "*cell"], beds: Float[ndarray, "*#cell"]) -> Float[ndarray, "*cell"]:
    """An empty ward is at 0%, even if it has no beds. With patients and no beds, it is beyond every level."""
    return 100 * patients / np.maximum(beds, 1e-6)


def beds_now(forecast: Forecast) -> Float[ndarray, " site"]:
    return forecast.past.extras["capacity"][:, -1]


def expected(forecast: Forecast, levels: Levels, today: pd.Timestamp) -> list[Expected]:
    return [_expected(forecast, levels, time) for time in times(forecast, today)]


def times(forecast: Forecast, today: pd.Timestamp) -> list[Time]:
    """Today, tomorrow and the weekend for daily data, and their like for other data. Old data has no "tomorrow"."""
    choose = {"hourly": _hours, "daily": _days}.get(forecast.calendar.name, _longer_periods)
    found: list[Time] = []
    for name, periods in choose(forecast, today.normalize()).items():
        if periods.any() and not any((periods == time.periods).all() for time in found):
            ends = dict.fromkeys(short_date(forecast.calendar, date) for date in forecast.dates[periods][[0, -1]])
            found.append(Time(name, " to ".join(ends), periods))
    return found


def _days(forecast: Forecast, today: pd.Timestamp) -> dict[str, Bool[ndarray, " horizon"]]:
    days = forecast.dates.normalize()
    tomorrow = today + pd.Timedelta(days=1)
    first = tomorrow if tomorrow in days else days[0]
    name = {tomorrow: "Tomorrow", today: "Today"}.get(first, "The first day ahead")
    sunday = first + pd.offsets.Week(weekday=6)  # from a Sunday, the next one
    weekend = (days.day_of_week >= SATURDAY) & (days <= sunday) & (days > sunday - pd.Timedelta(days=2))
    soon = {"Today": days == today, name: days == first}
    if not weekend.any():
        return soon | {"The last day ahead": days == days[-1]}
    return soon | {"Next weekend" if first.day_of_week > SATURDAY else "The weekend": weekend}


def _hours(forecast: Forecast, today: pd.Timestamp) -> dict[str, Bool[ndarray, " horizon"]]:
    steps = np.arange(len(forecast.dates))
    days = forecast.dates.normalize()
    tomorrow = days == today + pd.Timedelta(days=1)
    soon = {f"The next {min(_NEXT_HOURS, len(steps))} hours": steps < _NEXT_HOURS}
    if not tomorrow.any():
        return soon | {"After that": steps >= _NEXT_HOURS}
    weekend = {name: periods for name, periods in _days(forecast, today).items() if "weekend" in name}
    return soon | {"Later today": (days == today) & (steps >= _NEXT_HOURS), "Tomorrow": tomorrow} | weekend


def _longer_periods(forecast: Forecast, today: pd.Timestamp) -> dict[str, Bool[ndarray, " horizon"]]:
    steps = np.arange(1, len(forecast.dates) + 1)
    period = forecast.calendar.period
    later = min(_LATER[forecast.calendar.name], len(steps))
    return {f"One {period} on": steps == 1, f"{later} {period}s on": steps == later}


def _expected(forecast: Forecast, levels: Levels, time: Time) -> Expected:
    joint = forecast.joint
    patients, beds = joint.values[:, time.periods], joint.capacity[:, time.periods]
    counted = forecast.scheduled[:, time.periods, None]

    def at_worst(values: Float[ndarray, "site period path"], worst: np.ufunc) -> Float[ndarray, "site 3"]:
        return order_statistics(np.sort(worst.reduce(np.where(counted, values, np.nan), axis=1)), RANGE)

    return Expected(
        time=time,
        patients=at_worst(patients, np.fmax),
        free=at_worst(beds - patients, np.fmin),
        in_use=at_worst(percent_in_use(patients, beds), np.fmax)[:, 1],
        chance=levels.chance(forecast, time.periods),
    )
