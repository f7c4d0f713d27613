"""Whether a site turns patients away when it is full, or goes above its beds on trolleys.

It is one or the other at any time, and may change: a hidden Markov chain, seen only in the periods when it is full.

    P(above | full or above) = ABOVE_WITH_CEILING or ABOVE_WITHOUT
    each period, with probability CHANGE, it is drawn anew: a ceiling with the share of the sites that have one
"""

import numpy as np
from jaxtyping import Float
from numpy import ndarray

from bayesbed.forecasting.beds.record import BedRecord

ABOVE_WITH_CEILING = 0.01  # slips
ABOVE_WITHOUT = 0.6
CHANGE = 0.002
PRIOR_SHARE = 0.1  # of sites with a ceiling, worth one site
_ROUNDS = 3
_SURE = 0.03  # a chance this near to 0 or 1 is taken for it


def ceiling_chance(record: BedRecord) -> Float[ndarray, " site"]:
    """At the origin. The share among the sites is estimated from those that have been full."""
    has_been_full = (record.full | record.above).any(1)
    if not has_been_full.any():
        return np.zeros(len(has_been_full))
    share = PRIOR_SHARE
    for _ in range(_ROUNDS):
        chance = filtered(record, share)
        share = (chance[has_been_full].sum() + PRIOR_SHARE) / (has_been_full.sum() + 1)
    chance = np.where(record.above[:, -1], 0, filtered(record, share))  # its patients do not vanish overnight
    return np.where(np.abs(chance - chance.round()) < _SURE, chance.round(), chance)


def filtered(record: BedRecord, share: float) -> Float[ndarray, " site"]:
    """The forward filter, which steps from each period with a full site to the next."""
    odds = np.where(record.full, (1 - ABOVE_WITH_CEILING) / (1 - ABOVE_WITHOUT), 1)
    odds = np.where(record.above, ABOVE_WITH_CEILING / ABOVE_WITHOUT, odds)
    periods = np.flatnonzero((odds != 1).any(0))
    chance = np.full(len(odds), share)
    for period, following in zip(periods, [*periods[1:], odds.shape[1]], strict=True):
        chance = chance * odds[:, period] / (1 + chance * (odds[:, period] - 1))
        chance = share + (chance - share) * (1 - CHANGE) ** (following - period)
    return chance
