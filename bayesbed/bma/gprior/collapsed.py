"""The model of `model.py` as NUTS samples it, with the model index summed out.

With θₘ = Rₘ(βₘ − bₘ), the g-prior is θₘ ~ N(0, gσ²I). Every model reads its θ from one free vector u:

    θₘ = s·Qₘᵀy + σ√s·u on its own entries,    s = g/(1+g)

and the entries of u that it leaves unused are standard normal. This is only a change of variables, with
Jacobian (σ√s)^k, so the result does not lean on the closed form.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from jaxtyping import Float
from numpy import ndarray

from bayesbed.bma.gprior.model import Models, Priors, g_variable, nu_variable
from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.gprior.spaces import Space

_SD_OVER_MEDIAN_SIZE = 1.48  # of a normal variable
_PULLED_IN_AT = 2  # standard deviations
_ROBUST_ROUNDS = 20
_SMALLEST_RESIDUAL = 1e-6  # of the total squares, for the chains' starting σ


def collapsed_model(problem: Problem, prior: Prior, space: Space, noise: str, priors: Priors) -> Any:
    """Its deterministics recover the ordinary model's variables."""
    models = Models.of(problem, space)
    held = models.held.astype(float)
    projection = problem.gram[-1, :-1] @ models.basis  # Qₘᵀy
    residual = np.maximum(problem.total_squares - (projection**2).sum(1), 0)
    if noise == "student-t":
        target, typical = _robust_target(problem)
    else:
        target = problem.centred[:, -1]
        typical = np.sqrt(max(residual.min(), _SMALLEST_RESIDUAL * problem.total_squares) / problem.df)
    centre = (problem.mass * target) @ problem.centred[:, :-1] @ models.basis

    with pm.Model(coords={"member": problem.names, "subset": models.number}) as model:
        # Under normal noise y enters through these alone, so one compiled density can serve many outcomes.
        projection = pm.Data("projection", projection, dims=("subset", "member"))
        centre = pm.Data("centre", centre, dims=("subset", "member"))
        residual = pm.Data("residual", residual, dims="subset")
        y_mean = pm.Data("y_mean", problem.y_mean)

        g = g_variable(prior, problem.n, len(problem.names), priors)
        s = g / (1 + g)
        sigma = priors["sigma"]("sigma") if "sigma" in priors else _sigma(typical, problem.df)
        offset = _intercept_offset(problem, priors, y_mean, sigma, 0 if noise == "normal" else problem.mass @ target)
        u = pm.Flat("u", dims="member")
        theta = held * (s * centre + sigma * pt.sqrt(s) * u)
        if noise == "normal":
            squares = residual + ((theta - projection) ** 2).sum(1) + problem.total_weight * offset**2
            likelihood = -problem.n * pt.log(sigma) - squares / (2 * sigma**2)
        else:
            fitted = offset + (models.basis * theta[:, None, :]).sum(-1) @ problem.centred[:, :-1].T
            likelihood = _student_likelihood(problem, fitted, sigma, nu_variable(priors))

        size = held.sum(1)
        g_prior = -size / 2 * pt.log(g * sigma**2) - (theta**2).sum(1) / (2 * g * sigma**2)
        jacobian = size * pt.log(sigma * pt.sqrt(s))
        unused = -0.5 * (1 - held) @ u**2
        joint = models.log_prior + likelihood + g_prior + jacobian + unused
        peak = joint.max()
        total = pm.Potential("models", peak + pt.log(pt.exp(joint - peak).sum()))

        weight = pm.Deterministic("model_probability", pt.exp(joint - total), dims="subset")
        pm.Deterministic("inclusion", weight @ held, dims="member")
        # `pick` is independent of all else, and draws one model from each draw's weights.
        below = (pt.cumsum(weight) < pm.math.invprobit(pm.Normal("pick"))).sum()
        subset = pm.Deterministic("model", below.clip(0, len(held) - 1))
        included = pm.Deterministic("included", pt.as_tensor(held)[subset], dims="member")
        pm.Deterministic("z", theta[subset] / (sigma * pt.sqrt(g)) + (1 - included) * u, dims="member")
        pm.Deterministic("coef", problem.prior_mean + pt.as_tensor(models.basis)[subset] @ theta[subset], dims="member")
    return model


def _sigma(typical: float, df: float) -> Any:
    """p(σ) ∝ 1/σ. The origin and unit of the sampled variable only set where the chains start."""
    return pm.Deterministic("sigma", pm.Data("sigma_start", typical) * pt.exp(pm.Flat("sigma_z") / np.sqrt(df)))


def _intercept_offset(problem: Problem, priors: Priors, y_mean: Any, sigma: Any, target_total: float) -> Any:
    """The intercept less the mean of y. Under its flat prior, it is sampled in units of its standard error."""
    if "intercept" in priors:
        return priors["intercept"]("intercept") - y_mean
    if not problem.intercept:
        return pt.zeros(())
    offset = target_total / problem.total_weight + sigma / np.sqrt(problem.total_weight) * pm.Flat("intercept_z")
    pm.Potential("intercept_jacobian", pt.log(sigma))
    pm.Deterministic("intercept", y_mean + offset)
    return offset


def _student_likelihood(problem: Problem, fitted: Any, sigma: Any, nu: Any) -> Any:
    squared = (problem.centred[:, -1] - fitted) ** 2 * (problem.weights / (nu * sigma**2))
    constant = pt.gammaln((nu + 1) / 2) - pt.gammaln(nu / 2) - 0.5 * pt.log(nu) - pt.log(sigma)
    return problem.n * constant - (nu + 1) / 2 * (pt.log1p(squared) @ problem.power)


def _robust_target(problem: Problem) -> tuple[Float[ndarray, " row"], float]:
    """y with its outliers pulled in, and the noise that is left. Centring u there keeps the models' modes together."""
    root = np.sqrt(problem.weights)
    design = np.column_stack([problem.centred[:, :-1], np.full(len(root), float(problem.intercept))]) * root[:, None]
    y = target = problem.centred[:, -1] * root
    for _ in range(_ROBUST_ROUNDS):
        fitted = design @ np.linalg.lstsq(design, target)[0]
        spread = _SD_OVER_MEDIAN_SIZE * np.median(np.abs(y - fitted))
        target = fitted + np.clip(y - fitted, -_PULLED_IN_AT * spread, _PULLED_IN_AT * spread)
    return target / root, float(spread)
