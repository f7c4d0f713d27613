"""`bayesbed.compare`: the closed form against NUTS, then both against MC dropout on unseen data."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float
from numpy import ndarray
from scipy.special import logsumexp

from bayesbed.bma.gprior.agreement import verdict
from bayesbed.bma.metamodel.combiner import MetaModel
from bayesbed.bma.metamodel.kept import are_current
from bayesbed.bma.sampling.convergence import SELDOM
from bayesbed.core import progress
from bayesbed.core.keywords import public
from bayesbed.core.state import State
from bayesbed.evaluation import engines
from bayesbed.evaluation.diagnose import diagnose
from bayesbed.evaluation.holdout import Holdout
from bayesbed.evaluation.methods import Methods
from bayesbed.evaluation.verdicts import pit_histogram
from bayesbed.outputs import bayes_plots, plots
from bayesbed.outputs.findings import Findings, saved_in
from bayesbed.runs.run import Run
from bayesbed.scoring.metrics import covered, crps_samples

CLOSED_FORM, NUTS, DROPOUT = "closed form", "NUTS", "MC dropout"
_COVERAGES = (50, 68, 95, 99)
_FAN_SITES = 3
_FAN_ORIGINS = 8

type Draws = Float[ndarray, "row draw"]


@public
def compare(run: Run, out: str | Path | None = None) -> Findings:
    """Compare the closed form, NUTS and MC dropout on a run's test span. With `out`, save the findings there.

    Both engines are fitted without that span.
    The forecasts scored are those from before the final refit, so neither networks nor weights saw them.
    """
    return saved_in(out, partial(_compared, run))


def _compared(run: Run) -> Findings:
    holdout = Holdout.of(run.forecaster, run.spans.test)
    record, known = holdout.forecaster.record, holdout.forecaster.learnt
    meta = MetaModel(run.spec.changed({"average.g": "hyper-g"}) if run.spec.average.g == "eb" else run.spec)
    methods = Methods(holdout, meta, meta.fit_state(record, known, sample=False))
    agreement, trees = engines.agreement(meta, methods.analytic, record, known)
    states = {CLOSED_FORM: methods.analytic, NUTS: _sampled_state(holdout, meta)}
    with progress.step("Forecasting the test span"):
        means, draws = _draws(methods, states)
        densities = _log_densities(methods, states)

    y = holdout.observed
    checked = diagnose(run)
    weights = meta.predict(methods.analytic, record, known - 1, known).weights
    tables = {
        "agreement": agreement,
        "parameters": engines.parameters(states[CLOSED_FORM], pd.Series(weights, record.names), states[NUTS]),
        "doubt": pd.DataFrame([_doubt(name, y, paths) for name, paths in means.items()]),
        "scores": pd.DataFrame([_scores(name, y, paths) for name, paths in draws.items()]),
        "stacking": methods.stacking.reset_index(),
        "checks": checked.tables["checks"],
    }
    inclusion = trees[NUTS]["posterior"]["included"].mean(["chain", "draw"]).to_series()
    figures: dict[str, Any] = {
        "fans": partial(plots.fans, _fans(holdout, means, draws), run.panel.unit),
        "pit": partial(
            plots.pit_histograms, {name: pit_histogram(y, paths, run.spec.seed) for name, paths in draws.items()}
        ),
        "densities": partial(bayes_plots.overlaid_densities, trees, list(inclusion.index[inclusion > SELDOM])),
        "calibration": checked.figures["calibration"],
    }
    words = ["g = 'eb' cannot be sampled, so both engines use hyper-g here."] if run.spec.average.g == "eb" else []
    words += [verdict(agreement), *_words(tables, methods.best_network, len(y)), f"Diagnostics. {checked.verdict[-1]}"]
    titles = {
        "agreement": "Closed form against NUTS, given the noise",
        "parameters": "The closed form's values beside NUTS's posterior",
        "doubt": "Doubt about the mean, without noise",
        "scores": "Scores on the test span, under one noise model",
        "checks": "Diagnostics",
    }
    saved = {
        re.sub(r"\W+", "_", name.lower()): _tree(holdout, means[name], draws[name], densities[name], trees.get(name))
        for name in means
    }
    return Findings(tables, titles, figures, words, run.panel.simulated, saved)


def _sampled_state(holdout: Holdout, meta: MetaModel) -> State:
    """A sampled run has one already."""
    forecaster = holdout.forecaster
    state = forecaster.combiner_state
    if "coef" in state.arrays and are_current(state, forecaster.record, forecaster.learnt):
        return state
    return meta.fit_state(forecaster.record, forecaster.learnt, sample=True)


def _draws(methods: Methods, states: dict[str, State]) -> tuple[dict[str, Draws], dict[str, Draws]]:
    """Each method's draws of the mean, and of the outcome."""
    holdout = methods.holdout
    members = len(holdout.forecaster.record.names)
    means = {name: methods.engine(state, noise=False) for name, state in states.items()}
    outcomes = {name: methods.engine(state) for name, state in states.items()}
    if network := methods.best_network:
        means[DROPOUT] = methods.dropout(network, noise=False)
        outcomes[DROPOUT] = methods.dropout(network)
        outcomes["best single network"] = methods.weighted(methods.only(network))
    outcomes["plain mean"] = methods.weighted(np.full(members, 1 / members))
    outcomes["stacking"] = methods.weighted(methods.stacking.to_numpy())
    outcomes["forecast as issued"] = lambda origin: holdout.issued[origin].distribution
    return {n: holdout.draws(method) for n, method in means.items()}, {
        n: holdout.draws(method) for n, method in outcomes.items()
    }


