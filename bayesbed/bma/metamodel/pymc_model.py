"""The meta-model in PyMC. docs/model.md has its equations and its graph.

    model ~ Categorical over the subsets of members        g ~ its prior, bounded
    coef  ~ N(prior shares, g (X̃ᵀX̃)⁻¹) on the model's members, and 0 elsewhere: Zellner's prior
    y     = X coef + error,  with the error of `noise.py`, which also whitens X to X̃

With X̃ᵀX̃ = L Lᵀ and P the projection onto the model's rows of L, the weights are read from a free vector,

    direction ~ N(0, I + g P),    coef = prior shares + √(g / (1 + g)) · (X̃ᵀX̃)⁻¹ L direction

whose posterior has unit variance under every model and every g.
"""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesbed.bma.gprior.model import Priors, g_variable, refuse_unknown_priors
from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.gprior.shares import bounded, candidate_models, prior_shares
from bayesbed.bma.metamodel.noise import PRIORS, Noise, NormalPrior, Operations, Parameters
from bayesbed.bma.metamodel.observations import Observations
from bayesbed.bma.metamodel.volatility import REGRESSORS
from bayesbed.bma.record import Record

AT_FIT = "at_fit_"  # Zellner's prior reads its own copy of the data, so `pm.set_data` moves forecasts and not weights

_TENSORS = Operations(pt, pt.gammaln, lambda root: pt.linalg.solve_triangular(root, pt.eye(root.shape[-1]), lower=True))
_JITTER = 1e-12  # of the largest sum of squares, so that collinear members still have a Cholesky factor


def build_model(record: Record, observations: Observations, prior: Prior, fixed: Parameters, priors: Priors) -> Any:
    """`priors` replaces the prior of g or of a noise parameter. Each is called with that name inside the model."""
    refuse_unknown_priors(priors, ["g", *PRIORS])
    space, models = candidate_models(_unwhitened(observations, record.names), prior)
    held = space.includes(models)
    probability = np.exp(space.log_prior[models])
    panel = record.history.panel
    dates = map(panel.calendar.label, panel.dates(observations.origin))
    coords = {
        "window": [f"{panel.sites[site]}, {date}" for site, date in zip(observations.site, dates, strict=True)],
        "horizon": observations.steps,
        "member": record.names,
        "regressor": REGRESSORS,
        "occasion": range(observations.same_origin.shape[1]),
        "subset": models,
    }
    arrays = {
        "forecast": (("member", "window", "horizon"), observations.X),
        "width": (("window", "horizon"), observations.width),
        "volatility": (("window", "regressor"), observations.volatility),
        "same_origin": (("window", "occasion"), observations.same_origin),
    }
    with pm.Model(coords=coords) as model:
        data = {name: pm.Data(name, values, dims=dims) for name, (dims, values) in arrays.items()}
        design = {name: pm.Data(AT_FIT + name, values) for name, (_, values) in arrays.items()}
        outcome = pm.Data("outcome", observations.y, dims=("window", "horizon"))
        subsets = pm.Data("subsets", held.astype(float), dims=("subset", "member"))

        parameters = fixed | {
            name: _variable(name, own) for name, own in PRIORS.items() if name not in (*fixed, *priors)
        }
        parameters |= {name: make(name) for name, make in priors.items() if name != "g"}

        def noise(of: dict[str, Any]) -> Noise:
            return Noise.of(parameters, of["width"], of["volatility"], observations.steps, of["same_origin"], _TENSORS)

        columns = noise(design).whiten(design["forecast"]).reshape((len(record.names), -1))
        gram = columns @ columns.T
        bound = partial(bounded, gram=gram, families=record.families)
        g = g_variable(prior, observations.y.size, len(record.names), priors, bound)
        subset = pm.Categorical("model", probability / probability.sum())
        included = pm.Deterministic("included", subsets[subset], dims="member")
        centre = pt.as_tensor(prior_shares(held, record.families))[subset]
        coef = pm.Deterministic("coef", centre + _zellner(gram, included, g), dims="member")
        _observe(outcome, pt.tensordot(coef, data["forecast"], 1), noise(data))
    return model


def _variable(name: str, prior: NormalPrior) -> Any:
    if prior.link == "logit":
        return pm.LogitNormal(name, prior.mean, prior.sd, default_transform=pm.distributions.transforms.logodds)
    family = pm.LogNormal if prior.link == "log" else pm.Normal
    if prior.least is None:
        return family(name, prior.mean, prior.sd)
    return pm.Truncated(name, family.dist(prior.mean, prior.sd), lower=prior.least)


def _unwhitened(observations: Observations, names: tuple[str, ...]) -> Problem:
    """Whitening changes no column's independence, so this tells which models have a g-prior."""
    y = observations.y.ravel()
    X = observations.X.reshape(len(names), -1).T
    return Problem(X, y, names, np.ones(len(y)), np.zeros(len(names)), False, np.ones(len(y)))


def _zellner(gram: Any, included: Any, g: Any) -> Any:
    """The weights' distance from their prior mean."""
    identity = pt.eye(gram.shape[0])
    gram += _JITTER * gram.max() * identity
    root = included[:, None] * pt.linalg.cholesky(gram)
    to_weights = pt.linalg.solve(gram * pt.outer(included, included) + pt.diag(1 - included), root, assume_a="pos")
    direction = pm.MvNormal("direction", 0 * included, identity + g * (root.T @ to_weights), dims="member")
    return included * pt.sqrt(g / (1 + g)) * (to_weights @ direction)


def _observe(outcome: Any, mean: Any, noise: Noise) -> None:
    def log_density(value: Any, mean: Any, *parts: Any) -> Any:
        return Noise(_TENSORS, *parts).log_density(value - mean)

    def draw(mean: Any, nu: Any, scale: Any, root_own: Any, root_all: Any, same_origin: Any, size: Any) -> Any:
        precision = pm.Gamma.dist(nu / 2, nu / 2, shape=(mean.shape[0], 1))
        shocks = pm.Normal.dist(shape=mean.shape) / pt.sqrt(precision)
        return mean + Noise(_TENSORS, nu, scale, root_own, root_all, same_origin).colour(shocks)

    parts = (pt.as_tensor(noise.nu, dtype="float64"), noise.scale, noise.root_own, noise.root_all, noise.same_origin)
    pm.CustomDist("y", mean, *parts, dist=draw, logp=log_density, observed=outcome, dims=("window", "horizon"))
