"""Calendars: which dates a series is observed on."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from bayesbed.errors import InputError

type FrequencyName = Literal["daily", "weekly", "monthly", "quarterly"]

_STRIDE = {"daily": 1, "weekly": 7, "monthly": 1, "quarterly": 3}


@dataclass(frozen=True)
class Frequency:
    """A regular calendar whose periods are numbered from 1970.

    `phase` is the day within the week or the month within the quarter that labels a period, and `day`
    the day of the month, where 31 stands for the last.
    """

    name: FrequencyName
    phase: int = 0
    day: int = 1

    @property
    def period(self) -> str:
        """The word for one step."""
        return {"daily": "day", "weekly": "week", "monthly": "month", "quarterly": "quarter"}[self.name]

    @property
    def per_year(self) -> float:
        return {"daily": 365.25, "weekly": 365.25 / 7, "monthly": 12, "quarterly": 4}[self.name]

    @property
    def season(self) -> int:
        """Steps in the main cycle: the week for daily data, otherwise the year."""
        return 7 if self.name == "daily" else round(self.per_year)

    @classmethod
    def infer(cls, dates: pd.DatetimeIndex) -> Self:
        """The calendar that the dates follow. Gaps are allowed, and so is a report made a day or two late."""
        days = np.unique(dates.to_numpy().astype("datetime64[D]"))
        if len(days) < 2:
            raise InputError("The data has a single date. A forecast needs a history: add the earlier rows.")
        gap = int(np.quantile(np.diff(days).astype(int), 0.3, method="lower"))
        if gap == 1:
            return cls("daily")
        if 6 <= gap <= 8:
            return cls("weekly", _commonest(days.astype(int) % 7))
        unique = pd.DatetimeIndex(days)
        day = 31 if unique.is_month_end.mean() > 0.5 else _commonest(unique.day.to_numpy())
        if 27 <= gap <= 35:
            return cls("monthly", 0, day)
        if 84 <= gap <= 98:
            return cls("quarterly", _commonest(days.astype("datetime64[M]").astype(int) % 3), day)
        raise InputError(
            f"The dates are mostly {gap} days apart, from {days[0]} to {days[-1]}. "
            "Give daily, weekly, monthly or quarterly data."
        )

    def number(self, dates: pd.DatetimeIndex) -> np.ndarray:
        """The number of the period nearest to each date."""
        unit = "datetime64[D]" if self.name in ("daily", "weekly") else "datetime64[M]"
        stride = _STRIDE[self.name]
        return (dates.to_numpy().astype(unit).astype(int) - self.phase + stride // 2) // stride

    def dates(self, numbers: np.ndarray) -> pd.DatetimeIndex:
        """The dates that label numbered periods."""
        ticks = np.asarray(numbers) * _STRIDE[self.name] + self.phase
        if self.name in ("daily", "weekly"):
            return pd.DatetimeIndex(ticks.astype("datetime64[D]"))
        first, following = (t.astype("datetime64[M]").astype("datetime64[D]").astype(int) for t in (ticks, ticks + 1))
        return pd.DatetimeIndex((np.minimum(first + self.day, following) - 1).astype("datetime64[D]"))


def _commonest(values: np.ndarray) -> int:
    return int(np.bincount(values).argmax())
