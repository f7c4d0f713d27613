"""What has changed since the forecast before."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.distribution import level
from bayesbed.results.forecast import Forecast
from bayesbed.results.risk import FULL

_NOTABLE_CHANCE = 0.15  # a change in the chance of being full
_NOTABLE_MOVE = 0.5  # of the earlier 80% interval's width


class Earlier(NamedTuple):
    origin: pd.Timestamp
    sites: tuple[str, ...]
    quantiles: Float[ndarray, "site horizon level"]
    chances: Mapping[str, Float[ndarray, " site"]]
    groups: Mapping[str, tuple[str, ...]]


def changes(forecast: Forecast, earlier: Earlier) -> pd.DataFrame:
    """The sites that have moved notably, most first.

    `expected` and `now` are for the last date that the earlier forecast reached: its median, and today's or the report.
    """
    past = forecast.past
    elapsed = int(np.diff(past.calendar.number(pd.DatetimeIndex([earlier.origin, forecast.origin])))[0])
    timeline = np.concatenate([past.values, level(forecast.quantiles, 0.5)], axis=1)
    step = min(earlier.quantiles.shape[1], elapsed + len(forecast.dates))
    place = max(len(past) - 1 - elapsed + step, 0)
    then = earlier.quantiles[:, step - 1]
    before = {
        "expected": level(then, 0.5),
        "width": level(then, 0.9) - level(then, 0.1),
        "was_full": earlier.chances.get(FULL, np.nan),
    }
    today = {"now": timeline[:, place], FULL: forecast.joint.over(forecast.scheduled).chance(None)}
    table = pd.DataFrame(today, forecast.sites).join(pd.DataFrame(before, earlier.sites), how="inner")
    regrouped = [
        name for name in table.index if {*earlier.groups.get(name, ())} != {*forecast.hierarchy.groups.get(name, ())}
    ]
    table = table.drop(regrouped)
    moved = (table["now"] - table["expected"]).abs() / table["width"].where(table["width"] > 0, 1) / _NOTABLE_MOVE
    size = np.fmax(moved, (table[FULL] - table["was_full"]).abs() / _NOTABLE_CHANCE)
    table = table.assign(size=size, date=past.dates(np.array([place]))[0]).rename_axis("site").reset_index()
    return table[table["size"] >= 1].sort_values("size", ascending=False)
