"""How large the blend's recent errors have been, beside its width.

These are the regressors of the noise's log scale, as in a heterogeneous autoregression of volatility (Corsi 2009).
The blend has today's weights, so the errors of a member that has lost its weight no longer widen the forecast.
"""

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray
from scipy.signal import lfilter

from bayesbed.bma.metamodel.blend import blend
from bayesbed.bma.record import Record
from bayesbed.core.distribution import MEMBER_DF

REGRESSORS = ("recent", "lasting", "site")
_RECENT, _LASTING = 0.5, 2.0  # half-lives, as multiples of the calendar's `error_half_life`
_SCORE_SLOPE = 2 * MEMBER_DF / (MEMBER_DF + 3)  # the mean score's rise with the log of the true scale
_VALUES_AT_ONCE = 2_000_000


def volatility(
    record: Record, places: Int[ndarray, " origin"], weights: Float[ndarray, " member"], since: Int[ndarray, " member"]
) -> Float[ndarray, "site origin regressor"]:
    """At consecutive places, from the outcomes up to each: about the log of the factor that the widths lacked.

    `recent` and `lasting` are of all sites together, and `site` is a site's own lasting excess over the others.
    A site that is spared what moves the others has its own in place of theirs.
    """
    sites = np.arange(len(record.change))
    blocks = np.array_split(sites, min(record.change[:, : len(places)].size // _VALUES_AT_ONCE + 1, len(sites)))
    total, count = np.concatenate([_scores(record, block, places, weights, since) for block in blocks], axis=1)
    half_life = record.history.panel.calendar.frequency.error_half_life
    everywhere = total.sum(0, keepdims=True) / np.maximum(count.sum(0, keepdims=True), 1)
    at_site = total / np.maximum(count, 1)
    spared = record.history.spared[:, record.origins[places]]

    def log_factors(scores: Float[ndarray, "site origin"]) -> Float[ndarray, "2 site origin"]:
        return np.stack([_log_factor(scores, half_lives * half_life) for half_lives in (_RECENT, _LASTING)])

    shared, own = log_factors(everywhere), log_factors(at_site)
    recent, lasting = shared + spared * (own - shared)
    _, own_lasting = own
    return np.stack([recent, lasting, own_lasting - lasting], axis=-1)


def faded(
    regressors: Float[ndarray, "*window regressor"], steps: Int[ndarray, " horizon"], record: Record
) -> Float[ndarray, "*window horizon regressor"]:
    """A calm or lively spell says less and less about the periods further ahead."""
    half_life = _LASTING * record.history.panel.calendar.frequency.error_half_life
    return regressors[..., None, :] * 0.5 ** ((steps[:, None] - 1) / half_life)


def _scores(
    record: Record,
    sites: Int[ndarray, " site"],
    places: Int[ndarray, " origin"],
    weights: Float[ndarray, " member"],
    since: Int[ndarray, " member"],
) -> Float[ndarray, "2 site origin"]:
    """The sum and number of the scores of the forecasts for each period.

    A score is the slope of Student's log density in its log scale. It is zero on average when the width is
    right, and bounded, so that a slip cannot widen forecasts for months.
    """
    forecast = blend(record, sites, places, weights, since)
    squared = ((record.y[np.ix_(sites, places)] - forecast.location) / np.maximum(forecast.width, 1e-9)) ** 2
    score = (MEMBER_DF + 1) * squared / (MEMBER_DF + squared) - 1
    near = min(record.horizon, record.history.panel.calendar.frequency.horizon)  # far errors tell of other things
    sums = np.zeros((2, *score.shape[:2]))
    for step in range(1, min(near + 1, len(places))):
        due = score[:, :-step, step - 1]
        sums[:, :, step:] += np.nan_to_num(due), np.isfinite(due)
    return sums


def _log_factor(scores: Float[ndarray, "site origin"], half_life: float) -> Float[ndarray, "site origin"]:
    """The running mean starts at zero, and sinks back to it where nothing is reported."""
    kept = 0.5 ** (1 / half_life)
    mean = lfilter([1 - kept], [1, -kept], scores)
    return np.log1p(np.maximum(mean, 1e-3 - 1)) / _SCORE_SLOPE
