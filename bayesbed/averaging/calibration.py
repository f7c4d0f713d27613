"""The stage after either engine. It owns tails, widths, counts and joint paths."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesbed.averaging.predictive import log_density
from bayesbed.core.transforms import Power

DF = 5  # of the Student-t whose width the networks learn
_TAIL_DF = 4.5  # real errors have slightly heavier tails
_NARROWING = 0.96  # and a narrower centre; both were set on the development tasks
_CAP = 1.5  # an error beyond this many widths says little more about the usual width
_CAPPED_MEAN = 0.7885  # E min(|T|, 1.5) for Student's t with 5 degrees of freedom
# How many independent errors the members' own width is worth: overall, for a horizon and for a site.
_TRUST_OVERALL, _TRUST_HORIZON, _TRUST_SITE = 20, 300, 30


@dataclass(frozen=True, eq=False)
class Errors:
    """Past errors in units of their forecast widths, (site, origin, horizon), with NaN where not yet known."""

    standard: np.ndarray
    recency: np.ndarray  # (origin, horizon): 1 for the latest error, falling toward 0

    def width_factor(self) -> np.ndarray:
        """What the widths should be multiplied by, (site, horizon).

        An overall factor follows recent errors. Slower ones for each horizon and site are pooled toward 1.
        """
        sites, _, horizon = self.standard.shape
        known, size = np.isfinite(self.standard), np.abs(np.nan_to_num(self.standard))
        fast, slow = known * self.recency, known * self.recency**0.35
        overall = 1.0
        for _ in range(6):  # the cap moves with the estimate, so it can follow a large change
            capped = np.minimum(size, _CAP * overall) / _CAPPED_MEAN
            overall = float(_pooled(capped, fast / (horizon * np.sqrt(sites)), None, _TRUST_OVERALL))
        relative = capped / max(float(_pooled(capped, slow, None, 1e-9)), 1e-9)
        by_horizon = _pooled(relative, slow / np.sqrt(sites), (0, 1), _TRUST_HORIZON)
        return overall * by_horizon * _pooled(relative, slow / horizon, (1, 2), _TRUST_SITE)[:, None]

    def tails(self) -> tuple[float, float]:
        """The degrees of freedom to forecast with, and what that does to the scale.

        A short record cannot have met the rare shocks, so it gets heavier tails round the same 80% interval.
        """
        origins = max(int(np.isfinite(self.standard).any((0, 2)).sum()), 4)
        df = 1 / (1 / _TAIL_DF + 1 / origins)
        return df, _NARROWING * special.stdtrit(DF, 0.9) / special.stdtrit(df, 0.9)

    def dependence(self) -> tuple[np.ndarray, float]:
        """The correlation between horizons, pooled toward a noisy random walk's, and that between sites."""
        sites, _, horizon = self.standard.shape
        scores = special.ndtri(special.stdtr(DF, self.standard).clip(1e-4, 1 - 1e-4))
        whole = scores[np.isfinite(scores).all(-1)]
        reach = np.arange(1, horizon + 1)
        walk = np.minimum.outer(reach, reach) + 0.5 + 0.5 * np.eye(horizon)
        moments = whole.T @ whole / np.sqrt(sites) + 20 * _correlation(walk)
        known, filled = np.isfinite(scores).sum(0), np.nan_to_num(scores)
        products = (filled.sum(0) ** 2 - (filled**2).sum(0)).sum() / max((known * (known - 1)).sum(), 1)
        variance = (filled**2).sum() / max(known.sum(), 1)
        return _correlation(moments), float(np.clip(products / max(variance, 1e-9), 0, 0.95))


def _pooled(values: np.ndarray, weight: np.ndarray, axis: tuple[int, ...] | None, trust: float) -> np.ndarray:
    return ((weight * values).sum(axis) + trust) / (weight.sum(axis) + trust)


def _correlation(moments: np.ndarray) -> np.ndarray:
    return moments / np.sqrt(np.outer(np.diag(moments), np.diag(moments)))


@dataclass(frozen=True, eq=False)
class Distribution:
    """Occupancy = transform⁻¹(location + scale · T), rounded where it is a count.

    T is Student's t, or normal where `df` is None. Arrays are (site, horizon). Rounding a transformed
    variable gives counts their own mass at zero and a spread that grows with their size.
    """

    location: np.ndarray
    scale: np.ndarray
    df: float | None
    transform: Power
    whole: np.ndarray

    def _occupancy(self, standard: np.ndarray) -> np.ndarray:
        values = self.transform.inverse(self.location[..., None] + self.scale[..., None] * standard)
        return np.where(self.whole[..., None], np.round(values), values)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return self._occupancy(special.ndtri(levels) if self.df is None else special.stdtrit(self.df, levels))

    def logpdf(self, y: np.ndarray) -> np.ndarray:
        """Per unit of occupancy, before any rounding."""
        standard = (self.transform.forward(y) - self.location) / self.scale
        return log_density(standard, self.df) + np.log(self.transform.slope(y) / self.scale)

    def paths(self, count: int, correlation: np.ndarray, between_sites: float, seed: int) -> np.ndarray:
        """Joint draws, (site, path, horizon), whose margins are this distribution."""
        rng, (sites, horizon) = np.random.default_rng(seed), self.location.shape
        root, common = np.linalg.cholesky(correlation), rng.standard_normal((horizon, count))
        standard = np.empty((sites, horizon, count), np.float32)
        for site in range(sites):
            own = np.sqrt(between_sites) * common + np.sqrt(1 - between_sites) * rng.standard_normal(common.shape)
            standard[site] = root @ own / (1 if self.df is None else np.sqrt(rng.chisquare(self.df, count) / self.df))
        return self._occupancy(standard).swapaxes(1, 2)
