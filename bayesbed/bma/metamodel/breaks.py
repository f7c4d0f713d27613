"""Where a member's skill changed. From there on it counts as a new member, and its earlier record is forgotten.

    skill[t] = the mean of log |error| over the forecasts from origin t, less that of the last value

A break shifts the mean of a member's skill, and of its distance from the others' median skill. The shift has prior
N(0, DRIFT²) without a break and N(0, BREAK²) with one, which is equally likely to lie at any origin.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy import ndarray
from scipy.special import logsumexp

from bayesbed.bma.record import Record
from bayesbed.core.notices import Notice

_DRIFT, _BREAK = 0.1, 1.0  # in log error: skill wanders by a tenth, and a break is about a factor of three
_LOG_ODDS = np.log(0.01)  # of a break, before the evidence
_SMALL_ERROR = 0.2  # in anchored units; errors below it count alike
_FEWEST_ORIGINS = 2  # on either side
_LEAST_VARIANCE = 0.01  # of a skill; a steadier one says more about the sample than about the member
_BROKEN = 1.5  # times its earlier errors, and times the other members'


class Break(NamedTuple):
    place: int  # in the record: the first origin after it
    factor: float  # by which the errors grew
    behind: float  # the errors since, over the other members'


def latest_breaks(
    record: Record, sites: Int[ndarray, " site"], places: Int[ndarray, " origin"], known: int
) -> dict[int, Break]:
    """By the position of the member, from the outcomes of the first `known` periods."""
    cells = np.ix_(sites, places)
    y = np.where(record.targets[places] < known, record.y[cells], np.nan).astype(np.float32)[..., None]
    loss = np.log((_SMALL_ERROR**2 + (y - record.change[cells]) ** 2) / (_SMALL_ERROR**2 + y**2)) / 2
    count = np.isfinite(loss).sum((0, 2))
    skill = pd.DataFrame(np.nansum(loss, (0, 2)) / np.where(count > 0, count, np.nan))
    breaks = {}
    for member in skill:
        seen = count[:, member] > 0
        alone = skill[member].to_numpy()[seen]
        others = skill[seen].drop(columns=member).median(axis=1).fillna(0).to_numpy(float)
        start = 0
        while found := _break(alone[start:], others[start:], count[seen, member][start:], record.horizon):
            start += found.place
            breaks[member] = found._replace(place=int(places[seen][start]))
    return breaks


def break_notices(breaks: dict[int, Break], record: Record, weights: Float[ndarray, " member"]) -> tuple[Notice, ...]:
    """For each member that has become much worse, and worse than the others."""
    panel = record.history.panel
    notices = []
    for member, found in breaks.items():
        if min(found.factor, found.behind) > _BROKEN:
            date = panel.calendar.label(panel.dates(record.origins[[found.place]])[0])
            text = (
                f"The member {record.names[member]!r} seems to have broken: since about {date} its errors are "
                f"{found.factor:.1f} times what they were. Its earlier record no longer counts, and its weight is "
                f"now {weights[member]:z.2f}."
            )
            notices.append(Notice("broken member", text))
    return tuple(notices)


def _break(
    alone: Float[ndarray, " origin"], others: Float[ndarray, " origin"], count: Int[ndarray, " origin"], horizon: int
) -> Break | None:
    """The likeliest break, if one is more likely than none."""
    splits = np.arange(_FEWEST_ORIGINS, len(alone) - _FEWEST_ORIGINS + 1)
    if not len(splits):
        return None
    weight = count / count.max()
    before = weight.cumsum()[splits - 1]
    after = weight.sum() - before

    def means(values: ndarray) -> tuple[ndarray, ndarray]:
        totals = (weight * values).cumsum()
        return totals[splits - 1] / before, (totals[-1] - totals[splits - 1]) / after

    distance = alone - others
    earlier, later = means(distance)
    best = int(np.argmax((later - earlier) ** 2 * before * after))
    residual = np.sqrt(weight) * (distance - np.where(np.arange(len(alone)) < splits[best], earlier[best], later[best]))
    variance = max(residual @ residual / (len(alone) - 2), _LEAST_VARIANCE)
    # Neighbouring origins share outcomes, so a mean of n skills is as uncertain as one of n / overlap.
    persistence = np.clip(residual[1:] @ residual[:-1] / (variance * len(alone)), 0, 0.99)
    overlap = min((1 + persistence) / (1 - persistence), 2 * horizon)
    doubt = variance * overlap * (1 / before + 1 / after)

    # Only what both measures show counts: another member's break moves the distance, and a new regime the skill.
    earlier_alone, later_alone = means(alone)
    shift = np.median([later - earlier, later_alone - earlier_alone, np.zeros(len(splits))], axis=0)

    def log_density(sd: float) -> ndarray:
        return -(shift**2 / (doubt + sd**2) + np.log(doubt + sd**2)) / 2

    if logsumexp(log_density(_BREAK) - log_density(_DRIFT)) - np.log(len(splits)) + _LOG_ODDS < 0 or not shift[best]:
        return None
    return Break(int(splits[best]), float(np.exp(shift[best])), float(np.exp(later[best])))
