"""The priors on g and on the model index."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray
from scipy.special import betaln

from bayesbed.core.errors import InputError, listing

FIXED = ("n", "k2", "bric")
HIERARCHICAL = ("hyper-g", "hyper-g/n", "zellner-siow")


@dataclass(frozen=True)
class Prior:
    g: float | str = "hyper-g"
    space: str = "subsets"
    model_prior: str | tuple[float, float] = "uniform"

    def __post_init__(self) -> None:
        named = (*FIXED, "eb", *HIERARCHICAL)
        if not (self.g in named if isinstance(self.g, str) else isinstance(self.g, Real) and 0 < self.g < np.inf):
            raise InputError(f"g must be a positive number or one of {listing(named)}; it is {self.g!r}.")
        if self.space not in ("subsets", "single"):
            raise InputError(f"space must be 'subsets' or 'single'; it is {self.space!r}.")
        pair = isinstance(self.model_prior, tuple) and len(self.model_prior) == 2 and min(self.model_prior) > 0
        if not pair and self.model_prior not in ("uniform", "beta-binomial"):
            raise InputError(
                "model_prior must be 'uniform', 'beta-binomial', or a beta-binomial's positive (a, b); "
                f"it is {self.model_prior!r}."
            )

    @property
    def hierarchical(self) -> bool:
        return self.g in HIERARCHICAL

    def fixed_g(self, n: float, members: int) -> float:
        rules = {"n": n, "k2": members**2, "bric": max(n, members**2)}
        return float(rules[self.g] if isinstance(self.g, str) else self.g)

    def log_density(self, log_g: Float[ndarray, " node"], n: float) -> Float[ndarray, " node"]:
        """The hierarchical prior's density of log g (Liang et al. 2008, with a = 3)."""
        if self.g == "zellner-siow":
            return 0.5 * np.log(n / (2 * np.pi)) - 0.5 * log_g - 0.5 * n * np.exp(-log_g)
        scaled = log_g - (np.log(n) if self.g == "hyper-g/n" else 0)
        return np.log(0.5) + scaled - 1.5 * np.logaddexp(0, scaled)

    def draw_g(self, rng: np.random.Generator, n: float, size: int) -> Float[ndarray, " draw"]:
        """From the hierarchical prior."""
        if self.g == "zellner-siow":
            return n / rng.chisquare(1, size)
        return rng.pareto(0.5, size) * (n if self.g == "hyper-g/n" else 1)

    def log_model_prior(self, size: Int[ndarray, " model"], members: int) -> Float[ndarray, " model"]:
        """Up to a constant, for models with `size` members."""
        if self.model_prior == "uniform":
            return np.zeros(size.shape)
        a, b = (1, 1) if isinstance(self.model_prior, str) else self.model_prior
        sizes = np.arange(members + 1)
        return betaln(a + sizes, b + members - sizes)[size]
