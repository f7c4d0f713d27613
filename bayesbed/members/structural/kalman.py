"""A bank of Kalman filters, one for each noise setting, averaged by their recent likelihood.

    value     = level + deviation + noise
    level     ← level + slope + shock
    slope     ← DAMPING · slope + shock
    deviation ← memory · deviation + shock

Every variance is a multiple of that of the deviation's shock, the unit, which each filter estimates as it goes.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.core.distribution import MEMBER_DF

DAMPING = 0.9
_UNKNOWN_LEVEL = 1e8  # its variance before the first value
_LOADS = np.array([1.0, 0.0, 1.0])  # of a value on level, slope and deviation
_WARM_UP = 256  # a filter starts between one and two of these before an origin, which bounds its cost
_OUTLIER_SPREADS = 3  # an outlier is past this many standard deviations,
_OUTLIER_STEPS = 2  # and this many usual steps, which grow faster when a stuck series moves again
_UNIT_DECAY = 0.97  # the say of an error in the unit variance, relative to the next
_FIT_DECAY = 0.995  # the same, in a setting's likelihood
_TEMPERING = 0.5  # a site's likelihood and the mean of all the sites' each count for this much
_LEAST_STEP = 0.05  # as a share of the usual step: keeps a constant series from having no variance


class Dynamics(NamedTuple):
    """The share of a deviation that lasts a period, and three variances."""

    memory: float
    noise: float
    level: float
    slope: float


_STEADY = product((0.4, 0.7, 0.85, 0.94), (0, 0.5), (0.002, 0.05), (0,))  # wards that return to a slow level
_WANDERING = product((0.7,), (0, 2), (1,), (0, 0.02, 0.15, 1))  # from a random walk to an epidemic
SETTINGS = tuple(Dynamics(*values) for values in (*_STEADY, *_WANDERING))


class Filtered(NamedTuple):
    mean: Float[ndarray, "site origin horizon"]
    variance: Float[ndarray, "site origin horizon"]


class Belief(NamedTuple):
    """What the filters know. A covariance is the flattened 3 × 3 matrix, in units."""

    mean: Float[ndarray, "setting 3 site"]
    covariance: Float[ndarray, "setting 9 site"]
    unit: Float[ndarray, "setting site"]
    unit_evidence: Float[ndarray, " site"]  # the discounted count of values; zero before the first
    log_likelihood: Float[ndarray, "setting site"]
    doubt: Float[ndarray, "setting site"]  # the side on which the latest value was an outlier, or zero


@dataclass(frozen=True, eq=False)
class Bank:
    """The matrices of each setting. The `squared` ones act on flattened covariances."""

    transition: Float[ndarray, "setting 3 3"]
    transition_squared: Float[ndarray, "setting 9 9"]
    shocks: Float[ndarray, "setting 9 1"]
    noise: Float[ndarray, "setting 1"]
    first_covariance: Float[ndarray, "setting 9 1"]
    loads_ahead: Float[ndarray, "setting horizon 3"]
    loads_ahead_squared: Float[ndarray, "setting horizon 9"]
    shocks_ahead: Float[ndarray, "setting horizon 1"]  # the variance from noise, and from shocks still to come

    @classmethod
    def of(cls, settings: tuple[Dynamics, ...], horizon: int) -> Self:
        transition = np.array([[[1, 1, 0], [0, DAMPING, 0], [0, 0, each.memory]] for each in settings])
        shocks = np.array([np.diag([each.level, each.slope, 1.0]) for each in settings]).reshape(-1, 9, 1)
        noise = np.array([[each.noise] for each in settings], float)
        first = [[_UNKNOWN_LEVEL, each.slope / (1 - DAMPING**2), 1 / (1 - each.memory**2)] for each in settings]
        loads = np.stack([_LOADS @ np.linalg.matrix_power(transition, steps) for steps in range(horizon + 1)], axis=1)
        loads_squared = np.einsum("ghi,ghj->ghij", loads, loads).reshape(len(settings), -1, 9)
        return cls(
            transition=transition,
            transition_squared=np.array([np.kron(matrix, matrix) for matrix in transition]),
            shocks=shocks,
            noise=noise,
            first_covariance=np.array([np.diag(variances) for variances in first]).reshape(-1, 9, 1),
            loads_ahead=loads[:, 1:],
            loads_ahead_squared=loads_squared[:, 1:],
            shocks_ahead=np.cumsum(loads_squared[:, :-1] @ shocks, axis=1) + noise[..., None],
        )


def forecast(
    values: Float[ndarray, "site time"],
    usual_step: Float[ndarray, "site time"],
    origins: Int[ndarray, " origin"],
    horizon: int,
    settings: tuple[Dynamics, ...] = SETTINGS,
    spared: Float[ndarray, "site time"] | float = 0.0,
) -> Filtered:
    """From the values up to each origin. NaN for a site with none since its filter started.

    As far as a site is `spared`, its own likelihood alone weighs the settings.
    """
    alone = np.broadcast_to(spared, values.shape)
    bank = Bank.of(settings, horizon)
    shape = (len(values), len(origins), horizon)
    result = Filtered(np.empty(shape), np.empty(shape))
    starts = np.maximum(origins // _WARM_UP - 1, 0) * _WARM_UP
    for start in np.unique(starts):
        wanted = set(origins[starts == start].tolist())
        belief = ignorance(bank, len(values))
        for time in range(start, max(wanted) + 1):
            belief = update(bank, belief, values[:, time], usual_step[:, time])
            if time in wanted:
                mean, variance = _averaged(bank, belief, alone[:, time])
                result.mean[:, origins == time] = mean[:, None]
                result.variance[:, origins == time] = variance[:, None]
    return result


def ignorance(bank: Bank, sites: int) -> Belief:
    """The belief before any value."""
    zeros = np.zeros((len(bank.noise), sites))
    return Belief(
        mean=np.zeros((len(zeros), 3, sites)),
        covariance=bank.first_covariance.repeat(sites, axis=2),
        unit=zeros + 1,
        unit_evidence=np.zeros(sites),
        log_likelihood=zeros,
        doubt=zeros,
    )


def update(bank: Bank, belief: Belief, value: Float[ndarray, " site"], usual_step: Float[ndarray, " site"]) -> Belief:
    """Move on a period, and take in its values. NaN is a gap."""
    seen = np.isfinite(value)
    scored = seen & (belief.unit_evidence > 0)  # a site's first value only places its level

    mean = bank.transition @ belief.mean
    covariance = bank.transition_squared @ belief.covariance
    covariance += bank.shocks
    with_value = covariance[:, :3] + covariance[:, 6:]
    variance = with_value[:, 0] + with_value[:, 2] + bank.noise
    error = np.where(seen, value - mean[:, 0] - mean[:, 2], 0)
    spread = np.sqrt(variance * belief.unit)

    # An outlier is cut down, unless the value before was one on the same side: then the level has moved.
    limit = np.where(scored, np.maximum(_OUTLIER_SPREADS * spread, _OUTLIER_STEPS * usual_step), np.inf)
    cut = np.clip(error, -limit, limit)
    side = np.sign(error - cut)
    believed = np.where(side == belief.doubt, error, cut)
    doubt = np.where(seen, side, belief.doubt)

    gain = with_value * (seen / variance)[:, None]
    mean += gain * believed[:, None]
    covariance -= (gain[:, :, None] * with_value[:, None]).reshape(covariance.shape)

    unit_evidence = np.where(seen, _UNIT_DECAY * belief.unit_evidence + 1, belief.unit_evidence)
    square = cut**2 + (_LEAST_STEP * usual_step) ** 2
    latest_unit = np.where(scored, square / variance, usual_step**2 / bank.shocks_ahead[:, 0])
    unit = belief.unit + (latest_unit - belief.unit) * (seen / np.maximum(unit_evidence, 1))
    log_density = -np.log(spread) - (MEMBER_DF + 1) / 2 * np.log1p((error / spread) ** 2 / MEMBER_DF)
    log_likelihood = np.where(scored, _FIT_DECAY * belief.log_likelihood + log_density, belief.log_likelihood)
    return Belief(mean, covariance, unit, unit_evidence, log_likelihood, doubt)


def _averaged(
    bank: Bank, belief: Belief, alone: Float[ndarray, " site"]
) -> tuple[Float[ndarray, "site horizon"], Float[ndarray, "site horizon"]]:
    """The mean and variance of the mixture of the settings' forecasts."""
    begun = belief.unit_evidence > 0
    pooled = belief.log_likelihood.sum(1, keepdims=True) / max(begun.sum(), 1)
    pooled = pooled + alone * (belief.log_likelihood - pooled)
    support = _TEMPERING * (belief.log_likelihood + pooled)
    weight = np.exp(support - support.max(0))
    weight = np.where(begun, weight / weight.sum(0), np.nan)

    mean = np.tensordot(weight[:, None] * belief.mean, bank.loads_ahead, axes=([0, 1], [0, 2]))
    # Levels are measured from their mean, so that the settings' disagreement is not lost in rounding.
    level = (weight * belief.mean[:, 0]).sum(0)
    centred = belief.mean - np.outer([1, 0, 0], level)
    squares = (centred[:, :, None] * centred[:, None]).reshape(belief.covariance.shape)
    second_moments = weight[:, None] * (squares + belief.unit[:, None] * belief.covariance)
    mean_square = np.tensordot(second_moments, bank.loads_ahead_squared, axes=([0, 1], [0, 2]))
    mean_square += (weight * belief.unit).T @ bank.shocks_ahead[..., 0]
    return mean, np.maximum(mean_square - (mean - level[:, None]) ** 2, 0)
