"""A block of sites, prepared for reading at any origin: rooted, without its short cycles, and with running sums."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.past.gaps import smooth
from bayesbed.past.history import ROOT_AT_ZERO, History

type Grid = Float[ndarray, "site time"]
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


@dataclass(frozen=True, eq=False)
class Running:
    """Sums over any span of time, passing over gaps."""

    sums: Grid
    counts: Grid

    @classmethod
    def of(cls, values: Grid) -> Self:
        seen = ~np.isnan(values)
        sums = np.zeros((len(values), values.shape[1] + 1))
        counts = np.zeros(sums.shape, np.float32)
        np.cumsum(np.where(seen, values, 0), axis=1, dtype=float, out=sums[:, 1:])
        np.cumsum(seen, axis=1, dtype=np.float32, out=counts[:, 1:])
        return cls(sums, counts)

    def total(self, first: ndarray, last: ndarray) -> tuple[ndarray, ndarray]:
        """The sum and the number of values from `first` to `last`, both included."""
        first, last = np.broadcast_arrays(first, last)
        end = (last + 1).clip(0, self.sums.shape[1] - 1)
        begin = first.clip(0, end)
        sums = self.sums.take(end, 1) - self.sums.take(begin, 1)
        return sums.astype(np.float32), self.counts.take(end, 1) - self.counts.take(begin, 1)

    def mean(self, first: ndarray, last: ndarray) -> ndarray:
        return ratio(*self.total(first, last))

    def recent(self, origins: Origins, spans: tuple[int, ...], prior: float = 0) -> Float[ndarray, "site origin span"]:
        """The mean over each span up to the origin, as if it held `prior` more values that were zero."""
        sums, counts = self.total(origins[:, None] + 1 - np.array(spans), origins[:, None])
        return ratio(sums, counts + np.float32(prior))


def ratio(top: ndarray, bottom: ndarray) -> ndarray:
    """NaN where the bottom is not positive."""
    return top / np.where(bottom > 0, bottom, np.float32(np.nan))


def lagged(values: Grid, lag: int) -> Grid:
    earlier = np.full_like(values, np.nan)
    earlier[:, lag:] = values[:, : max(values.shape[1] - lag, 0)]
    return earlier


def at(values: Grid, times: ndarray) -> ndarray:
    """(site, *times), with NaN before the record begins."""
    return np.where(times >= 0, values.take(times.clip(0), 1), np.float32(np.nan))


def known(values: ndarray) -> ndarray:
    """Zero in place of NaN."""
    return np.where(np.isnan(values), np.float32(0), values)


@dataclass(frozen=True, eq=False)
class Profile:
    """How far each phase of a cycle has usually lain from the mean of the cycle around it.

    Column t sums up the periods of t's phase up to t, and is known half a cycle later.
    """

    cycle: int
    effects: Grid

    @classmethod
    def pair(cls, values: Grid, cycle: int, prior: float) -> "tuple[Profile, Profile]":
        """The slow profile and the fast one."""
        sites, length = values.shape
        last = np.arange(length) + cycle // 2
        sums, counts = Running.of(values).total(last + 1 - cycle, last)
        deviations = np.where(counts > 0.55 * cycle, values - ratio(sums, counts), np.float32(np.nan))
        by_phase = np.pad(deviations, ((0, 0), (0, -length % cycle)), constant_values=np.nan).reshape(sites, -1, cycle)
        parts = np.stack([known(by_phase), ~np.isnan(by_phase)])

        def averaged(half_life: float) -> "Profile":
            faded = np.moveaxis(parts, 2, 0).copy()
            for turn in range(1, len(faded)):
                faded[turn] += 0.5 ** (1 / half_life) * faded[turn - 1]
            total, weight = np.moveaxis(faded, 0, 2)
            return cls(cycle, (total / (weight + prior)).reshape(sites, -1)[:, :length].astype(np.float32))

        return averaged(_SLOW), averaged(_FAST)

    def effect(self, times: ndarray, origins: Origins) -> ndarray:
        """At times shaped (origin, ·), as it was known at the origin."""
        latest = origins[:, None] - self.cycle // 2
        return known(at(self.effects, latest - (latest - times) % self.cycle))

    def effect_by_site(self, times: Int[ndarray, "site origin"], origins: Origins) -> Float[ndarray, "site origin"]:
        latest = origins - self.cycle // 2
        column = latest - (latest - times) % self.cycle
        return np.take_along_axis(self.effects, column.clip(0), 1) * (column >= 0)

    @property
    def expected(self) -> Grid:
        """Each period's effect, as it was known beforehand."""
        return known(lagged(self.effects, self.cycle))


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
    def rooted(self) -> Grid:
        return self.root(self.history.observed)

    @cached_property
    def profiles(self) -> list[tuple[Profile, Profile]]:
        """A slow and a fast one for each cycle shorter than a year, each of what the shorter cycles leave."""
        pairs = []
        left = self.rooted
        for cycle, prior in zip(self.history.panel.calendar.frequency.cycles, _PRIOR_CYCLES, strict=False):
            pairs.append(Profile.pair(left, cycle, prior))
            left = left - pairs[-1][0].expected
        return pairs

    @cached_property
    def adjusted(self) -> Grid:
        """Without the slow profiles."""
        return self.rooted - sum(slow.expected for slow, _ in self.profiles)

    @cached_property
    def running(self) -> Running:
        return Running.of(self.adjusted)

    @cached_property
    def steps(self) -> Grid:
        """The adjusted change since the report before."""
        return self.adjusted - lagged(np.take_along_axis(self.adjusted, self.history.last_seen, 1), 1)

    @cached_property
    def scale(self) -> Grid:
        """The size of a usual step. Averaging its root keeps a slip from swelling it."""
        usual = known(smooth(np.sqrt(np.abs(self.steps)), _SCALE_HALF_LIFE).astype(np.float32)) ** 2 * 1.2
        height = known(np.take_along_axis(self.rooted, self.history.last_seen, 1))
        guess = np.where(self.history.whole, np.float32(0.4), 0.015 * height)
        floor = np.where(self.history.whole, np.float32(0.04), np.float32(0.004)) + 3e-4 * height
        seen = np.maximum(self.history.count - 1, 0).astype(np.float32)
        return (seen * usual + guess) / (seen + 1) + floor

    def standardised(self, changes: Grid, lag: int = 1) -> Grid:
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
        effects = (slow.effect_by_site(self.last_seen, self.origins)[..., None] for slow, _ in self.series.profiles)
        return self.latest - sum(effects)

    @cached_property
    def scale(self) -> Float[ndarray, "site origin 1"]:
        return self.series.scale[:, self.origins, None]

    @cached_property
    def height(self) -> Float[ndarray, "site origin 1"]:
        """The recent level, which turns a proportional change into a move."""
        lately = self.series.running.recent(self.origins, (7,))
        return np.fmax((self.latest + lately) / 2, 0.8 * self.latest)

    def cycles(self, times: ndarray) -> ndarray:
        """The slow profiles' effect at times shaped (origin, ·)."""
        nothing = np.zeros((len(self.anchor), *times.shape), np.float32)
        return sum((slow.effect(times, self.origins) for slow, _ in self.series.profiles), nothing)


def correlation(first: Grid, second: Grid, origins: Origins, spans: tuple[int, ...]) -> ndarray:
    """About zero, over each span up to the origins; shrunk where there are few pairs, and doubled for a network."""
    products = Running.of(first * second).recent(origins, spans, prior=4)
    squares = Running.of(first**2 + second**2).recent(origins, spans)
    return 4 * products / (squares + 1e-3)
