"""The change that the calendar alone would bring, estimated from a site's earlier days, weeks and years."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.core.calendar import DAYS_A_WEEK, Frequency
from bayesbed.past.gaps import lagged, smooth
from bayesbed.past.history import History

_YEARS = 8  # looked back on
_YEARLY_DECAY = 0.85  # a year's say, beside that of the year after it
_YEARS_OF_DOUBT = 1.5  # the pattern of n years is shrunk by n / (n + this)
_LARGEST_STEP = 6  # usual steps; a larger one is an accident of that year
_CALMEST = 0.7  # of the usual step; no year counts as calmer than this
_QUARTERS_HALF_LIFE = 4  # of the drift that is taken out where a year has too few periods for a centred mean
_CYCLE_HALF_LIFE = 16  # cycles
_CYCLES_OF_DOUBT = 3  # the pattern of n cycles is shrunk by n / (n + this)
_LARGEST_SWING = 4  # usual steps, in a cycle of a week's days; a longer cycle may swing further in proportion
_SITES_AT_ONCE = 256  # bounds the memory of the steps in between


def _centred_mean(values: Float[ndarray, "site time"], reach: int) -> Float[ndarray, "site time"]:
    return pd.DataFrame(values.T).rolling(2 * reach + 1, center=True, min_periods=1).mean().to_numpy().T


def yearly_steps(history: History, horizon: int) -> Float[ndarray, "site time 2"]:
    """The usual step into each period, up to `horizon` past the data.

    The first part is the sharp one (holidays), the second the slow one (winter). Calm and recent years
    count for more. A year is used only if it lies far enough back to be known at every origin that
    looks ahead to the period.
    """
    frequency = history.panel.calendar.frequency
    steps = history.steps
    usual = np.empty((len(steps), len(history.panel) + horizon, 2))
    for first in range(0, len(usual), _SITES_AT_ONCE):
        block = slice(first, first + _SITES_AT_ONCE)
        usual[block] = _yearly_steps(steps[block], history.scale[block], frequency, horizon)
    return usual


def _yearly_steps(
    steps: Float[ndarray, "site time"], scale: Float[ndarray, "site time"], frequency: Frequency, horizon: int
) -> Float[ndarray, "site longer 2"]:
    length = steps.shape[1] + horizon
    steps = np.clip(steps, -_LARGEST_STEP * scale, _LARGEST_STEP * scale)
    slow = _centred_mean(steps, frequency.winter_reach)
    if frequency.winter_reach:
        sharp = _centred_mean(steps, frequency.holiday_reach) - slow
    else:
        sharp = steps - smooth(steps, _QUARTERS_HALF_LIFE)
    unrest = _centred_mean(np.abs(steps), 2 * frequency.winter_reach)
    calm = 1 / np.maximum(unrest, _CALMEST * scale) ** 2

    total = np.zeros((len(steps), length, 2))
    weight, years = np.zeros((2, len(steps), length))
    for year in range(1, _YEARS + 1):
        lag = round(year * frequency.per_year)
        if horizon + 2 * frequency.winter_reach <= lag < length:
            then = np.stack([lagged(part, lag, length) for part in (sharp, slow)], axis=-1)
            seen = np.isfinite(then).all(-1)
            say = np.where(seen, _YEARLY_DECAY**year * np.nan_to_num(lagged(calm, lag, length)), 0)
            total += say[..., None] * np.nan_to_num(then)
            weight += say
            years += seen
    trust = years / (years + _YEARS_OF_DOUBT)
    return total / np.maximum(weight, 1e-300)[..., None] * trust[..., None]


@dataclass(frozen=True, eq=False)
class Cycles:
    """The effects of the hour and the weekday, on the root scale.

    For each cycle's length, `effects[site, t]` is the effect of t's place in the cycle, as known at t.
    That place is half a cycle back, because a value's distance from the centred mean is known no sooner.
    """

    effects: dict[int, Float[ndarray, "site time"]]

    @classmethod
    def of(cls, history: History) -> Self:
        """Each cycle is estimated from what the shorter ones leave."""
        rows, now = np.ogrid[: len(history.panel.sites), : len(history.panel)]
        cycles = cls({})
        for length in history.panel.calendar.frequency.cycles:
            rest = history.rooted - cycles.at(rows, now, now)
            centred = pd.DataFrame(rest.T).rolling(length, min_periods=length // 2 + 1).mean().to_numpy().T
            limit = _LARGEST_SWING * length / DAYS_A_WEEK * history.scale
            distance = np.clip(lagged(rest, length // 2) - centred, -limit, limit)
            cycles = cls(cycles.effects | {length: _mean_by_place(distance, length)})
        return cycles

    def at(self, sites: Int[ndarray, "..."], origins: Int[ndarray, "..."], times: Int[ndarray, "..."]) -> ndarray:
        """The effect at some times, as known at some origins. The arguments are broadcast together."""
        total = np.zeros(np.broadcast_shapes(sites.shape, origins.shape, times.shape))
        for length, effects in self.effects.items():
            learnt = origins - (origins - times - length // 2) % length
            total += np.where(learnt >= 0, effects[sites, np.maximum(learnt, 0)], 0)
        return total


def _mean_by_place(values: Float[ndarray, "site time"], length: int) -> Float[ndarray, "site time"]:
    """The running mean of the values one, two, ... cycles apart, shrunk while there are few."""
    sites, times = values.shape
    padded = np.pad(values, ((0, 0), (0, -times % length)), constant_values=np.nan)
    by_cycle = padded.reshape(sites, -1, length)
    seen = np.cumsum(np.isfinite(by_cycle), axis=1)
    means = np.nan_to_num(smooth(by_cycle, _CYCLE_HALF_LIFE)) * seen / (seen + _CYCLES_OF_DOUBT)
    return means.reshape(sites, -1)[:, :times]
