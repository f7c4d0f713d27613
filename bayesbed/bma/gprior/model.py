"""The g-prior regression as an ordinary PyMC model. docs/averaging.md has its equations.

    model ~ Categorical        z ~ N(0, I)        coef = prior mean + σ √g · Rₘ⁻¹ z,   where Xₘ = Qₘ Rₘ
    y ~ N(intercept + (x − x̄)ᵀ coef, σ² / weight), or Student's t

NUTS samples it in the form that `collapsed.py` gives it.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from jaxtyping import Bool, Float, Int
from numpy import ndarray

from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.gprior.spaces import Space
from bayesbed.core.errors import InputError, listing

type Priors = Mapping[str, Callable[[str], Any]]

_LOG = pm.distributions.transforms.log


class Models(NamedTuple):
    """The models that have a g-prior."""

    number: Int[ndarray, " subset"]  # in the space
    log_prior: Float[ndarray, " subset"]
    held: Bool[ndarray, "subset member"]
    basis: Float[ndarray, "subset member member"]  # Rₘ⁻¹, padded with zeros

    @classmethod
    def of(cls, problem: Problem, space: Space) -> Self:
        """By Cholesky factors of their own, so that the samplers share no algebra with the closed form."""
        number = np.flatnonzero(np.isfinite(space.log_prior))
        held = space.includes(number)
        both = held[:, :, None] & held[:, None, :]
        root = np.linalg.cholesky(np.where(both, problem.gram[:-1, :-1], np.eye(len(problem.names))))
        return cls(number, space.log_prior[number], held, np.linalg.inv(root).swapaxes(1, 2) * both)


def build_model(problem: Problem, prior: Prior, space: Space, noise: str, priors: Priors) -> Any:
    """The `pm.Model`. `priors` replaces the prior of g, sigma, intercept or nu: each value is called with
    that name inside the model, as in `{"sigma": lambda name: pm.HalfNormal(name, 5)}`."""
    refuse_unknown_priors(priors, ["g", "sigma"] + ["intercept"] * problem.intercept + ["nu"] * (noise == "student-t"))
    models = Models.of(problem, space)
    with pm.Model(coords={"member": problem.names, "row": range(len(problem.y))}) as model:
        forecast = pm.Data("forecast", problem.X, dims=("row", "member"))
        weight = pm.Data("weight", problem.weights, dims="row")
        outcome = pm.Data("outcome", problem.y, dims="row")

        g = g_variable(prior, problem.n, len(problem.names), priors)
        sigma = priors.get("sigma", _jeffreys)("sigma")
        intercept = priors.get("intercept", _flat)("intercept") if problem.intercept else 0
        subset = pm.Categorical("model", np.exp(models.log_prior))
        pm.Deterministic("included", pt.as_tensor(models.held.astype(float))[subset], dims="member")
        shift = sigma * pt.sqrt(g) * pt.as_tensor(models.basis)[subset] @ pm.Normal("z", dims="member")
        coef = pm.Deterministic("coef", problem.prior_mean + shift, dims="member")

        shape = {"mu": intercept + (forecast - problem.x_mean) @ coef, "sigma": sigma / pt.sqrt(weight)}
        if noise == "student-t":
            y = pm.StudentT("y", nu_variable(priors), **shape, observed=outcome, dims="row")
        else:
            y = pm.Normal("y", **shape, observed=outcome, dims="row")
        if (problem.power != 1).any():
            pm.Potential("effective_rows", (problem.power - 1) @ pm.logp(y, outcome))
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
        unit = float(rows if prior.g == "hyper-g/n" else 1)
        g = pm.CustomDist("g", unit, dist=_hyper_g, logp=_hyper_g_density, default_transform=_LOG, class_name="HyperG")
    else:
        return pm.Data("g", prior.fixed_g(rows, members))
    pm.Deterministic("log_g", pt.log(g))
    pm.Deterministic("shrinkage", g / (1 + g))
    return g


def nu_variable(priors: Priors) -> Any:
    return priors["nu"]("nu") if "nu" in priors else pm.Deterministic("nu", 2 + pm.Gamma("nu_excess", 2, 0.1))


def _hyper_g(unit: Any, size: Any) -> Any:
    return unit * (pm.Pareto.dist(alpha=0.5, m=1.0, size=size) - 1)


def _hyper_g_density(g: Any, unit: Any) -> Any:
    return -pt.log(2 * unit) - 1.5 * pt.log1p(g / unit)


def _jeffreys(name: str) -> Any:
    """p(σ) ∝ 1/σ."""
    return _improper(name, lambda sigma: -pt.log(sigma), default_transform=_LOG, class_name="Jeffreys")


def _flat(name: str) -> Any:
    return _improper(name, pt.zeros_like, class_name="Flat")


def _improper(name: str, log_density: Callable[[Any], Any], **options: Any) -> Any:
    """Its prior draws are NaN. Without any, PyMC could not draw the model's graph."""
    return pm.CustomDist(
        name,
        logp=log_density,
        random=lambda rng, size: np.full(size or (), np.nan),
        support_point=lambda variable, size: pt.ones_like(variable),
        **options,
    )
