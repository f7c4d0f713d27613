"""The blocks of beds to have open at the least expected cost, as a mixed-integer program for HiGHS.

x[level, t] is 1 where a site's block at some level is open, and `gain` is what it then saves, less what it costs.

    maximise Σ gain · x
    x[level + 1, t] ≤ x[level, t]                       blocks open from the bottom up
    opens[t] ≥ x[t] − x[t − 1]                          and opens[t] = 0 within the notice
    Σ opens over the last `min_open` periods ≤ x[t]     what opens stays open that long
    Σ x[·, t] ≤ most                                    the limit that the sites share
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray
from scipy import sparse

from bayesbed.core.errors import FitError

_CHEAP_CHOICES = 3000  # so many binary choices are solved in a moment
_SECONDS = 60
_GAP = 1e-4  # relative to the best possible gain


class Rules(NamedTuple):
    notice: int = 0
    min_open: int = 1
    most: int | None = None  # blocks, at all the sites together


def period_by_period(
    gain: Float[ndarray, "site horizon level"], today: Int[ndarray, "site horizon"], rules: Rules
) -> Int[ndarray, "site horizon"]:
    """The best number of blocks if each period stood alone. Gains fall with the level, so the best ones are taken."""
    within_notice = (np.arange(gain.shape[1]) < rules.notice)[:, None]
    gain = np.where(within_notice & (np.arange(gain.shape[2]) >= today[..., None]), 0, gain)
    blocks = (gain > 0).sum(2)
    for step in np.flatnonzero(blocks.sum(0) > rules.most) if rules.most is not None else ():
        best = np.argsort(-gain[:, step], axis=None, kind="stable")[: rules.most]
        blocks[:, step] = np.bincount(best // gain.shape[2], minlength=len(gain))
    return blocks


def best_blocks(
    gain: Float[ndarray, "site horizon level"], today: Int[ndarray, "site horizon"], rules: Rules
) -> Int[ndarray, "site horizon"]:
    """`today` counts the blocks that are open, or planned to be. Those need no notice."""
    alone = period_by_period(gain, today, rules)
    if rules.min_open <= 1 and rules.notice <= 1:
        return alone
    # A block that pays in every period is open throughout, and one that never pays is not opened.
    lowest, highest = alone.min(1), (gain > 0).sum(2).max(1)
    if rules.most is not None and (alone.sum(0) == rules.most).any():  # then a block may have to make way
        lowest = np.maximum(lowest - max(_CHEAP_CHOICES // alone.size, 1), 0)
    site = np.repeat(np.arange(len(gain)), highest - lowest)
    if not len(site):
        return alone
    level = np.concatenate([np.arange(low, high) for low, high in zip(lowest, highest, strict=True)])
    most = None if rules.most is None else rules.most - int(lowest.sum())
    is_open = _solved(gain[site, :, level], level[:, None] < today[site], site, rules._replace(most=most))
    blocks = np.repeat(lowest[:, None], gain.shape[1], axis=1)
    np.add.at(blocks, site, is_open)
    return blocks


def _solved(
    gain: Float[ndarray, "block horizon"], planned: ndarray, site: Int[ndarray, " block"], rules: Rules
) -> Int[ndarray, "block horizon"]:
    from scipy.optimize import Bounds, LinearConstraint, milp

    count, horizon = gain.shape
    each, every_period = sparse.eye_array(count), sparse.eye_array(horizon)
    identity = sparse.eye_array(gain.size)
    rise = sparse.kron(each, every_period - sparse.eye_array(horizon, k=-1))
    lately = sparse.kron(each, np.tri(horizon) - np.tri(horizon, k=-rules.min_open))
    above = (sparse.eye_array(count, k=1) - each).tocsr()[np.flatnonzero(site[1:] == site[:-1])]
    opens_anyway = planned & ~np.pad(planned, ((0, 0), (1, 0)))[:, :-1]  # at first, those that are open today

    rows = [[rise, -identity], [-identity, lately], [sparse.kron(above, every_period), None]]
    upper = [opens_anyway.ravel(), np.zeros(gain.size), np.zeros(above.shape[0] * horizon)]
    if rules.most is not None:
        rows.append([sparse.kron(np.ones((1, count)), every_period), None])
        upper.append(np.full(horizon, rules.most))
    may_open = np.broadcast_to(np.arange(horizon) >= rules.notice, gain.shape)
    found = milp(
        np.append(-gain, np.zeros(gain.size)),
        integrality=np.repeat([1, 0], gain.size),
        bounds=Bounds(0, np.append(np.ones(gain.size), may_open)),
        constraints=LinearConstraint(sparse.block_array(rows), ub=np.concatenate(upper)),
        options={"time_limit": _SECONDS, "mip_rel_gap": _GAP},
    )
    if not found.success:
        raise FitError(f"No best plan was found in {_SECONDS} seconds. Try larger blocks, or fewer sites.")
    return found.x[: gain.size].round().astype(int).reshape(gain.shape)
