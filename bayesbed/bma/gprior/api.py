"""`bayesbed.average`: the meta-layer alone, on anybody's forecasts."""

from typing import TYPE_CHECKING, Any

from bayesbed.bma.gprior.exact import solve
from bayesbed.bma.gprior.posterior import Posterior
from bayesbed.bma.gprior.priors import Prior
from bayesbed.bma.gprior.problem import Problem
from bayesbed.core.errors import InputError

if TYPE_CHECKING:
    from bayesbed.bma.gprior.model import Priors


def average(
    X: Any,
    y: Any,
    g: float | str = "hyper-g",
    meta: str = "analytic",
    *,
    space: str = "subsets",
    model_prior: str | tuple[float, float] = "uniform",
    intercept: bool = True,
    prior_mean: Any = None,
    weights: Any = None,
    effective_rows: float | None = None,
    noise: str = "normal",
    priors: "Priors | None" = None,
    draws: int = 1000,
    seed: int = 0,
) -> Posterior:
    """Bayesian model averaging of K forecasts with Zellner's g-prior (Liang et al. 2008).

    Args:
        X: The members' forecasts, (n, K), as an array or DataFrame.
        y: What was then observed.
        g: A positive number, "n", "k2", "bric", "eb", "hyper-g", "hyper-g/n" or "zellner-siow".
        meta: "analytic" for the closed form, or "pymc" for NUTS.
        space: "subsets" for all 2^K models, or "single" for one model a member.
        model_prior: "uniform", "beta-binomial", or that prior's (a, b).
        intercept: Whether every model has an unshrunk intercept.
        prior_mean: Where the prior on the coefficients is centred; zero by default.
        weights: Row i has noise variance σ² / weights[i].
        effective_rows: Count the rows as this many, when they are not independent.
        noise: "normal", or with "pymc", "student-t".
        priors: With "pymc", replacements such as `{"sigma": lambda name: pm.HalfNormal(name, 5)}`.
        draws: For each of the four NUTS chains.
        seed: For NUTS.

    >>> post = average([[1, 2], [2, 1], [3, 5], [4, 3], [5, 6], [6, 4]], [1.1, 2.0, 2.9, 4.2, 5.0, 5.9])
    >>> bool(post.inclusion[0] > post.inclusion[1])
    True
    """
    if meta not in ("analytic", "pymc"):
        raise InputError(f"meta must be 'analytic' or 'pymc'; it is {meta!r}.")
    prior = Prior(g, space, model_prior)
    problem = Problem.build(
        X, y, intercept=intercept, prior_mean=prior_mean, weights=weights, effective_rows=effective_rows
    )
    if meta == "pymc":
        from bayesbed.bma.gprior.sampled import sample

        return sample(problem, prior, seed=seed, noise=noise, priors=priors, draws=draws)
    if noise != "normal" or priors:
        raise InputError("The closed form has normal noise and its own priors. Use meta='pymc' to change them.")
    return solve(problem, prior)
