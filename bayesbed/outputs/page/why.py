"""Why: the way from each site's latest count to the one expected when it is busiest."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.core.distribution import level
from bayesbed.outputs.page.words import scale
from bayesbed.results.forecast import Forecast

_NO_CAUSES = ("today", "rounding")
_REST = "smaller things"
_WORTH_NAMING = 0.5  # patients, or points of a percentage


class Why(NamedTuple):
    """A row's latest count and its causes sum to `expected`, to within what is not worth naming."""

    causes: list[list[tuple[str, float]]]  # for each row, the largest first
    expected: Float[ndarray, " site"]


def why(forecast: Forecast, explanation: pd.DataFrame, periods: Int[ndarray, " site"]) -> Why:
    """`explanation` may have other sites, and lack groups."""
    sites = forecast.known.past.sites
    parts = explanation[explanation["site"].isin(sites) & ~explanation["part"].isin(_NO_CAUSES)]
    part, names = parts["part"].factorize()
    if forecast.calendar.name == "hourly":
        names = names.str.replace("weekday", "hour and weekday")
    values = np.zeros((len(sites), len(forecast.dates), len(names)))
    site, step = pd.Index(sites).get_indexer(parts["site"]), forecast.dates.get_indexer(parts["date"])
    values[site, step, part] = parts["value"]

    chosen = np.arange(len(periods)), periods
    moves = forecast.hierarchy.summed(sites, values)[chosen].tolist()
    expected = level(forecast.quantiles, 0.5)[chosen]
    least = _WORTH_NAMING / scale(forecast.unit)
    causes = []
    for row, whole in zip(moves, (expected - forecast.latest).tolist(), strict=True):
        named = [(name, move) for name, move in zip(names.tolist(), row, strict=True) if abs(move) >= least]
        named.sort(key=lambda cause: -abs(cause[1]))
        rest = whole - sum(move for _, move in named)
        causes.append([*named, (_REST, rest)] if abs(rest) >= least else named)
    return Why(causes, expected)
