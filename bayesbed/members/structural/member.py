"""The structural member: take out the seasons and what the sites share, filter the rest, and put them back."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Int
from numpy import ndarray

from bayesbed.core.distribution import StudentT
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.members.neural.windows.examples import Spans
from bayesbed.members.protocol import Fit, Resources
from bayesbed.members.structural import kalman
from bayesbed.members.structural.seasons import seasonal_effect
from bayesbed.members.structural.shared import shared_movement
from bayesbed.past.context import Context

_T_SCALE = 0.8  # the scale of a member's Student-t whose standard deviation is about 1


@dataclass(frozen=True)
class Structural:
    """On the root scale, occupancy = exp(seasons + shared movement) · (level + passing deviation + noise)."""

    name: str
    spec: Spec

    def fit(self, context: Context, spans: Spans, resources: Resources) -> Fit:
        """Nothing is kept: all is estimated afresh from the data up to each origin."""
        state = State("structural")
        return Fit(state, state)

    def predict(self, state: State, context: Context, origins: Int[ndarray, " origin"]) -> StudentT:
        history = context.history
        horizon = self.spec.steps_ahead
        zero = -1 / history.root.power  # measured from here, a rooted value is proportional to √occupancy
        logs = np.log(history.rooted - zero)

        seasons = seasonal_effect(logs, history, origins, horizon)
        shared, shared_variance = shared_movement(logs - seasons.past, history, origins, horizon)
        taken_out = np.exp(seasons.past + shared.past)
        rest, usual_step = np.exp(logs) / taken_out, history.scale / taken_out
        filtered = kalman.forecast(rest, usual_step, origins, horizon, spared=history.spared)

        put_back = np.exp(seasons.future + shared.future)
        variance = filtered.variance + filtered.mean**2 * shared_variance
        return StudentT(put_back * filtered.mean + zero, _T_SCALE * put_back * np.sqrt(variance))
