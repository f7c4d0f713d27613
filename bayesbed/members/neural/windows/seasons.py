"""The change that the calendar alone would bring, estimated from a site's earlier days, weeks and years."""

import numpy as np
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.calendar import DAYS_A_WEEK, Frequency
from bayesbed.past.gaps import lagged, ratio, smooth
from bayesbed.past.history import History
from bayesbed.past.seasons import Profile, centred_mean, cycle_deviations, phase_sums

_YEARS = 8  # looked back on
_YEARLY_DECAY = 0.85  # a year's say, beside that of the year after it
_YEARS_OF_DOUBT = 1.5  # the pattern of n years is shrunk by n / (n + this)
_LARGEST_STEP = 6  # usual steps; a larger one is an accident of that year
_CALMEST = 0.7  # of the usual step; no year counts as calmer than this
_QUARTERS_HALF_LIFE = 4  # of the drift that is taken out where a year has too few periods for a centred mean
_CYCLE_HALF_LIFE = 16  # cycles
_CYCLES_OF_DOUBT = 3
_LARGEST_SWING = 4  # usual steps, in a cycle of a week's days; a longer cycle may swing further in proportion
_SITES_AT_ONCE = 256  # bounds the memory of the steps in between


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
    slow = centred_mean(steps, 2 * frequency.winter_reach + 1)
    if frequency.winter_reach:
        sharp = centred_mean(steps, 2 * frequency.holiday_reach + 1) - slow
    else:
        sharp = steps - smooth(steps, _QUARTERS_HALF_LIFE)
    unrest = centred_mean(np.abs(steps), 4 * frequency.winter_reach + 1)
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
    return ratio(total, weight[..., None], otherwise=0) * trust[..., None]


def cycle_profiles(history: History) -> list[Profile]:
    """The effects of the hour and the weekday on the root scale, each learnt from what the shorter cycles leave.

    An effect is the discounted mean of its phase's n deviations, shrunk by n / (n + 3).
    """
    profiles = []
    rest = history.rooted
    for cycle in history.panel.calendar.frequency.cycles:
        known_at = np.minimum(np.arange(rest.shape[1]) + cycle // 2, rest.shape[1] - 1)
        limit = _LARGEST_SWING * cycle / DAYS_A_WEEK * history.scale[:, known_at]
        deviations = cycle_deviations(rest, cycle, fewest=cycle // 2 + 1).clip(-limit, limit)
        seen = np.isfinite(deviations).astype(float)
        decay = 0.5 ** (seen / _CYCLE_HALF_LIFE)
        mean = ratio(phase_sums(deviations, cycle, decay), phase_sums(seen, cycle, decay), otherwise=0)
        count = phase_sums(seen, cycle, 1)
        profiles.append(Profile(cycle, mean * count / (count + _CYCLES_OF_DOUBT)))
        rest = rest - profiles[-1].expected
    return profiles
