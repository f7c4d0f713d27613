"""From the members' forecasts to a distribution, at any origin. `fit`, `forecast` and `backtest` all come here."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbed.averaging.calibration import DF, Distribution, Errors
from bayesbed.data.history import carry
from bayesbed.forecast import LEVELS, Forecast
from bayesbed.scoring.tables import mean
from bayesbed.transforms import Power
from bayesbed.workflow.evidence import Evidence
from bayesbed.workflow.pool import Pool
from bayesbed.workflow.weights import Weights

_MEMORY = 12  # half-lives; older origins have no say in the widths


class DropoutBand(NamedTuple):
    """MC dropout for every site, in occupancy, with its two sources of doubt kept apart."""

    passes: np.ndarray  # (site, pass, horizon)
    noise: np.ndarray  # (site, horizon): the sd of an observation about the forecast

    def distribution(self, with_noise: bool) -> Distribution:
        sd = np.sqrt(self.passes.var(1) + with_noise * self.noise**2 + 1e-18)
        return Distribution(self.passes.mean(1), sd, None, Power(1, 1), np.zeros(sd.shape, bool))


@dataclass(frozen=True, eq=False)
class Forecaster:
    """`fitted` are the weights from the specification's engine, and `exact` their closed form, both
    learnt from the first `learnt` periods."""

    pool: Pool
    evidence: Evidence
    learnt: int
    fitted: Weights
    exact: Weights

    def known(self, origin: int) -> int:
        """How many periods the weights and widths may learn from."""
        return origin + 1 if self.evidence.average.update else self.learnt

    def _place(self, origin: int) -> int:
        return int(origin - self.evidence.origins[0])

    def weights(self, origin: int) -> Weights:
        if not self.evidence.average.update:
            return self.fitted
        return self.fitted.moved(self.exact, Weights.exact(self.evidence, origin + 1))

    def recent(self, origin: int) -> slice:
        """The origins of the record that still have a say."""
        remembered = self.evidence.recency(self.known(origin))[:, -1] > 0.5**_MEMORY
        return slice(int(remembered.argmax()), self._place(origin) + 1)

    def combined(self, weights: Weights, origin: int) -> np.ndarray:
        """The average at the recent origins. It stays within the span of the members and the last value,
        because a member that hardly varied in the record can earn a coefficient that is wild elsewhere."""
        X = self.evidence.X[:, self.recent(origin)]
        low, high = (bound[:, self.recent(origin)] for bound in self._hull)
        return np.clip(X @ weights.mean, low, high)

    @cached_property
    def _hull(self) -> tuple[np.ndarray, np.ndarray]:
        X, last = (
            self.evidence.X,
            self.evidence.frame.scaled(self.evidence.history.last[:, self.evidence.origins, None]),
        )
        return np.minimum(X.min(-1), last), np.maximum(X.max(-1), last)

    def errors(self, location: np.ndarray, origin: int) -> tuple[Errors, np.ndarray]:
        """The standardised errors of a forecast given at the recent origins, and its width at this one."""
        evidence, recent, known = self.evidence, self.recent(origin), self.known(origin)
        error = np.where(evidence.seen(known)[:, recent], evidence.y[:, recent] - location, np.nan)
        width = evidence.width[:, recent]
        if not evidence.learnt_width:
            walk = (evidence.walk.unit / evidence.frame.unit)[:, recent]
            usual = carry(mean(np.abs(error) / walk, (0, 1))[None])[0]
            width = walk * np.maximum(np.nan_to_num(usual, nan=1), 1e-3)
        return Errors(error / width, evidence.recency(known)[recent] ** 2), width[:, -1]

    def calibrated(self, location: np.ndarray, origin: int, doubt: np.ndarray | float = 0) -> Distribution:
        errors, width = self.errors(location, origin)
        df, stretch = errors.tails()
        return self._finish(
            location[:, -1], stretch * np.sqrt((width * errors.width_factor()) ** 2 + doubt), df, origin
        )

    def _finish(self, location: np.ndarray, scale: np.ndarray, df: float | None, origin: int) -> Distribution:
        """Leave the working units, let the last value stand in where it must, and widen for stale data."""
        evidence, place = self.evidence, self._place(origin)
        frame, walk, history = evidence.frame, evidence.walk, evidence.history
        served = evidence.served[:, place, None] & np.isfinite(location)
        location = np.where(served, frame.anchor[:, place] + frame.unit[:, place] * location, walk.anchor[:, place])
        scale = np.where(served, frame.unit[:, place] * scale, walk.unit[:, place])
        scale = scale * np.sqrt(1 + history.age[:, origin, None] / np.arange(1, evidence.horizon + 1))
        return Distribution(location, scale, df, frame.transform, history.whole[:, origin, None] & (df is not None))

    def posterior(self, weights: Weights, origin: int, for_mean: bool = False) -> Distribution:
        """The average with the g-prior regression's own spread: of an observation, or of the mean alone."""
        place = self._place(origin)
        noise = 0 if for_mean else weights.variances[1] * self.evidence.width[:, place] ** 2
        sd = np.sqrt(weights.fit_variance(self.evidence.X[:, place]) + noise)
        return self._finish(self.combined(weights, origin)[:, -1], sd, None, origin)

    def dropout(self, name: str, origin: int) -> DropoutBand:
        evidence, history, place = self.evidence, self.evidence.history, self._place(origin)
        sites = np.flatnonzero(history.count[:, origin])
        passes = np.full((len(history.count), self.pool.spec.intervals.passes, evidence.horizon), np.nan)
        passes[sites] = self.pool.dropout_passes(name, history, sites, np.full(len(sites), origin))
        served = evidence.served[:, place, None] & np.isfinite(passes[:, 0])
        noise = np.where(served, evidence.noise(name, self.known(origin))[:, place], evidence.walk_sd[:, place])
        return DropoutBand(np.where(served[:, None], passes, history.last[:, origin, None, None]), noise)

    def averaged(self, origin: int, weights: Weights) -> Distribution:
        """The average, with its intervals."""
        if self.pool.spec.intervals.method == "posterior":
            return self.posterior(weights, origin)
        doubt = weights.fit_variance(self.evidence.X[:, self._place(origin)])
        return self.calibrated(self.combined(weights, origin), origin, doubt * (DF - 2) / DF)

    def distribution(self, origin: int, weights: Weights) -> Distribution:
        """What the specification issues."""
        intervals = self.pool.spec.intervals
        if intervals.method == "dropout":
            return self.dropout(self.pool.averaged[0], origin).distribution(intervals.noise)
        return self.averaged(origin, weights)

    def forecast(self, origin: int) -> Forecast:
        """For every site that had reported by then."""
        evidence, history, panel = self.evidence, self.evidence.history, self.evidence.history.panel
        weights, rows = self.weights(origin), np.flatnonzero(history.count[:, origin])
        distribution = self.distribution(origin, weights)

        def draw(count: int) -> np.ndarray:
            errors, _ = self.errors(self.combined(weights, origin), origin)
            return distribution.paths(count, *errors.dependence(), self.pool.spec.seed)[rows]

        # A capacity entered for a coming period counts; otherwise the latest one holds.
        capacity = carry(panel.extra("capacity", origin + 1 + evidence.horizon))[rows, origin + 1 :]
        implied = {"beds": capacity, "percent": 100.0, "fraction": 1.0}[panel.unit]
        dates = panel.dates(origin + np.arange(evidence.horizon + 1))
        return Forecast(
            sites=tuple(panel.sites[row] for row in rows),
            origin=dates[0],
            dates=dates[1:],
            quantiles=distribution.quantiles(LEVELS)[rows],
            latest=history.last[rows, origin],
            capacity=np.full(capacity.shape, implied),
            notes={panel.sites[row]: note for row in rows if (note := self._note(int(row), origin))},
            weights=pd.Series(weights.mean, evidence.names, name="weight"),
            unit=panel.unit,
            period=panel.frequency.period,
            simulated=panel.simulated,
            _draw=draw,
        )

    def _note(self, row: int, origin: int) -> str:
        history = self.evidence.history
        notes = [
            history.oddity(row, origin),
            "first seen after the fit" * (history.panel.sites[row] not in self._sites),
        ]
        notes.append("the last value stands in for the models" * (not self.evidence.served[row, self._place(origin)]))
        return "; ".join(note for note in notes if note)

    @cached_property
    def _sites(self) -> frozenset[str]:
        return frozenset(self.pool.sites)
