"""`bayesbed.diagnose`: can the meta-layer of a run be trusted?"""

import warnings
from dataclasses import replace

import arviz_stats as azs
import numpy as np
import pandas as pd
import xarray as xr

from bayesbed.averaging.convergence import Convergence, varying
from bayesbed.averaging.exact import solve
from bayesbed.core.errors import InputError
from bayesbed.core.forecast import LEVELS, level
from bayesbed.pipeline.run import Run
from bayesbed.pipeline.weights import Weights
from bayesbed.report.bayes_plots import diagnostic_figures
from bayesbed.report.findings import Findings

PARAMETERS = ("coef", "sigma", "intercept", "log_g", "shrinkage", "nu")
_OTHER_G = (0.1, 0.3, 1.0, "k2", "n", "eb", "hyper-g", "zellner-siow")


def diagnose(run: Run) -> Findings:
    """ArviZ's diagnostics of the NUTS draws, or of independent draws from the closed form."""
    forecaster = run.forecaster
    problem = run.problem
    tree = run.posterior or solve(problem, forecaster.evidence.prior).to_datatree(run.spec.seed)
    names = [name for name in PARAMETERS if name in tree["posterior"]]
    moving = varying(tree["posterior"].to_dataset()[names])
    summary = azs.summary(moving, round_to="none").rename_axis("quantity").reset_index()
    sampler, sampler_words = _sampler(tree, moving)
    fit, fit_words = _fit(tree)
    sensitivity, g_words = _sensitivity(run)
    checks = pd.DataFrame(sampler + fit, columns=["check", "value", "passed"])
    failed = checks["check"][~checks["passed"]]
    closing = (
        "no check found a problem" if failed.empty else f"look at {', '.join(failed)} before relying on the weights"
    )
    if run.spec.intervals.method == "dropout":
        g_words = "This run issues one network's MC dropout forecast, so the average checked here plays no part in it."
    advice = "LOO flatters time series. Rank models on later, unseen origins, with `bayesbed compare` or `backtest`."
    titles = {"summary": "Posterior", "checks": "Checks", "sensitivity": "The next forecast under other choices of g"}
    shown, members = tree.copy(), [member for member in problem.names if f"coef[{member}]" in moving]
    shown["posterior"] = tree["posterior"].to_dataset().sel(member=members)  # ArviZ cannot draw a constant
    return Findings(
        {"summary": summary, "checks": checks, "sensitivity": sensitivity},
        titles,
        diagnostic_figures(shown, names),
        [sampler_words, *fit_words, g_words, advice, f"Verdict: {closing}."],
        run.panel.simulated,
        {} if run.posterior else {"posterior": tree},
    )


def _sampler(tree: xr.DataTree, moving: xr.Dataset) -> tuple[list[tuple[str, float, bool]], str]:
    if "sample_stats" not in tree.children:
        return [], "The draws come straight from the closed form, so there is no sampler to check."
    found = Convergence.of(moving, tree["sample_stats"].to_dataset())
    energy = float(azs.bfmi(tree)["energy"].min())
    checks = [
        ("R-hat", found.rhat, found.rhat_is_fine),
        ("effective sample size", found.ess, found.ess_is_fine),
        ("divergences", float(found.divergences), found.divergences == 0),
        ("energy (BFMI)", energy, energy > 0.3),
    ]
    return (checks, f"NUTS has not converged: {'; '.join(found.problems)}." if found.problems else "NUTS converged.")


def _fit(tree: xr.DataTree) -> tuple[list[tuple[str, float, bool]], list[str]]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Estimated shape parameter of Pareto")  # reported below
        loo, pit = azs.loo(tree, pointwise=True), azs.loo_pit(tree)["y"].to_numpy()
    influential, inside = float((loo.pareto_k > loo.good_k).mean()), float((np.abs(pit - 0.5) < 0.45).mean())
    checks = [
        ("share of rows with a high Pareto k", influential, influential < 0.05),
        ("LOO-PIT share in the central 90%", inside, abs(inside - 0.9) < 0.09),
    ]
    shape = "about right" if checks[1][2] else "too wide" if inside > 0.9 else "too narrow"
    return checks, [f"Before calibration, the regression's 90% intervals hold {inside:.0%} of left-out rows: {shape}."]


def _sensitivity(run: Run) -> tuple[pd.DataFrame, str]:
    """The closed form under other g, with each forecast's distance from the run's own."""
    forecaster, origin, rows = run.forecaster, len(run.panel) - 1, []

    def quantiles(weights: Weights) -> np.ndarray:
        return forecaster.calibrated(forecaster.combined(weights, origin), origin).quantiles(LEVELS)

    own = quantiles(forecaster.weights(origin))
    width = np.maximum(level(own, 0.9) - level(own, 0.1), 1e-9)
    problem = run.regression(forecaster.known(origin))
    for g in _OTHER_G:
        try:
            posterior = solve(problem, replace(forecaster.evidence.prior, g=g))
        except InputError:  # a perfect fit leaves no finite g to learn
            continue
        moved = np.abs(level(quantiles(Weights.of(posterior, forecaster.evidence)) - own, 0.5))
        shrinkage = np.nansum(posterior.shrinkage * posterior.model_probability)
        rows.append((str(g), shrinkage, np.nanmean(moved), np.nanmax(moved), np.nanmean(moved / width)))
    table = pd.DataFrame(rows, columns=["g", "shrinkage", "mean_shift", "largest_shift", "shift_over_80_width"])
    share = table["shift_over_80_width"].max()
    strength = "hardly depends" if share < 0.1 else "depends"
    return table, f"The forecast {strength} on g: its median typically moves by up to {share:.0%} of the 80% interval."
