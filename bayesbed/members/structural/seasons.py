"""The patterns of the day, the week and the year, learnt from earlier cycles at a site and at all the sites."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.core.calendar import DAYS_A_WEEK, DAYS_A_YEAR
from bayesbed.core.panel import Panel
from bayesbed.members.structural.effect import Effect, precision
from bayesbed.past.gaps import lagged, ratio, smooth
from bayesbed.past.history import History
from bayesbed.past.seasons import Profile, centred_mean, cycle_deviations, following_change, phase_sums

_YEARLY_WIDTHS = (DAYS_A_WEEK, 5 * DAYS_A_WEEK, DAYS_A_YEAR)  # in days: they part fixed dates, Christmas and winter
_CYCLE_DECAY = 0.95  # the say of a day or week, relative to the next
_YEARLY_DECAY = 0.85
_PRECISION_WIDTHS = 4  # the half-life of a band's variance, in its long width
_USUAL_YEARLY_SWING = 0.03  # of the log root; far larger swings are more likely waves than seasons, until they recur
_PRIOR_EVIDENCE = 15  # on the gains, in independent observations
_PRIOR_PAIRS = 0.5  # on the noise ratio, in pairs of values a cycle apart
_MOST_GAIN = 2
_LEAST_UNREST = 1e-7


class SeasonalBand(NamedTuple):
    """The moving average over `short` periods less that over `long`: a part of a series that may recur."""

    short: int
    long: int
    earlier: Int[ndarray, " ahead"]  # for each position, the same point of the cycle before; negative if there is none
    yearly: bool

    @property
    def decay(self) -> float:
        return _YEARLY_DECAY if self.yearly else _CYCLE_DECAY

    @property
    def reach(self) -> int:
        """The periods that pass before a value of the band is known."""
        return self.long // 2


def seasonal_effect(
    logs: Float[ndarray, "site time"], history: History, origins: Int[ndarray, " origin"], horizon: int
) -> Effect:
    """The sum of the bands' patterns. Each is learnt from what the ones before have left."""
    past = np.zeros(logs.shape)
    future = np.zeros((len(logs), len(origins), horizon))
    for band in _bands(history.panel, logs.shape[1] + horizon):
        effect = _recurring(logs - past, band, history, origins, horizon)
        past += effect.past
        future += effect.future
    change = _changed_rhythm(logs - past, history, origins, horizon)
    return Effect(past + change.past, future + change.future)


