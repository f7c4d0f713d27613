"""ETS, ARIMA and SARIMA from statsmodels. Parameters are estimated once; new data only moves the filter."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.past.gaps import carry

ORDERS = re.compile(r"s?arima\((\d),(\d),(\d)\)(?:\((\d),(\d),(\d)\)(?:\[(\d+)\])?)?")
_SLOTS = 48  # a member's parameter vector has one length, whichever orders a site chose
_RECENT = 1000  # periods that a fit looks at
_LONGEST_SEASON = 12  # searched automatically; a 52-week state is slow and seldom pays

type Orders = tuple[int, int, int, int, int, int, int]  # p, d, q, P, D, Q, season


@contextmanager
def _judged_by_fit() -> Iterator[None]:
    """A candidate that starts badly or stops early is judged by its AIC, so statsmodels need not warn of it."""
    from statsmodels.tools.sm_exceptions import ModelWarning

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", ModelWarning)
        warnings.filterwarnings("ignore", "Non-(stationary|invertible) starting|Too few observations")
        yield


class _StateSpace:
    """The parameter vector is the centre and unit of y, the model's form, then statsmodels' own parameters."""

    def _forms(self, y: Float[ndarray, " time"], season: int) -> list[Orders]:
        raise NotImplementedError

    def _model(self, y: Float[ndarray, " time"], form: Orders) -> Any:
        raise NotImplementedError

    def fit(self, y: Float[ndarray, " time"], season: int) -> Float[ndarray, " parameter"]:
        packed, lowest, y = np.full(_SLOTS, np.nan), np.inf, y[np.argmax(np.isfinite(y)) :][-_RECENT:]
        if np.isfinite(y).sum() < 10 or np.nanstd(y) == 0:
            return packed
        centre, unit = np.nanmean(y), np.nanstd(y)
        y = (y - centre) / unit
        with _judged_by_fit():
            for form in self._forms(y, season):
                try:
                    result = self._model(y, form).fit(disp=False, maxiter=50, cov_type="none", low_memory=True)
                except (np.linalg.LinAlgError, ValueError, IndexError):  # too little data for this form
                    continue
                if result.aic < lowest and result.llf != 0:
                    found, lowest = np.r_[centre, unit, form, result.params], result.aic
                    packed = np.pad(found, (0, _SLOTS - len(found)), constant_values=np.nan)
        return packed

    def predict(
        self,
        parameters: Float[ndarray, " parameter"],
        y: Float[ndarray, " time"],
        origins: Int[ndarray, " origin"],
        horizon: int,
    ) -> Float[ndarray, "origin horizon"]:
        forecasts, first = np.full((len(origins), horizon), np.nan), np.argmax(np.isfinite(y))
        if np.isnan(parameters[0]) or np.isnan(y[first]):
            return forecasts
        centre, unit, *form = parameters[:9]
        series = np.pad((y[first:] - centre) / unit, (0, 2), constant_values=np.nan)
        with _judged_by_fit():
            model = self._model(series, tuple(int(order) for order in form))  # type: ignore[arg-type]
            filtered = model.filter(parameters[9:][np.isfinite(parameters[9:])], return_ssm=True)
        state = filtered.predicted_state[:, np.maximum(origins - first + 1, 0)]
        for h in range(horizon):
            forecasts[:, h] = centre + unit * (filtered.design[0, :, 0] @ state)
            state = filtered.transition[..., 0] @ state
        return np.where(origins[:, None] >= first, forecasts, np.nan)


@dataclass(frozen=True)
class Arima(_StateSpace):
    """The orders in its name, or d by the KPSS test and the rest by AIC. A season of 0 means the data's own."""

    name: str

    def _forms(self, y: Float[ndarray, " time"], season: int) -> list[Orders]:
        from statsmodels.tsa.stattools import kpss

        if match := ORDERS.fullmatch(self.name):
            p, d, q, seasonal_p, seasonal_d, seasonal_q, length = (int(order or 0) for order in match.groups())
            cycle = (seasonal_p, seasonal_d, seasonal_q)
            return [(p, d, q, *cycle, (length or season) * any(cycle))]
        d = int(kpss(y[np.isfinite(y)], nlags=int(3 * np.sqrt(len(y)) / 13), result_object=True).pvalue < 0.05)
        plain = [(p, d, q, 0, 0, 0, 0) for p, q in product(range(3), range(3)) if p + q <= 3]
        if self.name == "arima" or len(y) < 3 * season:
            return plain
        cycles = [(1, 0, 1)] if season <= _LONGEST_SEASON else [(1, 0, 0)]
        return plain + [(p, d, q, *cycle, season) for p, q in ((1, 0), (1, 1), (2, 1)) for cycle in cycles]

    def _model(self, y: Float[ndarray, " time"], form: Orders) -> Any:
        from statsmodels.tsa.statespace.sarimax import SARIMAX

        return SARIMAX(y, order=form[:3], seasonal_order=form[3:])


@dataclass(frozen=True)
class Ets(_StateSpace):
    """Additive errors, with a damped trend and a season where AIC favours them."""

    name: str = "ets"

    def _forms(self, y: Float[ndarray, " time"], season: int) -> list[Orders]:
        seasons = [0, season] if season <= _LONGEST_SEASON and len(y) >= 3 * season else [0]
        return [(trend, 0, 0, 0, 0, 0, period) for trend in (0, 1) for period in seasons]

    def _model(self, y: Float[ndarray, " time"], form: Orders) -> Any:
        from statsmodels.tsa.statespace.exponential_smoothing import ExponentialSmoothing

        trend, season, filled = bool(form[0]), form[6], carry(y[None])[0]  # this model cannot skip a gap
        start = {"initial_level": filled[0], "initial_trend": 0.0 if trend else None}
        start["initial_seasonal"] = np.zeros(season) if season else None
        return ExponentialSmoothing(
            filled, trend=trend, damped_trend=trend, seasonal=season or None, initialization_method="known", **start
        )
