"""What was known about each site at each moment. Column t of every array depends on periods up to t only."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy import ndarray

from bayesbed.core.panel import Panel
from bayesbed.core.transforms import Power
from bayesbed.past.doubt import (
    SLIP_GOES_ON,
    ZERO_ODDS,
    chance_of_real,
    may_startle,
    partial_returns,
    startling,
    zeros_for_no_report,
)
from bayesbed.past.gaps import carry, smooth
from bayesbed.past.spared import chance_spared

MIN_HISTORY = 4  # values; with fewer, a model has nothing to go on
ROOT_AT_ZERO = -2  # Power(½) is 2√y − 2
_ROOT_SHIFT = {"beds": 0.375, "percent": 0.1, "fraction": 0.001}  # Anscombe's 3/8 for counts, else a rate's last digit
_IN_USE = 8  # patients; a smaller ward may empty by chance
_CLOSED_AFTER = 3  # times the longest spell that the site has ever been empty for
_MOST_REPEATS = 100  # of a doubted zero that are counted, which keeps the odds finite
_FRESH = 4  # a last value is fresh for this fraction of the calendar's `stuck_after`
_LONG_MEMORY = 6  # times the half-life of the usual step
_LONG_SHARE = 0.15  # of the usual step, taken from that long memory so that a calm spell cannot erase it
_COUNT_STEP = 0.5  # on the root scale: the step of Poisson-like counts, assumed until a site has its own
_RATE_STEP = 0.025  # of the root level: the same for other values, a change of 5%
_GUESS_WORTH = 2  # steps, at first
_GUESS_DECAY = 0.7  # with each step seen
_SMALLEST_COUNT_STEP = 0.05  # these three keep the usual step above zero
_SMALLEST_STEP = 1e-3
_SMALLEST_RATE_STEP = 5e-4


@dataclass(frozen=True, eq=False)
class History:
    """A panel and the running summaries that windows, members and widths are built from."""

    panel: Panel
    screen: bool = True

    @property
    def root(self) -> Power:
        """The square root that steadies the variance."""
        return Power(0.5, _ROOT_SHIFT[self.panel.unit])

    @property
    def _positions(self) -> Int[ndarray, " time"]:
        return np.arange(len(self.panel), dtype=np.int32)

    @cached_property
    def doubted(self) -> Bool[ndarray, "site time"]:
        panel = self.panel
        if not self.screen:
            return np.zeros(panel.values.shape, bool)
        rooted = self.root.forward(panel.values) - ROOT_AT_ZERO
        doubted = startling(rooted, panel.calendar.season, panel.unit == "beds")
        if "capacity" not in panel.extras:
            return doubted
        beds = panel.capacity(len(panel))
        explained = zeros_for_no_report(panel.values, beds, doubted)
        explained |= partial_returns(panel.values, beds, self.doubted_beds)
        rows = explained.any(1)
        rest = np.where(explained[rows], np.nan, rooted[rows])
        doubted[rows] = explained[rows] | startling(rest, panel.calendar.season, panel.unit == "beds")
        return doubted

    @cached_property
    def doubted_beds(self) -> Bool[ndarray, "site time"]:
        """Startling capacities."""
        panel = self.panel
        doubted = np.zeros(panel.values.shape, bool)
        if self.screen and "capacity" in panel.extras:
            rooted = 2 * np.sqrt(panel.capacity(len(panel)))
            rows = may_startle(rooted)
            doubted[rows] = startling(rooted[rows], panel.calendar.season, counts=True)
        return doubted

    def chance_of_real(self, origin: int) -> Float[ndarray, " site"]:
        """Of each site's doubted latest value. A run of doubted zeros is likelier to be real the longer it lasts."""
        past = slice(origin + 1)
        rooted = self.root.forward(self.panel.values[:, past])
        by_way = chance_of_real(rooted, self.anchor[:, past], self.doubted[:, past])
        latest = self.in_doubt(origin)
        chance = by_way[(latest > self.last[:, origin]).astype(int)]
        repeats = (self.panel.last_report(origin) - self.last_seen[:, origin] - 1).clip(0, _MOST_REPEATS)
        may_be_no_report = (latest == 0) & (self.panel.capacity(origin + 1)[:, -1] != 0)
        odds = chance / (1 - chance) * np.where(may_be_no_report, ZERO_ODDS / SLIP_GOES_ON**repeats, 1)
        return odds / (1 + odds)

    @cached_property
    def observed(self) -> Float[ndarray, "site time"]:
        """Occupancy without the doubted values."""
        return np.where(self.doubted, np.nan, self.panel.values)

    @cached_property
    def count(self) -> Int[ndarray, "site time"]:
        return np.cumsum(~np.isnan(self.observed), axis=1, dtype=np.int32)

    @cached_property
    def last_seen(self) -> Int[ndarray, "site time"]:
        """The position of the latest observation."""
        return np.maximum.accumulate(np.where(np.isnan(self.observed), 0, self._positions), axis=1)

    def in_doubt(self, origin: int) -> Float[ndarray, " site"]:
        """Each site's latest value if it is doubted, and otherwise NaN."""
        latest = np.arange(len(self.panel.sites)), self.panel.last_report(origin)
        return np.where(self.doubted[latest], self.panel.values[latest], np.nan)

    @cached_property
    def last(self) -> Float[ndarray, "site time"]:
        return carry(self.observed)

    @cached_property
    def whole(self) -> Bool[ndarray, "site time"]:
        """Whether the site has only ever reported whole numbers of beds."""
        fractional = np.nan_to_num(self.observed) % 1 != 0
        return ~np.logical_or.accumulate(fractional, axis=1) & (self.panel.unit == "beds")

    @cached_property
    def age(self) -> Int[ndarray, "site time"]:
        """Periods since the latest observation."""
        return self._positions - self.last_seen

    def staleness(self, origins: Int[ndarray, " origin"], horizon: int) -> Float[ndarray, "site origin horizon"]:
        """How much wider a random walk is for starting at the latest observation, and not at the origin."""
        return np.sqrt(1 + self.age[:, origins, None] / np.arange(1, horizon + 1))

    @cached_property
    def steady_for(self) -> Int[ndarray, "site time"]:
        """How many observations in a row have had the latest value."""
        moved = np.diff(self.last, axis=1, prepend=np.nan) != 0
        before = np.maximum.accumulate(np.where(moved, self.count - 1, 0), axis=1)
        return self.count - before

    @cached_property
    def closed(self) -> Bool[ndarray, "site time"]:
        """Whether the site has gone from well in use straight to empty, for far longer than it ever has before."""
        empty_for = self.steady_for * (self.last == 0)
        reopened_after = np.roll(empty_for, 1, axis=1) * (self.last > 0) * (self.count > 1)
        in_use = carry(np.where(self.observed > 0, self.observed, np.nan)) >= _IN_USE
        return in_use & (empty_for > _CLOSED_AFTER * np.maximum.accumulate(reopened_after, axis=1))

    @cached_property
    def active(self) -> Bool[ndarray, "site time"]:
        """Whether a model has anything to go on: enough history, not stuck at one value, and not closed."""
        moves = self.steady_for < np.minimum(self.count, self.panel.calendar.frequency.stuck_after)
        return (self.count >= MIN_HISTORY) & moves & ~self.closed

    @cached_property
    def forecastable(self) -> Bool[ndarray, "site time"]:
        """Whether the site is active and its last value is recent, as a model of recent steps needs."""
        return self.active & (self.age <= self.panel.calendar.frequency.stuck_after // _FRESH)

    @cached_property
    def spared(self) -> Float[ndarray, "site time"]:
        """The chance that the site is spared what moves the others."""
        return chance_spared(self.rooted - ROOT_AT_ZERO, self.panel.calendar.frequency).astype(np.float32)

    @property
    def rooted(self) -> Float[ndarray, "site time"]:
        return self.root.forward(self.observed)

    @cached_property
    def anchor(self) -> Float[ndarray, "site time"]:
        """The latest observation, rooted."""
        return self.root.forward(self.last)

    @property
    def steps(self) -> Float[ndarray, "site time"]:
        """The change since the observation before, rooted, and scaled to one period across a gap."""
        change = np.diff(self.anchor, axis=1, prepend=np.nan)
        elapsed = np.diff(self.last_seen, axis=1, prepend=0)
        return np.where(elapsed > 0, change / np.sqrt(np.maximum(elapsed, 1)), np.nan)

    @cached_property
    def scale(self) -> Float[ndarray, "site time"]:
        """The size of a usual step on the root scale: a recent mean, steadied by a long one and kept above zero."""
        size = np.abs(self.steps)
        half_life = self.panel.calendar.frequency.step_half_life
        usual = (1 - _LONG_SHARE) * smooth(size, half_life) + _LONG_SHARE * smooth(size, _LONG_MEMORY * half_life)
        height = np.nan_to_num(self.anchor) - ROOT_AT_ZERO
        guess = np.where(self.whole, _COUNT_STEP, _RATE_STEP * height)
        steps = np.maximum(self.count - 1, 0)
        own_share = steps / (steps + _GUESS_WORTH * _GUESS_DECAY**steps)
        floor = np.maximum(np.where(self.whole, _SMALLEST_COUNT_STEP, _SMALLEST_STEP), _SMALLEST_RATE_STEP * height)
        return np.maximum(own_share * np.nan_to_num(usual) + (1 - own_share) * guess, floor)
