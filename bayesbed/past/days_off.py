"""A place's public holidays, as the terms of a regression and a prior on their effects."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from numpy import ndarray

from bayesbed.core.calendar import HOURS_A_DAY, Calendar
from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import option

if TYPE_CHECKING:
    from holidays import HolidayBase

# Wards empty a little before a holiday, and take about a week to fill again.
_AFTER_HOLIDAY = np.arange(-3, 8)
_AFTER_NEW_YEAR = np.arange(-15, 12)  # 17 December to 12 January
TERMS = (
    *(f"holiday{days:+d}" for days in _AFTER_HOLIDAY),
    "holiday at a weekend",
    "bridge day",
    *(f"new year{days:+d}" for days in _AFTER_NEW_YEAR),
)
TURN_OF_YEAR = np.array([term.startswith("new year") for term in TERMS])
_MARGIN = 31  # days looked up beyond those asked for, whose holidays reach into them
_LASTS = 5  # days over which an effect's correlation with the next days' falls to 1/e


def public_holidays(code: str, years: range = range(0)) -> "HolidayBase":
    """By a country's ISO code and an optional part of it, such as DE or GB-ENG, in either case."""
    import holidays
    from holidays.registry import EntityLoader

    country, dash, part = (piece.strip() for piece in code.upper().partition("-"))
    if country not in EntityLoader.get_country_codes():
        raise InputError(
            f"{option('holidays', code)}: no country has the code {country!r}. "
            "Give its two-letter ISO code, and a part if it has any, such as DE, GB-ENG or US-CA."
        )
    whole = holidays.country_holidays(country)
    parts = {name.upper(): name for name in (*whole.subdivisions, *whole.subdivisions_aliases)}
    if dash and part not in parts:
        choice = f"Choose from {listing(whole.subdivisions, 60)}, or give" if parts else "Give"
        raise InputError(f"{option('holidays', code)}: {country} has no part {part!r}. {choice} {country} alone.")
    # Sweden's Midsummer and Christmas Eves are days off by custom, and not by law.
    categories = [name for name in (whole.default_category, "de_facto") if name in whole.supported_categories]
    return holidays.country_holidays(country, subdiv=parts.get(part), years=years, categories=categories)


def are_holidays(code: str, days: pd.DatetimeIndex) -> Bool[ndarray, " day"]:
    return days.isin(pd.to_datetime(list(public_holidays(code, range(days[0].year, days[-1].year + 1)))))


def terms(code: str, calendar: Calendar, numbers: Int[ndarray, " time"], covers: range) -> Float[ndarray, "time term"]:
    """Each term's share of the numbered periods. A period `covers` these days, counted from the date that labels it."""
    dates = calendar.dates(numbers)
    margin = pd.Timedelta(days=_MARGIN)
    days = pd.date_range(dates[0].normalize() - margin, dates[-1] + margin)
    daily = _daily_terms(code, days)
    day = days.get_indexer(dates.normalize())
    if calendar.name != "hourly":
        return sum((daily[day + offset] for offset in covers), np.zeros((len(day), len(TERMS)))) / len(covers)
    # A day's effect is whole at noon and blends into its neighbour's, since no ward empties at midnight.
    from_noon = dates.hour.to_numpy()[:, None] / HOURS_A_DAY - 0.5
    neighbour = np.where(from_noon < 0, daily[day - 1], daily[day + 1])
    return (1 - np.abs(from_noon)) * daily[day] + np.abs(from_noon) * neighbour


def _daily_terms(code: str, days: pd.DatetimeIndex) -> Float[ndarray, "day term"]:
    place = public_holidays(code)
    holiday = are_holidays(code, days)
    weekend = np.array([place.is_weekend(day) for day in days.date])
    off = holiday | weekend
    bridge = ~off & np.roll(off, 1) & np.roll(off, -1)
    new_year = days.is_year_start
    share = np.where(weekend, 0.5, 1)  # at a weekend, much of what a holiday stops has stopped anyway
    columns = [
        *(share * np.roll(holiday & ~weekend, after) for after in _AFTER_HOLIDAY),
        holiday & weekend,
        bridge,
        *(np.roll(new_year, after) for after in _AFTER_NEW_YEAR),
    ]
    return np.column_stack(columns).astype(float)


def prior_covariance(holiday: float, new_year: float) -> Float[ndarray, "term term"]:
    """Of the terms' effects, given the usual size at their peaks. They change smoothly, and fade at both ends."""

    def fading(after: Int[ndarray, " day"]) -> Float[ndarray, "day day"]:
        size = 1 - np.where(after < 0, after / (after[0] - 1), after / (after[-1] + 1))
        return np.outer(size, size) * np.exp(-np.abs(after[:, None] - after) / _LASTS)

    covariance = np.eye(len(TERMS)) * (holiday / 2) ** 2  # a holiday at a weekend or a bridge day is half a holiday
    first = slice(len(_AFTER_HOLIDAY))
    covariance[first, first] = holiday**2 * fading(_AFTER_HOLIDAY)
    last = slice(-len(_AFTER_NEW_YEAR), None)
    covariance[last, last] = new_year**2 * fading(_AFTER_NEW_YEAR)
    return covariance
