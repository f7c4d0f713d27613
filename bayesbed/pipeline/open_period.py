"""A week or day that is not yet whole is no part of the history, but its peak cannot be less than it has been."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesbed.core.distribution import Distribution
from bayesbed.core.forecast import Forecast
from bayesbed.storage.ledger import Ledger

_LASTS = 0.5  # the chance that the rise lasts, where a peak so far is above the forecast; as for a doubted value


def with_peaks_so_far(forecast: Forecast, ledger: Ledger, sites: Sequence[str]) -> Forecast:
    """`sites` are those of the forecast's distribution."""
    reading = ledger.reading
    if {reading.weekly, reading.daily} - {None} != {"peak"} or reading.census_at:
        return forecast
    rows = ledger.rows(forecast.origin + pd.Timedelta(days=1)).dropna(subset="occupied")
    site = pd.Index(sites).get_indexer(rows["site"])
    step = forecast.dates.searchsorted(rows["date"].dt.normalize())
    inside = (site >= 0) & (step < len(forecast.dates))
    floor = np.zeros((len(sites), len(forecast.dates)))
    np.maximum.at(floor, (site[inside], step[inside]), rows["occupied"][inside])
    if not floor.any():
        return forecast
    usual = forecast.distribution
    excess = (usual.transform.forward(floor / usual.factor) - usual.location).max(1, where=floor > 0, initial=0)

    def raised(distribution: Distribution, share: float) -> Distribution:
        return replace(distribution, floor=floor).with_jumps(excess, np.full(len(sites), share))

    return replace(forecast, distribution=raised(usual, _LASTS), as_reported=raised(forecast.as_reported or usual, 1))
