"""Scoring the forecast, its members and their plain mean over a range of origins."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bayesbed.averaging.calibration import Distribution
from bayesbed.core import progress
from bayesbed.core.panel import Panel
from bayesbed.features.history import future
from bayesbed.members.naive import last_value_quantiles
from bayesbed.pipeline.forecaster import Forecaster
from bayesbed.pipeline.weights import Weights
from bayesbed.scoring.tables import REFERENCE, SCORED_LEVELS, Scorecard, cell_scores, mean

FORECAST = "forecast"
PLAIN_MEAN = "plain mean"


def rivals(forecaster: Forecaster) -> dict[str, Forecaster]:
    """An average over the winners of each search method but the last."""
    rivals = {}
    for method in forecaster.pool.spec.search.methods[:-1]:
        if names := tuple(name for name in forecaster.pool.names if name.endswith(f" ({method})")):
            evidence = replace(forecaster.evidence, names=names)
            weights = Weights.exact(evidence, forecaster.learnt)
            rivals[f"{FORECAST} ({method})"] = replace(forecaster, evidence=evidence, fitted=weights, exact=weights)
    return rivals


class _Contest:
    """Every model that a forecaster can put forward. Members share the forecast's calibration stage."""

    def __init__(self, forecaster: Forecaster) -> None:
        self.forecaster, self.rivals = forecaster, rivals(forecaster)
        self.points = {name: forecaster.evidence.member(name) for name in forecaster.pool.names if name != REFERENCE}
        self.points[PLAIN_MEAN] = forecaster.evidence.X.mean(-1)

    def at(self, origin: int) -> Iterator[tuple[str, Distribution]]:
        forecaster, pool = self.forecaster, self.forecaster.pool
        intervals = pool.spec.intervals
        if intervals.method == "dropout":
            networks: list[str] = [kind for kind in pool.spec.networks.kinds if kind in pool.names]
            for name in networks:
                band, absent = forecaster.dropout(name, origin)
                if name == pool.averaged[0]:
                    yield FORECAST, band.distribution(intervals.noise | absent)
                yield f"{name}, dropout only", band.distribution(absent)
                yield f"{name}, dropout and noise", band.distribution(True)
        else:
            for name, own in {FORECAST: forecaster, **self.rivals}.items():
                weights = own.weights(origin)
                yield name, own.distribution(origin, weights)
                if intervals.method == "posterior":
                    yield f"{name}, interval for the mean", own.posterior(weights, origin, for_mean=True)
        for name, points in self.points.items():
            yield name, forecaster.calibrated(points[:, forecaster.recent(origin)], origin)


def score(stretches: Sequence[tuple[Forecaster, np.ndarray]], panel: Panel, trained_on: int, every: int) -> Scorecard:
    """Score forecasters, each over its own origins, against the values of `panel` as they were reported."""
    origins = np.concatenate([own for _, own in stretches])
    horizon, sites = stretches[0][0].evidence.horizon, len(panel.sites)
    truth = future(panel.values, np.arange(sites)[:, None], origins, horizon)
    cells: dict[str, dict[str, np.ndarray]] = defaultdict(lambda: defaultdict(lambda: np.full(truth.shape, np.nan)))
    with progress.step(f"Scoring {len(origins)} origins", len(origins)) as advance:
        for forecaster, own in stretches:
            contest, history = _Contest(forecaster), forecaster.evidence.history
            rows = panel.rows(history.panel.sites)
            for origin in own:
                place, local = np.searchsorted(origins, origin), origin + panel.start - history.panel.start
                quantiles = {name: found.quantiles(SCORED_LEVELS) for name, found in contest.at(local)}
                quantiles[REFERENCE] = last_value_quantiles(
                    history.panel.values[:, : local + 1], horizon, SCORED_LEVELS
                )
                for name, values in quantiles.items():
                    for metric, result in cell_scores(truth[rows, place], values).items():
                        cells[name][metric][rows, place] = result
                advance(1)
    naive_error = mean(np.abs(np.diff(panel.values[:, :trained_on], axis=1)), 1)
    return Scorecard(panel.sites, origins, truth, {name: dict(own) for name, own in cells.items()}, naive_error, every)
