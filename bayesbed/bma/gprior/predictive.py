"""The posterior predictive of either engine: for each new row, a mixture of Student-t or normal densities."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped
from numpy import ndarray
from scipy import special

from bayesbed.bma.gprior.problem import numbers
from bayesbed.core.errors import InputError

type Parts = Float[ndarray, "row component"]

_CELLS_AT_ONCE = 2_000_000


def log_density(standard: Float[ndarray, "*value"], df: Any) -> Float[ndarray, "*value"]:
    """Of the standard t, or of the normal where `df` is None."""
    if df is None:
        return -0.5 * (standard**2 + np.log(2 * np.pi))
    return -special.betaln(0.5, df / 2) - 0.5 * np.log(df) - (df + 1) / 2 * np.log1p(standard**2 / df)


@dataclass(frozen=True, eq=False)
class Components:
    weight: Float[ndarray, " component"]
    df: Any  # a number, one for each component, or None for normal components
    at: Callable[[slice], tuple[Parts, Parts]]  # location and scale


@dataclass(frozen=True, eq=False)
class Predictive:
    """`sd` and every method describe a new observation. `fit_sd` is for the regression mean alone."""

    mean: Float[ndarray, " row"]
    sd: Float[ndarray, " row"]
    fit_sd: Float[ndarray, " row"]
    _components: Callable[[], Components]

    def _blocks(self) -> Iterator[tuple[slice, Components, Parts, Parts]]:
        parts = self._components()
        size = max(_CELLS_AT_ONCE // len(parts.weight), 1)
        for first in range(0, len(self.mean), size):
            rows = slice(first, first + size)
            yield rows, parts, *parts.at(rows)

    def _observations(self, y: Any) -> Float[ndarray, " row"]:
        return numbers(np.full(self.mean.shape, y) if np.ndim(y) == 0 else y, "y", 1, len(self.mean))

    def logpdf(self, y: Any) -> Float[ndarray, " row"]:
        y = self._observations(y)
        result = np.empty(len(self.mean))
        for rows, parts, location, scale in self._blocks():
            each = log_density((y[rows, None] - location) / scale, parts.df) - np.log(scale)
            result[rows] = special.logsumexp(each, axis=1, b=parts.weight)
        return result

    def cdf(self, y: Any) -> Float[ndarray, " row"]:
        y = self._observations(y)
        result = np.empty(len(self.mean))
        for rows, parts, location, scale in self._blocks():
            result[rows] = _cdf(y[rows], parts, location, scale)
        return result

    def quantile(self, level: Any) -> Float[ndarray, "row ..."]:
        """(row,) for one level, and (row, level) for several."""
        levels = np.atleast_1d(np.asarray(level, float))
        if not ((levels > 0) & (levels < 1)).all():
            raise InputError(f"A quantile level must lie in (0, 1); got {level}.")
        result = np.empty((len(self.mean), len(levels)))
        for rows, *mixture in self._blocks():
            result[rows] = np.transpose([self._solve(p, rows, *mixture) for p in levels])
        return result if np.ndim(level) else result[:, 0]

    def _solve(self, p: float, rows: slice, *mixture: Any) -> Float[ndarray, " row"]:
        from scipy.optimize.elementwise import find_root

        parts, location, scale = mixture
        mean, sd = self.mean[rows], self.sd[rows]

        def excess(x: Float[ndarray, "*root"], row: Shaped[ndarray, "*root"]) -> Float[ndarray, "*root"]:
            return _cdf(mean[row] + sd[row] * x, parts, location[row], scale[row]) - p

        cantelli = (-np.sqrt((1 - p) / p) - 1, np.sqrt(p / (1 - p)) + 1)
        root = find_root(excess, cantelli, args=(np.arange(len(mean)),), tolerances={"xatol": 1e-11})
        return mean + sd * root.x

    def draws(self, count: int, seed: int) -> Float[ndarray, "draw row"]:
        """Each row drawn from its own marginal distribution."""
        rng = np.random.default_rng(seed)
        result = np.empty((len(self.mean), count))
        for rows, parts, location, scale in self._blocks():
            picked = rng.choice(len(parts.weight), (len(location), count), p=parts.weight)
            if parts.df is None:
                noise = rng.standard_normal(picked.shape)
            else:
                noise = rng.standard_t(np.broadcast_to(parts.df, parts.weight.shape)[picked])
            result[rows] = np.take_along_axis(location, picked, 1) + np.take_along_axis(scale, picked, 1) * noise
        return result.T


def _cdf(y: Float[ndarray, " row"], parts: Components, location: Parts, scale: Parts) -> Float[ndarray, " row"]:
    standard = (y[:, None] - location) / scale
    return (special.ndtr(standard) if parts.df is None else special.stdtr(parts.df, standard)) @ parts.weight
