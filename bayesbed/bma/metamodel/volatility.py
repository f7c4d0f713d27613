"""How large the members' recent errors have been, beside the widths that they stated.

These are the regressors of the noise's log scale, as in a heterogeneous autoregression of volatility (Corsi 2009).
Column t depends on periods up to t only.
"""

from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.bma.record import Record
from bayesbed.core.distribution import MEMBER_DF

REGRESSORS = ("recent", "lasting", "site")
_RECENT, _LASTING = 0.5, 2.0  # half-lives, as multiples of the calendar's `error_half_life`
_SCORE_SLOPE = 2 * MEMBER_DF / (MEMBER_DF + 3)  # the mean score's rise with the log of the true scale

_computed: WeakKeyDictionary[Record, ndarray] = WeakKeyDictionary()


def volatility(record: Record) -> Float[ndarray, "site origin regressor"]:
    """Each is about the log of the factor by which the widths were too narrow.

    `recent` and `lasting` are of all sites together, and `site` is a site's own lasting excess over the others.
    """
    if record not in _computed:
        half_life = record.history.panel.calendar.frequency.error_half_life
        total, count = _scores_by_period(record)
        everywhere = total.sum(0, keepdims=True) / np.maximum(count.sum(0, keepdims=True), 1)
        recent = _log_factor(everywhere, _RECENT * half_life)
        lasting = _log_factor(everywhere, _LASTING * half_life)
        site = _log_factor(total / np.maximum(count, 1), _LASTING * half_life) - lasting
        _computed[record] = np.stack(np.broadcast_arrays(recent, lasting, site), axis=-1)
    return _computed[record]


def _scores_by_period(record: Record) -> tuple[Float[ndarray, "site origin"], Float[ndarray, "site origin"]]:
    """The sum and number of the scores of the forecasts for each period.

    A score is the slope of Student's log density in its log scale. It is zero on average when the width is
    right, and bounded, so that a slip cannot widen forecasts for months.
    """
    squared = ((record.y - record.X @ record.shares) / record.pooled_width) ** 2
    score = (MEMBER_DF + 1) * squared / (MEMBER_DF + squared) - 1
    total, count = np.zeros((2, *score.shape[:2]))
    for step in range(1, min(record.horizon + 1, len(record))):
        own = score[:, :-step, step - 1]
        total[:, step:] += np.nan_to_num(own)
        count[:, step:] += np.isfinite(own)
    return total, count


def _log_factor(scores: Float[ndarray, "site origin"], half_life: float) -> Float[ndarray, "site origin"]:
    """The running mean starts at zero, and sinks back to it where nothing is reported."""
    mean = pd.DataFrame(scores.T).ewm(halflife=half_life, adjust=False).mean().to_numpy().T
    return np.log1p(np.maximum(mean, 1e-3 - 1)) / _SCORE_SLOPE
