"""The general way to write a member: a model that sees every site, with dates and covariates, as data frames."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int
from numpy import ndarray

from bayesbed.core import progress
from bayesbed.core.errors import InputError
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.members.neural.windows.examples import Spans
from bayesbed.members.outside.forecasts import QUANTILES, Forecasts, skewed_t, summarised
from bayesbed.members.outside.reading import forecast_rows
from bayesbed.members.protocol import OUTSIDE, Fit, Resources, SkewedT
from bayesbed.past.context import Context


class PanelMember(Protocol):
    """A forecaster of all the sites. It is never shown what came after its origin, so it cannot look ahead.

    `history` has the columns date, site and occupied, then the capacity and covariates. `future` has a row for each
    date and site to forecast, with the covariates that are known ahead.

    examples/pymc_member.py and examples/chronos_member.py each add one with `bayesbed.fit(..., members=[...])`.
    """

    @property
    def name(self) -> str:
        """What the tables call it. No two members may share one."""
        ...

    def fit(self, history: pd.DataFrame) -> Mapping[str, ndarray] | None:
        """Learn what is costly to learn. Returns arrays of numbers or text, which are saved with the run."""
        ...

    def forecast(self, parameters: Mapping[str, ndarray], history: pd.DataFrame, future: pd.DataFrame) -> pd.DataFrame:
        """Rows of date, site and value: points, or with a column `quantile` or `sample`. Any may be left out."""
        ...


@dataclass(frozen=True)
class OriginByOrigin:
    """A panel model as a member. It is called once for each origin."""

    model: PanelMember
    spec: Spec

    @property
    def name(self) -> str:
        return self.model.name

    def fit(self, context: Context, spans: Spans, resources: Resources) -> Fit:
        with progress.step(f"Fitting {self.name}"):
            tested = self._learn(context, spans.training)
            return Fit(tested, self._learn(context, spans.test) if self.spec.split.refit else tested)

    def predict(self, state: State, context: Context, origins: Int[ndarray, " origin"]) -> SkewedT:
        panel, horizon = context.panel, self.spec.steps_ahead
        quantiles = np.full((len(panel.sites), len(origins), horizon, len(QUANTILES)), np.nan, np.float32)
        with progress.step(f"Forecasting with {self.name}", len(origins)) as advance:
            for place, origin in enumerate(origins.tolist()):
                rows = self._forecast(state, context, origin)
                if len(rows):
                    found = Forecasts(
                        summarised(rows.assign(model=self.name), ["model", "site", "origin", "step"]), panel.sites
                    )
                    quantiles[:, place] = found.grid(self.name, panel, [origin], horizon)[:, 0]
                advance(1)
        return skewed_t(quantiles, context.history.root)

    def _learn(self, context: Context, end: int) -> State:
        arrays = {name: np.asarray(values) for name, values in (self.model.fit(_history(context, end)) or {}).items()}
        if objects := [name for name, values in arrays.items() if values.dtype == object]:
            raise InputError(
                f"Member {self.name!r} returned {objects[0]!r} from fit as Python objects, which a run cannot keep. "
                "Return arrays of numbers, or text as np.array(names, str)."
            )
        return State(OUTSIDE, arrays=arrays)

    def _forecast(self, state: State, context: Context, origin: int) -> pd.DataFrame:
        panel = context.panel
        table = self.model.forecast(state.arrays, _history(context, origin + 1), _future(context, origin, self.spec))
        if not isinstance(table, pd.DataFrame):
            raise InputError(f"Member {self.name!r} must return a data frame with the columns date, site and value.")
        if table.empty:
            return table
        try:
            return forecast_rows(table.assign(origin=panel.dates(np.array([origin]))[0]), panel, self.name)[0]
        except InputError as error:
            raise InputError(f"The forecast of member {self.name!r}: {error}") from None


def _history(context: Context, end: int) -> pd.DataFrame:
    """Every one of the first `end` periods, at the sites that have begun. A missing or doubted value is NaN."""
    panel = context.panel
    columns = {"occupied": context.history.observed[:, :end]} | {name: panel.extra(name, end) for name in panel.extras}
    return _table(panel, np.arange(end), columns, context.history.count[:, end - 1] > 0)


def _future(context: Context, origin: int, spec: Spec) -> pd.DataFrame:
    ahead = origin + 1 + np.arange(spec.steps_ahead)
    known = {name: context.panel.extra(name, ahead[-1] + 1)[:, ahead] for name in spec.data.known}
    return _table(context.panel, ahead, known, context.history.count[:, origin] > 0)


def _table(
    panel: Panel, periods: Int[ndarray, " date"], columns: dict[str, ndarray], begun: Bool[ndarray, " site"]
) -> pd.DataFrame:
    sites = np.array(panel.sites, object)[begun]
    keys = {"date": np.tile(panel.dates(periods), len(sites)), "site": sites.repeat(len(periods))}
    return pd.DataFrame(keys | {name: values[begun].ravel() for name, values in columns.items()})
