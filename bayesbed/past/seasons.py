"""The primitives from which every member learns the pattern of the day, the week or the year."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy import ndarray
from scipy.special import expit

from bayesbed.past.gaps import Running, lagged, ratio, smooth

_LATEST_DECAY = 0.25  # the say of a cycle in the latest rhythm, relative to the next
_EVIDENCE_HALF_LIFE = 1.5  # in cycles
_EVIDENCE = 15  # the independent errors that this span is worth, whatever the length of the cycle
_LOG_ODDS_OF_CHANGE = -8.5  # beforehand; so that it takes three cycles, and Christmas and New Year do not suffice


def centred_mean(values: Float[ndarray, "site time"], width: int) -> Float[ndarray, "site time"]:
    """The mean of the values within `width` periods round each one. An even width takes half of each end."""
    if width == 1:
        return values
    running = Running.of(values, float)
    times = np.arange(values.shape[1])
    sums, counts = running.total(times - width // 2, times + width // 2)
    if width % 2 == 0:
        inner_sums, inner_counts = running.total(times - width // 2 + 1, times + width // 2 - 1)
        sums, counts = sums + inner_sums, counts + inner_counts
    return ratio(sums, counts)


def cycle_deviations(values: Float[ndarray, "site time"], cycle: int, fewest: int) -> Float[ndarray, "site time"]:
    """Each value less the mean of the cycle round it, which is known half a cycle later.

    NaN where that cycle has fewer than `fewest` values.
    """
    last = np.arange(values.shape[1]) + cycle // 2
    sums, counts = Running.of(values, values.dtype).total(last + 1 - cycle, last)
    return np.where(counts >= fewest, values - ratio(sums, counts), np.nan)


def phase_sums(
    terms: Float[ndarray, "series time"],
    cycle: int | Int[ndarray, " time"],
    decay: float | Float[ndarray, "series time"],
) -> Float[ndarray, "series time"]:
    """The discounted sum over the same point of this cycle and of all earlier ones. A gap adds nothing.

        sumₜ = termₜ + decayₜ · sumₜ₋cycle

    The length of the cycle may vary with t, as that of a year does.
    """
    times = np.arange(terms.shape[1])
    earlier = times - cycle
    shortest = int(np.min(cycle))
    decays = np.broadcast_to(decay, terms.shape).T
    sums = np.where(np.isnan(terms), 0.0, terms).T.astype(float, order="C")
    for start in range(np.searchsorted(earlier, 0), len(times), shortest):
        now = slice(start, start + shortest)
        sums[now] += decays[now] * sums[earlier[now]]
    return sums.T


def following_change(
    usual: Float[ndarray, "site time"], deviations: Float[ndarray, "site time"], cycle: int
) -> Float[ndarray, "site time"]:
    """A profile that gives way to the latest cycles' rhythm once that has plainly forecast better.

        effect = usual + p · (latest − usual),    logit p = prior log odds + n/2 · log(MSE of usual / MSE of latest)

    So a ward that has begun to close at weekends is followed within three weeks, and not within a year.
    """
    seen = np.isfinite(deviations).astype(float)
    latest = ratio(phase_sums(deviations, cycle, _LATEST_DECAY), phase_sums(seen, cycle, _LATEST_DECAY))
    latest = np.where(np.isnan(latest), usual, latest)

    def log_error(effects: Float[ndarray, "site time"]) -> Float[ndarray, "site time"]:
        squares = (deviations - lagged(effects, cycle, fill=0)) ** 2
        return np.log(np.nan_to_num(smooth(squares, _EVIDENCE_HALF_LIFE * cycle)) + 1e-12)

    changed = expit(_LOG_ODDS_OF_CHANGE + _EVIDENCE / 2 * (log_error(usual) - log_error(latest)))
    # Measured from its median phase, the change leaves the other weekdays, and so the level, where they were.
    change = latest - usual
    change -= pd.DataFrame(change.T).rolling(cycle, min_periods=1).median().to_numpy().T
    return usual + changed * change


@dataclass(frozen=True, eq=False)
class Profile:
    """How far each phase of a cycle, such as each weekday, has usually lain from the mean of the cycle round it.

    Column t sums up the `cycle_deviations` of t's phase up to t, and so is known half a cycle later.
    """

    cycle: int
    effects: Float[ndarray, "site time"]

    def at(self, sites: Int[ndarray, "..."], origins: Int[ndarray, "..."], times: Int[ndarray, "..."]) -> ndarray:
        """The effect at some times, as it was known at some origins. The arguments are broadcast together."""
        latest = origins - self.cycle // 2
        column = latest - (latest - times) % self.cycle
        return self.effects[sites, column.clip(0)] * (column >= 0)

    @property
    def expected(self) -> Float[ndarray, "site time"]:
        """Each period's effect, as it was known beforehand."""
        return lagged(self.effects, self.cycle, fill=0)
