"""A summary of the paths, from which the page answers for other thresholds, beds and costs.

With gap = the patients who want a bed − today's or the stated beds, a site has three curves:

    above(t)    = P(at some time, patients > t% of the beds then open)
    too_few(e)  = P(at some time, gap > e)           for e more beds
    missing(e)  = Σ over periods of E[(gap − e)⁺]    the bed-periods that are then short

They are exact at every whole number, unless a site is so large that its curves are read at wider steps.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.distribution import order_statistics
from bayesbed.outputs.page.meeting import percent_in_use
from bayesbed.results.risk import SAFE, Paths

HIGHEST_PERCENT = 200
_MOST_POINTS = 200
_TAIL = 2000  # curves of beds end where one path in so many lies beyond
_ROUNDING = 1 + 1e-6  # as in `Paths.happens`


class Curve(NamedTuple):
    """Its values at first, first + step, and so on."""

    first: float
    step: float
    values: list[float]


class BedCurves(NamedTuple):
    periods: int
    planned: float  # bed-periods; 0 without a capacity
    safe: float  # the gap that is passed with no more than the accepted chance
    too_few: Curve
    missing: Curve


def above(paths: Paths, site: int) -> Curve | None:
    asked = paths.counted[site] & np.isfinite(paths.capacity[site, :, 0])
    if not asked.any():
        return None
    highest = np.sort(percent_in_use(paths.values[site, asked], paths.capacity[site, asked]).max(0))
    first, last = np.clip([np.floor(highest[0]) - 1, np.ceil(highest[-1])], 0, HIGHEST_PERCENT)
    return Curve(float(first), 1, _share_above(highest, np.arange(first, last + 1) * _ROUNDING))


def bed_curves(demand: Paths, site: int) -> BedCurves | None:
    """Without a capacity, the gap is from no beds at all."""
    beds = demand.capacity[site, :, 0]
    asked = demand.counted[site] & np.isfinite(beds)
    periods = asked if asked.any() else demand.counted[site]
    if not periods.any():
        return None
    beds = np.nan_to_num(beds[periods])
    gap = demand.values[site, periods] - beds[:, None]

    widest = np.sort(gap.max(0))
    step, points = _points(widest)
    too_few = Curve(float(points[0]), step, _share_above(widest, points))

    pooled = np.sort(gap, axis=None)
    step, points = _points(pooled)
    count_above = len(pooled) - np.searchsorted(pooled, points.astype(pooled.dtype), side="right")
    sum_above = np.append(0, pooled[::-1].cumsum(dtype=float))[count_above]
    missing = (sum_above - points * count_above) / gap.shape[1]
    safe = round(order_statistics(widest, np.array([SAFE])).item(), 4)
    return BedCurves(
        len(beds), float(beds.sum()), safe, too_few, Curve(float(points[0]), step, missing.round(3).tolist())
    )


def _points(ordered: Float[ndarray, " value"]) -> tuple[float, Float[ndarray, " point"]]:
    """Whole numbers that span the values, and the step between them."""
    tail = len(ordered) // _TAIL
    first, last = np.floor(float(ordered[tail])) - 1, np.ceil(float(ordered[-1 - tail]))
    step = float(np.ceil((last - first) / _MOST_POINTS))
    return step, np.arange(first, last + step, step)


def _share_above(ordered: Float[ndarray, " value"], points: Float[ndarray, " point"]) -> list[float]:
    return (1 - np.searchsorted(ordered, points, side="right") / len(ordered)).round(4).tolist()
