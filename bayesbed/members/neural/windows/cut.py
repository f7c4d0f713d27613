"""Windows: the past of one site at one origin, scaled for a model, with the values that followed."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from numpy import ndarray

from bayesbed.core.distribution import StudentT
from bayesbed.core.spec import Spec
from bayesbed.past.frames import Frame
from bayesbed.past.gaps import carry, future, smooth
from bayesbed.past.history import History

_LINEAR_WITHIN = 3  # usual steps; `squash` turns logarithmic beyond
_COVARIATE_HALF_LIFE = 30  # of an observed covariate's usual step
_COVARIATE_RECENT = 4  # periods of an observed covariate that its summary averages
_CODE_BLOCK = 16  # site codes are padded to a multiple of this, so that groups of like size share a program
_BASIS_TERMS = 3
_BASIS_DAMPING = 0.6  # each faster cosine starts this much smaller


class Inputs(NamedTuple):
    """What a model sees. The arrays are NumPy's, or JAX's inside a compiled program."""

    sequence: Float[Any, "window lookback channel"]  # channel 0 is the site's own occupancy
    static: Float[Any, "window summary"]
    ahead: Float[Any, "window horizon known"]  # what is already known of each period to come


class Features(NamedTuple):
    """`Inputs` before stacking: one array for each channel, summary or thing known ahead."""

    sequence: list[ndarray]
    static: list[ndarray]
    ahead: list[ndarray]


@dataclass(frozen=True, eq=False)
class Scaler:
    """What the windows learn from the training span, for the sites of one group."""

    sites: tuple[str, ...]
    offset: Float[ndarray, " site"]
    unit: Float[ndarray, " site"]
    covariate_unit: Float[ndarray, " known"]


def squash(values: Float[ndarray, "*shape"]) -> Float[ndarray, "*shape"]:
    """Linear near zero and logarithmic far out, so that one surge cannot swamp a model."""
    return _LINEAR_WITHIN * np.arcsinh(np.nan_to_num(values) / _LINEAR_WITHIN)


def horizon_basis(horizon: int) -> Float[ndarray, "term horizon"]:
    """A few cosines in log horizon, so that neighbouring horizons learn together."""
    position = np.log(np.arange(1, horizon + 1)) / np.log(max(horizon, 2))
    terms = np.arange(min(horizon, _BASIS_TERMS))[:, None]
    return (np.cos(np.pi * terms * position) * _BASIS_DAMPING**terms).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Windows(ABC):
    """Cuts windows from a history. Each subclass is one way of scaling them.

    Sites are rows of the history's panel, and origins are positions in time.
    """

    history: History
    scaler: Scaler
    spec: Spec

    @classmethod
    def learn(cls, history: History, sites: tuple[str, ...], spec: Spec) -> Scaler:
        """From `history`, which must end where training ends."""
        panel = history.panel
        spreads = [np.nan_to_num(panel.extra(name, len(panel))).std() or 1.0 for name in spec.data.known]
        return Scaler(sites, np.zeros(len(sites)), np.ones(len(sites)), np.array(spreads, float))

    @classmethod
    def history_needed(cls, spec: Spec) -> int:
        """The periods that must precede a window to learn from."""
        return 0

    @abstractmethod
    def frame(self, sites: Int[ndarray, " window"], origins: Int[ndarray, " window"]) -> Frame:
        """The units of the targets and of a model's outputs."""

    @abstractmethod
    def usable(self) -> Bool[ndarray, "site time"]:
        """The windows that are fit to learn from."""

    @abstractmethod
    def forecast(self, origins: Int[ndarray, " origin"], location: ndarray, width: ndarray) -> StudentT:
        """A model's outputs for every site, each (site, origin, horizon), as a member's forecast."""

    @abstractmethod
    def _occupancy_features(self, sites: Int[ndarray, " window"], origins: Int[ndarray, " window"]) -> Features: ...

    @property
    def rows(self) -> Int[ndarray, " site"]:
        """The sites that a model of these windows can forecast."""
        return np.flatnonzero(self._codes >= 0)

    @property
    def lookback(self) -> int:
        return int(self.spec.windows.lookback)

    @property
    def outputs(self) -> int:
        return 1 if self.spec.windows.strategy == "recursive" else self.spec.steps_ahead

    def sampled(self, usable: Bool[ndarray, "site time"], most: int) -> Bool[ndarray, "site time"]:
        """At most `most` of the usable windows, at random."""
        cells = np.flatnonzero(usable)
        if len(cells) <= most:
            return usable
        chosen = np.zeros(usable.shape, bool)
        chosen.flat[np.random.default_rng(self.spec.seed).choice(cells, most, replace=False)] = True
        return chosen

    def targets(
        self, sites: Int[ndarray, " window"], origins: Int[ndarray, " window"], end: int
    ) -> Float[ndarray, "window output"]:
        """The scaled values that followed, NaN where missing or not before position `end`."""
        truth = future(self.history.observed[:, :end], sites, origins, self.outputs)
        return self.frame(sites, origins).scaled(truth).astype(np.float32)

    def inputs(self, sites: Int[ndarray, " window"], origins: Int[ndarray, " window"]) -> Inputs:
        """Saved networks depend on the order of these features."""
        sequence, static, ahead = self._occupancy_features(sites, origins)
        past = self._past(origins)
        coming = self._coming(origins)
        for values, usual in self._observed_covariates:
            change = (values[sites[:, None], past] - values[sites, origins, None]) / usual[sites, origins, None]
            sequence.append(squash(change / np.sqrt(self.lookback)))
            static.append(squash(change[:, -_COVARIATE_RECENT:].mean(1)))
        for values in self._known_covariates:
            now = values[sites, origins, None]
            sequence.append(squash(values[sites[:, None], past] - now))
            ahead.append(squash((values[sites[:, None], coming] - now) / np.sqrt(coming - origins[:, None])))
        if self.spec.windows.site_code:
            codes = np.arange(-(-len(self.scaler.sites) // _CODE_BLOCK) * _CODE_BLOCK)
            static.extend(self._codes[sites] == codes[:, None])
        return Inputs(_stacked(sequence, past.shape), _stacked(static, sites.shape), _stacked(ahead, coming.shape))

    def _window(self, sites: Int[ndarray, " window"], origins: Int[ndarray, " window"]) -> Float[ndarray, "window lag"]:
        """The occupancy up to each origin. Gaps that had closed by then are interpolated."""
        times = np.minimum(self._past(origins), self.history.last_seen[sites, origins][:, None])
        return self._interpolated[sites[:, None], times]

    @cached_property
    def _interpolated(self) -> Float[ndarray, "site time"]:
        return pd.DataFrame(self.history.observed.T).interpolate(limit_direction="both").to_numpy().T

    def _past(self, origins: Int[ndarray, " window"]) -> Int[ndarray, "window lookback"]:
        return np.maximum(origins[:, None] + np.arange(1 - self.lookback, 1), 0)

    def _coming(self, origins: Int[ndarray, " window"]) -> Int[ndarray, "window output"]:
        return origins[:, None] + np.arange(1, self.outputs + 1)

    @cached_property
    def _codes(self) -> Int[ndarray, " site"]:
        """Each row's place among the scaler's sites, or −1."""
        place = {site: i for i, site in enumerate(self.scaler.sites)}
        return np.array([place.get(site, -1) for site in self.history.panel.sites])

    @cached_property
    def _observed_covariates(self) -> list[tuple[ndarray, ndarray]]:
        """Each covariate, and the size of its usual step so far."""
        panel = self.history.panel
        carried = [carry(panel.extra(name, len(panel))) for name in self.spec.data.observed]
        steps = [np.abs(np.diff(values, axis=1, prepend=np.nan)) for values in carried]
        return [
            (values, smooth(step, _COVARIATE_HALF_LIFE) + 1e-9) for values, step in zip(carried, steps, strict=True)
        ]

    @cached_property
    def _known_covariates(self) -> list[ndarray]:
        panel = self.history.panel
        units = zip(self.spec.data.known, self.scaler.covariate_unit, strict=True)
        return [panel.extra(name, len(panel) + self.outputs) / unit for name, unit in units]


def _stacked(features: list[ndarray], shape: tuple[int, ...]) -> ndarray:
    return np.stack(features, -1, dtype=np.float32) if features else np.zeros((*shape, 0), np.float32)
