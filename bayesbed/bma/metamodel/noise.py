"""The meta-model's noise, written once for NumPy's arrays and for PyMC's tensors. docs/model.md has it in full.

    error[site, h] = scale[site, h] · skewed(e[site, h])
    log scale      = log width + log σ + slope · log(h / 4) + gains · volatility
    e[site]        = L[site] a[site] / norm[site]              L: `persistence.py`;  norm gives e a scale of one
    a[site]        = u[site] − ū + A ū                         u[site] ~ multivariate t(ν, 0, spread² I)
    A Aᵀ           = I + n · force · (shared · I + shared_drift · q qᵀ)

ū is the mean over the n sites of an origin, so A makes the sites' shocks move together: period by period, and along
the constant direction q, which is a trend that was missed everywhere. Each origin is of one of a few kinds, which are
summed out. The kind gives its `force`, with mean one and a heavy tail, and its `spread`. That is one, or
`crisis` in a crisis. So a crisis in the record is not taken for heavy tails at all other times.
"""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Int
from numpy import ndarray
from scipy import special

from bayesbed.bma.metamodel.parameters import Array, Parameters
from bayesbed.bma.metamodel.volatility import REGRESSORS

# The kinds of origin: a usual one, a lively one, a shock that hits every site alike, and a crisis that upsets each.
KIND_CHANCES = np.array([0.66, 0.30, 0.035, 0.005])
FORCES = np.array([0.4, 1.4, 7.9, 7.9])
IS_CRISIS = np.array([0.0, 0.0, 0.0, 1.0])
OBSERVED_STEPS = 3  # of each forecast, at most
_MIDDLE_STEP = 4  # the horizon at which σ is the whole factor, near the middle of the default horizons in log terms


class Operations(NamedTuple):
    """The functions that NumPy and PyTensor keep in different places."""

    xp: ModuleType
    gammaln: Callable[[Array], Array]
    logsumexp: Callable[..., Array]


NUMPY = Operations(np, special.gammaln, special.logsumexp)


class Design(NamedTuple):
    """What the noise depends on, but for its parameters. The axes are origin, site and horizon."""

    seen: Array  # 1 where there is an outcome
    width: Array
    stated_skew: Array  # the members' own
    volatility: Array  # with a further axis of regressors
    whitener: Array  # L⁻¹, with a further axis of horizons, and zero where nothing is seen
    trend: Array  # L q
    log_determinant: Array  # of L, for each origin


def scale(
    parameters: Parameters, width: Array, volatility: Array, steps: Int[ndarray, " horizon"], xp: ModuleType = np
) -> Array:
    """From the members' width (..., horizon) and the volatility (..., horizon, regressor)."""
    by_site = sum(parameters[f"gain_{name}"] * volatility[..., i] for i, name in enumerate(REGRESSORS))
    by_step = parameters["slope"] * np.log(steps / _MIDDLE_STEP)
    return width * parameters["sigma"] * xp.exp(by_site + by_step)


def norm(parameters: Parameters, trend: Array, xp: ModuleType = np) -> Array:
    """The scale of L a."""
    return xp.sqrt(1 + parameters["shared"] + parameters["shared_drift"] * trend**2)


def skewed(e: Array, skew: Array, xp: ModuleType = np) -> Array:
    """sinh(asinh(e) + skew) − sinh(skew): zero stays, and far out the slope is exp(skew) above and exp(−skew) below."""
    return e * xp.cosh(skew) + xp.sinh(skew) * (xp.sqrt(1 + e**2) - 1)


def unskewed(value: Array, skew: Array, xp: ModuleType = np) -> tuple[Array, Array]:
    """The inverse of `skewed`, and its slope."""
    shifted = value + xp.sinh(skew)
    hypotenuse = xp.sqrt(1 + shifted**2)
    return shifted * xp.cosh(skew) - xp.sinh(skew) * hypotenuse, xp.cosh(skew) - xp.sinh(skew) * shifted / hypotenuse


