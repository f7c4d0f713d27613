"""Random ingredients for many hospital systems at once. Everything broadcasts to (system, site, step)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Bool, Float
from numpy import ndarray
from scipy.signal import lfilter

from bayesbed.core.calendar import DAYS_A_YEAR

type Trait = Float[ndarray, "system 1 1"]
type Course = Float[ndarray, "#system #site #step"]


@dataclass(frozen=True, eq=False)
class Randomness:
    """Every length of time is in days, so that one description of a ward serves every frequency."""

    rng: np.random.Generator
    systems: int
    sites: int
    days: Float[ndarray, " step"]  # when each step begins, since 1970

    @property
    def step(self) -> float:
        return float(self.days[1] - self.days[0])

    @property
    def shape(self) -> tuple[int, int, int]:
        return (self.systems, self.sites, len(self.days))

    def some(self, systems: int) -> Self:
        return replace(self, systems=systems)

    def uniform(self, low: float, high: float) -> Trait:
        return self.rng.uniform(low, high, (self.systems, 1, 1))

    def between(self, low: float, high: float) -> Trait:
        """Uniform on the log scale."""
        return np.exp(self.uniform(np.log(low), np.log(high)))

    def chance(self, share: float) -> Bool[ndarray, "system 1 1"]:
        return self.uniform(0, 1) < share

    def sometimes(self, share: float, low: float, high: float) -> Trait:
        """Zero, except in a share of the systems."""
        return self.chance(share) * self.between(low, high)

    def by_site(self) -> Float[ndarray, "system site 1"]:
        """Standard normal."""
        return self.rng.standard_normal((self.systems, self.sites, 1))

    def varied(self, spread: float | Trait) -> Float[ndarray, "system site 1"]:
        """A factor near one for each site."""
        return np.exp(spread * self.by_site())

    def noise(self, together: Trait) -> Course:
        """Standard normal, with the share `together` of the variance common to a system's sites."""
        local = self.rng.standard_normal(self.shape, np.float32)
        common = self.rng.standard_normal((self.systems, 1, len(self.days)), np.float32)
        return np.sqrt(together, dtype=np.float32) * common + np.sqrt(1 - together, dtype=np.float32) * local

    def fading(self, pushes: Course, memory: Trait) -> Course:
        """xₜ = exp(−step / memory) · xₜ₋₁ + pushₜ."""
        keeps = np.exp(-self.step / memory.ravel())
        return np.stack([lfilter([1], [1, -keep], system) for keep, system in zip(keeps, pushes, strict=True)])

    def smoothed(self, course: Course, memory: Trait) -> Course:
        """Following a course with a delay of about `memory`."""
        return self.fading(course, memory) * -np.expm1(-self.step / memory)

    def passing(self, events: Course, memory: Trait) -> Course:
        """Events that fade, averaged over each step: one that is briefer than a step shows only in part."""
        return self.smoothed(events, memory) * memory / self.step

    def drift(self, memory: Trait, together: Trait, mood: Course | float = 1.0) -> Course:
        """A stationary Ornstein-Uhlenbeck process of unit variance. `mood` scales its shocks."""
        shocks = self.noise(together)
        shocks[..., 1:] *= np.sqrt(-np.expm1(-2 * self.step / memory), dtype=np.float32)
        averaged_away = np.sqrt(np.minimum(2 * memory / self.step, 1))
        return self.fading(shocks * mood, memory) * averaged_away

    def events(self, per_year: Trait, common: bool = False) -> Course:
        """Standard normal at random moments, and zero at all others."""
        shape = (self.systems, 1 if common else self.sites, len(self.days))
        struck = self.rng.random(shape, np.float32) < per_year * self.step / DAYS_A_YEAR
        sizes = np.zeros(shape)
        sizes[struck] = self.rng.standard_normal(struck.sum())
        return sizes

    def spells(self, per_year: Trait, lasting: Trait, common: bool = False) -> Course:
        """A standard normal value that begins at a random moment and holds for about `lasting`; otherwise zero."""
        starts = self.events(per_year, common)
        steps = np.arange(len(self.days))
        latest = np.maximum.accumulate((starts != 0) * steps, axis=-1)
        lengths = self.rng.standard_exponential(starts.shape, np.float32) * lasting / self.step
        holds = steps - latest <= np.take_along_axis(lengths, latest, -1)
        return np.take_along_axis(starts, latest, -1) * holds

    def some_sites(self, share: float) -> Bool[ndarray, "system site 1"]:
        """In a share of the systems, about half of the sites."""
        return self.chance(share) & (self.by_site() > 0)
