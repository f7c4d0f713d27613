"""The sampled engine: NUTS through numpyro, with convergence checked before anything is returned."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from bayesbed.averaging.convergence import Convergence
from bayesbed.averaging.datatree import assemble, stacked
from bayesbed.averaging.exact import check_proper
from bayesbed.averaging.posterior import Posterior
from bayesbed.averaging.predictive import Components
from bayesbed.averaging.priors import Prior
from bayesbed.averaging.problem import Problem
from bayesbed.averaging.spaces import Space
from bayesbed.core import progress
from bayesbed.core.errors import FitError, InputError

if TYPE_CHECKING:
    from bayesbed.averaging.model import Priors

CHAINS = 4
MAX_MEMBERS = {("subsets", "normal"): 12, ("subsets", "student-t"): 10}
MAX_SINGLE_MEMBERS = 100
_STUDENT_CELLS = 2**16  # models × rows in one gradient, before rows are thinned
_KEPT = ("coef", "included", "inclusion", "sigma", "intercept", "log_g", "shrinkage", "nu")


@dataclass(frozen=True, eq=False)
class Sampled(Posterior):
    """The posterior as NUTS draws. `model` is the `pm.Model` they came from."""

    model: Any
    draws: xr.Dataset
    sample_stats: xr.Dataset
    convergence: Convergence

    def to_datatree(self, seed: int = 0) -> xr.DataTree:
        def draw_g(models: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            import pymc as pm

            with sampler_environment():
                return pm.draw(self.model["g"], len(models), random_seed=rng, mode="FAST_COMPILE")

        return assemble(self, {"posterior": self.draws, "sample_stats": self.sample_stats}, draw_g, seed)

    def _variances(self, rows: np.ndarray) -> tuple[np.ndarray, float]:
        intercept, coef, sigma, nu = stacked(self.draws)
        design, covariance = np.c_[np.ones(len(rows)), rows], np.cov(np.c_[intercept, coef].T, bias=True)
        if nu is not None and nu.min() <= 2:
            raise InputError("With nu ≤ 2 the predictive variance is infinite. Give nu a prior above 2.")
        noise = sigma**2 * (1 if nu is None else nu / (nu - 2))
        return ((design @ covariance) * design).sum(1), float(noise.mean())

    def _components(self, rows: np.ndarray, weights: np.ndarray) -> Components:
        intercept, coef, sigma, nu = stacked(self.draws)

        def at(chosen: slice) -> tuple[np.ndarray, np.ndarray]:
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
        from bayesbed.averaging.model import build_model

        model = build_model(problem, prior, space, noise, priors or {})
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
                return _summarise(problem, prior, space, model, posterior, stats, convergence)
    raise not_converged(convergence)


def not_converged(convergence: Convergence) -> FitError:
    return FitError(
        f"NUTS did not converge, even with more careful settings: {'; '.join(convergence.problems)}. "
        "Use the closed form (--meta analytic), a fixed g, or fewer members."
    )


def _summarise(
    problem: Problem, prior: Prior, space: Space, model: Any, full: xr.Dataset, stats: xr.Dataset, check: Convergence
) -> Sampled:
    probability = np.zeros(len(space.size))
    probability[full["model"]] = full["model_probability"].mean(["chain", "draw"])
    draws = full[[name for name in _KEPT if name in full]].map(np.asarray, keep_attrs=True)
    intercept, coef, sigma, _ = stacked(draws)
    moments = (coef.mean(0), np.atleast_2d(np.cov(coef.T, bias=True)), intercept.mean(), intercept.std())
    return Sampled(problem, prior, space, probability, *moments, np.mean(sigma**2), model, draws, stats, check)


@contextmanager
def sampler_environment() -> Iterator[Any]:
    """Float64 on the CPU, where this small problem is fastest, without PyMC's changes to the process.

    Importing PyMC's JAX module switches the whole process to float64 and asks XLA for 100 host devices.
    """
    import jax

    cpu, double, flags = jax.devices("cpu")[0], jax.config.jax_enable_x64, os.environ.get("XLA_FLAGS", "")
    from pymc.sampling.jax import sample_numpyro_nuts

    os.environ["XLA_FLAGS"] = flags
    jax.config.update("jax_enable_x64", double)
    with jax.enable_x64(True), jax.default_device(cpu):
        yield sample_numpyro_nuts
