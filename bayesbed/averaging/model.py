"""The g-prior regression over all models as one PyMC model, with the model index summed out.

With Xₘ = QₘRₘ and θₘ = Rₘβₘ, the g-prior is θₘ ~ N(0, gσ²I). Every model reads its θ from one free vector:

    θₘ = s·Qₘᵀy + σ√s·z on its own entries,    s = g/(1+g)

and the entries of z that it leaves unused are standard normal. This is only a change of variables, with
Jacobian (σ√s)^k, so the result does not lean on the closed form. docs/model.md has the whole model.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesbed.averaging.priors import Prior
from bayesbed.averaging.problem import Problem
from bayesbed.averaging.spaces import Space
from bayesbed.core.errors import InputError, listing

type Priors = Mapping[str, Callable[[str], Any]]


def build_model(problem: Problem, prior: Prior, space: Space, noise: str, priors: Priors) -> Any:
    """The `pm.Model`. `priors` replaces the prior of g, sigma, intercept or nu: each value is called with
    that name inside the model, as in `{"sigma": lambda name: pm.HalfNormal(name, 5)}`."""
    changeable = ["g", "sigma"] + ["intercept"] * problem.intercept + ["nu"] * (noise == "student-t")
    refuse_unknown_priors(priors, changeable)
    models = np.flatnonzero(np.isfinite(space.log_prior))
    held, basis = space.includes(models).astype(float), space.basis(models)
    projection = problem.gram[-1, :-1] @ basis  # Qₘᵀy
    target, typical = _robust_target(problem) if noise == "student-t" else (problem.centred[:, -1], None)
    centre = (problem.mass * target) @ problem.centred[:, :-1] @ basis

    with pm.Model(coords={"member": problem.names, "model": models}) as model:
        # Under normal noise y enters through these alone, so one compiled density can serve many outcomes.
        projection = pm.Data("projection", projection, dims=("model", "member"))
        centre = pm.Data("centre", centre, dims=("model", "member"))
        unexplained = pm.Data("unexplained", problem.total_squares * space.unexplained[models], dims="model")
        y_mean = pm.Data("y_mean", problem.y_mean)

        g = g_variable(prior, problem.n, len(problem.names), priors)
        s = g / (1 + g)
        sigma = priors["sigma"]("sigma") if "sigma" in priors else _sigma(problem, space, typical)
        offset = pt.zeros(())
        if "intercept" in priors:
            offset = priors["intercept"]("intercept") - y_mean
        elif problem.intercept:
            start = 0 if noise == "normal" else problem.mass @ target / problem.total_weight
            offset = start + sigma / np.sqrt(problem.total_weight) * pm.Flat("intercept_z")
            pm.Potential("intercept_jacobian", pt.log(sigma))
            pm.Deterministic("intercept", y_mean + offset)

        z = pm.Flat("z", dims="member")
        theta = held * (s * centre + sigma * pt.sqrt(s) * z)
        if noise == "normal":
            squares = unexplained + ((theta - projection) ** 2).sum(1) + problem.total_weight * offset**2
            likelihood = -problem.n * pt.log(sigma) - squares / (2 * sigma**2)
        else:
            nu = priors["nu"]("nu") if "nu" in priors else pm.Deterministic("nu", 2 + pm.Gamma("nu_excess", 2, 0.1))
            fitted = offset + (basis * theta[:, None, :]).sum(-1) @ problem.centred[:, :-1].T
            squared = (problem.centred[:, -1] - fitted) ** 2 * (problem.weights / (nu * sigma**2))
            constant = pt.gammaln((nu + 1) / 2) - pt.gammaln(nu / 2) - 0.5 * pt.log(nu) - pt.log(sigma)
            likelihood = problem.n * constant - (nu + 1) / 2 * (pt.log1p(squared) @ problem.power)
        size = space.size[models]
        g_prior = -size / 2 * pt.log(g * sigma**2) - (theta**2).sum(1) / (2 * g * sigma**2)
        jacobian, unused = size * pt.log(sigma * pt.sqrt(s)), -0.5 * (1 - held) @ z**2
        joint = space.log_prior[models] + likelihood + g_prior + jacobian + unused
        peak = joint.max()
        total = pm.Potential("models", peak + pt.log(pt.exp(joint - peak).sum()))

        weight = pm.Deterministic("model_probability", pt.exp(joint - total), dims="model")
        pm.Deterministic("inclusion", weight @ held, dims="member")
        # `pick` is independent of all else, and draws one model from each draw's weights.
        chosen = (pt.cumsum(weight) < pm.math.invprobit(pm.Normal("pick"))).sum().clip(0, len(models) - 1)
        pm.Deterministic("included", pt.as_tensor(held)[chosen], dims="member")
        pm.Deterministic("coef", problem.prior_mean + pt.as_tensor(basis)[chosen] @ theta[chosen], dims="member")
    return model


def refuse_unknown_priors(priors: Priors, changeable: list[str]) -> None:
    if unknown := set(priors) - set(changeable):
        raise InputError(f"priors names {listing(sorted(unknown))}, but this model has {listing(changeable, 20)}.")


def g_variable(prior: Prior, rows: float, members: int, priors: Priors) -> Any:
    """g, in the current model. Its mean can be infinite, so one that is learnt comes with log g and g / (1 + g)."""
    if "g" in priors:
        g = priors["g"]("g")
    elif prior.g == "zellner-siow":
        g = pm.InverseGamma("g", 0.5, rows / 2)
    elif prior.hierarchical:
        unit = rows if prior.g == "hyper-g/n" else 1
        g = pm.Deterministic("g", unit * (pm.Pareto("g_pareto", alpha=0.5, m=1.0) - 1))
    else:
        return pm.Data("g", prior.fixed_g(rows, members))
    pm.Deterministic("log_g", pt.log(g))
    pm.Deterministic("shrinkage", g / (1 + g))
    return g


def _sigma(problem: Problem, space: Space, typical: float | None) -> Any:
    """p(σ) ∝ 1/σ. The origin and unit of the sampled variable only set where the chains start."""
    closest = max(space.unexplained[np.isfinite(space.log_prior)].min(), 1e-6)
    typical = typical or np.sqrt(problem.total_squares * closest / problem.df)
    return pm.Deterministic("sigma", pm.Data("sigma_start", typical) * pt.exp(pm.Flat("sigma_z") / np.sqrt(problem.df)))


def _robust_target(problem: Problem) -> tuple[np.ndarray, float]:
    """y with its outliers pulled in, and the noise that is left. Centring z there keeps the models' modes together."""
    root = np.sqrt(problem.weights)
    design = np.column_stack([problem.centred[:, :-1], np.full(len(root), float(problem.intercept))]) * root[:, None]
    y = target = problem.centred[:, -1] * root
    for _ in range(20):
        fitted = design @ np.linalg.lstsq(design, target)[0]
        spread = 1.48 * np.median(np.abs(y - fitted))
        target = fitted + np.clip(y - fitted, -2 * spread, 2 * spread)
    return target / root, float(spread)
