"""The days on which a site is shut, as a ward that closes at weekends and on public holidays is.

The kinds of day are the seven of the week, and holidays. For each, a site is a hidden Markov chain from one such day to
the next: it has the habit of being shut, or it has not.

    each time a habit begins with the chance BEGINS[kind], and ends with the chance ENDS
    P(all but empty | habit) = 1 − OPEN_ALL_THE_SAME
    P(all but empty | none)  = SLIP + the chance of so few under Poisson(last week's mean)

A site with any such habit is also taken to be shut on other days when it is all but empty. After r of those in a row it
is still shut h days later with the chance r / (r + h + 2).

The members see a gap on a shut day, and so forecast the site as if it were open. The paths are then emptied.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int
from numpy import ndarray
from scipy import special

from bayesbed.core.calendar import DAYS_A_WEEK, SATURDAY
from bayesbed.core.panel import Panel
from bayesbed.core.shut import Shut
from bayesbed.past.days_off import are_holidays
from bayesbed.past.gaps import BySite, Running, carry, lagged, ratio, smooth

# From Monday, and then for holidays. It takes two weekends or holidays, or three weekdays.
BEGINS = np.array([1e-4] * 5 + [2e-3] * 3)
ENDS = 0.005
OPEN_ALL_THE_SAME = 0.005
SLIP = 0.02
_HOLIDAY = DAYS_A_WEEK
_ALL_BUT_EMPTY, _OPEN = 0.25, 0.5  # shares of last week's mean; a count between them is evidence for neither
_IN_USE = 3  # patients; a smaller ward is too often empty by chance
_MAY_BE_HABIT = 0.05  # with this chance of one, as after a first weekend, an empty day counts as shut
_LEFT_HALF_LIFE = 4  # shut days, in the mean number of patients who stay
_LEAST_CHANCE = 0.02  # that is carried into the paths


@dataclass(frozen=True, eq=False)
class ShutDays:
    """Of the sites in `rows`, which are those that have ever been all but empty. Column t depends on days up to t."""

    rows: Int[ndarray, " site"]
    kinds: Int[ndarray, " ahead"]  # of each day, to the end of the last horizon
    habit: BySite  # the chance of it, for the day's kind
    shut: Bool[ndarray, "site time"]
    beds_shut: Bool[ndarray, "site time"]  # too; any other change of the beds on a shut day is there to stay
    patients_left: BySite  # on shut days lately
    beds_left: BySite  # on the latest shut day, as a share of those on the open day before

    @classmethod
    def of(cls, panel: Panel, length: int, holidays: str | None = None) -> Self | None:
        """For forecasts within `length` periods. None unless these are daily counts, and one has been all but zero."""
        if panel.calendar.name != "daily" or panel.unit != "beds":
            return None
        mean = _mean_of_last_week(panel.values)
        rows = np.flatnonzero(_all_but_empty(panel.values, mean).any(1))
        if not len(rows):
            return None
        values = panel.values[rows]
        last_week = np.fmin(mean[rows], _second_highest_of_last_week(values))  # one slip cannot lift it
        empty = _all_but_empty(values, last_week)
        is_open = (values >= _OPEN * last_week) & (values > 0)

        most_if_empty = np.maximum(np.ceil(_ALL_BUT_EMPTY * last_week) - 1, 0)
        by_chance = np.minimum(SLIP + special.pdtr(most_if_empty, last_week), 1 - OPEN_ALL_THE_SAME)
        odds_if_empty, odds_if_open = (1 - OPEN_ALL_THE_SAME) / by_chance, OPEN_ALL_THE_SAME / (1 - by_chance)
        kinds = _kinds(panel, length, holidays)
        habit, any_habit = filtered(np.select([empty, is_open], [odds_if_empty, odds_if_open], 1), kinds)
        shut = empty & ((habit > _MAY_BE_HABIT) | (any_habit > 0.5))
        shut |= (values < _OPEN * last_week) & (habit > 0.5)

        patients_left = smooth(np.where(shut, values, np.nan), _LEFT_HALF_LIFE)
        beds = panel.capacity(len(panel))[rows]
        when_open = carry(np.where(shut, np.nan, beds))
        beds_shut = shut & (beds < when_open) & ((beds < _OPEN * when_open) | (beds == lagged(beds, DAYS_A_WEEK)))
        beds_left = carry(np.where(shut, np.where(beds_shut, ratio(beds, when_open), 1), np.nan))
        return cls(rows, kinds, habit, shut, beds_shut, patients_left, beds_left)

    def taken_out_of(self, panel: Panel) -> Panel:
        """With a gap on each shut day: in the patients, and in the beds that were shut with the site."""
        if not self.shut.any():
            return panel

        def with_gaps(grid: ndarray, gaps: ndarray) -> ndarray:
            site, time = np.nonzero(gaps)
            grid = grid.copy()
            grid[self.rows[site], time] = np.nan
            return grid

        extras = dict(panel.extras)
        if self.beds_shut.any():
            beds = panel.capacity(max(extras["capacity"].shape[1], len(panel)))
            extras["capacity"] = with_gaps(beds, self.beds_shut)
        return replace(panel, values=with_gaps(panel.values, self.shut), extras=extras)

    def unusually_shut(self, origin: int) -> Int[ndarray, " site"]:
        """How many days of a closure that goes on at the origin were no habit."""
        goes_on = np.logical_and.accumulate(self.shut[:, origin::-1], axis=1)
        return (goes_on & (self.habit[:, origin::-1] <= 0.5)).sum(1)

    def ahead(self, origin: int, horizon: int) -> Shut | None:
        steps = np.arange(1, horizon + 1)
        same_kind = self.kinds[origin + steps, None] == self.kinds[origin::-1]
        latest_habit = self.habit[:, origin - same_kind.argmax(1)] * same_kind.any(1)
        by_habit = latest_habit * (1 - ENDS) ** np.ceil(steps / DAYS_A_WEEK)
        days = self.unusually_shut(origin)[:, None]
        chance = np.maximum(by_habit, days / (days + steps + 2))
        chance = np.where((chance > _LEAST_CHANCE) & np.isfinite(self.patients_left[:, origin, None]), chance, 0)
        some = chance.any(1)
        patients, beds = (np.nan_to_num(left[some, origin], nan=1) for left in (self.patients_left, self.beds_left))
        return Shut(self.rows[some], chance[some], patients, beds, np.zeros(chance[some].shape)) if some.any() else None


def filtered(odds: BySite, kinds: Int[ndarray, " ahead"]) -> tuple[BySite, BySite]:
    """The chance of a habit for each day's kind, and the greatest for any kind.

    `odds` is each day's likelihood with the habit, over that without.
    """
    by_kind = np.zeros((len(BEGINS), len(odds)))
    habit, any_habit = np.empty((2, *odds.shape))
    for time, (kind, likelihood) in enumerate(zip(kinds.tolist(), odds.T, strict=False)):
        before = by_kind[kind] * (1 - ENDS) + (1 - by_kind[kind]) * BEGINS[kind]
        by_kind[kind] = before * likelihood / (1 + before * (likelihood - 1))
        habit[:, time], any_habit[:, time] = by_kind[kind], by_kind.max(0)
    return habit, any_habit


def _kinds(panel: Panel, length: int, holidays: str | None) -> Int[ndarray, " ahead"]:
    dates = panel.dates(np.arange(length))
    weekdays = dates.day_of_week.to_numpy()
    return np.where(are_holidays(holidays, dates) & (weekdays < SATURDAY), _HOLIDAY, weekdays) if holidays else weekdays


def _all_but_empty(values: BySite, last_week: BySite) -> Bool[ndarray, "site time"]:
    return (values < _ALL_BUT_EMPTY * last_week) & (last_week >= _IN_USE)


def _second_highest_of_last_week(values: BySite) -> BySite:
    week = pd.DataFrame(values.T).shift().rolling(DAYS_A_WEEK, min_periods=1)
    return week.quantile(0.99, interpolation="lower").to_numpy().T


def _mean_of_last_week(values: BySite) -> BySite:
    yesterday = np.arange(values.shape[1]) - 1
    return Running.of(values, float).recent(yesterday, (DAYS_A_WEEK,))[..., 0]
