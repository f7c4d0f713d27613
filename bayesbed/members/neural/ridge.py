"""A robust ridge regression on anchored windows, pooled over sites."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.core.distribution import StudentT
from bayesbed.core.errors import InputError
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.members.neural.windows.cut import Inputs, Windows, horizon_basis
from bayesbed.members.neural.windows.examples import Spans, cut
from bayesbed.members.neural.windows.inputs import group_windows, grouped_state, predict_groups
from bayesbed.members.protocol import Fit, Resources
from bayesbed.past.context import Context

_PENALTY = 30  # worth this many independent windows
_MOST_ROWS = 200_000
_REWEIGHTINGS = 3
_CALENDAR_PRIOR = (0.8, 0.6)  # how much of the weekday and holiday pattern is expected to recur


@dataclass(frozen=True)
class Ridge:
    name: str
    spec: Spec

    def __post_init__(self) -> None:
        if self.spec.windows.scaling != "anchored":
            raise InputError("'ridge' needs windows.scaling = 'anchored'.")

    def fit(self, context: Context, spans: Spans, resources: Resources) -> Fit:
        groups = group_windows(context, spans, self.spec)

        def learn(end: int) -> State:
            coefficients = np.stack([_coefficients(windows, end) for windows in groups])
            return grouped_state("ridge", groups, {}, {"coefficients": coefficients})

        tested = learn(spans.training)
        return Fit(tested, learn(spans.test) if self.spec.split.refit else tested)

    def predict(self, state: State, context: Context, origins: Int[ndarray, " origin"]) -> StudentT:
        models = [partial(_predict, coefficients) for coefficients in state.arrays["coefficients"]]
        return predict_groups(models, state, context, origins, self.spec)


def _design(inputs: Inputs) -> Float[ndarray, "window horizon term"]:
    """The calendar, the summaries on a smooth basis in horizon, and the last two steps of the site and of all sites."""
    count, horizon, _ = inputs.ahead.shape
    summaries = inputs.static[:, None, :, None] * horizon_basis(horizon)[:2].T[:, None, :]
    steps = inputs.sequence[:, -2:, 1:3].reshape(count, 1, 4) / np.sqrt(np.arange(1, horizon + 1))[:, None]
    flat = summaries.reshape(count, horizon, np.prod(summaries.shape[2:]))
    return np.concatenate([inputs.ahead, flat, steps], axis=-1, dtype=float)


def _coefficients(windows: Windows, end: int) -> Float[ndarray, " term"]:
    """Overlapping horizons and neighbouring sites count for less than their number."""
    examples = cut(windows, 0, end, min(windows.spec.windows.most, _MOST_ROWS // windows.outputs))
    known = np.isfinite(examples.target)
    design = _design(examples.inputs)[known]
    prior = np.pad(_CALENDAR_PRIOR, (0, design.shape[1] - len(_CALENDAR_PRIOR)))
    target = examples.target[known] - design @ prior
    weight = np.ones(len(design))
    for _ in range(_REWEIGHTINGS):
        weighted = design.T * weight / (windows.outputs * np.sqrt(len(windows.rows)))
        shift = np.linalg.solve(weighted @ design + _PENALTY * np.eye(len(prior)), weighted @ target)
        weight = 1 / np.hypot(1, target - design @ shift)
    return prior + shift


def _predict(coefficients: Float[ndarray, " term"], inputs: Inputs) -> tuple[ndarray, ndarray]:
    location = _design(inputs) @ coefficients
    return location, np.full(location.shape, np.nan)
