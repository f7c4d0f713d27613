"""The two questions, period by period, as the workbook, the JSON and the tables give them."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from numpy import ndarray

from bayesbed.results.forecast import Forecast
from bayesbed.results.risk import SAFE, events

type Columns = dict[str, Float[ndarray, "site horizon"]]


def chances(forecast: Forecast, thresholds: Sequence[float]) -> Columns:
    """Will it be full, given how its beds usually move?"""
    return {name: forecast.joint.chance_by_period(threshold) for name, threshold in events(thresholds).items()}


def beds(forecast: Forecast) -> Columns:
    """How many beds must be open, beside today's or the stated ones? Percentages have no answer."""
    if not forecast.counts_beds:
        return {}
    needed = np.ceil(np.quantile(forecast.demand.values, SAFE, axis=2, method="inverted_cdf")).astype(float)
    needed[~forecast.scheduled] = np.nan
    to_open = np.ceil(needed - forecast.capacity).clip(0)
    return {"capacity": forecast.capacity, "beds_needed": needed, "beds_to_open": to_open}
