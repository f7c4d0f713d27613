"""The analytic engine: the noise parameters at their mode, and given them the weights in closed form."""

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy import ndarray
from threadpoolctl import ThreadpoolController

from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.metamodel.observations import Observations
from bayesbed.bma.metamodel.parameters import PRIORS, Parameters

_REACH = 14  # on a prior's standard scale
_LATELY = 8  # origins; earlier ones may lack many of today's members
_MEDIAN_SIZE = 0.72  # of a Student-t with about six degrees of freedom
_LEAST_SIGMA = 0.05  # a member that is right most of the time may only be repeating a count that stands still
_TOLERANCE = 1e-7  # of the log posterior, relative


def whitened(
    observations: Observations,
    parameters: Parameters,
    names: tuple[str, ...],
    weights: Float[ndarray, "candidate member"],
) -> Problem | None:
    """The regression with independent standard normal errors that the noise leaves, but for its skew.

    A site's t errors are normal ones whose precision is unknown. That is taken at its expectation under the candidate
    weights that fit them best, and each origin's force at its mean.
    There is no regression where the members or the outcomes never moved.
    """
    noise = observations.noise(parameters)
    scale = noise.scale
    X = np.array([noise.shocks(member / scale, force=1.0) for member in observations.X])
    y = noise.shocks(observations.y / scale, force=1.0)
    seen = observations.cells.seen
    squares = ((y - np.tensordot(weights, X, 1)) ** 2).sum(-1).min(0)
    precision = (parameters["nu"] + seen.sum(-1)) / (parameters["nu"] + squares)
    problem = Problem(
        X=X[:, seen].T,
        y=y[seen],
        names=names,
        weights=np.broadcast_to(precision[..., None], seen.shape)[seen],
        prior_mean=np.zeros(len(X)),
        intercept=False,
        power=np.ones(seen.sum()),
    )
    moved = np.diag(problem.gram) > 0
    return problem if moved[-1] and moved[:-1].any() else None


def rough_sigma(observations: Observations, weights: Float[ndarray, "candidate member"]) -> float:
    """The factor on the widths under the best of some candidate weights, from its median error lately."""
    seen = observations.cells.seen.copy()
    seen[:-_LATELY] = False
    errors = (observations.y[seen] - weights @ observations.X[:, seen]) / observations.design.width[seen]
    return max(float(np.median(np.abs(errors), axis=1).min()) / _MEDIAN_SIZE, _LEAST_SIGMA)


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
    """The most probable parameters on their priors' standard scales, given the weights."""
    from scipy.optimize import minimize

    free = {name: prior for name, prior in PRIORS.items() if name not in fixed}
    errors = observations.errors(weights)

    def parameters(standard: ndarray) -> Parameters:
        return start | fixed | {name: prior.value(z) for (name, prior), z in zip(free.items(), standard, strict=True)}

    def surprise(standard: ndarray) -> float:
        pairs = zip(free.items(), standard, strict=True)
        log_prior = sum(prior.log_density(z) for (name, prior), z in pairs if name not in without_prior)
        return -log_prior - observations.noise(parameters(standard)).log_density(errors).sum()

    first = [prior.standard(start[name]) for name, prior in free.items()]
    with _thread_pools().limit(limits=1):  # the problem is tiny, and idle BLAS threads would spin
        found = minimize(surprise, first, method="L-BFGS-B", bounds=[(-_REACH, _REACH)] * len(free), tol=_TOLERANCE)
    return Mode(parameters(found.x), -found.fun)


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding them takes as long as a step of the search, so it is done once."""
    return ThreadpoolController()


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