def _log_densities(methods: Methods, states: dict[str, State]) -> dict[str, Draws]:
    densities = {name: methods.log_density(methods.engine(state, noise=False), state) for name, state in states.items()}
    if network := methods.best_network:
        densities[DROPOUT] = methods.log_density(methods.dropout(network, noise=False), methods.analytic)
    return densities


def _bounds(draws: Draws, coverage: int) -> Float[ndarray, "2 row"]:
    return np.quantile(draws, [0.5 - coverage / 200, 0.5 + coverage / 200], axis=1)


def _doubt(name: str, y: Float[ndarray, " row"], means: Draws) -> dict[str, str | float]:
    error = np.sqrt(np.mean((y - means.mean(1)) ** 2))
    return {
        "method": name,
        "sd_of_mean": means.std(1).mean(),
        "rmse": error,
        "coverage_95": covered(y, *_bounds(means, 95)).mean(),
    }


def _scores(name: str, y: Float[ndarray, " row"], draws: Draws) -> dict[str, str | float]:
    bounds = {coverage: _bounds(draws, coverage) for coverage in _COVERAGES}
    scores = {"method": name, "crps": crps_samples(y, draws).mean()}
    scores |= {f"coverage_{coverage}": covered(y, *ends).mean() for coverage, ends in bounds.items()}
    return scores | {f"width_{coverage}": np.mean(high - low) for coverage, (low, high) in bounds.items()}


def _words(tables: dict[str, pd.DataFrame], network: str | None, values: int) -> list[str]:
    scores = tables["scores"]
    best = scores.loc[scores["crps"].idxmin()]
    doubt = ", ".join(f"{row.method} {row.sd_of_mean:.3g}" for row in tables["doubt"].itertuples())
    coverage = ", ".join(f"{row.method} {row.coverage_95:.0%}" for row in scores.itertuples())
    return [
        f"MC dropout and the best single network are {network!r}."
        if network
        else "The pool has no network to drop out.",
        f"The mean's standard deviation, which is no interval for an outcome: {doubt}.",
        f"With the same noise, on {values:,} unseen values, the 95% intervals held: {coverage}.",
        f"The lowest CRPS is that of {best['method']} ({best['crps']:.3g}). Small gaps between methods mean little.",
    ]


def _fans(holdout: Holdout, means: dict[str, Draws], draws: dict[str, Draws]) -> pd.DataFrame:
    """For the largest sites and the latest origins: each method's median, and its intervals."""
    keys = holdout.keys.assign(observed=holdout.observed)
    largest = keys.groupby("site")["observed"].mean().nlargest(_FAN_SITES).index
    shown = keys["site"].isin(largest) & keys["origin"].isin(keys["origin"].unique()[-_FAN_ORIGINS:])
    tables = []
    for name in means:
        table = keys.assign(method=name, median=np.median(draws[name], axis=1))
        table[["low", "high"]] = _bounds(draws[name], 95).T
        table[["mean_low", "mean_high"]] = _bounds(means[name], 95).T
        tables.append(table[shown])
    return pd.concat(tables)


def _tree(holdout: Holdout, means: Draws, draws: Draws, log_density: Draws, engine: xr.DataTree | None) -> xr.DataTree:
    """Draws of each row's mean and outcome, in beds, and a log likelihood from which ArviZ gets the held-out score.

    ArviZ takes draws to have seen a row, and leaves it out by weighting them. These never saw it, so there is nothing
    to leave out: every draw holds the row's log predictive density, which is the log of the mean over the draws.
    """
    dims = ("chain", "draw", "row")
    labels = {name: ("row", column.to_numpy()) for name, column in holdout.keys.items()}
    coords = {"chain": [0], "draw": np.arange(draws.shape[1]), **labels}
    held_out = logsumexp(log_density, axis=1) - np.log(draws.shape[1])
    untied = held_out + np.linspace(-1e-6, 1e-6, draws.shape[1])[:, None]  # ArviZ can fit no tail to equal values
    groups = {
        "posterior_predictive": xr.Dataset({"y": (dims, draws.T[None]), "mean": (dims, means.T[None])}, coords),
        "log_likelihood": xr.Dataset({"y": (dims, untied[None])}, coords),
        "observed_data": xr.Dataset({"y": ("row", holdout.observed)}, labels),
        "constant_data": holdout.keys.rename_axis("row").to_xarray(),
    }
    groups["posterior"] = groups["posterior_predictive"][["mean"]]
    if engine:  # as one chain of as many draws
        every = engine["posterior"].to_dataset().stack(sample=["chain", "draw"], create_index=False)
        kept = every.isel(sample=slice(draws.shape[1])).drop_vars(["chain", "draw"]).rename(sample="draw")
        groups["posterior"] = kept.transpose("draw", ...).assign_coords(draw=coords["draw"]).expand_dims(chain=[0])
    return xr.DataTree.from_dict(groups)
