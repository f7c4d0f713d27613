"""Draws from either engine as the DataTree that ArviZ reads.

The prior, predictive and log-likelihood groups are computed here, with no PyMC to import or compile.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from jaxtyping import Float, Int, Shaped
from numpy import ndarray

from bayesbed.bma.gprior.posterior import Posterior
from bayesbed.bma.gprior.predictive import log_density
from bayesbed.bma.gprior.problem import Problem

MOST_ROWS = 400


def chains(draws: dict[str, Shaped[ndarray, "draw ..."]], names: tuple[str, ...], count: int) -> xr.Dataset:
    """Independent draws, dealt into chains."""
    dims = ("chain", "draw", "member")
    variables = {k: (dims[: v.ndim + 1], v.reshape(count, -1, *v.shape[1:])) for k, v in draws.items()}
    length = len(draws["coef"]) // count
    return xr.Dataset(variables, {"chain": np.arange(count), "draw": np.arange(length), "member": list(names)})


def independent_tree(draws: dict[str, Shaped[ndarray, "draw ..."]], names: tuple[str, ...]) -> xr.DataTree:
    return xr.DataTree.from_dict({"posterior": chains(draws, names, 4)})


def stacked(
    draws: xr.Dataset,
) -> tuple[Float[ndarray, " draw"], Float[ndarray, "draw member"], Float[ndarray, " draw"], Any]:
    """Intercept, coefficients, σ and ν (None under normal noise), with the chains end to end."""
    sigma = draws["sigma"].to_numpy().ravel()
    intercept = draws["intercept"].to_numpy().ravel() if "intercept" in draws else np.zeros(len(sigma))
    nu = draws["nu"].to_numpy().ravel() if "nu" in draws else None
    return intercept, draws["coef"].to_numpy().reshape(len(sigma), -1), sigma, nu


def _observation_groups(draws: xr.Dataset, problem: Problem, rng: np.random.Generator) -> dict[str, xr.Dataset]:
    intercept, coef, sigma, nu = stacked(draws)
    rows = problem.typical_rows(MOST_ROWS)[0]
    X, y, weights = (part[rows] for part in (problem.X, problem.y, problem.weights))
    location = intercept[:, None] + coef @ (X - problem.x_mean).T
    scale = sigma[:, None] / np.sqrt(weights)
    df = None if nu is None else nu[:, None]
    noise = rng.standard_normal(location.shape) if df is None else rng.standard_t(df, location.shape)
    coords = {"chain": draws["chain"], "draw": draws["draw"], "row": rows}
    constant = {"forecast": (("row", "member"), X), "weight": ("row", weights)}

    def group(values: Float[ndarray, "draw row"]) -> xr.Dataset:
        return xr.Dataset({"y": (tuple(coords), values.reshape(*draws["sigma"].shape, -1))}, coords)

    return {
        "posterior_predictive": group(location + scale * noise),
        "log_likelihood": group(log_density((y - location) / scale, df) - np.log(scale)),
        "observed_data": xr.Dataset({"y": ("row", y)}, {"row": rows}),
        "constant_data": xr.Dataset(constant, {"row": rows, "member": list(problem.names)}),
    }


def assemble(
    posterior: Posterior,
    groups: dict[str, xr.Dataset],
    draw_g: Callable[[Int[ndarray, " draw"], np.random.Generator], Float[ndarray, " draw"]],
    seed: int,
) -> xr.DataTree:
    """Add the other groups, on at most MOST_ROWS rows. The prior is drawn at the posterior mean of σ²."""
    problem, space = posterior.problem, posterior.space
    rng = np.random.default_rng([seed, 1])
    groups = groups | _observation_groups(groups["posterior"], problem, rng)
    models = rng.choice(len(space.size), 1000, p=np.exp(space.log_prior))
    g = draw_g(models, rng)
    noise = np.einsum("dij,dj->di", space.basis(models), rng.standard_normal((len(g), len(problem.names))))
    coef = problem.prior_mean + np.sqrt(g * posterior.sigma2_mean)[:, None] * noise
    prior = {"coef": coef, "included": space.includes(models).astype(float)}
    if "log_g" in groups["posterior"]:
        prior |= {"log_g": np.log(g), "shrinkage": g / (1 + g)}
    groups["prior"] = chains(prior, problem.names, 1)
    return xr.DataTree.from_dict(groups)
