"""Distributions of occupancy. A forecast's quantiles, paths, risks and totals are all read from one `Distribution`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float
from numpy import ndarray
from scipy import special

from bayesbed.core.beds import Beds, in_share
from bayesbed.core.shut import Shut
from bayesbed.core.transforms import Power
from bayesbed.core.turned_away import Queue, refill

LEVELS = np.round([0.01, 0.025, *np.arange(0.05, 0.951, 0.05), 0.975, 0.99], 3)  # the forecast hubs'
MEMBER_DF = 5  # members state their widths as the scale of a Student-t with these degrees of freedom
PATHS = 2000  # as a rule; with this many, Monte Carlo error adds 0.05% to the weighted interval score
_SITES_AT_ONCE = 16
_KEPT_VALUES = 20_000_000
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


@lru_cache(maxsize=1)  # members, scenarios and demand all start from the same errors
def _kept(errors: Errors, count: int) -> Float[ndarray, "site horizon path"]:
    return errors.draw(count)


def _drawn(errors: Errors, count: int, values: int) -> Float[ndarray, "site horizon path"]:
    """A country's paths are held only once."""
    if values <= _KEPT_VALUES:
        return _kept(errors, count).copy()
    _ordered.cache_clear()
    return errors.draw(count)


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
class EvenedErrors(Errors):
    """With a share of their skew taken out. Each keeps its rank among the paths."""

    errors: Errors
    share: Float[ndarray, "site horizon"]

    def draw(self, count: int) -> Float[ndarray, "site horizon path"]:
        paths = _drawn(self.errors, count, self.share.size * count)
        for site in np.flatnonzero(self.share.any(1)):
            order = paths[site].argsort(kind="stable")
            ordered = np.take_along_axis(paths[site], order, -1)
            lean = (ordered + ordered[:, ::-1]) / 2 - np.median(ordered, -1, keepdims=True)
            np.put_along_axis(paths[site], order, ordered - self.share[site, :, None] * lean, -1)
        return paths


class Jump(NamedTuple):
    """A move of the location, on its own scale, in a share of the paths."""

    size: Float[ndarray, "site _"]  # for each horizon, or for all
    share: Float[ndarray, " site"]


class Joint(NamedTuple):
    """One path is one possible future for all sites. Beds that are the same in every path are held once."""

    patients: Float[ndarray, "site horizon path"]
    beds: Float[ndarray, "site horizon _"]


@dataclass(frozen=True, eq=False)
class Distribution:
    """Occupancy = factor · transform⁻¹(location + stretch · error + jumps), no less than `floor`, and within `beds`.

    It is rounded at the sites that count whole beds, which gives small counts their mass at zero and their skew.
    A site is emptied in the paths in which it is `shut`.
    """

    location: Float[ndarray, "site horizon"]
    errors: Errors
    transform: Power
    whole: Bool[ndarray, " site"]
    stretch: Float[ndarray, "#site #horizon"] | float = 1.0
    factor: Float[ndarray, "site horizon"] | float = 1.0
    floor: Float[ndarray, "site horizon"] | float = 0.0
    jumps: tuple[Jump, ...] = ()
    shut: Shut | None = None
    beds: Beds | None = None
    queue: Queue | None = None

    @property
    def path_count(self) -> int:
        """How many paths the quantiles and risks are read from."""
        if self.location.size * PATHS > _COSTLY_VALUES:
            return PATHS // 2
        return int(np.clip(_CHEAP_VALUES // self.location.size // PATHS * PATHS, PATHS, _MOST_PATHS))

    @property
    def needs_paths(self) -> bool:
        """Whether its quantiles are other than those of its errors, transformed."""
        refilled = self.queue is not None and bool(self.queue.changed.any())
        return bool(self.jumps or self.shut) or refilled or not (self.beds is None or self.beds.is_plain)

    def quantiles(self, levels: Float[ndarray, " level"]) -> Float[ndarray, "site horizon level"]:
        if self.needs_paths:
            return order_statistics(np.sort(self.paths(self.path_count)), levels)
        quantiles = self._patients(self.errors.quantiles(levels, self.path_count))
        if self.beds:
            self.beds.cut(quantiles, self.beds.planned[..., None])
        return quantiles

    def paths(self, count: int) -> Float[ndarray, "site horizon path"]:
        if self.beds and not self.beds.habits.ceiling_chance.any():  # the patients then need no paths of beds
            return replace(self, beds=self.beds.held()).joint(count).patients
        return self.joint(count).patients

    def joint(self, count: int) -> Joint:
        patients = self._patients(_drawn(self.errors, count, self.location.size * count))
        if self.beds and self.queue:
            refill(patients, self.beds.planned, self.queue)
        beds = self.beds.open_for(patients) if self.beds else np.full((*self.location.shape, 1), np.nan)
        if self.shut:
            self.shut.send_home(patients, self.whole)
            np.maximum(patients, np.asarray(self.floor, patients.dtype)[..., None], out=patients)
            beds = self.shut.fewer_beds(beds, self.beds, count) if self.beds else beds
        if self.beds:
            self.beds.cut(patients, beds)
        return Joint(patients, beds)

    def error_variance(self) -> Float[ndarray, "site horizon"]:
        """On the transformed scale, as the middle two thirds of the errors imply it."""
        return (np.diff(self.errors.quantiles(np.array([0.16, 0.84]), self.path_count))[..., 0] / 2) ** 2

    def without_rounding(self) -> Self:
        return replace(self, whole=np.zeros_like(self.whole))

    def _patients(self, errors: Float[ndarray, "site horizon value"]) -> Float[ndarray, "site horizon value"]:
        """In place and a few sites at a time, because a country's paths take gigabytes."""
        parts = (self.location, self.stretch, self.factor, self.floor)
        location, stretch, factor, floor = (
            np.broadcast_to(part, self.location.shape)[..., None].astype(errors.dtype) for part in parts
        )
        errors *= stretch
        errors += location
        for size, share in self.jumps:
            for site in np.flatnonzero(size.any(1)).tolist():
                errors[site] += size[site, :, None] * in_share(site, share[site], errors.shape[2])
        for first in range(0, len(errors), _SITES_AT_ONCE):
            block = slice(first, first + _SITES_AT_ONCE)
            values = factor[block] * self.transform.inverse(errors[block])
            errors[block] = np.maximum(np.where(self.whole[block, None, None], values.round(), values), floor[block])
        return errors
