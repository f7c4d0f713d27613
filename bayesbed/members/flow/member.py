"""The patient-flow member: today's patients leave by their hazard, and new ones arrive."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Int
from numpy import ndarray

from bayesbed.core.distribution import StudentT
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.members.flow.model import flow_at, has_flows
from bayesbed.members.neural.windows.examples import Spans
from bayesbed.members.protocol import PRIOR_SHARE, Fit, Resources
from bayesbed.past.context import Context

_SHARE = 0.3  # reported flows seldom add up to the census, so the record must earn this member any more
_T_SCALE = 0.87  # the scale of a member's Student-t that has a standard normal's 80% interval
_LEAST_VARIANCE = 0.05  # in patients squared; an empty ward may yet get one


@dataclass(frozen=True)
class PatientFlow:
    name: str
    spec: Spec

    def fit(self, context: Context, spans: Spans, resources: Resources) -> Fit | None:
        """Nothing is kept: all is estimated afresh from the data up to each origin."""
        state = State("flow", settings={PRIOR_SHARE: _SHARE})
        return Fit(state, state) if has_flows(context.panel) else None

    def predict(self, state: State, context: Context, origins: Int[ndarray, " origin"]) -> StudentT:
        """Those who stay are binomial, and those who come are Poisson, with a rate that is not quite known."""
        history = context.history
        flow = flow_at(history, origins, self.spec.steps_ahead)
        staying, coming = flow.expected()
        present = np.maximum(flow.present.sum(-1, keepdims=True), 1)
        variance = staying * (1 - staying / present) + _LEAST_VARIANCE
        variance += coming * flow.dispersion[..., None] + coming**2 * flow.rate_variance[..., None]
        mean = np.where(history.forecastable[:, origins, None], staying + coming, np.nan)
        return StudentT(history.root.forward(mean), _T_SCALE * np.sqrt(variance) * history.root.slope(mean))
