"""A robust ridge regression on anchored windows, pooled over sites."""

import numpy as np

from bayesbed.features.examples import Examples
from bayesbed.features.windows import Inputs, horizon_basis

_PENALTY = 30
_MOST_ROWS = 200_000
_CALENDAR_PRIOR = (0.8, 0.6)  # how much of the weekday and holiday pattern is expected to recur


def _design(inputs: Inputs) -> np.ndarray:
    """(window, horizon, term): the calendar, the summaries on a smooth basis in horizon, the last two steps."""
    count, horizon, _ = inputs.ahead.shape
    summaries = inputs.static[:, None, :, None] * horizon_basis(horizon)[:2].T[:, None, :]
    steps = inputs.sequence[:, -2:, 1:3].reshape(count, 1, 4) / np.sqrt(np.arange(1, horizon + 1))[:, None]
    flat = summaries.reshape(count, horizon, np.prod(summaries.shape[2:]))
    return np.concatenate([inputs.ahead, flat, steps], axis=-1, dtype=float)


def fit_ridge(examples: Examples, sites: int) -> np.ndarray:
    """Coefficients. Overlapping horizons and neighbouring sites count for less than their number."""
    count, horizon = examples.target.shape
    examples = examples.take(np.arange(0, count, count * horizon // _MOST_ROWS + 1))
    known = np.isfinite(examples.target)
    design = _design(examples.inputs)[known]
    prior = np.pad(_CALENDAR_PRIOR, (0, design.shape[1] - len(_CALENDAR_PRIOR)))
    target, weight = examples.target[known] - design @ prior, np.ones(len(design))
    for _ in range(3):
        weighted = design.T * weight / (horizon * np.sqrt(sites))
        shift = np.linalg.solve(weighted @ design + _PENALTY * np.eye(len(prior)), weighted @ target)
        weight = 1 / np.hypot(1, target - design @ shift)
    return prior + shift


def predict_ridge(coefficients: np.ndarray, inputs: Inputs) -> np.ndarray:
    return _design(inputs) @ coefficients
