"""Rival ways to forecast a run's test span, all under the meta-model's noise."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray
from scipy.optimize import nnls

from bayesbed.bma.metamodel.combiner import MetaModel
from bayesbed.bma.metamodel.predictive import PredictiveErrors
from bayesbed.core.distribution import Distribution, Errors
from bayesbed.core.state import State
from bayesbed.evaluation.holdout import DRAWS, Holdout
from bayesbed.members.neural.member import NetworkMember

type Method = Callable[[int], Distribution]  # from an origin


@dataclass(frozen=True, eq=False)
class _Scattered(Errors):
    """Errors, if any, plus the scatter of MC dropout's passes."""

    errors: Errors | None
    scatter: Float[ndarray, "site horizon pass"]

    def draw(self, count: int) -> Float[ndarray, "site horizon path"]:
        scatter = self.scatter[..., np.arange(count) % self.scatter.shape[-1]]
        return scatter + self.errors.draw(count) if self.errors else scatter


@dataclass(frozen=True, eq=False)
class Methods:
    """`analytic` is the meta-model's state from the validation span."""

    holdout: Holdout
    meta: MetaModel
    analytic: State

    def engine(self, state: State, noise: bool = True) -> Method:
        """The posterior predictive of the validation span's fit. Without noise, the doubt about the mean alone."""
        forecaster = self.holdout.forecaster

        def at(origin: int) -> Distribution:
            found = self.meta.predict(state, forecaster.record, origin, forecaster.learnt).distribution
            return found if noise else _changed(found, width=0).without_rounding()

        return at

    def weighted(self, weights: Float[ndarray, " member"]) -> Method:
        record = self.holdout.forecaster.record

        def at(origin: int) -> Distribution:
            noise = _changed(self.engine(self.analytic)(origin), weight_errors=0).errors
            return record.distribution(origin, record.X[:, origin - record.first] @ weights, noise)

        return at

    def dropout(self, name: str, noise: bool = True) -> Method:
        """By the network's first fit, which never saw the test span."""

        def at(origin: int) -> Distribution:
            alone = self.weighted(self.only(name))(origin)
            passes = alone.transform.forward(self._passes(name)(origin))
            passes = np.where(np.isnan(passes), alone.location[..., None], passes)
            errors = _Scattered(alone.errors if noise else None, passes - passes.mean(-1, keepdims=True))
            found = replace(alone, location=passes.mean(-1), errors=errors)
            return found if noise else found.without_rounding()

        return at

    @cached_property
    def _passes(self) -> Callable[[str], Callable[[int], ndarray]]:
        forecaster = self.holdout.forecaster
        return cache(lambda name: cache(forecaster.dropout_passes(forecaster.pool.members[name], refits=False)))

    def only(self, name: str) -> Float[ndarray, " member"]:
        return np.array([float(member == name) for member in self.holdout.forecaster.record.names])

    def log_density(self, mean: Method, state: State) -> Float[ndarray, "row draw"]:
        """Of each outcome in beds, given each draw of a method's mean and of the noise parameters in `state`."""
        holdout = self.holdout
        record = holdout.forecaster.record
        rows = []
        for origin, cells in zip(holdout.origins.tolist(), holdout.cells, strict=True):
            found, noise = mean(origin), self.engine(state)(origin).errors
            assert isinstance(noise, PredictiveErrors)
            outcome = record.outcome[:, origin - record.first, :, None]
            errors = found.transform.forward(outcome) - found.location[..., None] - found.errors.draw(DRAWS)
            rows.append((noise.log_density(errors) + np.log(found.transform.slope(outcome)))[cells])
        return np.concatenate(rows)

    @cached_property
    def _errors(self) -> Float[ndarray, "row member"]:
        """On the validation span, in units of the members' widths."""
        forecaster = self.holdout.forecaster
        record = forecaster.held_out_record
        y = record.known_by(forecaster.learnt)
        seen = np.isfinite(y)
        return (record.X[seen] - y[seen, None]) / record.pooled_width[seen, None]

    @cached_property
    def best_network(self) -> str | None:
        """The one that validated best, if the pool has any."""
        forecaster = self.holdout.forecaster
        sizes = dict(zip(forecaster.record.names, np.abs(self._errors).sum(0), strict=True))
        networks = [name for name in sizes if isinstance(forecaster.pool.members.get(name), NetworkMember)]
        return min(networks, key=lambda name: sizes[name], default=None)

    @cached_property
    def stacking(self) -> pd.Series:
        """The least-squares weights that are not negative and sum to one (Breiman 1996)."""
        names = self.holdout.forecaster.record.names
        # Scaled to sum to one, the solution of this unconstrained problem solves the constrained one.
        design = np.vstack([self._errors / np.linalg.norm(self._errors), np.ones(len(names))])
        weights = nnls(design, np.append(np.zeros(len(self._errors)), 1))[0]
        return pd.Series(weights / weights.sum(), pd.Index(names, name="member"), name="weight")


def _changed(distribution: Distribution, **factors: float) -> Distribution:
    """With some parts of the meta-model's errors multiplied."""
    errors = distribution.errors
    assert isinstance(errors, PredictiveErrors)
    parts = {name: factor * getattr(errors, name) for name, factor in factors.items()}
    return replace(distribution, errors=replace(errors, **parts))
