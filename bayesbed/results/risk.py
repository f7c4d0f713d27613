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
AT_RISK = 0.05  # the chance of being full from which a site is worth naming
LIKELY = 0.5  # and the chance from which something is called likely
SAFE = 0.95  # the probability with which the beds needed cover the peak
_LOWEST_THRESHOLD = 2  # a smaller one was meant as a fraction
_MOST_CASES = 1000  # of a site being full, in which the others' beds are counted
_IDLE = 0.25  # of the patients in its busiest period; with fewer, a site has few free beds only because it is shut
_ROUNDING = 1e-6  # a value within this share of a limit is at the limit, in single precision


def percentages(thresholds: Sequence[float] | float | None) -> tuple[float, ...]:
    """Thresholds, checked and in rising order."""
    given = [thresholds] if isinstance(thresholds, int | float) else thresholds
    for threshold in given or ():
        if not _LOWEST_THRESHOLD < threshold < np.inf:
            raise InputError(f"A threshold is a percentage of capacity, such as 92; got {threshold:g}.")
    return tuple(sorted(set(given or THRESHOLDS)))


def headline(thresholds: Sequence[float]) -> float | None:
    """The event that alerts and headlines are about: passing the highest threshold or, if that is 100, being full."""
    highest = max(thresholds)
    return None if highest == 100 else highest


def events(thresholds: Sequence[float] = THRESHOLDS) -> dict[str, float | None]:
    """By column name: being strictly above each percentage of capacity, and being full, which has no threshold."""
    return {f"above_{threshold:g}": threshold for threshold in percentages(thresholds)} | {FULL: None}


@dataclass(frozen=True, eq=False)
class Paths:
    """Patients and open beds. Only the `counted` periods are asked about."""

    values: Float[ndarray, "site horizon path"]
    capacity: Float[ndarray, "site horizon #path"]  # NaN where unknown
    counted: Bool[ndarray, "site horizon"]

    def over(self, periods: Bool[ndarray, "#site horizon"]) -> Self:
        return replace(self, counted=np.broadcast_to(periods, self.counted.shape))

    @property
    def asked(self) -> Bool[ndarray, "site horizon"]:
        return self.counted & np.isfinite(self.capacity[..., 0])

    def happens(self, threshold: float | None) -> Bool[ndarray, "site horizon path"]:
        """Being above a percentage of the open beds or, without one, being full. An empty ward is never full."""
        share = 1 - _ROUNDING if threshold is None else threshold / 100 * (1 + _ROUNDING)
        happens = self.values > self.capacity * share
        happens[~self.counted] = False
        return happens

    def chance_by_period(self, threshold: float | None) -> Float[ndarray, "site horizon"]:
        """NaN without a capacity, or in a period that is not counted."""
        return np.where(self.asked, np.count_nonzero(self.happens(threshold), 2) / self.values.shape[2], np.nan)

    def chance(self, threshold: float | None) -> Float[ndarray, " site"]:
        """At any time."""
        return np.where(self.asked.any(1), self.happens(threshold).any(1).mean(1), np.nan)

    def shortfall(self, level: float) -> Float[ndarray, " site"]:
        """A quantile of the most patients that are ever without a bed."""
        most = (self.values - self.capacity).max(1, where=self.asked[..., None], initial=0)
        return np.where(self.asked.any(1), np.quantile(most, level, axis=1, method="inverted_cdf"), np.nan)

    def peak(self, *levels: float) -> Float[ndarray, "level site"]:
        """Quantiles of the highest value."""
        highest = self.values.max(1, where=self.counted[..., None], initial=0)
        quantiles = np.quantile(highest, levels, axis=1, method="inverted_cdf").astype(float)
        return np.where(self.counted.any(1), quantiles, np.nan)

    def peak_periods(self) -> Float[ndarray, "site horizon"]:
        """The chance that each period has the highest value. Periods that tie share it."""
        chances = np.zeros(self.counted.shape)
        for site in np.flatnonzero(self.counted.any(1)):
            values = self.values[site, self.counted[site]]
            highest = values == values.max(0)
            chances[site, self.counted[site]] = highest @ (1 / highest.sum(0)) / values.shape[1]
        return chances

    def busiest(self) -> Int[ndarray, " site"]:
        """The period with the highest expected occupancy."""
        return np.where(self.counted, self.values.mean(2), -np.inf).argmax(1)

    def tightest(self) -> Int[ndarray, " site"]:
        """The period in which being full is likeliest; among equals, that with the fewest free beds expected."""
        expected = self.values.mean(2)
        is_shut = expected < _IDLE * expected.max(1, keepdims=True)
        free = np.nan_to_num(np.where(is_shut, np.nan, self.capacity.mean(2) - expected), nan=np.inf)
        return np.lexsort((free, -np.nan_to_num(self.chance_by_period(None)).round(2), ~self.counted))[:, 0]

    def free_while_full(self, site: int, others: Int[ndarray, " other"]) -> Float[ndarray, "other case"]:
        """The other sites' free beds, in paths and periods in which one site is full."""
        row = slice(site, site + 1)
        step, path = np.nonzero(Paths(self.values[row], self.capacity[row], self.counted[row]).happens(None)[0])
        step, path = (cases[:: len(cases) // _MOST_CASES + 1] for cases in (step, path))
        cases = others[:, None], step, path
        return np.maximum(np.broadcast_to(self.capacity, self.values.shape)[cases] - self.values[cases], 0)
