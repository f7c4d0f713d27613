"""Whether a site's capacity binds: some can go above it on trolleys, and some turn patients away."""

import numpy as np
from jaxtyping import Bool
from numpy import ndarray

from bayesbed.core.panel import Panel

_TIMES_FULL = 5  # periods exactly at capacity; a site that could go above would by then usually have done so
_SLIPS = 0.02  # of those, as many above capacity may be slips
_AT = 1e-9  # relative distance from capacity


def binds(panel: Panel) -> Bool[ndarray, "site time"]:
    """Column t depends on periods up to t only. A site that has lately been above its capacity can be so again.

    Where no site has ever gone above, all are taken to be like the ones that have often been full: if those are half of
    them, or if occupancy is a rate, which its publisher may cut off at 100%.
    """
    capacity = panel.capacity(len(panel))
    above = panel.values > capacity * (1 + _AT)
    times_above = above.cumsum(1, np.int32)
    times_full = ((panel.values > capacity * (1 - _AT)) & ~above).cumsum(1, np.int32)
    shown = (times_full >= _TIMES_FULL) & (times_above <= _SLIPS * times_full)
    enough = len(panel.sites) / 2 if panel.unit == "beds" else 1
    like_the_others = ((times_full >= _TIMES_FULL).sum(0) >= enough) & ~times_above.any(0)
    earlier = np.maximum(np.arange(len(panel)) - panel.calendar.frequency.lookback, 0)
    lately_above = times_above > times_above[:, earlier]
    return (shown | like_the_others) & ~lately_above & np.isfinite(capacity)
