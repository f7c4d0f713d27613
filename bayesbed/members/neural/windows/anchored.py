"""Anchored windows: everything relative to the last value, in units of the site's usual step.

One model can then serve sites of any size, even one that it has never seen.
"""

from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy import ndarray

from bayesbed.core.distribution import StudentT
from bayesbed.members.neural.windows.cut import Features, Windows, squash
from bayesbed.members.neural.windows.seasons import cycle_profiles, yearly_steps
from bayesbed.past.frames import Frame, anchored_frame
from bayesbed.past.gaps import lagged, smooth
from bayesbed.past.seasons import Profile

_HALF_LIVES = (1, 3, 10, 40)  # of the running means that a site may return to
_STRIDE = 6  # moves over this many periods, beside single steps, tell a trend from noise
_TREND_HALF_LIFE = 20
_SMALLEST_MOVE = 1e-3  # keeps a ratio of moves finite at a site that stands still
_LARGEST_SAY = 4  # usual steps; no one site moves the sites' mean by more
_NEARLY_EMPTY = 4  # usual steps from zero, within which the floor matters


class AnchoredWindows(Windows):
    @property
    def rows(self) -> Int[ndarray, " site"]:
        return np.arange(len(self._codes)) if self.spec.groups.by == "all" else super().rows

    def frame(self, sites: Int[ndarray, " window"], origins: Int[ndarray, " window"]) -> Frame:
        return anchored_frame(self.history, sites, origins, self.spec.steps_ahead)

    def usable(self) -> Bool[ndarray, "site time"]:
        return self.history.forecastable

    def forecast(self, origins: Int[ndarray, " origin"], location: ndarray, width: ndarray) -> StudentT:
        """The windows do not show how old the last value is, so the width grows with its age here."""
        horizon = self.spec.steps_ahead
        frame = anchored_frame(self.history, np.arange(len(location))[:, None], origins, horizon)
        return StudentT(frame.transformed(location), frame.unit * width * self.history.staleness(origins, horizon))

    def _occupancy_features(self, sites: Int[ndarray, " window"], origins: Int[ndarray, " window"]) -> Features:
        rows = sites[:, None]
        now = origins[:, None]
        past = self._past(origins)
        coming = self._coming(origins)
        scale = self.history.scale[rows, now]
        unit = self.frame(sites, origins).unit

        cycle = self._cycles(rows, now, past)
        rooted = self.history.root.forward(self._window(sites, origins)) - cycle
        level = (rooted - rooted[:, -1:]) / scale / np.sqrt(self.lookback)
        steps = np.diff(rooted, axis=1, prepend=rooted[:, :1]) / scale
        sequence = [level, steps / 2, self._common_steps[rows, past], self._yearly[rows, past, 0] / scale]

        cycle_ahead = (self._cycles(rows, now, coming) - cycle[:, -1:]) / unit
        yearly = np.cumsum(self._yearly[rows, coming], axis=1) / unit[..., None]
        common_yearly = np.cumsum(self._common_yearly[rows, coming], axis=1) / np.sqrt(coming - now)[..., None]
        ahead = [cycle_ahead, *np.moveaxis(yearly, -1, 0), *np.moveaxis(common_yearly, -1, 0)]

        static = [summary[sites, origins] for summary in self._summaries]
        return Features([squash(part) for part in sequence], static, [squash(part) for part in ahead])

    @cached_property
    def _profiles(self) -> list[Profile]:
        return cycle_profiles(self.history)

    def _cycles(self, sites: ndarray, origins: ndarray, times: ndarray) -> ndarray:
        nothing = np.zeros(np.broadcast_shapes(sites.shape, times.shape))
        return sum((profile.at(sites, origins, times) for profile in self._profiles), nothing)

    @cached_property
    def _yearly(self) -> Float[ndarray, "site time 2"]:
        return yearly_steps(self.history, self.spec.steps_ahead)

    @cached_property
    def _level(self) -> Float[ndarray, "site time"]:
        """The latest observation without the effect of its weekday or hour."""
        rows, now = np.ogrid[: len(self._codes), : len(self.history.panel)]
        return self.history.anchor - self._cycles(rows, now, self.history.last_seen)

    def _across_sites(self, values: Float[ndarray, "site ..."], live: Bool[ndarray, "site ..."]) -> ndarray:
        """The mean over the sites that report and vary; nothing, for a lone site."""
        total = np.where(live, np.clip(np.nan_to_num(values), -_LARGEST_SAY, _LARGEST_SAY), 0).sum(0)
        count = live.sum(0)
        return np.broadcast_to(np.where(count > 1, total / np.maximum(count, 1), 0).astype(np.float32), values.shape)

    @cached_property
    def _common_steps(self) -> Float[ndarray, "site time"]:
        steps = np.diff(self._level, axis=1, prepend=np.nan) / self.history.scale
        return self._across_sites(steps, self.history.forecastable)

    @cached_property
    def _common_yearly(self) -> Float[ndarray, "site time 2"]:
        """The sites' mean yearly steps, each scaled as it stood before any origin that looks at the period."""
        delay = ((0, 0), (self.spec.steps_ahead, 0))
        scale = np.pad(self.history.scale, delay, constant_values=np.inf)
        live = np.pad(self.history.forecastable, delay)
        return self._across_sites(self._yearly / scale[..., None], live[..., None])

    def _gap(self, half_life: int) -> Float[ndarray, "site time"]:
        gap = (smooth(self._level, half_life) - self._level) / self.history.scale
        return squash(gap / np.sqrt(1 + half_life)).astype(np.float32)

    def _trending(self) -> Float[ndarray, "site time"]:
        """The log variance ratio: positive while the series trends, and negative while it reverts."""
        level = self._level
        long = smooth(np.abs(level - lagged(level, _STRIDE)), _TREND_HALF_LIFE) / np.sqrt(_STRIDE)
        short = smooth(np.abs(level - lagged(level, 1)), _TREND_HALF_LIFE)
        return np.nan_to_num(np.log((long + _SMALLEST_MOVE) / (short + _SMALLEST_MOVE))).clip(-1, 1)

    @cached_property
    def _summaries(self) -> list[ndarray]:
        """Distances from running means, for the site and for all sites, and how persistent its moves are."""
        history = self.history
        gaps = [self._gap(half_life) for half_life in _HALF_LIVES]
        common_gaps = [self._across_sites(gap, history.forecastable) for gap in gaps]
        trending = self._trending().astype(np.float32)
        calm = np.log(smooth(history.scale, _HALF_LIVES[-1]) / history.scale)
        above_zero = np.nan_to_num(history.anchor - history.root.forward(np.zeros(1))) / history.scale
        nearly_empty = np.exp(-above_zero / _NEARLY_EMPTY)
        parts = [*gaps, *(gap * trending for gap in gaps), *common_gaps, trending, calm, nearly_empty]
        return [part.astype(np.float32, copy=False) for part in parts]
