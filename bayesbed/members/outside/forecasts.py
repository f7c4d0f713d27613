"""Other people's forecasts, each kept as three quantiles: enough for its centre, its spread and its skew."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy import ndarray
from scipy.special import stdtrit

from bayesbed.core.distribution import MEMBER_DF
from bayesbed.core.notices import Notice
from bayesbed.core.panel import Panel
from bayesbed.core.state import State
from bayesbed.core.transforms import Power
from bayesbed.members.protocol import SkewedT

QUANTILES = ["low", "median", "high"]  # at 10%, 50% and 90%; a point has the median alone
_KEYS = ["model", "site", "origin", "step"]
_REACH = float(stdtrit(MEMBER_DF, 0.9))  # of the high one, in units of a Student-t's scale
_EXTREME = 1e-4  # a level of 0 or 1 counts as this far inside
_MOST_SKEW = 0.7  # its hyperbolic tangent; a forecast that is cut off at zero would have more


def summarised(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """From rows with a level and a value to one row for each forecast, with QUANTILES.

    Values are interpolated against Student's quantiles. A spread is scaled up if the levels do not reach so far.
    """
    forecast = rows.groupby(keys).ngroup().to_numpy()
    order = np.lexsort((rows["level"], forecast))
    values = rows["value"].to_numpy(float)[np.lexsort((rows["value"], forecast))]  # which also uncrosses them
    levels, which = np.unique(rows["level"].to_numpy()[order], return_inverse=True)
    reach = stdtrit(MEMBER_DF, levels.clip(_EXTREME, 1 - _EXTREME))[which]
    first = np.flatnonzero(np.diff(forecast[order], prepend=-1))
    last = np.append(first[1:], len(order)) - 1

    # The forecasts are laid end to end on one axis, so that one call interpolates them all.
    apart = 2 * np.abs(reach).max() + 1
    axis = forecast[order] * apart + reach

    def at(wanted: float) -> tuple[ndarray, ndarray]:
        nearest = np.clip(wanted, reach[first], reach[last])
        return nearest, np.interp(np.arange(len(first)) * apart + nearest, axis, values)

    middle, median = at(0)
    spreads = []
    for side in (-_REACH, _REACH):
        nearest, value = at(side)
        spreads.append((value - median) / np.where(nearest == middle, np.nan, nearest - middle) * _REACH)
    below, above = (np.where(np.isnan(one), other, one) for one, other in (spreads, spreads[::-1]))
    table = rows[keys].iloc[order[first]].reset_index(drop=True)
    return table.assign(low=median - below, median=median, high=median + above)


def skewed_t(quantiles: Float[ndarray, "site origin horizon 3"], root: Power) -> SkewedT:
    """The distribution on the root scale that has these QUANTILES. With r for their reach:

    high − low = 2 scale · r · cosh(skew),        high + low − 2 median = 2 scale · (√(1 + r²) − 1) · sinh(skew)
    """
    low, median, high = np.moveaxis(root.forward(quantiles), -1, 0)
    span = np.where(high > low, high - low, np.nan)
    lean = (high + low - 2 * median) / span * _REACH / (np.hypot(1, _REACH) - 1)
    skew = np.arctanh(lean.clip(-_MOST_SKEW, _MOST_SKEW))
    return SkewedT(median, span / (2 * _REACH * np.cosh(skew)), np.nan_to_num(skew))


@dataclass(frozen=True, eq=False)
class Forecasts:
    """`rows` has a model, a site (a position in `sites`), an origin (the number of a period), a step and QUANTILES."""

    rows: pd.DataFrame
    sites: tuple[str, ...]
    notices: tuple[Notice, ...] = ()

    @cached_property
    def _by_model(self) -> dict[str, pd.DataFrame]:
        return dict(sorted((str(name), rows) for name, rows in self.rows.groupby("model")))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._by_model)

    def followed_by(self, later: "Forecasts | None") -> Self:
        """With more forecasts. Of two for the same model, site, origin and step, the later one holds."""
        if later is None:
            return self
        sites = pd.Index(dict.fromkeys(self.sites + later.sites))
        parts = [part.rows.assign(site=sites.get_indexer(part.sites)[part.rows["site"]]) for part in (self, later)]
        rows = pd.concat(parts).drop_duplicates(_KEYS, keep="last")
        return replace(self, rows=rows, sites=tuple(sites), notices=later.notices)

    def state(self) -> State:
        arrays = {name: self.rows[name].to_numpy(np.int32) for name in _KEYS[1:]}
        arrays["model"] = pd.Index(self.names).get_indexer(self.rows["model"].astype(str)).astype(np.int32)
        arrays["quantiles"] = self.rows[QUANTILES].to_numpy(np.float32)
        return State("forecasts", 1, {"models": list(self.names)}, arrays, self.sites)

    @classmethod
    def restore(cls, state: State) -> Self:
        rows = pd.DataFrame({name: state.arrays[name] for name in _KEYS})
        rows["model"] = pd.Categorical.from_codes(rows["model"], state.settings["models"])
        rows[QUANTILES] = state.arrays["quantiles"]
        return cls(rows, state.sites)

    def grid(
        self, name: str, panel: Panel, origins: Sequence[int] | Int[ndarray, " origin"], horizon: int
    ) -> Float[ndarray, "site origin horizon 3"]:
        """One model's QUANTILES from some positions in a panel, with NaN where it has no forecast."""
        rows = self._by_model[name]
        site = panel.rows(self.sites)[rows["site"]]
        place = pd.Index(origins).get_indexer(rows["origin"] - panel.start)
        step = rows["step"].to_numpy()
        kept = (site >= 0) & (place >= 0) & (step <= horizon)
        grid = np.full((len(panel.sites), len(origins), horizon, len(QUANTILES)), np.nan, np.float32)
        grid[site[kept], place[kept], step[kept] - 1] = rows[QUANTILES].to_numpy()[kept]
        return grid
