"""Startling values, which may be real or a slip. Members do not see them, and the forecast allows for both."""

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from numpy import ndarray

from bayesbed.past.gaps import lagged

_LEVEL_SPAN = 5  # periods whose median is the recent level
_STEP_SPAN = 30  # periods whose steps say what is usual
_FEWEST_STEPS = 6  # with fewer, only a fourfold change startles
_LARGE_STEP = 0.85  # this quantile of the steps is 1.44 standard deviations, if they are normal
_STARTLING_STEPS = 4  # so this is nearly six
_SMALLEST_SHARE = 0.1  # of the level on the root scale: a change under a fifth of the occupancy never startles
_SMALLEST_COUNT = 2.5  # on the root scale: nor do three patients in an empty ward, or seven more beside five
ZERO_ODDS = 0.25  # times the odds that any other fall is real, for a fall to zero at a site that keeps its beds
SLIP_GOES_ON = 0.7  # the chance that a feed which sent zero for "no report" does so again
_LONGEST_SLIP = 14  # zeros in a row; by then they are real with a chance of 95%
_PRIOR_CASES = 2  # real ones, and as many slips, that the count of earlier cases starts from


def startling(rooted: Float[ndarray, "site time"], season: int, counts: bool) -> Bool[ndarray, "site time"]:
    """Values far from both the recent level and the value before, by the site's own standards.

    A real jump is therefore doubted once, and believed from its second report. So is a dip that recurs each season.
    `rooted` is 2√occupancy, and `counts` says that it is in beds.
    """
    values = pd.DataFrame(rooted.T)
    before = values.ffill().shift()
    level = before.rolling(_LEVEL_SPAN, min_periods=1).median()
    steps = (values - before).abs().shift()
    usual = steps.rolling(_STEP_SPAN, min_periods=_FEWEST_STEPS).quantile(_LARGE_STEP)
    margin = (_STARTLING_STEPS * usual).fillna(level)
    margin = np.maximum(margin, np.maximum(_SMALLEST_SHARE * level, _SMALLEST_COUNT * counts))

    def far(reference: pd.DataFrame) -> pd.DataFrame:
        return (values - reference).abs() > margin

    recurs = [~far(earlier) & earlier.notna() for earlier in (values.shift(season), values.shift(2 * season))]
    return (far(level) & far(before) & ~recurs[0] & ~recurs[1]).to_numpy(bool, copy=True).T


def may_startle(rooted: Float[ndarray, "site time"]) -> Bool[ndarray, " site"]:
    """The sites with a step large enough to be worth screening."""
    return (np.abs(np.diff(rooted)) > _SMALLEST_COUNT).any(1)


def partial_returns(
    values: Float[ndarray, "site time"], beds: Float[ndarray, "site time"], doubted_beds: Bool[ndarray, "site time"]
) -> Bool[ndarray, "site time"]:
    """Counts that went at least half as far as a doubted capacity, as when a return lacks some wards."""
    found = np.zeros(values.shape, bool)
    site, time = np.nonzero(doubted_beds)
    patients, capacity = (np.log((grid[site, time] + 1) / (grid[site, time - 1] + 1)) for grid in (values, beds))
    found[site, time] = patients * capacity > capacity**2 / 2
    return found


def zeros_for_no_report(
    values: Float[ndarray, "site time"], beds: Float[ndarray, "site time"], doubted: Bool[ndarray, "site time"]
) -> Bool[ndarray, "site time"]:
    """A doubted fall to zero stays in doubt while the zeros go on and the site still has all its beds."""
    zero = (values == 0) & (beds > 0) & (beds == lagged(beds, 1))
    found = latest = zero & doubted
    for _ in range(_LONGEST_SLIP - 1 if found.any() else 0):
        latest = zero & np.pad(latest, ((0, 0), (1, 0)))[:, :-1]
        found = found | latest
    return found


def chance_of_real(
    rooted: Float[ndarray, "site time"], believed: Float[ndarray, "site time"], doubted: Bool[ndarray, "site time"]
) -> Float[ndarray, " way"]:
    """For a fall and for a rise: the share of earlier such jumps that the next report bore out.

    `believed` is the last value that was not doubted.
    """
    rises = rooted > believed
    site, time = np.nonzero(doubted[:, :-1] & np.isfinite(rooted[:, 1:]))
    following = rooted[site, time + 1]
    real = np.abs(following - rooted[site, time]) < np.abs(following - believed[site, time])
    cases = np.bincount(rises[site, time], minlength=2)
    borne_out = np.bincount(rises[site, time], real, minlength=2)
    return (borne_out + _PRIOR_CASES) / (cases + 2 * _PRIOR_CASES)
