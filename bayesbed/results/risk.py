"""Questions about capacity and peaks, answered from joint paths. An outcome is one path, so it is judged alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy import ndarray

from bayesbed.core.errors import InputError

FULL = "full"
THRESHOLDS = (85.0, 92.0, 100.0)
SAFE = 0.95  # the probability with which the beds needed cover the peak
_LOWEST_THRESHOLD = 2  # a smaller one was meant as a fraction
_MOST_CASES = 1000  # of a site being full, in which the others' beds are counted
_ROUNDING = 1e-6  # a value within this share of a limit is at the limit, in single precision


def percentages(thresholds: Sequence[float] | float | None) -> tuple[float, ...]:
    """Thresholds, checked and in rising order."""
    given = [thresholds] if isinstance(thresholds, int | float) else thresholds
    for threshold in given or ():
        if not _LOWEST_THRESHOLD < threshold < np.inf:
            raise InputError(f"A threshold is a percentage of capacity, such as 92; got {threshold:g}.")
    return tuple(sorted(set(given or THRESHOLDS)))


def events(thresholds: Sequence[float] = THRESHOLDS) -> dict[str, float | None]:
    """By column name: being strictly above each percentage of capacity, and being full, which has no threshold."""
    return {f"above_{threshold:g}": threshold for threshold in percentages(thresholds)} | {FULL: None}


@dataclass(frozen=True, eq=False)
class Paths:
    """Only the `counted` periods are asked about."""

    values: Float[ndarray, "site horizon path"]
    capacity: Float[ndarray, "site horizon"]  # NaN where unknown
    counted: Bool[ndarray, "site horizon"]

    def over(self, periods: Bool[ndarray, "#site horizon"]) -> Self:
        return replace(self, counted=np.broadcast_to(periods, self.counted.shape))

    def happens(self, threshold: float | None) -> Bool[ndarray, "site horizon path"]:
        """Being above a percentage of capacity or, without one, being full. An empty ward is never full."""
        capacity = np.where(self.counted, self.capacity, np.nan)[..., None]
        if threshold is None:
            return self.values > capacity * (1 - _ROUNDING)
        return self.values > capacity * threshold / 100 * (1 + _ROUNDING)

    def chance_by_period(self, threshold: float | None) -> Float[ndarray, "site horizon"]:
        """NaN without a capacity, or in a period that is not counted."""
        return np.where(self.counted & np.isfinite(self.capacity), self.happens(threshold).mean(2), np.nan)

    def chance(self, threshold: float | None) -> Float[ndarray, " site"]:
        """At any time."""
        asked = (self.counted & np.isfinite(self.capacity)).any(1)
        return np.where(asked, self.happens(threshold).any(1).mean(1), np.nan)

    def peak(self, *levels: float) -> Float[ndarray, "level site"]:
        """Quantiles of the highest value."""
        highest = self.values.max(1, where=self.counted[..., None], initial=0)
        quantiles = np.quantile(highest, levels, axis=1, method="inverted_cdf").astype(float)
        return np.where(self.counted.any(1), quantiles, np.nan)

    def peak_periods(self) -> Float[ndarray, "site horizon"]:
        """The chance that each period has the highest value. Periods that tie share it."""
        chances = np.zeros(self.counted.shape)
        for site in np.flatnonzero(self.counted.any(1)):
            own = self.values[site, self.counted[site]]
            highest = own == own.max(0)
            chances[site, self.counted[site]] = highest @ (1 / highest.sum(0)) / own.shape[1]
        return chances

    def busiest(self) -> Int[ndarray, " site"]:
        """The period with the highest expected occupancy."""
        return np.where(self.counted, self.values.mean(2), -np.inf).argmax(1)

    def tightest(self) -> Int[ndarray, " site"]:
        """The period in which being full is likeliest; among equals, that with the fewest free beds expected."""
        free = np.nan_to_num(self.capacity - self.values.mean(2), nan=np.inf)
        return np.lexsort((free, -self.happens(None).mean(2).round(2), ~self.counted))[:, 0]

    def free_while_full(self, site: int, others: Int[ndarray, " other"]) -> Float[ndarray, "other case"]:
        """The other sites' free beds, in paths and periods in which one site is full."""
        row = slice(site, site + 1)
        step, path = np.nonzero(Paths(self.values[row], self.capacity[row], self.counted[row]).happens(None)[0])
        step, path = (own[:: len(own) // _MOST_CASES + 1] for own in (step, path))
        return np.maximum(self.capacity[others][:, step] - self.values[others[:, None], step, path], 0)
