"""The member that forecasts with the shipped weights, and fits nothing."""

from dataclasses import dataclass, replace

from jaxtyping import Int
from numpy import ndarray

from bayesbed.core.distribution import StudentT
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.members.neural.windows.examples import Spans
from bayesbed.members.pretrained.forecast import WEIGHTS, pretrained_forecast, read_weights
from bayesbed.members.protocol import PRIOR_SHARE, Fit, Resources
from bayesbed.past.context import Context

_SHARE = 4.0  # beside 1 for a member that has learnt from one short history; chosen on the development tasks


@dataclass(frozen=True)
class Pretrained:
    name: str
    spec: Spec

    def fit(self, context: Context, spans: Spans, resources: Resources) -> Fit:
        """The weights become the run's own, so that a later release does not change its forecasts."""
        shipped = read_weights(WEIGHTS)
        state = replace(shipped, settings=shipped.settings | {PRIOR_SHARE: _SHARE})
        return Fit(state, state)

    def predict(self, state: State, context: Context, origins: Int[ndarray, " origin"]) -> StudentT:
        return pretrained_forecast(state, context.history, origins, self.spec.steps_ahead)
