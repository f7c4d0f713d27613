"""Were we right? A run's earlier forecasts, beside what then happened."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.core.distribution import level
from bayesbed.outputs.page.chart import as_shown
from bayesbed.results.forecast import Forecast
from bayesbed.results.risk import FULL, Paths, events
from bayesbed.scoring import risks
from bayesbed.scoring.metrics import covered
from bayesbed.scoring.tables import mean

_KEPT = (0.1, 0.5, 0.9, 0.025, 0.975)  # of each forecast's quantiles; the first three are drawn
_CONTEXT = 3  # periods that are drawn before the first forecast


class Earlier(NamedTuple):
    """What a forecast said, under today's names."""

    origin: pd.Timestamp
    sites: tuple[str, ...]
    quantiles: Float[ndarray, "site horizon level"]
    chances: Mapping[str, Float[ndarray, " site"]]
    groups: Mapping[str, tuple[str, ...]]

    def rows(self, forecast: Forecast) -> Int[ndarray, " site"]:
        """The place of each of today's rows; −1 if it had none, or was a sum of other sites."""
        rows = pd.Index(self.sites).get_indexer(forecast.sites)
        groups = forecast.hierarchy.groups
        for place, name in enumerate(forecast.sites):
            if (name in groups or name in self.groups) and {*groups.get(name, ())} != {*self.groups.get(name, ())}:
                rows[place] = -1
        return rows


class _Said(NamedTuple):
    """An earlier forecast in today's rows, with NaN for those that it lacked."""

    origin: int  # its place in the past
    quantiles: Float[ndarray, "site horizon kept"]
    chances: dict[str, Float[ndarray, " site"]]


@dataclass(frozen=True, eq=False)
class Hindsight:
    forecast: Forecast
    earlier: Sequence[Earlier]  # the oldest first

    @cached_property
    def said(self) -> list[_Said]:
        dates = self.forecast.past.dates()
        found = []
        for one in self.earlier:
            rows = one.rows(self.forecast)
            if one.origin in dates and (rows >= 0).any():
                missing = np.where(rows < 0, np.nan, 0)
                chosen = one.quantiles[rows]
                quantiles = np.stack([level(chosen, p) for p in _KEPT], axis=-1) + missing[:, None, None]
                chances = {name: one.chances[name][rows] + missing for name in events() if name in one.chances}
                found.append(_Said(dates.get_loc(one.origin), quantiles, chances))
        return found

    @cached_property
    def first(self) -> int:
        """The place in the past of the first date that is drawn."""
        return max(self.said[0].origin - _CONTEXT, 0)

    @property
    def dates(self) -> pd.DatetimeIndex:
        return self.forecast.past.dates()[self.first :]

    @cached_property
    def leads(self) -> list[int]:
        """How long before a date its forecast was made: the least, half the horizon, and all of it."""
        horizon = self.said[-1].quantiles.shape[1]
        elapsed = len(self.forecast.past) - 1 - self.said[0].origin
        return sorted({lead for lead in (1, horizon // 2, horizon) if 1 <= lead <= elapsed})

    @cached_property
    def outcomes(self) -> list[tuple[_Said, risks.Chances]]:
        """The forecasts whose whole horizon has passed, each with the events that happened."""
        past = self.forecast.past
        found = []
        for said in self.said:
            ahead = slice(said.origin + 1, said.origin + 1 + said.quantiles.shape[1])
            if ahead.stop <= len(past):
                values, beds = past.values[:, ahead], past.extras["capacity"][:, ahead]
                found.append((said, risks.stated(Paths(values[..., None], beds[..., None], np.isfinite(values)))))
        return found

    def lines(self) -> list[dict[str, list[float]] | None]:
        """For each site with an earlier forecast. `stated` and `happened` are of being full, by `outcomes`."""
        past, unit = self.forecast.past, self.forecast.unit
        drawn = np.stack([self._made_before(lead) for lead in self.leads], axis=1)
        unknown = np.full(len(past.sites), np.nan)
        stated = np.reshape([said.chances.get(FULL, unknown) for said, _ in self.outcomes], (-1, len(unknown)))
        happened = np.reshape([events[FULL] for _, events in self.outcomes], stated.shape)
        columns = {
            "reported": as_shown(unit, past.values[:, self.first :]).tolist(),
            "beds": as_shown(unit, past.extras["capacity"][:, self.first :]).tolist(),
            "forecasts": as_shown(unit, drawn).tolist(),
            "stated": stated.T.round(3).tolist(),
            "happened": happened.T.tolist(),
        }
        rows = zip(np.isfinite(drawn).any((1, 2, 3)), *columns.values(), strict=True)
        return [dict(zip(columns, row, strict=True)) if known else None for known, *row in rows]

    def scores(self) -> pd.DataFrame:
        """By site: n, mae, last_value_mae, coverage_95, and that `lately`, over the last two horizons of dates."""
        past = self.forecast.past
        latest = pd.DataFrame(past.values.T).ffill().to_numpy().T
        columns: list[list[ndarray]] = []
        for said in self.said:
            dates = np.arange(said.origin + 1, len(past))[: said.quantiles.shape[1]]
            _, middle, _, low, high = np.moveaxis(said.quantiles[:, : len(dates)], -1, 0)
            observed = np.where(np.isfinite(middle), past.values[:, dates], np.nan)
            held = np.where(np.isfinite(observed), covered(observed, low, high), np.nan)
            lately = np.where(dates >= len(past) - 2 * len(self.forecast.dates), held, np.nan)
            columns.append([abs(middle - observed), abs(latest[:, said.origin, None] - observed), held, lately])
        if not columns:
            return pd.DataFrame()
        values = np.concatenate(columns, axis=2)
        table = pd.DataFrame(mean(values, 2).T, past.sites, ["mae", "last_value_mae", "coverage_95", "lately"])
        return table.assign(n=np.isfinite(values[0]).sum(1)).query("n > 0")

    def brier(self) -> pd.DataFrame:
        """Of the sites alone, as groups would count their patients again."""
        sites = np.array(self.forecast.sites)
        counted = np.isin(sites, self.forecast.hierarchy.counted(self.forecast.known.past.sites))
        cases = [
            (name, chances[counted], happened[name][counted])
            for said, happened in self.outcomes
            for name, chances in said.chances.items()
        ]
        if not cases:
            return pd.DataFrame()
        names, stated, happened = zip(*cases, strict=True)
        table = {
            "site": np.tile(np.flatnonzero(counted), len(cases)),
            "event": pd.Categorical(names).repeat(counted.sum()),
            "probability": np.concatenate(stated),
            "happened": np.concatenate(happened),
        }
        return risks.brier(pd.DataFrame(table).dropna())

    def _made_before(self, lead: int) -> Float[ndarray, "site 3 date"]:
        """For each date, the latest forecast that was made at least `lead` periods before it."""
        drawn = np.full((len(self.forecast.sites), 3, len(self.dates)), np.nan)
        for said in self.said:
            place = said.origin + lead - self.first
            quantiles = said.quantiles[:, lead - 1 :, :3][:, : max(len(self.dates) - place, 0)].swapaxes(1, 2)
            np.copyto(drawn[..., place : place + quantiles.shape[2]], quantiles, where=np.isfinite(quantiles))
        return drawn
