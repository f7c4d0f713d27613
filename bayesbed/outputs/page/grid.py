"""When: the grid of sites by day, and the sites to watch tomorrow and at the weekend."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from numpy import ndarray

from bayesbed.core.distribution import level
from bayesbed.outputs.page.words import long_date, short_date
from bayesbed.results.forecast import Forecast
from bayesbed.results.risk import SAFE

_MOST_COLUMNS = 14  # fit a phone and a printed page
_SATURDAY = 5


class Column(NamedTuple):
    """One period or, in a long horizon, several."""

    top: str
    bottom: str
    dates: str
    day_off: bool
    periods: Bool[ndarray, " horizon"]


class Grid(NamedTuple):
    """A column of several periods shows the chance at any time in it, and its highest figures. NaN is unknown."""

    columns: list[Column]
    full: Float[ndarray, "site column"]
    short: Float[ndarray, "site column"]  # the further beds that would cover demand with 95% probability
    median: Float[ndarray, "site column"]
    high: Float[ndarray, "site column"]
    peak: Float[ndarray, "site column"]  # the chance that the peak falls there


def grid(forecast: Forecast, holidays: Mapping[Any, str]) -> Grid:
    columns = list(_columns(forecast, holidays))
    high = np.quantile(forecast.demand.values, SAFE, axis=2, method="inverted_cdf")
    peaks = forecast.demand.peak_periods()

    def highest(values: Float[ndarray, "site horizon"]) -> Float[ndarray, "site column"]:
        reported = np.where(forecast.scheduled, values, np.nan)
        return np.stack([np.fmax.reduce(reported[:, own.periods], axis=1) for own in columns], axis=1)

    return Grid(
        columns=columns,
        full=np.stack([_chance_of_full(forecast, own.periods) for own in columns], axis=1),
        short=highest(np.ceil(high - forecast.capacity).clip(0) if forecast.unit == "beds" else np.nan * high),
        median=highest(level(forecast.quantiles, 0.5)),
        high=highest(high),
        peak=np.stack([peaks[:, own.periods].sum(1) for own in columns], axis=1),
    )


def coming_days(forecast: Forecast, today: pd.Timestamp) -> dict[str, Float[ndarray, " site"]]:
    """The chance of being full tomorrow and at the weekend, by their names. Longer periods have neither."""
    if not forecast.calendar.frequency.cycles:
        return {}
    days = forecast.dates.normalize()
    tomorrow = today.normalize() + pd.Timedelta(days=1)
    first = tomorrow if tomorrow in days else days[0]
    name = "Tomorrow" if first == tomorrow else "The first day of the forecast"
    found = {f"{name}, {first:%A} {first.day} {first:%B}": _chance_of_full(forecast, days == first)}
    weekend = (days.day_of_week >= _SATURDAY) & (days >= first) & (days <= first + pd.offsets.Week(0, weekday=6))
    if weekend.any():
        named = " and ".join(f"{day:%A} {day.day} {day:%B}" for day in days[weekend].unique())
        found[f"The weekend, {named}"] = _chance_of_full(forecast, weekend)
    return found


def _chance_of_full(forecast: Forecast, periods: Bool[ndarray, " horizon"]) -> Float[ndarray, " site"]:
    return forecast.joint.over(forecast.scheduled & periods).chance(None)


def _columns(forecast: Forecast, holidays: Mapping[Any, str]) -> Iterator[Column]:
    calendar = forecast.calendar
    shown = np.flatnonzero(np.broadcast_to(forecast.window, len(forecast.dates)))
    months = forecast.dates[shown].to_period("M")
    by_month = len(shown) > _MOST_COLUMNS and 3 < months.nunique() <= _MOST_COLUMNS
    size = -(-len(shown) // _MOST_COLUMNS)
    keys = months.factorize()[0] if by_month else np.arange(len(shown)) // size
    for key in range(keys.max() + 1):
        steps = shown[keys == key]
        first, last = forecast.dates[steps[[0, -1]]]
        top, bottom = (f"{first:%b}", f"{first:%Y}") if by_month else short_date(calendar, first).split()[:2]
        dates = long_date(calendar, first) + f" to {long_date(calendar, last)}" * (last > first)
        one_day = bool(calendar.frequency.cycles) and first.date() == last.date()
        holiday = holidays.get(first.date(), "") if one_day else ""
        day_off = bool(holiday) or (one_day and first.day_of_week >= _SATURDAY)
        periods = np.isin(np.arange(len(forecast.dates)), steps)
        yield Column(top, bottom.removesuffix(":00"), dates + f", {holiday}" * bool(holiday), day_off, periods)
