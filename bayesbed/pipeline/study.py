"""The weekly study's tables and figures, for any specification with `study = true`."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesbed.checks.describe import describe_panel
from bayesbed.features.examples import Spans
from bayesbed.features.history import future
from bayesbed.pipeline.evaluate import FORECAST, rivals
from bayesbed.pipeline.forecaster import Forecaster
from bayesbed.pipeline.record import Record
from bayesbed.pipeline.run import Run
from bayesbed.pipeline.weights import Weights
from bayesbed.report import plots
from bayesbed.report.findings import Findings
from bayesbed.scoring.tables import REFERENCE, Scorecard, point_scores
from bayesbed.search.trials import Setting

_G_CHOICES = (1.0, "n", "k2", "bric")
_BANDS = (68, 95, 99)
_METRICS = ["rmse", "mae", "mape"]
_OWN = ("settings", "errors", "gain", "search_weights", "g_choices", "dm", "timing", "one_step")


def study_tables(
    forecaster: Forecaster, spans: Spans, card: Scorecard, trials: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """`forecaster` has seen neither the test span nor any refit."""
    pool, history = forecaster.pool, forecaster.evidence.history
    first = min(int(pool.spec.windows.lookback), spans.training - 1) - 1
    record = Record.of(pool, history, first, spans.test - 1)
    averages = {FORECAST: forecaster, **rivals(forecaster)}
    evidence = replace(forecaster.evidence, record=record)
    truth = future(
        history.panel.values, np.arange(len(history.panel.sites))[:, None], evidence.origins, evidence.horizon
    )
    points = {name: evidence.member(name) for name in pool.names}
    points |= {name: replace(evidence, names=own.evidence.names).X @ own.fitted.mean for name, own in averages.items()}
    points = {name: evidence.frame.occupancy(values) for name, values in points.items()}
    points[REFERENCE] = history.last[:, evidence.origins, None] + 0 * evidence.targets
    bounds = {
        "training": (0, spans.training),
        "validation": (spans.training, spans.validation),
        "test": (spans.validation, spans.test),
    }
    inside = {name: (evidence.origins[:, None] >= a - 1) & (evidence.targets < b) for name, (a, b) in bounds.items()}

    def errors(values: np.ndarray, span: str) -> dict[str, np.ndarray]:
        return point_scores(truth, np.where(inside[span], truth - values, np.nan))

    tables = {
        "errors": pd.DataFrame([{"span": s, "model": m, **errors(v, s)} for s in bounds for m, v in points.items()])
    }
    choices = []
    for g in _G_CHOICES:
        weights = Weights.exact(
            replace(forecaster.evidence, average=evidence.average.model_copy(update={"g": g})), spans.validation
        ).mean
        scores = errors(evidence.frame.occupancy(evidence.X @ weights), "test")
        choices.append(
            {"g": g, **{name: scores[name] for name in _METRICS}, **dict(zip(evidence.names, weights, strict=True))}
        )
    weights_by_search = [
        pd.DataFrame({"model": name, "member": own.evidence.names, "weight": own.fitted.mean})
        for name, own in averages.items()
    ]
    span = np.select([mask[:, 0] for mask in inside.values()], list(inside), "")
    one_step = {"date": history.panel.dates(evidence.targets[:, 0]), "span": span, "observed": truth[0, :, 0]}
    tables |= {
        "gain": _gain(tables["errors"], pool.spec.search.methods),
        "g_choices": pd.DataFrame(choices),
        "search_weights": pd.concat(weights_by_search, ignore_index=True),
        "dm": card.tests().query("loss == 'squared error'"),
        "one_step": pd.DataFrame(one_step | {name: values[0, :, 0] for name, values in points.items()}),
    }
    tested = {name: values[0, :, 0] for name, values in card.cells[FORECAST].items()}
    band = {
        "date": history.panel.dates(card.origins + 1),
        "observed": card.truth[0, :, 0],
        "forecast": tested["median"],
    }
    tables["band"] = pd.DataFrame(
        band | {f"{end}_{c}": tested[f"{end}_{c}"] for c in _BANDS for end in ("low", "high")}
    )
    return tables | (_search_tables(forecaster, trials) if len(trials) else {})


def _gain(errors: pd.DataFrame, methods: tuple[str, ...]) -> pd.DataFrame:
    """The percentage by which the last search method's errors lie below each earlier one's."""
    table, rows = errors.set_index(["span", "model"])[_METRICS], []
    for method in methods[:-1]:
        for span, model in table.index:
            if (earlier := (span, f"{model} ({method})")) in table.index:
                rows.append((span, model, method, *(100 * (1 - table.loc[span, model] / table.loc[earlier]))))
    return pd.DataFrame(rows, columns=["span", "model", "over", *(f"{name}_gain_percent" for name in _METRICS)])


def _search_tables(forecaster: Forecaster, trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
    keys = ["group", "method", *Setting._fields]
    settings = trials[trials["chosen"]].groupby(keys, as_index=False)[["validation_loss", "best_epoch"]].mean()
    timing = trials.groupby(["method", "kind"], as_index=False).agg(
        trials=("seed", "size"), training_seconds=("seconds", "sum")
    )
    pool, history, seconds = forecaster.pool, forecaster.evidence.history, {}
    for kind in pool.spec.networks.kinds:
        groups = [
            replace(g, networks={k: n for k, n in g.networks.items() if k == kind}, ridge=None) for g in pool.groups
        ]
        began = time.perf_counter()
        replace(pool, groups=tuple(groups), members={}).predict(history, np.array([len(history.panel) - 1]))
        seconds[kind] = time.perf_counter() - began
    return {"settings": settings, "timing": timing.assign(inference_seconds=timing["kind"].map(seconds))}


def write_study(run: Run, folder: Path) -> None:
    """The figures show the first site. Their tables are among the run's own."""
    describe_panel(run.panel).save(folder / "data")
    tables, site = run.tables, run.panel.sites[0]
    series = tables["one_step"].set_index(pd.DatetimeIndex(tables["one_step"]["date"]))
    drawn = ["observed", *(name for name in run.pool.names if "(" not in name), FORECAST]
    spans = {f"{site}: {name}, one step ahead": own[drawn] for name, own in series.groupby("span", sort=False)}
    errors = tables["errors"].query("span == 'test'").set_index("model")
    weights = {str(name): own.set_index("member")["weight"] for name, own in tables["search_weights"].groupby("model")}
    tests = tables["dm"].query("horizon == 1").pivot(index="first", columns="second", values="statistic")
    tests = tests.combine_first(-tests.T).reindex(index=errors.index, columns=errors.index)
    figures: dict[str, Any] = {
        "fits": partial(plots.lines, spans, run.panel.unit),
        "weights": partial(plots.bars, weights),
        "errors": partial(plots.bars, {f"test {name.upper()}": errors[name] for name in _METRICS}),
        "dm": partial(plots.matrix, tests, "Diebold-Mariano: below zero, the row is more accurate"),
    }
    band = tables["band"].set_index(pd.DatetimeIndex(tables["band"]["date"]))
    shaded = {f"{c}% for an observation": (f"low_{c}", f"high_{c}") for c in _BANDS}
    figures["interval"] = partial(plots.band, band, f"{site}: test span, one step ahead", shaded)
    own = {name: tables[name] for name in (*_OWN, "scores", "transforms") if name in tables}
    words = ["scores.csv has the intervals' widths and coverage; dm.csv names the more accurate model of each pair."]
    Findings(own, {}, figures, words, run.panel.simulated).save(folder)
