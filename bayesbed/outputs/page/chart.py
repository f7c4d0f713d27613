"""The numbers behind the charts, which `templates/chart.js` draws when they come into view."""

from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.calendar import Calendar
from bayesbed.core.distribution import level
from bayesbed.outputs.page import words
from bayesbed.results.fan_plot import TAILS, shown_periods
from bayesbed.results.forecast import Forecast

_MONTHS_FROM = pd.Timedelta(days=270)  # a longer axis names months


class Axis(NamedTuple):
    """The dates of a chart: for machines, in full, for the axis, and the public holiday on each."""

    days: list[str]
    labels: list[str]
    ticks: list[str]
    holidays: list[str]


def axis(calendar: Calendar, dates: pd.DatetimeIndex, holidays: Mapping[date, str]) -> Axis:
    is_long = dates[-1] - dates[0] > _MONTHS_FROM
    return Axis(
        days=[f"{day:%Y-%m-%d}" for day in dates],
        labels=[words.long_date(calendar, day) for day in dates],
        ticks=[f"{day:%b %Y}" if is_long else words.short_date(calendar, day) for day in dates],
        holidays=[", ".join(names) for names in _holidays(calendar, dates, holidays)],
    )


def charted_dates(forecast: Forecast) -> pd.DatetimeIndex:
    return forecast.past.dates()[-shown_periods(len(forecast.dates)) :].append(forecast.dates)


def as_shown(unit: str, values: Float[ndarray, "*cell"]) -> Float[ndarray, "*cell"]:
    """In the unit and to the precision that the page shows."""
    scaled = values.astype(float) * words.scale(unit)
    return np.where(np.abs(scaled) >= 100, scaled.round(), scaled.round(1))


def lines(forecast: Forecast) -> list[dict[str, list[float]]]:
    """For each site. Lines of the past start at the first charted date, and the others at the first forecast one."""
    past = forecast.past
    horizon = len(forecast.dates)
    shown = len(charted_dates(forecast)) - horizon
    year_ago = len(past) - shown + np.arange(shown + horizon) - forecast.calendar.year_ago

    def ahead(source: Forecast, *probabilities: float) -> Float[ndarray, "site line horizon"]:
        quantiles = np.stack([level(source.quantiles, probability) for probability in probabilities], axis=1)
        return np.where(forecast.scheduled[:, None], quantiles, np.nan)

    beds = np.median(forecast.joint.capacity, axis=2)
    counts = {
        "reported": past.values[:, -shown:],
        "beds": np.append(past.extras["capacity"][:, -shown:], beds, axis=1),
        "middle": ahead(forecast, 0.5)[:, 0],
        "lows": ahead(forecast, *TAILS),
        "highs": ahead(forecast, *(1 - tail for tail in TAILS)),
    }
    if (year_ago >= 0).any():
        known = (year_ago >= 0) & (year_ago < len(past))
        counts["lastYear"] = np.where(known, past.values.take(year_ago, axis=1, mode="clip"), np.nan)
    if forecast.scenarios:
        counts["scenarios"] = np.concatenate([ahead(other, 0.5) for other in forecast.scenarios.values()], axis=1)
    columns = {name: as_shown(forecast.unit, values).tolist() for name, values in counts.items()}
    columns["full"] = forecast.joint.over(forecast.scheduled).chance_by_period(None).round(4).tolist()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _holidays(calendar: Calendar, dates: pd.DatetimeIndex, holidays: Mapping[date, str]) -> list[list[str]]:
    """Each at the nearest date. Months are too long to mark."""
    names: list[list[str]] = [[] for _ in dates]
    if holidays and calendar.frequency.tick != "M":
        days = pd.date_range(dates[0].normalize(), dates[-1])
        for day, place in zip(days, dates.get_indexer(days, method="nearest"), strict=True):
            if name := holidays.get(day.date()):
                names[place].append(name)
    return names
