"""From the members' forecasts to a distribution, at any origin. `fit`, `forecast` and `backtest` all come here."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbed.averaging.calibration import DF, Distribution, Errors
from bayesbed.core.forecast import LEVELS, Forecast
from bayesbed.core.transforms import Power
from bayesbed.features.history import carry
from bayesbed.features.windows import Frame
from bayesbed.pipeline.evidence import Evidence
from bayesbed.pipeline.notes import site_notes
from bayesbed.pipeline.pool import Pool
from bayesbed.pipeline.weights import Weights
from bayesbed.scoring.tables import mean

_MEMORY = 12  # half-lives; older origins have no say in the widths


class DropoutBand(NamedTuple):
    """MC dropout for every site, in occupancy, with its two sources of doubt kept apart."""

    passes: np.ndarray  # (site, pass, horizon)
    noise: np.ndarray  # (site, horizon): the sd of an observation about the forecast
    widening: np.ndarray | float = 1.0  # for stale data

    def distribution(self, with_noise: bool | np.ndarray) -> Distribution:
        sd = self.widening * np.sqrt(self.passes.var(1) + with_noise * self.noise**2 + 1e-18)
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

    def shares(self, weights: Weights) -> np.ndarray:
        """Each member's part in what is issued. MC dropout uses the first network alone."""
        return np.eye(len(weights.mean))[0] if self.pool.spec.intervals.method == "dropout" else weights.mean

    def errors(self, location: np.ndarray, origin: int) -> tuple[Errors, np.ndarray]:
        """The standardised errors of a forecast given at the recent origins, and its anchored width at this one."""
        evidence, recent, known = self.evidence, self.recent(origin), self.known(origin)
        error = evidence.as_change(evidence.y[:, recent], recent) - evidence.as_change(location, recent)
        error, width = np.where(evidence.seen(known)[:, recent], error, np.nan), evidence.width[:, recent]
        if not evidence.learnt_width:
            width = width * np.maximum(np.nan_to_num(carry(mean(np.abs(error), (0, 1))[None]), nan=1), 1e-3)
        return Errors(error / width, evidence.recency(known)[recent] ** 2), width[:, -1]

    def calibrated(self, location: np.ndarray, origin: int, doubt: np.ndarray | float = 0) -> Distribution:
        """On the root scale, whichever transform the weights were learnt under. `doubt` is an sd of the location."""
        evidence, place = self.evidence, self._place(origin)
        errors, width = self.errors(location, origin)
        centre, off = (
            evidence.as_change((location[:, -1] + d)[:, None], slice(place, place + 1))[:, 0] for d in (0, doubt)
        )
        df, stretch = errors.tails()
        scale = stretch * np.sqrt((width * errors.width_factor()) ** 2 + (off - centre) ** 2 * (DF - 2) / DF)
        return self._finish(centre, scale, df, origin, evidence.anchored, evidence.anchored)

    def _finish(
        self, location: np.ndarray, scale: np.ndarray, df: float | None, origin: int, frame: Frame, walk: Frame
    ) -> Distribution:
        """Leave the units of `frame`, and let the random walk stand in where it must."""
        history, place = self.evidence.history, self._place(origin)
        served = self.evidence.served[:, place, None] & np.isfinite(location)
        location = np.where(served, frame.anchor[:, place] + frame.unit[:, place] * location, walk.anchor[:, place])
        scale = np.where(served, frame.unit[:, place] * scale, walk.unit[:, place]) * self._widening(origin)
        return Distribution(location, scale, df, frame.transform, history.whole[:, origin, None] & (df is not None))

    def _widening(self, origin: int) -> np.ndarray:
        """Stale data widens a forecast. A closed site without beds will stay empty."""
        history = self.evidence.history
        stale = np.sqrt(1 + history.age[:, origin, None] / np.arange(1, self.evidence.horizon + 1))
        return np.where(history.closed[:, origin, None] & (self._capacity(origin) == 0), 1e-9, stale)

    def _capacity(self, origin: int) -> np.ndarray:
        """A capacity entered for a coming period counts; otherwise the latest one holds."""
        panel, horizon = self.evidence.history.panel, self.evidence.horizon
        if "capacity" not in panel.extras:
            return np.full((len(panel.sites), horizon), {"beds": np.nan, "percent": 100.0, "fraction": 1.0}[panel.unit])
        return carry(panel.extra("capacity", origin + 1 + horizon))[:, origin + 1 :]

    def posterior(self, weights: Weights, origin: int, for_mean: bool = False) -> Distribution:
        """The average with normal intervals: for an observation, or for the mean alone."""
        evidence, place, location = self.evidence, self._place(origin), self.combined(weights, origin)
        noise = weights.variances[1] * evidence.width[:, place] ** 2
        if evidence.average.form == "weights":  # the regression's σ² is that of another forecast, shrunk by g
            recent = self.recent(origin)
            error = np.where(evidence.seen(self.known(origin))[:, recent], evidence.y[:, recent] - location, np.nan)
            noise = np.nan_to_num(carry(mean(error**2, (0, 1))[None]), nan=weights.variances[1])
        sd = np.sqrt(weights.fit_variance(evidence.X[:, place]) + noise * (not for_mean))
        return self._finish(location[:, -1], sd, None, origin, evidence.frame, evidence.walk)

    def dropout(self, name: str, origin: int) -> tuple[DropoutBand, np.ndarray]:
        """One network's band, and the sites where the last value stands in for it."""
        evidence, history, place = self.evidence, self.evidence.history, self._place(origin)
        sites = np.flatnonzero(evidence.served[:, place])
        passes = np.full((len(history.count), self.pool.spec.intervals.passes, evidence.horizon), np.nan)
        passes[sites] = self.pool.dropout_passes(name, history, sites, np.full(len(sites), origin))
        absent = ~np.isfinite(passes).all((1, 2))[:, None]
        noise = np.where(absent, evidence.walk_sd[:, place], evidence.noise(name, self.known(origin))[:, place])
        passes = np.where(absent[..., None], history.last[:, origin, None, None], passes)
        return DropoutBand(passes, noise, self._widening(origin)), absent

    def averaged(self, origin: int, weights: Weights) -> Distribution:
        """The average, with its intervals."""
        if self.pool.spec.intervals.method == "posterior":
            return self.posterior(weights, origin)
        doubt = np.sqrt(weights.fit_variance(self.evidence.X[:, self._place(origin)]))
        return self.calibrated(self.combined(weights, origin), origin, doubt)

    def distribution(self, origin: int, weights: Weights) -> Distribution:
        """What the specification issues."""
        intervals = self.pool.spec.intervals
        if intervals.method == "dropout":
            band, absent = self.dropout(self.pool.averaged[0], origin)
            return band.distribution(intervals.noise | absent)
        return self.averaged(origin, weights)

    def forecast(self, origin: int) -> Forecast:
        """For every site that had reported by then."""
        evidence, history, panel = self.evidence, self.evidence.history, self.evidence.history.panel
        weights, rows = self.weights(origin), np.flatnonzero(history.count[:, origin])
        distribution = self.distribution(origin, weights)

        def draw(count: int) -> np.ndarray:
            errors, _ = self.errors(self.combined(weights, origin), origin)
            return distribution.paths(count, *errors.dependence(), self.pool.spec.seed)[rows]

        dates = panel.dates(origin + np.arange(evidence.horizon + 1))
        return Forecast(
            sites=tuple(panel.sites[row] for row in rows),
            origin=dates[0],
            dates=dates[1:],
            quantiles=distribution.quantiles(LEVELS)[rows],
            bands={
                c: distribution.quantiles(0.5 + np.array([-c, c]) / 200)[rows] for c in self.pool.spec.intervals.bands
            },
            latest=history.last[rows, origin],
            capacity=self._capacity(origin)[rows],
            notes=site_notes(self.pool, evidence, origin),
            weights=pd.Series(self.shares(weights), evidence.names, name="weight"),
            unit=panel.unit,
            period=panel.calendar.period,
            simulated=panel.simulated,
            _draw=draw,
        )
