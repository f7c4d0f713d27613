"""Days of the week on which a site is shut, as a ward that closes at weekends is.

Each weekday of each site is a hidden Markov chain from week to week: it has the habit of being shut, or it has not.

    each week a habit begins with the chance BEGINS, or BEGINS_AT_WEEKEND, and ends with the chance ENDS
    P(all but empty | habit) = 1 − OPEN_ALL_THE_SAME
    P(all but empty | none)  = SLIP + Poisson(0; last week's mean)

The members see a gap on such a day, and so forecast the site as if it were open. The paths are then emptied.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy import ndarray

from bayesbed.core.calendar import DAYS_A_WEEK
from bayesbed.core.distribution import Shut
from bayesbed.core.panel import Panel
from bayesbed.past.gaps import BySite, Running, carry, ratio

BEGINS, BEGINS_AT_WEEKEND = 1e-4, 2e-3  # so it takes two weekends or three weekdays: Christmas and New Year are two
ENDS = 0.005
OPEN_ALL_THE_SAME = 0.005
SLIP = 0.02
_ALL_BUT_EMPTY = 1 / 7  # of last week's mean
_LEAST_CHANCE = 0.02  # that is carried into the paths


@dataclass(frozen=True, eq=False)
class ShutDays:
    """Of the sites in `rows`, which are those that have ever been all but empty. Column t depends on days up to t."""

    rows: Int[ndarray, " site"]
    chance: BySite  # that the weekday has the habit
    empty: Bool[ndarray, "site time"]
    patients_left: BySite  # over last week's open days, on the latest such weekday that was all but empty
    beds_left: BySite

    @classmethod
    def of(cls, panel: Panel) -> Self | None:
        """None unless the data is daily, and some site has been all but empty."""
        if panel.calendar.name != "daily":
            return None
        last_week = _mean_of_last_week(panel.values)
        empty = panel.values < _ALL_BUT_EMPTY * last_week
        rows = np.flatnonzero(empty.any(1))
        if not len(rows):
            return None
        values, last_week, empty = panel.values[rows], last_week[rows], empty[rows]

        by_chance = np.minimum(SLIP + np.exp(-last_week), 1 - OPEN_ALL_THE_SAME)
        odds = np.where(empty, (1 - OPEN_ALL_THE_SAME) / by_chance, OPEN_ALL_THE_SAME / (1 - by_chance))
        begins = np.where(panel.weekends, BEGINS_AT_WEEKEND, BEGINS)
        chance = filtered(np.where(np.isfinite(values + last_week), odds, 1), begins)
        return cls(
            rows, chance, empty, _share_left(values, empty), _share_left(panel.capacity(len(panel))[rows], empty)
        )

    def taken_out_of(self, panel: Panel) -> Panel:
        """With a gap in the patients and the beds on each day that was more likely shut than not."""
        site, time = np.nonzero(self.empty & (self.chance > 0.5))
        if not len(site):
            return panel

        def with_gaps(grid: ndarray) -> ndarray:
            grid = grid.copy()
            grid[self.rows[site], time] = np.nan
            return grid

        extras = dict(panel.extras)
        if "capacity" in extras:
            extras["capacity"] = with_gaps(panel.extra("capacity", max(extras["capacity"].shape[1], len(panel))))
        return replace(panel, values=with_gaps(panel.values), extras=extras)

    def ahead(self, origin: int, horizon: int) -> Shut | None:
        weeks, weekday = np.divmod(np.arange(horizon), DAYS_A_WEEK)
        latest = (origin + 1 - DAYS_A_WEEK + weekday).clip(0)
        chance = self.chance[:, latest] * (1 - ENDS) ** (weeks + 1)
        chance = np.where((chance > _LEAST_CHANCE) & np.isfinite(self.patients_left[:, latest]), chance, 0)
        some = chance.any(1)
        shares = (np.nan_to_num(left[some][:, latest], nan=1) for left in (self.patients_left, self.beds_left))
        return Shut(self.rows[some], chance[some], *shares) if some.any() else None


def filtered(odds: BySite, begins: Float[ndarray, " time"]) -> BySite:
    """The forward filter, a week at a time. `odds` is each day's likelihood with the habit, over that without."""
    chance = np.zeros((len(odds), DAYS_A_WEEK + odds.shape[1]))
    for first in range(0, odds.shape[1], DAYS_A_WEEK):
        week = np.arange(first, min(first + DAYS_A_WEEK, odds.shape[1]))
        before = chance[:, week] * (1 - ENDS) + (1 - chance[:, week]) * begins[week]
        chance[:, week + DAYS_A_WEEK] = before * odds[:, week] / (1 + before * (odds[:, week] - 1))
    return chance[:, DAYS_A_WEEK:]


def _mean_of_last_week(values: BySite) -> BySite:
    yesterday = np.arange(values.shape[1]) - 1
    return Running.of(values, float).recent(yesterday, (DAYS_A_WEEK,))[..., 0]


def _share_left(values: BySite, empty: Bool[ndarray, "site time"]) -> BySite:
    """An empty day's value over that of last week's other days. It holds for that weekday until the next."""
    shares = np.where(empty, ratio(values, _mean_of_last_week(np.where(empty, np.nan, values))), np.nan)
    for weekday in range(DAYS_A_WEEK):
        shares[:, weekday::DAYS_A_WEEK] = carry(shares[:, weekday::DAYS_A_WEEK])
    return shares
