"""Scores over many forecasts, as tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Shaped
from numpy import ndarray

from bayesbed.core.distribution import LEVELS, level
from bayesbed.core.panel import Panel
from bayesbed.scoring.dm import diebold_mariano
from bayesbed.scoring.metrics import covered, crps_samples, wis

FORECAST = "forecast"
PLAIN_MEAN = "plain mean"
BEST_MEMBER = "member that validated best"
REFERENCE = "last-value"
COVERAGES = (50, 68, 80, 95, 99)
_EVEN = (np.arange(100) + 0.5) / 100
_BOUNDS = np.array([[0.5 - c / 200, 0.5 + c / 200] for c in COVERAGES])
_ENDS = [f"{end}_{c}" for c in COVERAGES for end in ("low", "high")]
_QUANTILES = ("median", *_ENDS)  # no scores, and kept only for the forecast itself
_SITES_AT_ONCE = 500  # bounds the memory of the scores' temporary arrays
SCORED_LEVELS = np.concatenate([LEVELS, _BOUNDS.ravel(), _EVEN])

type Cells = Float[ndarray, "*cell"]


def cell_scores(y: Cells, quantiles: Float[ndarray, "*cell level"]) -> dict[str, Cells]:
    """Every score of forecasts given at SCORED_LEVELS. CRPS treats 100 evenly spaced quantiles as a sample."""
    hub, bounds, even = np.split(quantiles, [len(LEVELS), len(LEVELS) + _BOUNDS.size], axis=-1)
    parts = wis(y, hub, LEVELS)
    median = level(hub, 0.5)
    scores = {
        "median": median,
        "error": y - median,
        "crps": crps_samples(y, even),
        "wis": parts.total,
        **parts._asdict(),
    }
    scores |= {f"coverage_{c}": covered(y, bounds[..., 2 * i], bounds[..., 2 * i + 1]) for i, c in enumerate(COVERAGES)}
    scores |= {name: bounds[..., i] for i, name in enumerate(_ENDS)}
    return scores | {"width_95": np.where(np.isnan(y), np.nan, level(hub, 0.975) - level(hub, 0.025))}


def mean(values: Shaped[ndarray, "..."], axis: int | tuple[int, ...] | None = None) -> Float[ndarray, "..."]:
    """The mean of what is not NaN, and NaN where that is nothing."""
    count = np.isfinite(values).sum(axis)
    return np.nansum(values, axis) / np.where(count > 0, count, np.nan)


def point_scores(
    y: Cells, error: Cells, axis: int | tuple[int, ...] | None = None
) -> dict[str, Shaped[ndarray, "..."]]:
    """MAPE, in percent, leaves out the zeros and counts them."""
    return {
        "n": np.isfinite(error).sum(axis),
        "rmse": np.sqrt(mean(error**2, axis)),
        "mae": mean(np.abs(error), axis),
        "mape": 100 * mean(np.abs(error) / np.where(y > 0, y, np.nan), axis),
        "mape_zeros": ((y == 0) & np.isfinite(error)).sum(axis),
    }


def _ratio(ours: Cells, theirs: Float[ndarray, "..."]) -> Cells:
    return ours / np.where(theirs > 0, theirs, np.nan)


@dataclass(frozen=True, eq=False)
class Scorecard:
    """Every score of every model's forecasts, from some origins."""

    sites: Sequence[str]
    origins: Int[ndarray, " origin"]
    truth: Float[ndarray, "site origin horizon"]
    cells: dict[str, dict[str, Float[ndarray, "site origin horizon"]]]  # by model and score
    naive_error: Float[ndarray, " site"]  # the mean absolute one-step change in training, which scales MASE
    every: int

    @classmethod
    def blank(cls, panel: Panel, origins: Int[ndarray, " origin"], horizon: int, trained_on: int, every: int) -> Self:
        """For the panel's values as they were reported. `enter` fills it in."""
        padded = np.pad(panel.values, ((0, 0), (0, horizon)), constant_values=np.nan)
        truth = padded[:, origins[:, None] + np.arange(1, horizon + 1)]
        naive_error = mean(np.abs(np.diff(panel.values[:, :trained_on], axis=1)), 1)
        return cls(panel.sites, origins, truth, {}, naive_error, every)

    def enter(
        self, model: str, origin: int, rows: Int[ndarray, " row"], quantiles: Float[ndarray, "row horizon level"]
    ) -> None:
        """A model's forecast for some sites, at SCORED_LEVELS."""
        place = np.searchsorted(self.origins, origin)
        cells = self.cells.setdefault(model, {})
        for first in range(0, max(len(rows), 1), _SITES_AT_ONCE):
            block = slice(first, first + _SITES_AT_ONCE)
            for name, scores in cell_scores(self.truth[rows[block], place], quantiles[block]).items():
                if name in _QUANTILES and model != FORECAST:
                    continue
                if name not in cells:
                    cells[name] = np.full(self.truth.shape, np.nan)
                cells[name][rows[block], place] = scores

    def _means(self, model: str, axis: int | None) -> dict[str, Float[ndarray, "..."]]:
        cells = self.cells[model]
        scores = point_scores(self.truth, cells["error"], axis)
        scores["mase"] = mean(_ratio(np.abs(cells["error"]), self.naive_error[:, None, None]), axis)
        return scores | {
            name: mean(values, axis) for name, values in cells.items() if name not in ("error", *_QUANTILES)
        }

    def by_site_and_horizon(self) -> pd.DataFrame:
        sites, _, horizon = self.truth.shape
        keys = {"site": np.repeat(self.sites, horizon), "horizon": np.tile(np.arange(1, horizon + 1), sites)}
        tables = []
        reference = self._means(REFERENCE, 1)["wis"]
        for model in self.cells:
            scores = self._means(model, 1)
            scores["relative_wis"] = _ratio(scores["wis"], reference)
            tables.append(pd.DataFrame({"model": model, **keys, **{k: v.ravel() for k, v in scores.items()}}))
        return pd.concat(tables, ignore_index=True)

    def summary(self) -> pd.DataFrame:
        """One row for each model. Relative WIS is a geometric mean over sites, against the last value."""
        rows = []
        for model, cells in self.cells.items():
            reference = np.where(np.isnan(cells["wis"]), np.nan, self.cells[REFERENCE]["wis"])
            ratio = _ratio(mean(cells["wis"], (1, 2)), mean(reference, (1, 2)))
            relative = np.exp(mean(np.log(np.where(ratio > 0, ratio, np.nan))))
            rows.append({"model": model, "relative_wis": relative, **self._means(model, None)})
        return pd.DataFrame(rows)

    def tests(self) -> pd.DataFrame:
        """Diebold-Mariano for each pair, horizon and loss. Sites move together, so their losses are averaged first."""
        rows = []
        for first, second in combinations(self.cells, 2):
            a, b = self.cells[first], self.cells[second]
            for loss, gap in (("squared error", a["error"] ** 2 - b["error"] ** 2), ("wis", a["wis"] - b["wis"])):
                for step, series in enumerate(mean(gap, 0).T, start=1):
                    test = diebold_mariano(series[np.isfinite(series)], -(-step // self.every))
                    winner = first if test.statistic < 0 else second
                    verdict = f"{winner} is more accurate" if test.p_value < 0.05 else "no clear difference"
                    rows.append((first, second, step, loss, test.statistic, test.p_value, verdict))
        return pd.DataFrame(rows, columns=["first", "second", "horizon", "loss", "statistic", "p_value", "verdict"])
