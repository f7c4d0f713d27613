"""The analytic engine: the noise parameters at their mode, and given them the weights in closed form."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy import ndarray

from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.gprior.shares import Family, Shares
from bayesbed.bma.metamodel.noise import PRIORS, Noise, NormalPrior, Parameters
from bayesbed.bma.metamodel.observations import Observations

_ROUNDS = 2  # of noise, then weights; a third moves no parameter by a tenth of its posterior sd
_REACH = 8  # from a prior's centre, on the scale of its link; further out a correlation matrix turns singular
_TOLERANCE = 1e-7  # of the log posterior, relative


def noise_of(observations: Observations, parameters: Parameters) -> Noise:
    return Noise.of(
        parameters, observations.width, observations.volatility, observations.steps, observations.same_origin
    )


def whitened(
    observations: Observations, parameters: Parameters, names: tuple[str, ...], weights: Float[ndarray, " member"]
) -> Problem | None:
    """The regression with independent standard normal errors that the noise leaves.

    A t window is a normal one whose precision is unknown. That is taken at its expectation under `weights`.
    There is no regression where the members or the outcomes never moved.
    """
    noise = noise_of(observations, parameters)
    X = noise.whiten(observations.X)
    y = noise.whiten(observations.y)
    squares = ((y - np.tensordot(weights, X, 1)) ** 2).sum(-1)
    precision = (noise.nu + y.shape[1]) / (noise.nu + squares)
    problem = Problem(
        X=X.reshape(len(X), -1).T,
        y=y.ravel(),
        names=names,
        weights=precision.repeat(y.shape[1]),
        prior_mean=np.zeros(len(X)),
        intercept=False,
        power=np.ones(y.size),
    )
    moved = np.diag(problem.gram) > 0
    return problem if moved[-1] and moved[:-1].any() else None


class Mode(NamedTuple):
    parameters: Parameters
    log_posterior: float  # up to a constant


def noise_mode(
    observations: Observations,
    fixed: Parameters,
    weights: Float[ndarray, " member"],
    start: Parameters,
    without_prior: Collection[str] = (),
) -> Mode:
    """The most probable parameters on the scale of their links, given the weights."""
    from scipy.optimize import minimize

    free = {name: prior for name, prior in PRIORS.items() if name not in fixed}
    has_prior = np.array([name not in without_prior for name in free])
    errors = observations.y - np.tensordot(weights, observations.X, 1)

    def parameters(standard: ndarray) -> Parameters:
        pairs = zip(free.items(), standard, strict=True)
        return fixed | {name: float(prior.value(prior.mean + prior.sd * z)) for (name, prior), z in pairs}

    def surprise(standard: ndarray) -> float:
        return has_prior @ standard**2 / 2 - noise_of(observations, parameters(standard)).log_density(errors).sum()

    first = [(prior.linked(start[name]) - prior.mean) / prior.sd for name, prior in free.items()]
    bounds = [_standard_bounds(prior) for prior in free.values()]
    found = minimize(surprise, first, method="L-BFGS-B", bounds=bounds, tol=_TOLERANCE)
    return Mode(parameters(found.x), -found.fun)


def _standard_bounds(prior: NormalPrior) -> tuple[float, float]:
    below = _REACH if prior.least is None else prior.mean - prior.linked(prior.least)
    return -below / prior.sd, _REACH / prior.sd


def gains_when_free(
    observations: Observations, parameters: Parameters, weights: Float[ndarray, " member"], chosen: Collection[str]
) -> dict[str, float]:
    """For each noise parameter: the rise in log posterior when it may take any value.

    The others are fitted anew either way, since they may have made up for it. Those `chosen` by the user stay.
    """

    def gain(name: str) -> float:
        others = {other: value for other, value in parameters.items() if other in chosen and other != name}
        held = noise_mode(observations, others | {name: parameters[name]}, weights, parameters)
        start = held.parameters | {name: PRIORS[name].median}
        freed = noise_mode(observations, others, weights, start, without_prior=[name])
        return max(freed.log_posterior - held.log_posterior, 0)

    return {name: gain(name) for name in PRIORS}


def fit_mode(
    observations: Observations | None,
    fixed: Parameters,
    prior: Prior,
    names: tuple[str, ...],
    families: Sequence[Family],
    weights: Float[ndarray, " member"],
) -> tuple[Parameters, Float[ndarray, " member"]]:
    """The noise and the weights in turn, from their priors' centres."""
    parameters = {name: own.median for name, own in PRIORS.items()} | fixed
    if observations is None:
        return parameters, weights
    for _ in range(_ROUNDS):
        parameters = noise_mode(observations, fixed, weights, parameters).parameters
        if problem := whitened(observations, parameters, names, weights):
            weights = Shares.solve(problem, prior, families).mean
    return parameters, weights