def _changed_rhythm(
    rest: Float[ndarray, "site time"], history: History, origins: Int[ndarray, " origin"], horizon: int
) -> Effect:
    """A new pattern of the shortest cycle in what the seasons have left, such as a ward that now closes at weekends."""
    effect = Effect(np.zeros(rest.shape), np.zeros((len(rest), len(origins), horizon)))
    for cycle in history.panel.calendar.frequency.cycles[:1]:
        deviations = cycle_deviations(rest, cycle, fewest=cycle // 2 + 1)
        profile = Profile(cycle, following_change(effect.past, deviations, cycle))
        targets = origins[:, None] + np.arange(1, horizon + 1)
        effect = Effect(profile.expected, profile.at(np.arange(len(rest))[:, None, None], origins[:, None], targets))
    return effect


def _bands(panel: Panel, length: int) -> Iterator[SeasonalBand]:
    calendar = panel.calendar
    positions = np.arange(length)
    cycles = calendar.frequency.cycles
    for count, cycle in enumerate(cycles, 1):
        for short, long in pairwise((1, *cycles[:count])):
            yield SeasonalBand(short, long, positions - cycle, yearly=False)
    last_year = calendar.number(panel.dates(positions) - pd.DateOffset(years=1)) - panel.start
    if last_year[-1] >= 0:
        widths = {max(round(days / calendar.period_days), 1) for days in (0, *_YEARLY_WIDTHS)}
        for short, long in pairwise(sorted(widths)):
            yield SeasonalBand(short, long, last_year, yearly=True)


def _recurring(
    logs: Float[ndarray, "site time"],
    band: SeasonalBand,
    history: History,
    origins: Int[ndarray, " origin"],
    horizon: int,
) -> Effect:
    """A band's forecast: one gain times its mean in the site's earlier cycles, plus another times all the sites'."""
    length = logs.shape[1]
    values = np.where(np.isnan(logs), np.nan, centred_mean(logs, band.short) - centred_mean(logs, band.long))
    weight = precision(values, history.forecastable, _PRECISION_WIDTHS * band.long)
    if band.yearly:
        weight *= _calm(values, history.panel.calendar.per_year)
    values = np.where(weight > 0, values, 0)
    noise_ratio = _noise_ratio(values, weight, band)

    # The mean of few cycles, or of noisy ones, is shrunk.
    cycles = _earlier_sum(np.sign(weight), band)
    trust = cycles / (cycles + noise_ratio[:, band.earlier.clip(0, length - 1)])
    total = trust * _earlier_sum(weight * values, band)
    mass = _earlier_sum(weight, band)
    local = ratio(total, mass, otherwise=0)
    pooled = ratio(total.sum(0), mass.sum(0), otherwise=0)
    local_gain, pooled_gain = _gains(values, weight, noise_ratio, local[:, :length], pooled[:length], band)

    targets = _latest_known(origins, horizon, band)
    return Effect(
        past=local_gain * local[:, :length] + pooled_gain * pooled[:length],
        future=local_gain[origins, None] * local[:, targets] + pooled_gain[origins, None] * pooled[targets],
    )


def _calm(values: Float[ndarray, "site time"], year: float) -> Float[ndarray, "site time"]:
    """1 in an ordinary year, and next to 0 during a shock, which is then not taken for a season.

    calm = min(1, 2 · usual unrest / unrest)², where unrest is the mean square of the last few months.
    """
    unrest = smooth(values**2, year / 4) + _LEAST_UNREST
    usual = np.exp(smooth(np.log(unrest), 4 * year))
    years_seen = np.cumsum(np.isfinite(values), axis=1) / year
    return np.where(years_seen > 2, np.fmin(2 * usual / unrest, 1) ** 2, 1)


def _noise_ratio(
    values: Float[ndarray, "site time"], weight: Float[ndarray, "site time"], band: SeasonalBand
) -> Float[ndarray, "site time"]:
    """The variance of what differs from cycle to cycle over that of what recurs, so far. It is taken as 1 at most."""
    earlier = band.earlier[: values.shape[1]]
    before = values[:, earlier.clip(0)]
    paired = np.where(earlier >= 0, np.minimum(weight, weight[:, earlier.clip(0)]), 0) / band.short
    differs = np.cumsum(paired * (values - before) ** 2 / 2, axis=1) + _PRIOR_PAIRS
    recurs = np.cumsum(paired * values * before, axis=1) + _PRIOR_PAIRS
    return differs / np.maximum(recurs, differs)


def _earlier_sum(terms: Float[ndarray, "site time"], band: SeasonalBand) -> Float[ndarray, "site ahead"]:
    """The discounted sum over the same point of all the earlier cycles."""
    cycle = np.arange(len(band.earlier)) - band.earlier
    sums = phase_sums(lagged(terms, 0, len(cycle), fill=0), cycle, band.decay)
    return sums[:, band.earlier.clip(0)] * (band.earlier >= 0)


def _gains(
    values: Float[ndarray, "site time"],
    weight: Float[ndarray, "site time"],
    noise_ratio: Float[ndarray, "site time"],
    local: Float[ndarray, "site time"],
    pooled: Float[ndarray, " time"],
    band: SeasonalBand,
) -> Float[ndarray, "2 time"]:
    """The ridge regression of a band on its two patterns, from the values known at each time.

    A pattern that has not held in the past gets no say, however large it is.
    """
    # Neighbouring periods and sites are not independent evidence.
    sites = np.maximum((weight > 0).sum(0), 1)
    evidence = weight / (noise_ratio * band.short * np.sqrt(sites))
    patterns = (local, np.broadcast_to(pooled, local.shape))

    def so_far(first: ndarray, second: ndarray) -> Float[ndarray, " time"]:
        return lagged(np.einsum("st,st,st->t", evidence, first, second).cumsum(), band.reach, fill=0)

    gram = np.array([[so_far(first, second) for second in patterns] for first in patterns])
    moments = np.array([so_far(pattern, values) for pattern in patterns])
    variance = lagged((weight > 0).sum(0).cumsum() / (weight.sum(0).cumsum() + 1), band.reach, fill=0)
    usual_swing = _USUAL_YEARLY_SWING if band.yearly else np.inf
    prior = 0.5 / (1 + variance / usual_swing**2)
    gains = np.linalg.solve(gram.T + _PRIOR_EVIDENCE * np.eye(2), (moments + _PRIOR_EVIDENCE * prior).T[..., None])
    return np.clip(gains[..., 0].T, 0, _MOST_GAIN)


def _latest_known(origins: Int[ndarray, " origin"], horizon: int, band: SeasonalBand) -> Int[ndarray, "origin horizon"]:
    """The positions ahead of each origin, moved back by whole cycles until their patterns were known at it."""
    targets = origins[:, None] + np.arange(1, horizon + 1)
    while True:
        source = band.earlier[targets]
        unknown = (source >= 0) & (source + band.reach > origins[:, None])
        if not unknown.any():
            return targets
        targets = np.where(unknown, source, targets)
