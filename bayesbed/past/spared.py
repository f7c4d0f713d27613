"""Whether a site is spared what moves the others, as a maternity ward is an epidemic. It is then forecast as if alone.

With y the site's relative change over a week or a month, and x that of all the other sites together:

    it follows them:    y = λ x + noise,    λ ~ N(1, LOADING_SD²)
    it is spared:       y = noise

The noise is Student-t, of the size that the site's changes usually have. While the others move no more than that, the
two can hardly be told apart, and the site is taken to follow. Old evidence fades.
"""

import numpy as np
from jaxtyping import Float
from numpy import ndarray
from scipy.signal import lfilter
from scipy.special import expit

from bayesbed.core.calendar import Frequency
from bayesbed.past.gaps import BySite, lagged, ratio, smooth

LOADING_SD = 0.25
LOG_ODDS = -3.0  # of being spared, before any evidence
_SPANS = (1, 4)  # in weeks: the first sees a surge early, and the second a slow one
_NOISE_DF = 30
_EVIDENCE_HALF_LIFE, _NOISE_HALF_LIFE = 12, 24  # in weeks
_MEAN_SIZE = 0.8  # of a change whose scale is one
_LEAST_NOISE = 2e-3


def chance_spared(height: BySite, frequency: Frequency) -> Float[ndarray, "site time"]:
    """From the data up to each period. `height` is proportional to √occupancy, and NaN where nothing is reported."""
    week = frequency.cycles[0] if frequency.cycles else frequency.horizon // 2  # or what stands for it in other data
    evidence = sum(_log_likelihood_ratio(height, weeks * week, _NOISE_HALF_LIFE * week) for weeks in _SPANS)
    kept = 0.5 ** (1 / (_EVIDENCE_HALF_LIFE * week))
    return expit(LOG_ODDS + lfilter([1], [1, -kept], evidence / week))  # changes overlap, so a week counts once


def _log_likelihood_ratio(height: BySite, span: int, noise_half_life: float) -> BySite:
    """Of being spared over following, from the change over `span` periods up to each."""
    own, others = _relative_changes(height, span)
    noise = smooth(np.abs(own), noise_half_life) / _MEAN_SIZE + _LEAST_NOISE
    if_spared = _log_density(own, noise)
    if_following = _log_density(own - others, np.hypot(noise, LOADING_SD * others))
    return np.nan_to_num(if_spared - if_following)


def _relative_changes(height: BySite, span: int) -> tuple[BySite, BySite]:
    """Each site's, and that of all the others, among which a large site counts for more."""
    earlier = lagged(height, span)
    change, middle = height - earlier, (height + earlier) / 2
    total_change, total_middle = (np.nansum(part, axis=0) for part in (change, middle))
    return change / middle, ratio(total_change - change, total_middle - middle)


def _log_density(error: BySite, scale: BySite) -> BySite:
    return -np.log(scale) - (_NOISE_DF + 1) / 2 * np.log1p((error / scale) ** 2 / _NOISE_DF)
