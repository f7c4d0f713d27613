"""A block of sites, prepared for reading at any origin: rooted, without its short cycles, and with running sums."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.past.gaps import BySite, Running, lagged, smooth
from bayesbed.past.history import ROOT_AT_ZERO, History
from bayesbed.past.seasons import Profile, cycle_deviations, following_change, phase_sums

type Origins = Int[ndarray, " origin"]
type Horizons = Int[ndarray, "origin horizon"]

_SLOW, _FAST = 26, 3  # half-lives of a cycle's two profiles, in cycles
_PRIOR_CYCLES = (1, 4)  # a profile starts as if it had been flat for so long: the shortest cycle's, and the next's
_SCALE_HALF_LIFE = 20
_LARGEST_STEP = 5  # in usual steps; a slip counts as no more than this
_PERCENT_ROOT = {"beds": 1, "percent": 1, "fraction": 10}  # fractions are read as percentages


class Signals(NamedTuple):
    """Lists of arrays shaped (site, origin, ·), or (site, origin, horizon, ·) if ahead. NaN is unknown.

    A move is a distance on the root scale, some multiple of which the forecast may travel. A fact has no unit.
    """

    moves: list[ndarray]
    facts: list[ndarray]
    moves_ahead: list[ndarray]
    facts_ahead: list[ndarray]


def at(values: BySite, times: ndarray) -> ndarray:
    """(site, *times), with NaN before the record begins."""
    return np.where(times >= 0, values.take(times.clip(0), 1), np.float32(np.nan))


def known(values: ndarray) -> ndarray:
    """Zero in place of NaN."""
    return np.where(np.isnan(values), np.float32(0), values)


def _profiles(values: BySite, cycle: int, prior: float) -> tuple[Profile, Profile]:
    """The slow profile and the fast one: discounted means that start as if `prior` cycles had been flat."""
    deviations = cycle_deviations(values, cycle, fewest=int(0.55 * cycle) + 1)
    seen = np.isfinite(deviations).astype(float)

    def averaged(half_life: float) -> BySite:
        total, weight = (phase_sums(terms, cycle, 0.5 ** (1 / half_life)) for terms in (deviations, seen))
        return total / (weight + prior)

    slow = following_change(averaged(_SLOW), deviations, cycle).astype(np.float32, order="C")
    return Profile(cycle, slow), Profile(cycle, averaged(_FAST).astype(np.float32, order="C"))


@dataclass(frozen=True, eq=False)
class Series:
    """Column t of every grid depends on periods up to t only."""

    history: History

    @property
    def stretch(self) -> int:
        """From the history's root scale to this one."""
        return _PERCENT_ROOT[self.history.panel.unit]

    def root(self, occupancy: ndarray) -> ndarray:
        """Twice the square root, on which a Poisson count has unit variance."""
        return ((self.history.root.forward(occupancy) - ROOT_AT_ZERO) * self.stretch).astype(np.float32)

    @cached_property
    def rooted(self) -> BySite:
        return self.root(self.history.observed)

    @cached_property
    def profiles(self) -> list[tuple[Profile, Profile]]:
        """A slow and a fast one for each cycle shorter than a year, each of what the shorter cycles leave."""
        pairs = []
        left = self.rooted
        for cycle, prior in zip(self.history.panel.calendar.frequency.cycles, _PRIOR_CYCLES, strict=False):
            pairs.append(_profiles(left, cycle, prior))
            left = left - pairs[-1][0].expected
        return pairs

    @cached_property
    def adjusted(self) -> BySite:
        """Without the slow profiles."""
        return self.rooted - sum(slow.expected for slow, _ in self.profiles)

    @cached_property
    def running(self) -> Running:
        return Running.of(self.adjusted)

    @cached_property
    def steps(self) -> BySite:
        """The adjusted change since the report before."""
        return self.adjusted - lagged(np.take_along_axis(self.adjusted, self.history.last_seen, 1), 1)

    @cached_property
    def scale(self) -> BySite:
        """The size of a usual step. Averaging its root keeps a slip from swelling it."""
        usual = known(smooth(np.sqrt(np.abs(self.steps)), _SCALE_HALF_LIFE).astype(np.float32)) ** 2 * 1.2
        height = known(np.take_along_axis(self.rooted, self.history.last_seen, 1))
        guess = np.where(self.history.whole, np.float32(0.4), 0.015 * height)
        floor = np.where(self.history.whole, np.float32(0.04), np.float32(0.004)) + 3e-4 * height
        seen = np.maximum(self.history.count - 1, 0).astype(np.float32)
        return (seen * usual + guess) / (seen + 1) + floor

    def standardised(self, changes: BySite, lag: int = 1) -> BySite:
        """Changes over `lag` periods in usual steps, with slips cut short."""
        return (changes / (self.scale * np.float32(lag**0.4))).clip(-_LARGEST_STEP, _LARGEST_STEP)


@dataclass(frozen=True, eq=False)
class View:
    """A series from some origins, looking some periods ahead of each."""

    series: Series
    origins: Origins
    horizons: Horizons

    @cached_property
    def targets(self) -> Horizons:
        return self.origins[:, None] + self.horizons

    @cached_property
    def last_seen(self) -> Int[ndarray, "site origin"]:
        return self.series.history.last_seen[:, self.origins]

    @cached_property
    def latest(self) -> Float[ndarray, "site origin 1"]:
        """The latest report, rooted."""
        return np.take_along_axis(self.series.rooted, self.last_seen, 1)[..., None]

    @cached_property
    def anchor(self) -> Float[ndarray, "site origin 1"]:
        """The latest report without its cycles."""
        sites = np.arange(len(self.latest))[:, None]
        effects = (slow.at(sites, self.origins, self.last_seen)[..., None] for slow, _ in self.series.profiles)
        return self.latest - sum(effects)

    @cached_property
    def scale(self) -> Float[ndarray, "site origin 1"]:
        return self.series.scale[:, self.origins, None]

    @cached_property
    def height(self) -> Float[ndarray, "site origin 1"]:
        """The recent level, which turns a proportional change into a move."""
        lately = self.series.running.recent(self.origins, (7,))
        return np.fmax((self.latest + lately) / 2, 0.8 * self.latest)

    def effect(self, profile: Profile, times: ndarray) -> ndarray:
        """A profile's effect at times shaped (origin, ·), as it was known at each origin."""
        return profile.at(np.arange(len(self.latest))[:, None, None], self.origins[:, None], times)

    def cycles(self, times: ndarray) -> ndarray:
        """The slow profiles' effect at times shaped (origin, ·)."""
        nothing = np.zeros((len(self.anchor), *times.shape), np.float32)
        return sum((self.effect(slow, times) for slow, _ in self.series.profiles), nothing)


def correlation(first: BySite, second: BySite, origins: Origins, spans: tuple[int, ...]) -> ndarray:
    """About zero, over each span up to the origins; shrunk where there are few pairs, and doubled for a network."""
    products = Running.of(first * second).recent(origins, spans, prior=4)
    squares = Running.of(first**2 + second**2).recent(origins, spans)
    return 4 * products / (squares + 1e-3)
