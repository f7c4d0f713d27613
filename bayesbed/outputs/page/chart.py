"""The geometry of a fan chart. The page's template turns it into SVG, so it prints without any script."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from matplotlib.ticker import MaxNLocator
from numpy import ndarray

from bayesbed.core.distribution import level
from bayesbed.outputs.page import words
from bayesbed.results.fan_plot import TAILS, shown_periods
from bayesbed.results.forecast import Forecast

WIDTH, HEIGHT = 520, 230
LEFT, RIGHT, TOP, BOTTOM = 50, 500, 12, 204
_DATE_TICKS = 5

type Line = Float[ndarray, " date"]  # over all the chart's dates, with NaN where it is not drawn


@dataclass(frozen=True, eq=False)
class Axis:
    """The dates that all of a page's charts share."""

    forecast: Forecast
    holidays: Mapping[Any, str]

    @cached_property
    def shown(self) -> int:
        """Periods of history."""
        return min(shown_periods(len(self.forecast.dates)), len(self.forecast.past))

    @cached_property
    def dates(self) -> pd.DatetimeIndex:
        return self.forecast.past.dates()[-self.shown :].append(self.forecast.dates)

    @cached_property
    def x(self) -> Line:
        return np.linspace(LEFT, RIGHT, len(self.dates)).round(1)

    @property
    def origin_x(self) -> float:
        return self.x[self.shown - 1]

    @cached_property
    def labels(self) -> list[str]:
        return [words.long_date(self.forecast.calendar, date) for date in self.dates]

    @cached_property
    def ticks(self) -> list[tuple[float, str]]:
        stride = -(-len(self.dates) // _DATE_TICKS)
        places = range((self.shown - 1) % stride, len(self.dates), stride)
        long_span = self.dates[-1] - self.dates[0] > pd.Timedelta(days=270)
        label = (lambda date: f"{date:%b %Y}") if long_span else partial(words.short_date, self.forecast.calendar)
        return [(self.x[place], label(self.dates[place])) for place in places]

    @cached_property
    def marks(self) -> list[tuple[float, str]]:
        """The public holidays."""
        days = pd.date_range(self.dates[0].normalize(), self.dates[-1])
        if not self.holidays or self.forecast.calendar.frequency.tick == "M":
            return []
        x = np.interp(days.to_julian_date(), self.dates.to_julian_date(), self.x).round(1)
        return [(own, name) for own, day in zip(x, days, strict=True) if (name := self.holidays.get(day.date()))]

    @cached_property
    def full(self) -> Float[ndarray, "site horizon"]:
        return self.forecast.joint.over(self.forecast.scheduled).chance_by_period(None)


@dataclass(frozen=True, eq=False)
class Chart:
    """One site's. Its properties are SVG paths, unless they are lists."""

    axis: Axis
    row: int

    @property
    def history(self) -> str:
        return self._path(self._reported)

    @property
    def dots(self) -> list[tuple[float, float]]:
        """Observations without a neighbour to draw a line to."""
        seen = np.pad(np.isfinite(self._reported), 1)
        alone = seen[1:-1] & ~seen[2:] & ~seen[:-2]
        return list(zip(self.axis.x[alone], self._y(self._reported[alone]), strict=True))

    @property
    def median(self) -> str:
        return self._path(self._quantile(self.axis.forecast, 0.5), join=True)

    @property
    def bands(self) -> list[str]:
        quantile = partial(self._quantile, self.axis.forecast)
        return [
            self._path(quantile(tail), join=True) + "L" + self._path(quantile(1 - tail), join=True, order=-1)[1:] + "Z"
            for tail in TAILS
        ]

    @property
    def capacity(self) -> str:
        """As it was, and as it is planned."""
        return self._path(self._capacity)

    @property
    def last_year(self) -> str:
        return self._path(self._last_year)

    @property
    def scenario(self) -> str:
        other = self.axis.forecast.scenario
        return self._path(self._quantile(other, 0.5), join=True) if other else ""

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(y, self._amount(value)) for y, value in zip(self._y(self._ticks), self._ticks, strict=True)]

    @cached_property
    def readings(self) -> list[tuple[float, str]]:
        """What to say when the pointer is near each x."""
        axis = self.axis
        texts = ["no report" if np.isnan(value) else self._amount(value) for value in self._reported[: axis.shown]]
        forecast = axis.forecast
        for own, chance, due in zip(
            forecast.quantiles[self.row], axis.full[self.row], forecast.scheduled[self.row], strict=True
        ):
            middle, lower, upper = (self._amount(float(level(own, p))) for p in (0.5, 0.025, 0.975))
            full = "" if np.isnan(chance) else f"; full: {words.percent(chance)}"
            texts.append(f"about {middle}, 95% between {lower} and {upper}{full}" if due else "never reported")
        return [(x, f"{date}: {text}") for x, date, text in zip(axis.x.tolist(), axis.labels, texts, strict=True)]

    def _amount(self, value: float) -> str:
        return words.amount(self.axis.forecast.unit, value)

    def _past(self, lag: int) -> Line:
        """The values that were reported `lag` periods before each date."""
        values = self.axis.forecast.past.values[self.row]
        places = len(values) - self.axis.shown + np.arange(len(self.axis.dates)) - lag
        return np.where((places >= 0) & (places < len(values)), values.take(places, mode="clip"), np.nan)

    @cached_property
    def _reported(self) -> Line:
        return self._past(0)

    @cached_property
    def _last_year(self) -> Line:
        return self._past(self.axis.forecast.calendar.year_ago)

    @cached_property
    def _capacity(self) -> Line:
        forecast = self.axis.forecast
        return np.append(forecast.past.extras["capacity"][self.row, -self.axis.shown :], forecast.capacity[self.row])

    def _quantile(self, forecast: Forecast, probability: float) -> Line:
        """From the latest value, at the origin."""
        ahead = np.where(forecast.scheduled[self.row], level(forecast.quantiles[self.row], probability), np.nan)
        return np.concatenate([np.full(self.axis.shown - 1, np.nan), forecast.latest[self.row, None], ahead])

    @cached_property
    def _ticks(self) -> Float[ndarray, " tick"]:
        forecast = self.axis.forecast
        lines = [self._reported, self._last_year, self._capacity, self._quantile(forecast.scenario or forecast, 0.5)]
        lines += [self._quantile(forecast, tail) for tail in (TAILS[0], 1 - TAILS[0])]
        low, high = np.nanmin(lines), np.nanmax(lines)
        locator = MaxNLocator(5, steps=[1, 2, 5, 10], integer=forecast.unit == "beds" and high >= 2)
        return np.asarray(locator.tick_values(low, high if high > low else low + 1), float)

    def _y(self, values: Float[ndarray, " point"]) -> Float[ndarray, " point"]:
        return (BOTTOM - (values - self._ticks[0]) / np.ptp(self._ticks) * (BOTTOM - TOP)).round(1)

    def _path(self, line: Line, join: bool = False, order: int = 1) -> str:
        """Unless `join`, the pen is lifted over gaps."""
        drawn = np.flatnonzero(np.isfinite(line))[::order]
        lifted = (np.abs(np.diff(drawn, prepend=-2)) > 1) & ((np.arange(len(drawn)) == 0) | (not join))
        points = zip(lifted, self.axis.x[drawn], self._y(line[drawn]), strict=True)
        return "".join(f"{'M' if lift else 'L'}{x:g} {y:g}" for lift, x, y in points)
