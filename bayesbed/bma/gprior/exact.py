"""The closed form. A hierarchical g is integrated out by the trapezoid rule in log g.

The integrand is smooth and decays exponentially both ways, so that rule converges geometrically, and it
works with logarithms where the hypergeometric form overflows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Shaped
from numpy import ndarray
from scipy.special import expit

from bayesbed.bma.gprior.posterior import Posterior
from bayesbed.bma.gprior.predictive import Components, Parts
from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.gprior.spaces import Space
from bayesbed.core.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

_NEGLIGIBLE = 1e-15
_MODELS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class _Conditional:
    """g given each model: a point mass, or weights on a grid of log g that all models share."""

    problem: Problem
    prior: Prior
    space: Space

    def point(self) -> Float[ndarray, " model"]:
        problem, space = self.problem, self.space
        if self.prior.g != "eb":
            return np.full(len(space.size), self.prior.fixed_g(problem.n, len(problem.names)))
        f = (1 - space.unexplained) * (problem.df - space.size) / np.maximum(space.size, 1)
        return np.maximum(f / np.maximum(space.unexplained, 1e-300) - 1, 0) * np.isfinite(space.log_prior)

    def grid(self, refine: int = 1) -> Float[ndarray, " node"]:
        """The integrand's peak narrows as models grow, and moves right as their fit improves."""
        closest = self.space.unexplained[np.isfinite(self.space.log_prior)].min()
        step = 1.2 / np.sqrt(self.space.size.max() + 8) / refine
        return np.arange(-22, np.log(self.problem.n / closest) + 24, step)

    def log_bayes_factor(
        self, g: Float[ndarray, "..."], size: Int[ndarray, "..."], unexplained: Float[ndarray, "..."]
    ) -> Float[ndarray, "..."]:
        df = self.problem.df
        return (df - size) / 2 * np.log1p(g) - df / 2 * np.log1p(g * unexplained)

    def integrate(
        self, models: Int[ndarray, " model"], grid: Float[ndarray, " node"]
    ) -> Iterator[tuple[Int[ndarray, " block"], Float[ndarray, " block"], Float[ndarray, "block node"]]]:
        """Blocks of models, with their log Bayes factors and their weights (model, node)."""
        log_prior = self.prior.log_density(grid, self.problem.n) + np.log(grid[1] - grid[0])
        g = np.exp(grid)
        space = self.space
        for first in range(0, len(models), _MODELS_AT_ONCE):
            block = models[first : first + _MODELS_AT_ONCE]
            terms = self.log_bayes_factor(g, space.size[block, None], space.unexplained[block, None]) + log_prior
            peak = terms.max(1, keepdims=True)
            weight = np.exp(np.maximum(terms - peak, -100))
            total = weight.sum(1, keepdims=True)
            yield block, (peak + np.log(total))[:, 0], weight / total

    def moments(self) -> tuple[Float[ndarray, " model"], Float[ndarray, " model"], Float[ndarray, " model"]]:
        """For each model, the log Bayes factor against the null, E[s] and E[s²], where s = g/(1+g)."""
        space = self.space
        if not self.prior.hierarchical:
            g = self.point()
            return self.log_bayes_factor(g, space.size, space.unexplained), g / (1 + g), (g / (1 + g)) ** 2
        grid = self.grid()
        result = np.zeros((3, len(space.size)))
        powers = expit(grid)[:, None] ** [1, 2]
        for block, log_bf, weight in self.integrate(np.flatnonzero(np.isfinite(space.log_prior)), grid):
            result[0, block] = log_bf * (space.size[block] > 0)
            result[1:, block] = (weight @ powers).T
        return result[0], result[1], result[2]

    def mixture(
        self, probability: Float[ndarray, " model"]
    ) -> tuple[Int[ndarray, " pair"], Float[ndarray, " pair"], Float[ndarray, " pair"]]:
        """The (model, g) pairs that carry any posterior mass, and that mass."""
        models = np.flatnonzero(probability > _NEGLIGIBLE)
        if not self.prior.hierarchical:
            return models, self.point()[models], probability[models]
        grid = self.grid()
        parts = []
        for block, _, weight in self.integrate(models, grid):
            mass = weight * probability[block, None]
            model, node = np.nonzero(mass > _NEGLIGIBLE)
            parts.append((block[model], np.exp(grid[node]), mass[model, node]))
        model, g, mass = map(np.concatenate, zip(*parts, strict=True))
        return model, g, mass

    def draw(self, models: Int[ndarray, " model"], rng: np.random.Generator) -> Float[ndarray, " model"]:
        if not self.prior.hierarchical:
            return self.point()[models]
        grid = self.grid(refine=8)
        nodes = [
            (weight.cumsum(1)[:, :-1] < rng.random((len(weight), 1))).sum(1)
            for _, _, weight in self.integrate(models, grid)
        ]
        return np.exp(grid[np.concatenate(nodes)] + (grid[1] - grid[0]) * rng.uniform(-0.5, 0.5, len(models)))


