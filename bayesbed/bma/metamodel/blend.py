"""The members' forecasts as one, under some weights. A member without a forecast passes its weight to the others.

location = Σ wₖ xₖ        width² = (Σ wₖ widthₖ)² + DISAGREEMENT · Σ wₖ (xₖ − location)²        skew = Σ wₖ skewₖ
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.bma.record import Record

DISAGREEMENT = 0.6  # a variance times this is the squared scale of a member's Student-t
_LEAST_WEIGHT = 1e-6  # so that a member with no weight still speaks where it alone has a forecast


class Blend(NamedTuple):
    """In anchored units. Where the members make no forecast, it is the random walk that stands in."""

    location: Float[ndarray, "site origin horizon"]
    width: Float[ndarray, "site origin horizon"]
    skew: Float[ndarray, "site origin horizon"]
    members: Float[ndarray, "site origin horizon member"]  # with the location for one that has no forecast


def blend(
    record: Record,
    sites: Int[ndarray, " site"],
    places: Int[ndarray, " origin"],
    weights: Float[ndarray, " member"],
    since: Int[ndarray, " member"],
    with_disagreement: bool = True,
) -> Blend:
    """From some places in the record. A member's forecasts count from its place in `since`."""
    cells = np.ix_(sites, places)
    share = np.maximum(weights, _LEAST_WEIGHT).astype(np.float32)
    change = record.change[cells]
    counts = np.isfinite(change) & (places[:, None, None] >= since)
    counts |= np.isfinite(change) & ~counts.any(-1, keepdims=True)

    def pooled(values: ndarray, given: ndarray) -> ndarray:
        total = given @ share
        return np.where(given, values, np.float32(0)) @ share / np.where(total > 0, total, np.nan)

    served = record.served[cells][..., None]
    location = np.where(served, np.nan_to_num(pooled(change, counts)), 0)
    members = np.where(counts & served[..., None], change, location[..., None])

    widths = record.width[cells].astype(np.float32)
    stated = counts & np.isfinite(widths)
    width = pooled(widths, stated)
    width = np.where(served & np.isfinite(width), width, record.stand_in_width[cells])
    skew = np.zeros_like(width) if record.skew is None else np.nan_to_num(pooled(record.skew[cells], stated)) * served
    if with_disagreement:
        width = np.sqrt(width**2 + DISAGREEMENT * np.nan_to_num(pooled((members - location[..., None]) ** 2, counts)))
    return Blend(location, width, skew, members)
