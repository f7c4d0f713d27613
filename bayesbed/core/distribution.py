"""Distributions of occupancy. A forecast's quantiles, paths, risks and totals are all read from one `Distribution`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float
from numpy import ndarray
from scipy import special

from bayesbed.core.transforms import Power

LEVELS = np.round([0.01, 0.025, *np.arange(0.05, 0.951, 0.05), 0.975, 0.99], 3)  # the forecast hubs'
MEMBER_DF = 5  # members state their widths as the scale of a Student-t with these degrees of freedom
PATHS = 2000  # as a rule; with this many, Monte Carlo error adds 0.05% to the weighted interval score
_MOST_PATHS = 10_000
_CHEAP_VALUES = 500_000  # a small forecast draws more paths, up to this many values in all
_COSTLY_VALUES = 50_000_000  # and one that would have more than this draws half as many


def level(quantiles: Float[ndarray, "*cell level"], probability: float) -> Float[ndarray, "*cell"]:
    """One of LEVELS from the last axis."""
    return quantiles[..., np.flatnonzero(np.isclose(LEVELS, probability))[0]]


def order_statistics(
    ordered: Float[ndarray, "*cell path"], levels: Float[ndarray, " level"]
) -> Float[ndarray, "*cell level"]:
    """The quantiles of sorted paths."""
    return ordered[..., np.ceil(levels * ordered.shape[-1] - 1e-9).astype(int).clip(1) - 1].astype(float)


class StudentT(NamedTuple):
    """A member's forecast: on the root scale, location + scale · T, where T has MEMBER_DF degrees of freedom."""

    location: Float[ndarray, "site origin horizon"]
    scale: Float[ndarray, "site origin horizon"]


class Errors(ABC):
    """How outcomes scatter round a forecast's location, jointly over sites and horizons."""

    @abstractmethod
    def draw(self, count: int) -> Float[ndarray, "site horizon path"]:
        """The same count always gives the same paths."""

    def quantiles(self, levels: Float[ndarray, " level"], count: int) -> Float[ndarray, "site horizon level"]:
        """Those of `draw(count)`."""
        return order_statistics(_ordered(self, count), levels)


@lru_cache(maxsize=1)  # a forecast asks for several sets of quantiles in a row
def _ordered(errors: Errors, count: int) -> Float[ndarray, "site horizon path"]:
    paths = errors.draw(count)
    paths.sort(axis=-1)
    return paths


@dataclass(frozen=True, eq=False)
class NormalErrors(Errors):
    """Independent between sites, and correlated between horizons as a random walk's are."""

    sd: Float[ndarray, "site horizon"]
    seed: int

    def draw(self, count: int) -> Float[ndarray, "site horizon path"]:
        steps = np.random.default_rng(self.seed).standard_normal((*self.sd.shape, count), np.float32)
        step_sd = self.sd / np.sqrt(np.arange(1, self.sd.shape[1] + 1))
        return steps.cumsum(axis=1) * step_sd[..., None].astype(np.float32)

    def quantiles(self, levels: Float[ndarray, " level"], count: int) -> Float[ndarray, "site horizon level"]:
        return self.sd[..., None] * special.ndtri(levels)


@dataclass(frozen=True, eq=False)
class _Jumps(Errors):
    """Other errors, with each site's jump added to a share of the paths."""

    errors: Errors
    jump: Float[ndarray, " site"]
    share: Float[ndarray, " site"]

    def draw(self, count: int) -> Float[ndarray, "site horizon path"]:
        paths = self.errors.draw(count)
        for site in np.flatnonzero(self.jump):
            jumps = np.random.default_rng(site).permutation(count) < self.share[site] * count
            paths[site][:, jumps] += self.jump[site]
        return paths


@dataclass(frozen=True, eq=False)
class Distribution:
    """Occupancy = factor · transform⁻¹(location + stretch · error), but no more than `ceiling` nor less than `floor`.

    It is rounded at the sites that count whole beds, which gives small counts their mass at zero and their skew.
    """

    location: Float[ndarray, "site horizon"]
    errors: Errors
    transform: Power
    whole: Bool[ndarray, " site"]
    stretch: Float[ndarray, "#site #horizon"] | float = 1.0
    factor: Float[ndarray, "site horizon"] | float = 1.0
    ceiling: Float[ndarray, "site horizon"] | float = np.inf
    floor: Float[ndarray, "site horizon"] | float = 0.0

    @property
    def path_count(self) -> int:
        """How many paths the quantiles and risks are read from."""
        if self.location.size * PATHS > _COSTLY_VALUES:
            return PATHS // 2
        return int(np.clip(_CHEAP_VALUES // self.location.size // PATHS * PATHS, PATHS, _MOST_PATHS))

    def quantiles(self, levels: Float[ndarray, " level"]) -> Float[ndarray, "site horizon level"]:
        return self._occupancy(self.errors.quantiles(levels, self.path_count))

    def paths(self, count: int) -> Float[ndarray, "site horizon path"]:
        """One path is one possible future for all sites, so a total's paths are the sum over sites."""
        _ordered.cache_clear()  # so that a country's paths are held once
        return self._occupancy(self.errors.draw(count))

    def with_jumps(self, jump: Float[ndarray, " site"], share: Float[ndarray, " site"]) -> Self:
        """A mixture, in which a site's location moves by its jump with probability `share`."""
        return replace(self, errors=_Jumps(self.errors, jump, share)) if jump.any() else self

    def without_rounding(self) -> Self:
        return replace(self, whole=np.zeros_like(self.whole))

    def _occupancy(self, errors: Float[ndarray, "site horizon value"]) -> Float[ndarray, "site horizon value"]:
        """In place and site by site, because a country's paths take gigabytes."""
        parts = (self.stretch, self.factor, self.ceiling, self.floor)
        stretch, factor, ceiling, floor = (np.broadcast_to(part, self.location.shape)[..., None] for part in parts)
        for site, own in enumerate(errors):
            values = factor[site] * self.transform.inverse(self.location[site, :, None] + stretch[site] * own)
            np.minimum(np.round(values) if self.whole[site] else values, ceiling[site], out=own)
            np.maximum(own, floor[site], out=own)
        return errors
