"""When each site reports: on which weekdays or hours, and whether it still does."""

import numpy as np
from jaxtyping import Bool
from numpy import ndarray

from bayesbed.core.panel import Panel

_CYCLES = 8  # looked back on
_ENOUGH = 4  # reports in one place of the cycle, before none in another is a habit and not chance


def scheduled(panel: Panel, origin: int, horizon: int) -> Bool[ndarray, "site horizon"]:
    """False for the coming periods in which a site has not lately reported, such as weekends.

    If that would leave a site with nothing, all its periods are kept.
    """
    cycles = panel.calendar.frequency.cycles
    if not cycles:
        return np.ones((len(panel.sites), horizon), bool)
    length = cycles[-1]
    recent = np.isfinite(panel.values[:, max(origin + 1 - _CYCLES * length, 0) : origin + 1])
    recent = np.pad(recent, ((0, 0), (_CYCLES * length - recent.shape[1], 0)))
    reports = recent.reshape(len(recent), _CYCLES, length).sum(1)
    expected = ((reports > 0) | (reports.max(1, keepdims=True) < _ENOUGH))[:, np.arange(horizon) % length]
    return expected | ~expected.any(1, keepdims=True)
