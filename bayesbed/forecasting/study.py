"""The weekly study's tables, for any specification with `study = true`."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from numpy import ndarray

from bayesbed.bma.record import Record
from bayesbed.core.state import State
from bayesbed.forecasting.forecaster import Forecaster
from bayesbed.forecasting.scorecard import averages_by_method
from bayesbed.members.neural.search.trials import Setting
from bayesbed.scoring.tables import FORECAST, REFERENCE, Scorecard, point_scores

BANDS = (68, 95, 99)
METRICS = ["rmse", "mae", "mape"]
_G_CHOICES = (1.0, "n", "k2", "bric")

type Points = Float[ndarray, "site origin horizon"]


def study_tables(forecaster: Forecaster, card: Scorecard, trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """`forecaster` has seen neither the test span nor any refit."""
    study = _Study(forecaster)
    averages = {FORECAST: (forecaster.record, forecaster.combiner_state), **averages_by_method(forecaster)}
    weights, points = {}, study.members()
    for name, (record, state) in averages.items():
        weights[name], points[name] = study.average(forecaster, record, state)
    points[REFERENCE] = study.whole.frame.occupancy(np.zeros(study.whole.y.shape))
    errors = pd.DataFrame(
        [
            {"span": span, "model": name, **study.errors(values, span)}
            for span in study.inside
            for name, values in points.items()
        ]
    )
    tables = {
        "errors": errors,
        "gain": _gain(errors, forecaster.spec.search.methods),
        "g_choices": study.g_choices(),
        "search_weights": pd.concat(weights, names=["model", "member"]).rename("weight").reset_index(),
        "dm": card.tests().query("loss == 'squared error'"),
        "one_step": study.one_step(points),
        "band": _band(forecaster, card),
    }
    return tables | (_search_tables(forecaster, trials) if len(trials) else {})


class _Study:
    """The members' forecasts over all three spans, the training span included."""

    def __init__(self, forecaster: Forecaster) -> None:
        self._forecaster = forecaster
        spans = forecaster.spans
        first = min(int(forecaster.spec.windows.lookback), spans.training - 1) - 1
        self.whole = forecaster.record_at(list(forecaster.pool.members), np.arange(first, spans.test - 1))
        self.inside = {
            "training": self._within(0, spans.training),
            "validation": self._within(spans.training, spans.validation),
            "test": self._within(spans.validation, spans.test),
        }

    def _within(self, begin: int, end: int) -> Bool[ndarray, "origin horizon"]:
        return (self.whole.origins[:, None] >= begin - 1) & (self.whole.targets < end)

    def members(self) -> dict[str, Points]:
        return {name: self.whole.frame.occupancy(self.whole.X[..., i]) for i, name in enumerate(self.whole.names)}

    def average(self, forecaster: Forecaster, record: Record, state: State) -> tuple[pd.Series, Points]:
        """The weights that a combiner learnt on the validation span, and its forecasts under them."""
        prediction = forecaster.combiner.predict(state, record, forecaster.learnt - 1, forecaster.learnt)
        transform = prediction.distribution.transform
        X = np.moveaxis(self.whole.only(record.names).X, -1, 0)
        levels = transform.forward(self.whole.frame.occupancy(X))
        return pd.Series(prediction.weights, record.names), transform.inverse(
            np.tensordot(prediction.weights, levels, 1)
        )

    def errors(self, points: Points, span: str) -> dict[str, ndarray]:
        truth = self.whole.outcome
        return point_scores(truth, np.where(self.inside[span], truth - points, np.nan))

    def g_choices(self) -> pd.DataFrame:
        record = self._forecaster.record
        rows = []
        for g in _G_CHOICES:
            other = replace(self._forecaster, spec=self._forecaster.spec.changed({"average.g": g}))
            weights, points = self.average(other, record, other.combiner.fit_state(record, other.learnt, sample=False))
            scores = self.errors(points, "test")
            rows.append({"g": g, **{name: scores[name] for name in METRICS}, **weights})
        return pd.DataFrame(rows)

    def one_step(self, points: dict[str, Points]) -> pd.DataFrame:
        """Of the first site."""
        keys = {
            "date": self._forecaster.panel.dates(self.whole.targets[:, 0]),
            "span": np.select([inside[:, 0] for inside in self.inside.values()], list(self.inside), ""),
            "observed": self.whole.outcome[0, :, 0],
        }
        return pd.DataFrame(keys | {name: values[0, :, 0] for name, values in points.items()})


def _band(forecaster: Forecaster, card: Scorecard) -> pd.DataFrame:
    """The first site's one-step intervals over the test span."""
    tested = {name: values[0, :, 0] for name, values in card.cells[FORECAST].items()}
    keys = {"date": forecaster.panel.dates(card.origins + 1), "observed": card.truth[0, :, 0]}
    ends = [f"{end}_{coverage}" for coverage in BANDS for end in ("low", "high")]
    return pd.DataFrame(keys | {"forecast": tested["median"]} | {name: tested[name] for name in ends})


def _gain(errors: pd.DataFrame, methods: tuple[str, ...]) -> pd.DataFrame:
    """The percentage by which the last search method's errors lie below each earlier one's."""
    table = errors.set_index(["span", "model"])[METRICS]
    rows = []
    for method in methods[:-1]:
        for span, model in table.index:
            if (earlier := (span, f"{model} ({method})")) in table.index:
                rows.append((span, model, method, *(100 * (1 - table.loc[span, model] / table.loc[earlier]))))
    return pd.DataFrame(rows, columns=["span", "model", "over", *(f"{name}_gain_percent" for name in METRICS)])


def _search_tables(forecaster: Forecaster, trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
    keys = ["group", "method", *Setting._fields]
    settings = trials[trials["chosen"]].groupby(keys, as_index=False)[["validation_loss", "best_epoch"]].mean()
    timing = trials.groupby(["method", "kind"], as_index=False).agg(
        trials=("seed", "size"), training_seconds=("seconds", "sum")
    )
    seconds = {}
    for kind in set(timing["kind"]) & set(forecaster.pool.members):
        began = time.perf_counter()
        forecaster.record_at([kind], np.array([len(forecaster.panel) - 1]))
        seconds[kind] = time.perf_counter() - began
    return {"settings": settings, "timing": timing.assign(inference_seconds=timing["kind"].map(seconds))}
