"""The plan of which beds to open, in the page's rows and columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.outputs.page.grid import Column
from bayesbed.results.forecast import Forecast


class Planned(NamedTuple):
    """A plan, which may cover more sites than the page does."""

    table: pd.DataFrame
    curve: pd.DataFrame  # empty on such a page
    bed_cost: float
    shortfall_cost: float
    baseline: str  # whose beds it is compared with: today's, or the scenario's


class PlanShown(NamedTuple):
    beds: Float[ndarray, "site column"]  # the most in each column
    change: Float[ndarray, "site column"]  # from today's beds, at that time
    totals: list[dict[str, str | float]]  # in bed-periods, for the plan and for today's beds


def plan_shown(forecast: Forecast, plan: Planned, columns: Sequence[Column]) -> PlanShown:
    sites = forecast.known.past.sites
    table = plan.table[plan.table["site"].isin(sites)]
    cells = pd.MultiIndex.from_product([sites, forecast.dates])
    values = table.set_index(["site", "date"])[["beds", "change"]].reindex(cells).to_numpy(float)
    beds, change = np.moveaxis(forecast.hierarchy.summed(sites, values.reshape(len(sites), -1, 2)), -1, 0)
    most = np.stack([np.where(column.periods, np.nan_to_num(beds), -1).argmax(1) for column in columns], axis=1)

    totals: list[dict[str, str | float]] = []
    for choice, suffix in (("This plan", ""), (f"{plan.baseline.capitalize()} beds", "_today")):
        sums = {name: table[name + suffix].sum(skipna=False) for name in ("beds", "short", "empty")}
        cost = plan.bed_cost * sums["beds"] + plan.shortfall_cost * sums["short"]
        if np.isfinite(cost):
            totals.append({"choice": choice, **sums, "cost": cost})
    return PlanShown(np.take_along_axis(beds, most, 1), np.take_along_axis(change, most, 1), totals)
