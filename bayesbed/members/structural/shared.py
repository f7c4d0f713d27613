"""The movement that the sites share, such as an epidemic's wave. Its trend is far clearer than any one site's."""

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.members.structural import kalman
from bayesbed.members.structural.effect import Effect, precision
from bayesbed.past.gaps import lagged, ratio
from bayesbed.past.history import History

_PRECISION_HALF_LIFE = 60
_POOLED_EVIDENCE = 20  # a site's own evidence on its loading must be this strong to count as much as all the sites'
_MOST_LOADING = 1.5
_USUAL_STEP = 0.01  # of the shared log level, until it has steps of its own


def shared_movement(
    logs: Float[ndarray, "site time"], history: History, origins: Int[ndarray, " origin"], horizon: int
) -> tuple[Effect, Float[ndarray, "site origin horizon"]]:
    """Each site's part in the sites' mean step, and the variance of its forecast. A lone site has none."""
    steps = np.diff(logs, axis=1, prepend=np.nan)
    weight = precision(steps, history.forecastable, _PRECISION_HALF_LIFE)
    steps = np.where(weight > 0, steps, 0)
    total = (weight * steps).sum(0)
    mean_step = ratio(total, weight.sum(0), otherwise=0)
    others_step = ratio(total - weight * steps, weight.sum(0) - weight, otherwise=0) * (weight > 0)
    loading = _loading(steps, others_step, weight, history.panel.calendar.frequency.horizon)
    loading *= 1 - history.spared
    past = np.cumsum(loading * mean_step, axis=1)

    level = np.cumsum(mean_step)[None]
    reported = np.where(np.isfinite(logs).any(0), level, np.nan)
    ahead = kalman.forecast(reported, np.full(level.shape, _USUAL_STEP), origins, horizon)
    latest = loading[:, origins, None]
    future = past[:, origins, None] + latest * (ahead.mean - level[:, origins, None])
    return Effect(past, future), latest**2 * ahead.variance


def _loading(
    steps: Float[ndarray, "site time"],
    others_step: Float[ndarray, "site time"],
    weight: Float[ndarray, "site time"],
    span: int,
) -> Float[ndarray, "site time"]:
    """The slope of a site's changes over `span` periods on the other sites', from the data so far."""

    def change(one_step: Float[ndarray, "site time"]) -> Float[ndarray, "site time"]:
        level = np.cumsum(one_step, axis=1)
        return level - lagged(level, span, fill=0)

    others = change(others_step)
    weighted = others * weight / span**2  # a change has `span` times a step's variance, and overlaps as many others
    agreement = np.cumsum(weighted * change(steps), axis=1)
    evidence = np.cumsum(weighted * others, axis=1)
    pooled = agreement.sum(0) / (evidence.sum(0) + 1)
    return np.clip((agreement + _POOLED_EVIDENCE * pooled) / (evidence + _POOLED_EVIDENCE), 0, _MOST_LOADING)
