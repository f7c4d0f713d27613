"""A ward that turns patients away counts fewer than want its beds. Erlang's loss model says how many fewer.

With a load of a patients, who would all be in if beds allowed, and c beds, the count is Poisson(a) cut off at c:

    B    = Poisson(c; a) / P(Poisson(a) ≤ c)        the share of the time that the ward is full
    mean = a · (1 − B),        variance = mean − a · B · (c − mean)

That holds whatever the distribution of the stays.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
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


class Queue(NamedTuple):
    """With patients at the door, a free bed is soon taken."""

    full: Float[ndarray, "site horizon"]  # B, or 0 where the paths are to stay as they are
    changed: Bool[ndarray, " site"]  # its beds or demand, so that its past does not show how often it will be full


def refill(patients: Float[ndarray, "site horizon path"], beds: Float[ndarray, "site horizon"], queue: Queue) -> None:
    """In place. At a changed site the fullest paths are filled, until a share B is full or twice as many as were.

    Then a share 2B of the paths exchange their futures, so a ward that is full half the time has no memory.
    """
    full = queue.full
    count = patients.shape[2]
    for site, step in np.argwhere(full * count >= 1).tolist():
        if queue.changed[site]:
            now = patients[site, step]
            filled = min(int(full[site, step] * count), 2 * np.count_nonzero(now >= beds[site, step]))
            fullest = np.argsort(-now, kind="stable")[:filled]
            now[fullest] = np.maximum(now[fullest], beds[site, step])
        chosen = np.random.default_rng([site, step]).permutation(count)[: int(2 * full[site, step] * count)]
        patients[site, step:, chosen] = patients[site, step:, np.roll(chosen, 1)]
