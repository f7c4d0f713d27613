"""The sampled engine: NUTS through numpyro, with convergence checked before anything is returned."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from jaxtyping import Float, Int
from numpy import ndarray
from threadpoolctl import threadpool_limits

from bayesbed.bma.convergence import Convergence
from bayesbed.bma.gprior.datatree import assemble, stacked
from bayesbed.bma.gprior.exact import check_proper
from bayesbed.bma.gprior.posterior import Posterior
from bayesbed.bma.gprior.predictive import Components, Parts
from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.gprior.spaces import Space
from bayesbed.core import progress
from bayesbed.core.errors import FitError, InputError

if TYPE_CHECKING:
    from bayesbed.bma.gprior.model import Priors

CHAINS = 4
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
    """Four chains. A run that has not converged is repeated with more care, and then fails."""
    check_size(len(problem.names), prior, noise)
    space = Space.of(problem, prior)
    if noise == "student-t":
        problem = problem.thinned(max(_STUDENT_CELLS // len(space.size), 256))
        space = Space.of(problem, prior)
    check_proper(prior, space)
    with sampler_environment() as nuts:
        from bayesbed.bma.gprior.collapsed import collapsed_model
        from bayesbed.bma.gprior.model import build_model

        priors = priors or {}
        ordinary = build_model(problem, prior, space, noise, priors)
        kept = dict.fromkeys(v.name for v in ordinary.free_RVs + ordinary.deterministics) | {"inclusion": None}
        model = collapsed_model(problem, prior, space, noise, priors)
        for attempt, (accept, length, dense) in enumerate([(0.9, 1, False), (0.99, 3, True)]):
            with progress.step("Sampling with NUTS" + " again, with more care" * attempt):
                tree = nuts(
                    model=model,
                    draws=draws * length,
                    tune=700 * length,
                    chains=CHAINS,
                    target_accept=accept,
                    nuts_kwargs={"dense_mass": dense},
                    random_seed=np.random.default_rng([seed, attempt]),
                    chain_method="vectorized",
                    progressbar=False,
                    compute_convergence_checks=False,
                )
            posterior, stats = tree["posterior"].to_dataset().load(), tree["sample_stats"].to_dataset().load()
            watched = [variable.name for variable in model.free_RVs] + ["coef", "sigma"]
            convergence = Convergence.of(posterior[list(dict.fromkeys(watched))], stats)
            if not convergence.problems:
                kept_draws = posterior[list(kept)].map(np.asarray, keep_attrs=True)
                summary = _summary(posterior, len(space.size))
                return Sampled(problem, prior, space, *summary, noise, priors, kept_draws, stats, convergence)
    raise not_converged(convergence)


def not_converged(convergence: Convergence) -> FitError:
    return FitError(
        f"NUTS did not converge, even with more careful settings: {'; '.join(convergence.problems)}. "
        "Use the closed form (--meta analytic), a fixed g, or fewer members."
    )


def _summary(draws: xr.Dataset, models: int) -> tuple[ndarray, ndarray, ndarray, float, float, float]:
    """`Posterior`'s model probabilities and moments."""
    probability = np.zeros(models)
    probability[draws["subset"]] = draws["model_probability"].mean(["chain", "draw"])
    intercept, coef, sigma, _ = stacked(draws)
    covariance = np.atleast_2d(np.cov(coef.T, bias=True))
    return probability, coef.mean(0), covariance, intercept.mean(), intercept.std(), np.mean(sigma**2)


@contextmanager
def sampler_environment() -> Iterator[Any]:
    """Float64 on the CPU, where this small problem is fastest, without PyMC's changes to the process.

    Importing PyMC's JAX module switches the whole process to float64 and asks XLA for 100 host devices.
    BLAS gets one thread, because waking others costs thirty times as much as the small matrices do.
    """
    import jax

    allowed = jax.config.jax_platforms or "cpu"  # JAX_PLATFORMS may rule the CPU out
    device = jax.devices("cpu" if "cpu" in allowed.split(",") else None)[0]
    double = jax.config.jax_enable_x64
    flags = os.environ.get("XLA_FLAGS", "")
    from pymc.sampling.jax import sample_numpyro_nuts

    os.environ["XLA_FLAGS"] = flags
    jax.config.update("jax_enable_x64", double)
    with jax.enable_x64(True), jax.default_device(device), threadpool_limits(1):
        yield sample_numpyro_nuts
