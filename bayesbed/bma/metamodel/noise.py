"""The meta-model's noise, written once for NumPy's arrays and for PyMC's tensors. docs/model.md has it in full.

    error[site, h] = scale[site, h] · e[site, h]
    log scale      = log width + log σ + slope · log(h / 4) + gains · volatility
    e[site]        = L_own (u[site] − ū) + L_all ū,        u[site] ~ multivariate t(ν, 0, I)

ū is the mean over the n sites of an origin, L_own L_ownᵀ = C_own and L_all L_allᵀ = C_own + n · C_shared. So a site's
errors have correlation C_own + C_shared between horizons, and two sites' errors have C_shared.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Int
from numpy import ndarray
from scipy import special

from bayesbed.bma.metamodel.volatility import REGRESSORS

NORMAL_NU = 1e5  # the degrees of freedom that stand for normal noise
_MIDDLE_STEP = 4  # the horizon at which σ is the whole factor, near the middle of the default horizons in log terms


class NormalPrior(NamedTuple):
    """A normal prior on a parameter's logarithm, its logit, or the parameter itself."""

    link: Literal["log", "logit", "identity"]
    median: float
    sd: float
    least: float | None = None  # where it is truncated

    @property
    def mean(self) -> float:
        return self.linked(self.median)

    def linked(self, value: float) -> float:
        return float({"log": np.log, "logit": special.logit, "identity": float}[self.link](value))

    def value(self, linked: ndarray) -> ndarray:
        return {"log": np.exp, "logit": special.expit, "identity": np.asarray}[self.link](linked)


PRIORS = {
    "sigma": NormalPrior("log", 1.0, 0.1),  # the members' own widths are about right
    "nu": NormalPrior("log", 6.0, 0.3, 3.0),  # and so, nearly, are their tails; heavier ones are absurd once squared
    "slope": NormalPrior("identity", 0.0, 0.05),
    "gain_recent": NormalPrior("identity", 0.2, 0.1),  # the share of a misjudged width that persists
    "gain_lasting": NormalPrior("identity", 0.4, 0.1),
    "gain_site": NormalPrior("identity", 0.4, 0.1),
    "memory": NormalPrior("logit", 0.9, 1.0),  # the share of a shock that is left a period later
    "nugget": NormalPrior("log", 0.3, 1.5),  # the variance of reporting noise, over that of a shock
    "drift": NormalPrior("log", 0.01, 1.5),  # the variance of a missed trend, likewise
    "shared": NormalPrior("log", 0.1, 1.5),  # the variance of what all sites share, over a site's own
    "shared_drift": NormalPrior("log", 0.003, 1.5),  # that of a trend missed at all sites
}

type Parameters = dict[str, Any]  # by the names of PRIORS


class Operations(NamedTuple):
    """The functions that NumPy and PyTensor keep in different places."""

    xp: Any
    gammaln: Callable[[Any], Any]
    invert: Callable[[Any], Any]  # lower triangular matrices


NUMPY = Operations(np, special.gammaln, np.linalg.inv)


def scale(parameters: Parameters, width: Any, volatility: Any, steps: Int[ndarray, " horizon"], xp: Any = np) -> Any:
    """(site, horizon), from the members' width (site, horizon) and the volatility (site, regressor)."""
    by_site = sum(parameters[f"gain_{name}"] * volatility[:, i, None] for i, name in enumerate(REGRESSORS))
    by_step = parameters["slope"] * np.log(steps / _MIDDLE_STEP)
    return width * parameters["sigma"] * xp.exp(by_site + by_step)


def correlations(parameters: Parameters, steps: Int[ndarray, " horizon"], xp: Any = np) -> tuple[Any, Any]:
    """C_own and C_shared: shocks that fade, reporting noise, and a missed trend."""
    memory = parameters["memory"]
    apart = np.abs(steps[:, None] - steps).astype(float)
    both = np.minimum(steps[:, None], steps).astype(float)
    shocks = memory**apart * (1 - memory ** (2 * both)) / (1 - memory**2) + parameters["nugget"] * np.eye(len(steps))
    trend = np.outer(steps, steps).astype(float)
    own = shocks + parameters["drift"] * trend
    shared = parameters["shared"] * shocks + parameters["shared_drift"] * trend
    sd = xp.sqrt(xp.diagonal(own + shared, axis1=-2, axis2=-1))
    product = sd[..., :, None] * sd[..., None, :]
    return own / product, shared / product


@dataclass(frozen=True, eq=False)
class Noise:
    """The noise of some windows, under one value of the parameters."""

    operations: Operations
    nu: Any
    scale: Any  # (window, horizon)
    root_own: Any  # (horizon, horizon)
    root_all: Any  # (origin, horizon, horizon)
    same_origin: Any  # (window, origin)

    @classmethod
    def of(
        cls,
        parameters: Parameters,
        width: Any,
        volatility: Any,
        steps: Int[ndarray, " horizon"],
        same_origin: Any,
        operations: Operations = NUMPY,
    ) -> "Noise":
        xp = operations.xp
        own, shared = correlations(parameters, steps, xp)
        sites = same_origin.sum(0)[:, None, None]
        roots = (xp.linalg.cholesky(own), xp.linalg.cholesky(own + sites * shared))
        return cls(operations, parameters["nu"], scale(parameters, width, volatility, steps, xp), *roots, same_origin)

    def _mixed(self, values: Any, own: Any, together: Any) -> Any:
        """own · (v − v̄) + together · v̄, for values shaped (..., window, horizon)."""
        mean = (self.same_origin / self.same_origin.sum(0)).T @ values
        correction = ((together - own) @ mean[..., None])[..., 0]
        return values @ own.T + self.same_origin @ correction

    def whiten(self, errors: Any) -> Any:
        """From errors to the independent shocks u."""
        inverse = self.operations.invert
        return self._mixed(errors / self.scale, inverse(self.root_own), inverse(self.root_all))

    def colour(self, shocks: Any) -> Any:
        """From shocks to errors."""
        return self.scale * self._mixed(shocks, self.root_own, self.root_all)

    def log_density(self, errors: Any) -> Any:
        """Of each error given those at earlier horizons, (window, horizon). The sum is the joint log density."""
        xp, gammaln, _ = self.operations
        squared = self.whiten(errors) ** 2
        df = self.nu + xp.arange(squared.shape[-1])
        spread = self.nu + xp.cumsum(squared, axis=-1) - squared
        constant = gammaln((df + 1) / 2) - gammaln(df / 2)
        shock = constant - xp.log(np.pi * spread) / 2 - (df + 1) / 2 * xp.log1p(squared / spread)
        own, together = (xp.log(xp.diagonal(root, axis1=-2, axis2=-1)) for root in (self.root_own, self.root_all))
        stretch = own + self.same_origin / self.same_origin.sum(0) @ (together - own)
        return shock - stretch - xp.log(self.scale)
