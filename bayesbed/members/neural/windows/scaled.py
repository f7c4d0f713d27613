"""The studies' windows: occupancy itself, under a fixed offset and unit for each site."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Int
from numpy import ndarray

from bayesbed.core.distribution import StudentT
from bayesbed.core.spec import Spec
from bayesbed.core.transforms import IDENTITY
from bayesbed.members.neural.windows.cut import Features, Scaler, Windows
from bayesbed.past.frames import Frame
from bayesbed.past.history import History


class ScaledWindows(Windows):
    """Min-max, min-mean or standard scaling, learnt from the training span."""

    @classmethod
    def learn(cls, history: History, sites: tuple[str, ...], spec: Spec) -> Scaler:
        values = np.ma.masked_invalid(history.observed[history.panel.rows(sites)])
        low = values.min(1)
        mean = values.mean(1)
        extent = values.max(1) - low
        choices = {"min-max": (low, extent), "min-mean": (low, extent / mean), "standard": (mean, values.std(1))}
        alone = len(sites) == 1 and spec.windows.single_site_scaling != "same"
        offset, unit = choices[spec.windows.single_site_scaling if alone else spec.windows.scaling]
        unit = np.where(unit.filled(0) > 0, unit.data, 1.0)
        return replace(super().learn(history, sites, spec), offset=offset.filled(np.nan), unit=unit)

    @classmethod
    def history_needed(cls, spec: Spec) -> int:
        return int(spec.windows.lookback)

    def frame(self, sites: Int[ndarray, " window"], origins: Int[ndarray, " window"]) -> Frame:
        code = self._codes[sites]
        return Frame(IDENTITY, self.scaler.offset[code, None], self.scaler.unit[code, None])

    def usable(self) -> Bool[ndarray, "site time"]:
        return np.cumsum(self.history.count > 0, axis=1) >= self.lookback

    def forecast(self, origins: Int[ndarray, " origin"], location: ndarray, width: ndarray) -> StudentT:
        """A width in these units does not carry over to the root scale."""
        frame = Frame(IDENTITY, self.scaler.offset[self._codes, None, None], self.scaler.unit[self._codes, None, None])
        return StudentT(self.history.root.forward(frame.occupancy(location)), np.full(location.shape, np.nan))

    def _occupancy_features(self, sites: Int[ndarray, " window"], origins: Int[ndarray, " window"]) -> Features:
        window = self._window(sites, origins)
        return Features([self.frame(sites, origins).scaled(window)], [], [])
