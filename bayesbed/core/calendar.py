"""The calendar: which moments a series is observed at, and every constant that depends on how often that is."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from dateutil.easter import easter
from jaxtyping import Int
from numpy import ndarray

from bayesbed.core.errors import InputError

type FrequencyName = Literal["hourly", "daily", "weekly", "monthly", "quarterly"]

DAYS_A_YEAR = 365.25
DAYS_A_WEEK = 7
HOURS_A_DAY = 24
SATURDAY = 5  # Monday is 0
_LAST_DAY = 31  # as a day of the month, it stands for the month's end
_USUAL_GAP = 0.3  # this quantile of the gaps between dates is the step, however many reports are missing


@dataclass(frozen=True)
class Frequency:
    """What differs between hourly, daily, weekly, monthly and quarterly data. Lengths are in periods."""

    period: str  # the word for one step
    tick: str  # the NumPy unit that periods are counted in
    stride: int  # ticks to a period
    per_year: float
    cycles: tuple[int, ...]  # the seasons shorter than a year, shortest first
    horizon: int  # the default: as far as a planner looks with such data
    lookback: int  # the default window: two horizons, so that a cycle shows more than once
    usual_record: int  # how much history a file tends to hold, and so how much the simulator makes
    stuck_after: int  # equal values in a row that mean a copied figure more often than a steady ward
    silent_after: int  # without a report for this long, the last value says nothing about today
    report_within: int  # a period's report is overdue this long after its date
    lone_gap: int  # one or two dates this far after all the others are more likely mistyped than true
    step_half_life: float  # of the mean step that scales a site: long enough to be steady, short enough for a wave
    error_half_life: float  # of a forecast error's say in the weights and widths
    holiday_reach: int  # half the width of a sharp yearly event
    winter_reach: int  # half the width of the yearly pattern's slow part
    date_format: str = "%Y-%m-%d"


FREQUENCIES: dict[FrequencyName, Frequency] = {
    "hourly": Frequency(
        period="hour",
        tick="h",
        stride=1,
        per_year=DAYS_A_YEAR * HOURS_A_DAY,
        cycles=(HOURS_A_DAY, HOURS_A_DAY * DAYS_A_WEEK),
        horizon=24,
        lookback=48,
        usual_record=2400,
        stuck_after=72,
        silent_after=336,
        report_within=3,
        lone_gap=168,
        step_half_life=48,
        error_half_life=168,
        holiday_reach=72,
        winter_reach=504,
        date_format="%Y-%m-%d %H:%M",
    ),
    "daily": Frequency(
        period="day",
        tick="D",
        stride=1,
        per_year=DAYS_A_YEAR,
        cycles=(DAYS_A_WEEK,),
        horizon=14,
        lookback=28,
        usual_record=1130,
        stuck_after=28,
        silent_after=42,
        report_within=1,
        lone_gap=21,
        step_half_life=14,
        error_half_life=30,
        holiday_reach=3,
        winter_reach=21,
    ),
    "weekly": Frequency(
        period="week",
        tick="D",
        stride=DAYS_A_WEEK,
        per_year=DAYS_A_YEAR / DAYS_A_WEEK,
        cycles=(),
        horizon=8,
        lookback=16,
        usual_record=290,
        stuck_after=8,
        silent_after=13,
        report_within=1,
        lone_gap=8,
        step_half_life=10,
        error_half_life=15,
        holiday_reach=0,
        winter_reach=4,
    ),
    "monthly": Frequency(
        period="month",
        tick="M",
        stride=1,
        per_year=12,
        cycles=(),
        horizon=6,
        lookback=12,
        usual_record=104,
        stuck_after=6,
        silent_after=6,
        report_within=2,
        lone_gap=6,
        step_half_life=8,
        error_half_life=9,
        holiday_reach=0,
        winter_reach=1,
    ),
    "quarterly": Frequency(
        period="quarter",
        tick="M",
        stride=3,
        per_year=4,
        cycles=(),
        horizon=4,
        lookback=8,
        usual_record=48,
        stuck_after=4,
        silent_after=4,
        report_within=2,
        lone_gap=3,
        step_half_life=6,
        error_half_life=6,
        holiday_reach=0,
        winter_reach=0,
    ),
}


@dataclass(frozen=True)
class Calendar:
    """Regular periods, numbered from 1970.

    `phase` is the day within the week or the month within the quarter that labels a period, and `day` the
    day of the month. Hours are those of the wall clock, which a ward's day follows through clock changes.
    """

    name: FrequencyName
    phase: int = 0
    day: int = 1

    @property
    def frequency(self) -> Frequency:
        return FREQUENCIES[self.name]

    @property
    def period(self) -> str:
        """The word for one step."""
        return self.frequency.period

    @property
    def per_year(self) -> float:
        return self.frequency.per_year

    @property
    def period_days(self) -> float:
        """The days in one step, on average."""
        return DAYS_A_YEAR / self.per_year

    @property
    def seasons(self) -> tuple[int, ...]:
        """The steps in each cycle, from the shortest up to the year."""
        return (*self.frequency.cycles, round(self.per_year))

    @property
    def season(self) -> int:
        """The steps in the shortest cycle: the day for hourly data, the week for daily data, otherwise the year."""
        return self.seasons[0]

    @property
    def year_ago(self) -> int:
        """The steps back to the same time last year, on the same weekday."""
        cycle = max(self.frequency.cycles, default=1)
        return round(self.per_year / cycle) * cycle

    @classmethod
    def infer(cls, dates: pd.DatetimeIndex) -> Self:
        """The calendar that the dates follow. Gaps are allowed, and so is a report made a day or two late."""
        hours = np.unique(dates.to_numpy().astype("datetime64[h]"))
        if len(hours) < 2:
            raise InputError("The data has a single date. A forecast needs a history: add the earlier rows.")
        days = np.unique(hours.astype("datetime64[D]"))
        if _usual_gap(hours) == 1 or len(days) == 1:
            return cls("hourly")
        gap = _usual_gap(days)
        if gap == 1:
            return cls("daily")
        if 6 <= gap <= 8:
            return cls("weekly", _commonest(days.astype(int) % DAYS_A_WEEK))
        unique = pd.DatetimeIndex(days)
        day = _LAST_DAY if unique.is_month_end.mean() > 0.5 else _commonest(unique.day.to_numpy())
        if 27 <= gap <= 35:
            return cls("monthly", 0, day)
        if 84 <= gap <= 98:
            return cls("quarterly", _commonest(days.astype("datetime64[M]").astype(int) % 3), day)
        raise InputError(
            f"The dates are mostly {gap} days apart, from {days[0]} to {days[-1]}. "
            "Give hourly, daily, weekly, monthly or quarterly data."
        )

    def number(self, dates: pd.DatetimeIndex) -> Int[ndarray, " date"]:
        """The number of the period nearest to each date."""
        stride = self.frequency.stride
        ticks = dates.to_numpy().astype(f"datetime64[{self.frequency.tick}]").astype(int)
        return (ticks - self.phase + stride // 2) // stride

    def dates(self, numbers: Int[ndarray, " date"]) -> pd.DatetimeIndex:
        """The dates that label numbered periods."""
        ticks = numbers * self.frequency.stride + self.phase
        if self.frequency.tick != "M":
            return pd.DatetimeIndex(ticks.astype(f"datetime64[{self.frequency.tick}]"))
        first, following = (t.astype("datetime64[M]").astype("datetime64[D]").astype(int) for t in (ticks, ticks + 1))
        return pd.DatetimeIndex((np.minimum(first + self.day, following) - 1).astype("datetime64[D]"))

    def label(self, date: pd.Timestamp) -> str:
        """A date for a message or a file. Only hourly data shows the time."""
        return date.strftime(self.frequency.date_format)


def days_from_easter(dates: pd.DatetimeIndex) -> Int[ndarray, " date"]:
    """Days since the Western Easter Sunday of each date's year; negative before it."""
    years, which = np.unique(dates.year, return_inverse=True)
    sundays = np.array([easter(int(year)) for year in years], "datetime64[D]")
    return (dates.to_numpy().astype("datetime64[D]") - sundays[which]).astype(int)


def _usual_gap(moments: ndarray) -> int:
    return int(np.quantile(np.diff(moments).astype(int), _USUAL_GAP, method="lower"))


def _commonest(values: Int[ndarray, " date"]) -> int:
    return int(np.bincount(values).argmax())
