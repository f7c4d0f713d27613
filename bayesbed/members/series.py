"""The easy way to write a member: a model of one series, which is fitted site by site."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.core import progress
from bayesbed.core.distribution import StudentT
from bayesbed.core.errors import InputError
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.members.neural.windows.examples import Spans
from bayesbed.members.outside.panel import PanelMember
from bayesbed.members.protocol import Fit, Resources
from bayesbed.past.context import Context


class SeriesModel(Protocol):
    """A forecaster of one series. Its state is one array, so a run can be saved without pickle.

    examples/own_member.py adds one with `bayesbed.fit(..., members=[...])`.
    """

    @property
    def name(self) -> str:
        """What the tables call it. No two members may share one."""
        ...

    def fit(self, y: Float[ndarray, " time"], season: int) -> Float[ndarray, " parameter"]:
        """Learn from one site's occupancy, NaN where missing. `season` is 24, 7, 52, 12 or 4.

        Returns the parameters as a vector, whose length is the same for every site.
        """
        ...

    def predict(
        self,
        parameters: Float[ndarray, " parameter"],
        y: Float[ndarray, " time"],
        origins: Int[ndarray, " origin"],
        horizon: int,
    ) -> Float[ndarray, "origin horizon"]:
        """Forecasts of occupancy, or NaN for none. Row i may use y[: origins[i] + 1] only."""
        ...


@dataclass(frozen=True)
class SiteBySite:
    """A series model as a member. It has no width of its own, and no forecast for a site that it was not fitted to."""

    model: SeriesModel
    spec: Spec

    @property
    def name(self) -> str:
        return self.model.name

    def fit(self, context: Context, spans: Spans, resources: Resources) -> Fit | None:
        with progress.step(f"Fitting {self.name}"):
            tested = self._learn(context, spans.training)
            parameters = tested.arrays["parameters"]
            if parameters.size and np.isnan(parameters).all():
                return None
            return Fit(tested, self._learn(context, spans.test) if self.spec.split.refit else tested)

    def predict(self, state: State, context: Context, origins: Int[ndarray, " origin"]) -> StudentT:
        history = context.history
        shape = (len(origins), self.spec.steps_ahead)
        occupancy = np.full((len(context.panel.sites), *shape), np.nan)
        for row, parameters in zip(context.panel.rows(state.sites), state.arrays["parameters"], strict=True):
            if row < 0:
                continue
            y = history.observed[row, : origins.max() + 1].copy()
            forecast = np.asarray(self.model.predict(parameters, y, origins, shape[1]), float)
            if forecast.shape != shape:
                raise InputError(f"Member {self.name!r} returned shape {forecast.shape}, but needs {shape}.")
            occupancy[row] = forecast
        return StudentT(history.root.forward(occupancy), np.full(occupancy.shape, np.nan))

    def _learn(self, context: Context, end: int) -> State:
        season = context.panel.calendar.season
        fitted = [
            np.asarray(self.model.fit(y.copy(), season), float).ravel() for y in context.history.observed[:, :end]
        ]
        if len({len(parameters) for parameters in fitted}) > 1:
            raise InputError(f"Member {self.name!r} must return as many parameters for one site as for another.")
        return State("series", arrays={"parameters": np.stack(fitted)}, sites=context.panel.sites)


Member = SeriesModel  # its public name
type UserModel = SeriesModel | PanelMember