class Together(NamedTuple):
    """A = diag(stretch) · (I + lift · along alongᵀ), for means over sites that are scaled by √n."""

    stretch: Array
    along: Array
    lift: Array
    gain: Array  # the second factor's eigenvalue along the trend

    @classmethod
    def of(cls, parameters: Parameters, sites: Array, force: Array, horizons: int, xp: ModuleType = np) -> Self:
        """`sites` counts them, with the horizon as its last axis."""
        stretch = xp.sqrt(1 + sites * force * parameters["shared"])
        along = xp.sqrt(sites / horizons) / stretch
        drift = force * parameters["shared_drift"]
        gain = xp.sqrt(1 + drift * (along**2).sum(-1, keepdims=True))
        return cls(stretch, along, drift / (1 + gain), gain)

    def apply(self, mean: Array) -> Array:
        return self.stretch * (mean + self.lift * self.along * (self.along * mean).sum(-1, keepdims=True))

    def undo(self, mean: Array) -> Array:
        mean = mean / self.stretch
        return mean - self.lift / self.gain * self.along * (self.along * mean).sum(-1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Noise:
    """The noise of some origins, under one value of the parameters."""

    parameters: Parameters
    design: Design
    steps: Int[ndarray, " horizon"]
    operations: Operations = NUMPY

    @property
    def scale(self) -> Array:
        return scale(self.parameters, self.design.width, self.design.volatility, self.steps, self.operations.xp)

    @property
    def skew(self) -> Array:
        return self.design.stated_skew + self.parameters["skew"]

    @property
    def _norm(self) -> Array:
        return norm(self.parameters, self.design.trend, self.operations.xp)

    @property
    def _root_sites(self) -> Array:
        return self.operations.xp.sqrt(self.operations.xp.maximum(self.design.seen.sum(-2, keepdims=True), 1))

    def _together(self, force: Array) -> Together:
        sites = self.design.seen.sum(-2, keepdims=True)
        return Together.of(self.parameters, sites, force, min(len(self.steps), OBSERVED_STEPS), self.operations.xp)

    def shocks(self, e: Array, force: Array) -> Array:
        """The independent u, from e shaped (..., origin, site, horizon)."""
        mixed = (self.design.whitener * (e * self._norm)[..., None, :]).sum(-1)
        mean = mixed.sum(-2, keepdims=True) / self._root_sites
        return mixed + self.design.seen * (self._together(force).undo(mean) - mean) / self._root_sites

    def errors(self, shocks: Array, force: Array, colourer: Array) -> Array:
        """From the independent u. `colourer` is L."""
        shocks = self.design.seen * shocks
        mean = shocks.sum(-2, keepdims=True) / self._root_sites
        mixed = shocks + self.design.seen * (self._together(force).apply(mean) - mean) / self._root_sites
        e = (colourer * mixed[..., None, :]).sum(-1) / self._norm
        return self.design.seen * self.scale * skewed(e, self.skew, self.operations.xp)

    def log_joint(self, errors: Array) -> Array:
        """The log density of each origin's errors and of each kind that it may be of, (kind, origin)."""
        xp, gammaln, _ = self.operations
        seen, nu, scale, skew = self.design.seen, self.parameters["nu"], self.scale, self.skew
        e, slope = unskewed(errors / scale, skew, xp)
        log_jacobian = (seen * xp.log(slope * self._norm / scale)).sum((-2, -1)) - self.design.log_determinant

        force = FORCES[:, None, None, None]
        together = self._together(force)
        log_stretch = xp.log(together.stretch).sum((-2, -1)) + xp.log(together.gain).sum((-2, -1))

        values = seen.sum(-1)
        constant = gammaln((nu + values) / 2) - gammaln(nu / 2) - values / 2 * xp.log(np.pi * nu)
        spread = self.parameters["crisis"] ** IS_CRISIS[:, None, None]
        squares = (self.shocks(e, force) ** 2).sum(-1) / spread**2
        student = constant - values * xp.log(spread) - (nu + values) / 2 * xp.log1p(squares / nu)
        return np.log(KIND_CHANCES)[:, None] + student.sum(-1) - log_stretch + log_jacobian

    def log_density(self, errors: Array) -> Array:
        """Of each origin's errors. Origins are independent."""
        return self.operations.logsumexp(self.log_joint(errors), axis=0)
