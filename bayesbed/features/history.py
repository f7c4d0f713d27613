"""What was known about each site at each moment. Column t of every array depends on periods up to t only."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesbed.core.panel import Panel
from bayesbed.core.transforms import Power

MIN_HISTORY = 4
_IN_USE = 8
_WILD_RATIO = 4
_WILD_STEPS = 8


def smooth(values: np.ndarray, half_life: float) -> np.ndarray:
    """The exponentially weighted mean along time (axis 1), passing over gaps."""
    flat = pd.DataFrame(np.moveaxis(values, 1, 0).reshape(values.shape[1], -1))
    means = flat.ewm(halflife=half_life, ignore_na=True).mean().to_numpy()
    return np.moveaxis(means.reshape(values.shape[1], values.shape[0], *values.shape[2:]), 0, 1)


def carry(values: np.ndarray) -> np.ndarray:
    """Each gap filled with the last value before it."""
    return pd.DataFrame(values.T).ffill().to_numpy().T


def wild_entries(values: np.ndarray, season: int) -> np.ndarray:
    """Values several times above or below the recent level that the value before does not back up.

    A real jump is therefore doubted once, and believed from its second report. So is a dip that recurs each season.
    """
    root = pd.DataFrame(np.sqrt(values.T))
    before = root.ffill().shift()
    level = before.rolling(5, min_periods=1).median()
    usual = (root - before).abs().shift().rolling(20, min_periods=1).median().fillna(0)
    margin = _WILD_STEPS * np.maximum(usual, 0.03 * np.maximum(level, np.minimum(before.cummax() * 8, 8)))

    def far(reference: pd.DataFrame) -> pd.DataFrame:
        ratio = np.sqrt(_WILD_RATIO)
        return ((root > ratio * reference) | (ratio * root < reference)) & ((root - reference).abs() > margin)

    recurs = [~far(earlier) & earlier.notna() for earlier in (root.shift(season), root.shift(2 * season))]
    return (far(level) & far(before) & (before.cummax() > 0) & ~recurs[0] & ~recurs[1]).to_numpy().T


@dataclass(frozen=True, eq=False)
class History:
    """A panel and the running summaries that windows, members and widths are built from."""

    panel: Panel
    screen: bool = True

    @cached_property
    def wild(self) -> np.ndarray:
        values = self.panel.values
        return wild_entries(values, self.panel.calendar.season) if self.screen else np.zeros(values.shape, bool)

    @cached_property
    def observed(self) -> np.ndarray:
        """Occupancy without the wild entries."""
        return np.where(self.wild, np.nan, self.panel.values)

    @cached_property
    def count(self) -> np.ndarray:
        return np.cumsum(~np.isnan(self.observed), axis=1)

    @cached_property
    def last_seen(self) -> np.ndarray:
        """The position of the latest observation."""
        return np.maximum.accumulate(np.where(np.isnan(self.observed), 0, np.arange(len(self.panel))), axis=1)

    @cached_property
    def last(self) -> np.ndarray:
        return carry(self.observed)

    @cached_property
    def whole(self) -> np.ndarray:
        """Whether the site has only ever reported whole numbers of beds."""
        fractional = np.nan_to_num(self.observed) % 1 != 0
        return ~np.logical_or.accumulate(fractional, axis=1) & (self.panel.unit == "beds")

    @cached_property
    def age(self) -> np.ndarray:
        """Periods since the latest observation."""
        return np.arange(len(self.panel)) - self.last_seen

    @cached_property
    def steady_for(self) -> np.ndarray:
        """How many observations in a row have had the latest value."""
        moved = np.diff(self.last, axis=1, prepend=np.nan) != 0
        before = np.maximum.accumulate(np.where(moved, self.count - 1, 0), axis=1)
        return self.count - before

    @cached_property
    def closed(self) -> np.ndarray:
        """Whether the site has gone from well in use straight to empty, for far longer than it ever has before."""
        empty_for = self.steady_for * (self.last == 0)
        reopened_after = np.roll(empty_for, 1, axis=1) * (self.last > 0) * (self.count > 1)
        in_use = carry(np.where(self.observed > 0, self.observed, np.nan)) >= _IN_USE
        return in_use & (empty_for > 3 * np.maximum.accumulate(reopened_after, axis=1))

    @cached_property
    def lively(self) -> np.ndarray:
        """Whether a learnt model has anything to go on: enough history, recent, and not stuck at one value."""
        patience = self.panel.calendar.frequency.stuck_after
        moves = self.steady_for < np.minimum(self.count, patience)
        return (self.count >= MIN_HISTORY) & (self.age <= patience // 4) & moves & ~self.closed

    @property
    def root(self) -> Power:
        """The square root that steadies the variance; Anscombe's 3/8 extends that to small counts."""
        return Power(0.5, {"beds": 0.375, "percent": 0.1, "fraction": 0.001}[self.panel.unit])

    @cached_property
    def rooted(self) -> np.ndarray:
        return self.root.forward(self.observed)

    @cached_property
    def anchor(self) -> np.ndarray:
        """The latest observation, rooted."""
        return self.root.forward(self.last)

    @cached_property
    def steps(self) -> np.ndarray:
        """The change since the observation before, rooted, and scaled to one period across a gap."""
        change = np.diff(self.anchor, axis=1, prepend=np.nan)
        elapsed = np.diff(self.last_seen, axis=1, prepend=0)
        return np.where(elapsed > 0, change / np.sqrt(np.maximum(elapsed, 1)), np.nan)

    @cached_property
    def scale(self) -> np.ndarray:
        """The size of a usual step: a recent mean, steadied by a long one and kept above zero."""
        size = np.abs(self.steps)
        recent = self.panel.calendar.frequency.step_half_life
        usual = 0.85 * smooth(size, recent) + 0.15 * smooth(size, 6 * recent)
        height = np.nan_to_num(self.anchor) + 2
        # Until a site has steps of its own, assume Poisson-like counts, or a 5% change in a rate.
        guess = np.where(self.whole, 0.5, 0.025 * height)
        steps = np.maximum(self.count - 1, 0)
        trust = steps / (steps + 2 * 0.7**steps)
        floor = np.maximum(np.where(self.whole, 0.05, 1e-3), 5e-4 * height)
        return np.maximum(trust * np.nan_to_num(usual) + (1 - trust) * guess, floor)

    @cached_property
    def _interpolated(self) -> np.ndarray:
        return pd.DataFrame(self.observed.T).interpolate(limit_direction="both").to_numpy().T

    def window(self, sites: np.ndarray, origins: np.ndarray, length: int) -> np.ndarray:
        """The `length` values up to each origin. Gaps that had closed by then are interpolated."""
        times = origins[..., None] + np.arange(1 - length, 1)
        times = np.clip(times, 0, self.last_seen[sites, origins][..., None])
        return self._interpolated[sites[..., None], times]


def future(values: np.ndarray, sites: np.ndarray, origins: np.ndarray, horizon: int) -> np.ndarray:
    """The `horizon` values after each origin, NaN past the end."""
    times = origins[..., None] + np.arange(1, horizon + 1)
    inside = times < values.shape[1]
    return np.where(inside, values[sites[..., None], np.where(inside, times, 0)], np.nan)
