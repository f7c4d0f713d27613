"""A ward that turns patients away counts fewer than want its beds. Erlang's loss model says how many fewer.

With a load of a patients, who would all be in if beds allowed, and c beds, the count is Poisson(a) cut off at c:

    B    = Poisson(c; a) / P(Poisson(a) ≤ c)        the share of the time that the ward is full
    mean = a · (1 − B),        variance = mean − a · B · (c − mean)

That holds whatever the distribution of the stays.
"""

import numpy as np
from jaxtyping import Float
from numpy import ndarray
from scipy import special

_HEAVIEST = 12  # the log of the greatest load that is looked for, over the mean count
_BISECTIONS = 40
_TINY = 1e-280


def full_share(load: Float[ndarray, "*#cell"], beds: Float[ndarray, "*#cell"]) -> Float[ndarray, "*cell"]:
    """Erlang's B. Where the Poisson tail underflows, the ward is so overloaded that the first terms suffice."""
    tail = special.gammaincc(beds + 1, load)
    at_beds = np.exp(special.xlogy(beds, load) - load - special.gammaln(beds + 1))
    excess = np.maximum(load - beds, 1)
    overloaded = (excess + beds / excess) / np.maximum(load, 1)
    return np.where(tail > _TINY, at_beds / np.maximum(tail, _TINY), overloaded)


def count_of(
    load: Float[ndarray, "*#cell"], beds: Float[ndarray, "*#cell"]
) -> tuple[Float[ndarray, "*cell"], Float[ndarray, "*cell"]]:
    """The mean and the variance of the count."""
    turned_away = load * full_share(load, beds)
    mean = load - turned_away
    return mean, np.maximum(mean - turned_away * (beds - mean), _TINY)


def load_behind(mean: Float[ndarray, " site"], beds: Float[ndarray, " site"]) -> Float[ndarray, " site"]:
    """The load that gives a mean count, by bisection on its logarithm."""
    log_ratio = np.full(len(mean), _HEAVIEST / 2)
    for halving in range(2, _BISECTIONS):
        too_low = count_of(mean * np.exp(log_ratio), beds)[0] < mean
        log_ratio += np.where(too_low, 1, -1) * _HEAVIEST / 2**halving
    return mean * np.exp(log_ratio)
