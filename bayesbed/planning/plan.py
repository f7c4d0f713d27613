"""Which beds to open, and when: those with the least expected cost over the paths of demand.

    cost = Σ over sites and periods: bed_cost · beds + shortfall_cost · E[max(demand − beds, 0)]

With nothing else to respect, that is the newsvendor's quantile of demand, at 1 − bed_cost / shortfall_cost.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy import ndarray
from pydantic import Field

from bayesbed.core.errors import InputError, listing
from bayesbed.core.notices import Notice
from bayesbed.core.options import option
from bayesbed.core.request import Request
from bayesbed.planning.opening import Rules, best_blocks, period_by_period
from bayesbed.results.forecast import Forecast

type Cost = Annotated[float, Field(gt=0, allow_inf_nan=False)]
type Grid = Float[ndarray, "site horizon"]

_MOST_CHOICES = 50_000_000
_COST_RATIOS = (1.1, 1.25, 1.5, 2, 3, 5, 10, 20, 50, 100)  # of a missing bed to an open one, along the curve


class Costs(Request):
    """Costs are for one bed in one period. Times are in periods."""

    bed_cost: Cost | None = None
    shortfall_cost: Cost | None = None
    block: Annotated[int, Field(ge=1)] = 1
    notice: Annotated[int, Field(ge=0)] = 0
    min_open: Annotated[int, Field(ge=1)] = 1
    limit: Annotated[int, Field(ge=0)] | None = None

    def checked(self) -> tuple[float, float]:
        if self.bed_cost is None or self.shortfall_cost is None:
            raise InputError(f"A plan needs both {option('bed_cost')} and {option('shortfall_cost')}.")
        if self.shortfall_cost <= self.bed_cost:
            raise InputError("A missing bed must cost more than an open one, or no bed would be worth opening.")
        return self.bed_cost, self.shortfall_cost


@dataclass(frozen=True, eq=False)
class Ladder:
    """The numbers of beds that each site can have: today's, more or less whole blocks."""

    beds: Float[ndarray, "site horizon rung"]
    short: Float[ndarray, "site horizon rung"]  # the patients expected to lack a bed
    today: Int[ndarray, "site horizon"]  # the rung of today's beds, or of those stated for the date
    demand: Grid  # its mean

    @classmethod
    def of(cls, demand: Float[ndarray, "site horizon path"], capacity: Grid, block: int) -> "Ladder":
        capacity = np.nan_to_num(capacity).round()
        today = (capacity // block).astype(int)
        rungs = int(max(np.quantile(demand.max(1), 0.999, axis=1).max(), capacity.max()) // block) + 2
        if capacity.size * rungs > _MOST_CHOICES:
            raise InputError(f"That plan is too large. Choose a larger {option('block')}, or some {option('where')}.")
        beds = (capacity % block)[..., None] + block * np.arange(rungs)
        short = np.empty(beds.shape)
        for cell in np.ndindex(capacity.shape):
            ordered = np.sort(demand[cell]).astype(float)
            above = len(ordered) - ordered.searchsorted(beds[cell])
            short[cell] = (np.append(0, ordered[::-1].cumsum())[above] - above * beds[cell]) / len(ordered)
        return cls(beds, short, today, demand.mean(2, dtype=float))

    def gain(self, bed_cost: float, shortfall_cost: float) -> Float[ndarray, "site horizon level"]:
        """Of each further block."""
        return -np.diff(bed_cost * self.beds + shortfall_cost * self.short)

    def at(self, rung: Int[ndarray, "site horizon"]) -> dict[str, Grid]:
        beds, short = (np.take_along_axis(grid, rung[..., None], 2)[..., 0] for grid in (self.beds, self.short))
        return {"beds": beds, "short": short, "empty": beds - self.demand + short}


@dataclass(frozen=True, eq=False)
class Plan:
    """What `bayesbed.plan` returns. `short` and `empty` are expected numbers of beds."""

    forecast: Forecast
    costs: Costs
    baseline: str = "today's"  # whose beds the changes, and the columns that end in `_today`, are about

    @property
    def notices(self) -> tuple[Notice, ...]:
        return self.forecast.notices

    @cached_property
    def table(self) -> pd.DataFrame:
        """By site and date: the beds to have open, their `change` from today's, and what is then short and empty."""
        ladder = self._ladder
        chosen = ladder.at(best_blocks(ladder.gain(*self.costs.checked()), ladder.today, self._rules))
        today = {name: np.where(self._has_capacity, grid, np.nan) for name, grid in ladder.at(ladder.today).items()}
        grids = {"beds": chosen["beds"], "change": chosen["beds"] - today["beds"], "demand": ladder.demand}
        grids |= chosen | {f"{name}_today": grid for name, grid in today.items()}
        cells = pd.MultiIndex.from_product([self._sites, self.forecast.dates], names=["site", "date"])
        table = pd.DataFrame({name: grid.ravel() for name, grid in grids.items()}, cells).reset_index()
        shown = np.broadcast_to(self.forecast.window, ladder.today.shape).ravel()
        return table[shown].astype({"beds": int}).reset_index(drop=True)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The plan beside keeping today's beds, in bed-periods over all its sites and dates."""
        bed_cost, shortfall_cost = self.costs.checked()
        totals = self.table.sum(numeric_only=True, skipna=False)
        rows = {"plan": totals[["beds", "short", "empty"]], f"{self.baseline} beds": totals.filter(like="_today")}
        table = pd.DataFrame([row.to_numpy() for row in rows.values()], list(rows), ["beds", "short", "empty"])
        table["cost"] = bed_cost * table["beds"] + shortfall_cost * table["short"]
        return table.dropna().rename_axis("choice").reset_index()

    @cached_property
    def curve(self) -> pd.DataFrame:
        """Bed-periods short and empty as a missing bed grows dearer. Here blocks may close as soon as they open."""
        ladder = self._ladder
        shown = np.broadcast_to(self.forecast.window, ladder.today.shape)
        rows = []
        for ratio in _COST_RATIOS:
            chosen = ladder.at(period_by_period(ladder.gain(1, ratio), ladder.today, self._rules))
            rows.append({"cost_ratio": ratio} | {name: grid[shown].sum() for name, grid in chosen.items()})
        return pd.DataFrame(rows)

    @cached_property
    def _sites(self) -> tuple[str, ...]:
        return self.forecast.hierarchy.counted(self.forecast.known.past.sites)

    @cached_property
    def _rows(self) -> Int[ndarray, " site"]:
        return self.forecast.known.past.rows(self._sites)

    @property
    def _has_capacity(self) -> ndarray:
        return np.isfinite(self.forecast.capacity[self._rows])

    @cached_property
    def _ladder(self) -> Ladder:
        forecast = self.forecast
        if not forecast.counts_beds:
            unit = "sums" if forecast.is_summed else forecast.unit
            raise InputError(f"A plan needs counts of beds, and the data is in {unit}.")
        if self.costs.notice and not self._has_capacity.all():
            raise InputError(f"Until the notice has passed today's beds hold, so give them with {option('capacity')}.")
        return Ladder.of(forecast.demand.values[self._rows], forecast.capacity[self._rows], self.costs.block)

    @cached_property
    def _rules(self) -> Rules:
        costs = self.costs
        if costs.limit is None:
            return Rules(costs.notice, costs.min_open)
        fixed = int(self._ladder.beds[..., 0].sum(0).max())
        if fixed > costs.limit:
            raise InputError(f"{option('limit', costs.limit)} is below the {fixed:,} beds that no block can close.")
        return Rules(costs.notice, costs.min_open, (costs.limit - fixed) // costs.block)


def plan_for(forecast: Forecast, costs: Costs) -> Plan:
    """For the forecast's scenario, if it has one."""
    costs.checked()
    if len(forecast.scenarios) > 1:
        raise InputError(f"A plan is for one scenario, and there are {listing(forecast.scenarios)}.")
    scenario = forecast.scenario
    if scenario and not np.array_equal(scenario.capacity, forecast.capacity, equal_nan=True):
        return Plan(scenario, costs, baseline="the scenario's")
    return Plan(scenario or forecast, costs)