@dataclass(frozen=True, eq=False)
class Exact(Posterior):
    """The posterior in closed form. `log_bf` and `shrinkage`, E[g/(1+g)], have one entry for each model."""

    log_bf: Float[ndarray, " model"]
    shrinkage: Float[ndarray, " model"]

    @property
    def _g(self) -> _Conditional:
        return _Conditional(self.problem, self.prior, self.space)

    @cached_property
    def model(self) -> Any:
        """The `pm.Model` whose posterior this is."""
        from bayesbed.bma.gprior.model import build_model

        if self.prior.g == "eb":
            raise InputError("g = 'eb' picks a g for each model from the data, so it has no PyMC model.")
        return build_model(self.problem, self.prior, self.space, "normal", {})

    def g_posterior(self) -> pd.DataFrame:
        """Probabilities of values of g: the quadrature nodes, under a hierarchical prior.

        The mean of g can be infinite, so summarise `log_g` or `shrinkage`.
        """
        _, g, mass = self._g.mixture(self.model_probability)
        values, which = np.unique(g, return_inverse=True)
        log_g = np.log(values, out=np.full(len(values), -np.inf), where=values > 0)
        probability = np.bincount(which, mass) / mass.sum()
        return pd.DataFrame({"g": values, "log_g": log_g, "shrinkage": expit(log_g), "probability": probability})

    def sample(self, count: int, seed: int) -> dict[str, Shaped[ndarray, "draw ..."]]:
        """Independent draws of the model, g, σ, the intercept and the coefficients."""
        problem, space = self.problem, self.space
        rng = np.random.default_rng(seed)
        model = rng.choice(len(space.size), count, p=self.model_probability)
        g = self._g.draw(model, rng)
        s = g / (1 + g)
        sigma = np.sqrt(self._squares(model, g) / rng.chisquare(problem.df, count))
        basis = space.basis(model)
        standard = rng.standard_normal((count, len(self.names)))
        noise = np.einsum("dij,dj->di", basis, standard)
        coef = problem.prior_mean + (s * space.ols[:, model] + sigma * np.sqrt(s) * noise.T).T
        included = space.includes(model)
        fit = problem.gram[-1, :-1] @ basis * (np.sqrt(g) / sigma)[:, None]
        z = np.where(included, fit / (1 + g[:, None]) + standard / np.sqrt(1 + g[:, None]), standard)
        place = np.cumsum(np.isfinite(space.log_prior))[model] - 1
        draws = {"coef": coef, "included": included.astype(float), "sigma": sigma, "model": place, "z": z}
        if problem.intercept:
            draws["intercept"] = rng.normal(problem.y_mean, sigma / np.sqrt(problem.total_weight))
        if self.prior.hierarchical:
            draws |= {"g": g, "log_g": np.log(g), "shrinkage": s}
        return draws

    def to_datatree(self, seed: int = 0) -> "xr.DataTree":
        from bayesbed.bma.gprior.datatree import assemble, chains

        def draw_g(models: Int[ndarray, " model"], rng: np.random.Generator) -> Float[ndarray, " model"]:
            hierarchical = self.prior.hierarchical
            return self.prior.draw_g(rng, self.problem.n, len(models)) if hierarchical else self._g.point()[models]

        return assemble(self, {"posterior": chains(self.sample(4000, seed), self.names, 4)}, draw_g, seed)

    def _squares(self, models: Int[ndarray, " model"], g: Float[ndarray, " model"]) -> Float[ndarray, " model"]:
        """SST·(1 − s·R²), without cancellation."""
        return self.problem.total_squares * (1 + g * self.space.unexplained[models]) / (1 + g)

    def _variances(self, rows: Float[ndarray, "row member"]) -> tuple[Float[ndarray, " row"], float]:
        return self.intercept_sd**2 + ((rows @ self.coef_cov) * rows).sum(1).clip(0), self.sigma2_mean

    def _components(self, rows: Float[ndarray, "row member"], weights: Float[ndarray, " row"]) -> Components:
        problem, space = self.problem, self.space
        model, g, mass = self._g.mixture(self.model_probability)
        distinct, which = np.unique(model, return_inverse=True)
        s = g / (1 + g)
        variance = self._squares(model, g) / problem.df
        blocks = np.array_split(distinct, -(-len(distinct) // 4096))

        def at(chosen: slice) -> tuple[Parts, Parts]:
            z = rows[chosen]
            leverage = np.concatenate([((z @ space.basis(block)) ** 2).sum(-1) for block in blocks]).T
            base = problem.y_mean + z @ problem.prior_mean
            spread = 1 / weights[chosen, None] + problem.intercept / problem.total_weight + s * leverage[:, which]
            return base[:, None] + s * (z @ space.ols[:, distinct])[:, which], np.sqrt(variance * spread)

        return Components(mass / mass.sum(), problem.df, at)


def check_proper(prior: Prior, space: Space) -> None:
    """A g that is learnt runs off to infinity when a model leaves no residual."""
    if (prior.hierarchical or prior.g == "eb") and space.unexplained[np.isfinite(space.log_prior)].min() < 1e-13:
        raise InputError(f"The members fit y exactly, so g = {prior.g!r} has no finite answer. Give g as a number.")


def solve(problem: Problem, prior: Prior) -> Exact:
    """Posterior moments, mixed over the models and over g."""
    space = Space.of(problem, prior)
    check_proper(prior, space)
    log_bf, s, s2 = _Conditional(problem, prior, space).moments()
    log_posterior = log_bf + space.log_prior
    probability = np.exp(log_posterior - log_posterior.max())
    probability /= probability.sum()
    r2 = 1 - space.unexplained
    unit = problem.total_squares / (problem.df - 2)
    sigma2 = float(probability @ (1 - s * r2) * unit)
    shift = space.ols @ (probability * s)
    between = (space.ols * (probability * s2)) @ space.ols.T - np.outer(shift, shift)
    within = space.inverse_sum(probability * (s - s2 * r2) * unit)
    allowed = np.isfinite(space.log_prior)
    return Exact(
        problem,
        prior,
        space,
        model_probability=probability,
        coef_mean=problem.prior_mean + shift,
        coef_cov=between + within,
        intercept_mean=problem.y_mean,
        intercept_sd=float(np.sqrt(sigma2 / problem.total_weight)) * problem.intercept,
        sigma2_mean=sigma2,
        log_bf=np.where(allowed, log_bf, np.nan),
        shrinkage=np.where(allowed & (space.size > 0), s, np.nan),
    )
