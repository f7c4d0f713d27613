"""The default's windows: anchored ones, in which a network learns only what the pretrained member misses.

    rooted occupancy = pretrained location + pretrained scale · output

A network's outputs start at zero, so it starts as the pretrained member, and leaves it as far as the data leads.
"""

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Bool, Int
from numpy import ndarray

from bayesbed.core.distribution import StudentT
from bayesbed.core.state import State
from bayesbed.members.neural.windows.anchored import AnchoredWindows
from bayesbed.members.neural.windows.cut import Features, squash
from bayesbed.members.pretrained.forecast import pretrained_forecast
from bayesbed.past.frames import Frame, anchored_frame
from bayesbed.past.history import History

_FEWEST_ORIGINS = 32  # however many sites there are
_MOST_TARGETS = 500_000  # to learn from, which bounds the time that the base takes at long horizons


@dataclass(frozen=True, eq=False)
class Base:
    """The forecasts of some pretrained weights. Each origin's is computed once."""

    state: State
    history: History
    horizon: int
    _by_origin: dict[int, ndarray] = field(default_factory=dict, init=False, repr=False)

    def at(self, origins: Int[ndarray, " origin"]) -> StudentT:
        new = np.setdiff1d(origins, list(self._by_origin)).astype(int)
        forecast = pretrained_forecast(self.state, self.history, new, self.horizon)
        self._by_origin.update(zip(new.tolist(), np.moveaxis(np.array(forecast), 2, 0), strict=True))
        both = np.empty((2, len(self.history.panel.sites), len(origins), self.horizon))
        for column, origin in enumerate(origins):
            both[:, :, column] = self._by_origin[origin]
        return StudentT(*both)


@dataclass(frozen=True, eq=False)
class ResidualWindows(AnchoredWindows):
    base: Base

    def sampled(self, usable: Bool[ndarray, "site time"], most: int) -> Bool[ndarray, "site time"]:
        """The base forecasts all the sites at once, so windows are taken from no more origins than are needed."""
        most = min(most, _MOST_TARGETS // self.outputs)
        origins = np.flatnonzero(usable.any(0))
        needed = max(-(-most * len(origins) // max(usable.sum(), 1)), _FEWEST_ORIGINS)
        chosen = np.random.default_rng(self.spec.seed).permutation(origins)[:needed]
        return super().sampled(usable & np.isin(np.arange(usable.shape[1]), chosen), most)

    def frame(self, sites: Int[ndarray, " window"], origins: Int[ndarray, " window"]) -> Frame:
        distinct, column = np.unique(origins, return_inverse=True)
        location, scale = self.base.at(distinct)
        return Frame(self.history.root, location[sites, column], scale[sites, column])

    def forecast(self, origins: Int[ndarray, " origin"], location: ndarray, width: ndarray) -> StudentT:
        base = self.base.at(origins)
        return StudentT(base.location + base.scale * location, base.scale * width)

    def _occupancy_features(self, sites: Int[ndarray, " window"], origins: Int[ndarray, " window"]) -> Features:
        """With how far the pretrained forecast moves, and how wide it is."""
        sequence, static, ahead = super()._occupancy_features(sites, origins)
        base = self.frame(sites, origins)
        walk = anchored_frame(self.history, sites, origins, self.spec.steps_ahead)
        move = squash((base.anchor - walk.anchor) / base.unit)
        width = np.log(base.unit / walk.unit).clip(-2, 2)
        return Features(sequence, [*static, move[:, -1], width[:, 0], width[:, -1]], [*ahead, move])
