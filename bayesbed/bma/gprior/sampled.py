"""The sampled engine: NUTS through numpyro, with convergence checked before anything is returned."""

from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.bma.gprior.datatree import assemble, stacked
from bayesbed.bma.gprior.exact import check_proper
from bayesbed.bma.gprior.posterior import Posterior
from bayesbed.bma.gprior.predictive import Components, Parts
from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.gprior.spaces import Space
from bayesbed.bma.sampling.convergence import Convergence
from bayesbed.bma.sampling.environment import sampler_environment
from bayesbed.core.errors import InputError

if TYPE_CHECKING:
    from bayesbed.bma.gprior.model import Priors

_WARM_UP = 400
MAX_MEMBERS = {("subsets", "normal"): 12, ("subsets", "student-t"): 10}
MAX_SINGLE_MEMBERS = 100
_STUDENT_CELLS = 2**16  # models × rows in one gradient, before rows are thinned


@dataclass(frozen=True, eq=False)
class Sampled(Posterior):
    """The posterior as NUTS draws. `draws` holds every free variable of `model`."""

    noise: str
    priors: "Priors"
    draws: xr.Dataset
    sample_stats: xr.Dataset
    convergence: Convergence

    @cached_property
    def model(self) -> Any:
        from bayesbed.bma.gprior.model import build_model

        return build_model(self.problem, self.prior, self.space, self.noise, self.priors)

    def to_datatree(self, seed: int = 0) -> xr.DataTree:
        def draw_g(models: Int[ndarray, " model"], rng: np.random.Generator) -> Float[ndarray, " model"]:
            import pymc as pm

            with sampler_environment():
                return pm.draw(self.model["g"], len(models), random_seed=rng, mode="FAST_COMPILE")

        groups = {"posterior": self.draws, "sample_stats": self.sample_stats, "log_prior": self._log_prior()}
        return assemble(self, groups, draw_g, seed)

    def _log_prior(self) -> xr.Dataset:
        import pymc as pm

        tree = xr.DataTree.from_dict({"posterior": self.draws})
        options = {"extend_inferencedata": False, "progressbar": False, "compile_kwargs": {"mode": "FAST_COMPILE"}}
        return pm.stats.compute_log_prior(tree, model=self.model, **options)

    def _variances(self, rows: Float[ndarray, "row member"]) -> tuple[Float[ndarray, " row"], float]:
        intercept, coef, sigma, nu = stacked(self.draws)
        design = np.c_[np.ones(len(rows)), rows]
        covariance = np.cov(np.c_[intercept, coef].T, bias=True)
        if nu is not None and nu.min() <= 2:
            raise InputError("With nu ≤ 2 the predictive variance is infinite. Give nu a prior above 2.")
        noise = sigma**2 * (1 if nu is None else nu / (nu - 2))
        return ((design @ covariance) * design).sum(1), float(noise.mean())

    def _components(self, rows: Float[ndarray, "row member"], weights: Float[ndarray, " row"]) -> Components:
        intercept, coef, sigma, nu = stacked(self.draws)

        def at(chosen: slice) -> tuple[Parts, Parts]:
            return intercept + rows[chosen] @ coef.T, sigma / np.sqrt(weights[chosen, None])

        return Components(np.full(len(sigma), 1 / len(sigma)), nu, at)


def check_size(members: int, prior: Prior, noise: str) -> None:
    """Refuse what cannot be sampled, before any work is done."""
    if noise not in ("normal", "student-t"):
        raise InputError(f"noise must be 'normal' or 'student-t'; it is {noise!r}.")
    if prior.g == "eb":
        raise InputError("g = 'eb' picks a g for each model and cannot be sampled. Use meta='analytic'.")
    most = MAX_MEMBERS.get((prior.space, noise), MAX_SINGLE_MEMBERS)
    if members > most:
        raise InputError(
            f"With space={prior.space!r} and {noise} noise, NUTS takes at most {most} members; there are "
            f"{members}. Drop some, or use meta='analytic'."
        )


def sample(
    problem: Problem,
    prior: Prior,
    *,
    seed: int,
    noise: str = "normal",
    priors: "Priors | None" = None,
    draws: int = 1000,
) -> Sampled:
    """Four chains. They have converged, or this raises a FitError."""
    check_size(len(problem.names), prior, noise)
    space = Space.of(problem, prior)
    if noise == "student-t":
        problem = problem.thinned(max(_STUDENT_CELLS // len(space.size), 256))
        space = Space.of(problem, prior)
    check_proper(prior, space)
    with sampler_environment():
        from bayesbed.bma.gprior.collapsed import collapsed_model
        from bayesbed.bma.gprior.model import build_model
        from bayesbed.bma.sampling.driver import sample_until_converged
        from bayesbed.bma.sampling.nuts import Length, Sampler

        priors = priors or {}
        ordinary = build_model(problem, prior, space, noise, priors)
        model = collapsed_model(problem, prior, space, noise, priors)
        watched = list(dict.fromkeys([*(variable.name for variable in model.free_RVs), "coef", "sigma"]))
        chains = sample_until_converged(Sampler(model), Length(draws, _WARM_UP), seed, itemgetter(watched))
    kept = chains.posterior[[*(variable.name for variable in ordinary.free_RVs + ordinary.deterministics), "inclusion"]]
    summary = _summary(chains.posterior, len(space.size))
    return Sampled(problem, prior, space, *summary, noise, priors, kept, chains.sample_stats, chains.convergence)


def _summary(draws: xr.Dataset, models: int) -> tuple[ndarray, ndarray, ndarray, float, float, float]:
    """`Posterior`'s model probabilities and moments."""
    probability = np.zeros(models)
    probability[draws["subset"]] = draws["model_probability"].mean(["chain", "draw"])
    intercept, coef, sigma, _ = stacked(draws)
    covariance = np.atleast_2d(np.cov(coef.T, bias=True))
    return probability, coef.mean(0), covariance, intercept.mean(), intercept.std(), np.mean(sigma**2)
