"""`bayesbed.diagnose`: can the meta-layer of a run be trusted?"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import arviz_stats as azs
import numpy as np
import pandas as pd
import xarray as xr

from bayesbed.bma.sampling.convergence import Convergence, quantities, varying, watched
from bayesbed.core.distribution import LEVELS, level
from bayesbed.core.errors import InputError
from bayesbed.core.keywords import public
from bayesbed.evaluation.holdout import Holdout
from bayesbed.evaluation.verdicts import (
    Check,
    calibration,
    calibration_checks,
    member_checks,
    pit_histogram,
    prior_checks,
)
from bayesbed.forecasting.forecaster import Forecaster
from bayesbed.outputs import plots
from bayesbed.outputs.bayes_plots import diagnostic_figures
from bayesbed.outputs.findings import Findings, saved_in
from bayesbed.runs.run import Run

_OTHER_G = (0.1, 0.3, 1.0, "k2", "n", "eb", "hyper-g", "zellner-siow")
_LOWEST_BFMI = 0.3
_TELLING = 0.85  # a test of the 95% intervals that would pass less than this says little
_SLIGHT = 0.1  # of the 80% interval's width
_TITLES = {
    "summary": "Posterior",
    "checks": "Checks",
    "calibration": "Intervals on later, unseen origins",
    "correlations": "Correlation of the members' errors",
    "sensitivity": "The next forecast under other choices of g",
}


@public
def diagnose(run: Run, out: str | Path | None = None) -> Findings:
    """Check a run's sampler, members, priors and intervals. With `out`, save the findings there."""
    return saved_in(out, partial(_diagnosed, run))


def _diagnosed(run: Run) -> Findings:
    forecaster = replace(run.forecaster, latest_only=False)
    fitted = (forecaster.combiner_state, forecaster.record, forecaster.learnt)
    latest = (forecaster.combiner_state, forecaster.record, forecaster.known(len(run.panel) - 1))
    holdout = Holdout.of(forecaster, len(run.panel))
    draws = holdout.draws(lambda origin: holdout.issued[origin].distribution)
    tables = {"calibration": calibration(holdout.observed, draws, run.spec.seed)}
    figures: dict[str, Any] = {"calibration": partial(plots.coverage, tables["calibration"])}
    figures["pit"] = partial(plots.pit_histograms, {"forecast": pit_histogram(holdout.observed, draws, run.spec.seed)})
    checks = member_checks(forecaster.held_out_record)
    checks += [
        Check(notice.kind, np.nan, False, notice.text.rstrip("."))
        for notice in forecaster.predict(len(run.panel) - 1).notices
    ]
    checks += calibration_checks(tables["calibration"])
    checks += prior_checks(forecaster.combiner.prior_conflicts(*fitted))
    words = [f"The intervals were judged on {len(draws):,} later values, from {len(holdout.origins)} unseen origin(s)."]
    if (floor := tables["calibration"].set_index("interval")["covered_at_least"][95]) < _TELLING:
        words.append(f"That is few: by chance alone the 95% intervals might hold as little as {floor:.0%} of them.")

    outdated = forecaster.posterior_notices() if run.draws is not None else ()
    words += [notice.text for notice in outdated]
    tree = run.posterior or forecaster.combiner.posterior(*latest)
    if tree is None:
        words.append("This run has learnt no weights, so there is no posterior to show.")
    else:
        posterior = tree["posterior"].to_dataset()
        names = quantities(posterior)
        tables["summary"] = (
            azs.summary(varying(posterior[names]), round_to="none").rename_axis("quantity").reset_index()
        )
        figures |= diagnostic_figures(tree, names)
        tables["sensitivity"], sensitivity = _sensitivity(forecaster)
        sampler, convergence = _sampler(tree)
        checks += sampler
        words += [convergence, sensitivity]
    if "correlations" in run.tables:
        tables["correlations"] = run.tables["correlations"]

    tables["checks"] = pd.DataFrame(checks, columns=Check._fields).drop(columns="finding")
    failed = "; ".join(check.finding for check in checks if not check.passed)
    words.append(f"Verdict: {failed or 'no check found a problem'}.")
    titles = {name: title for name, title in _TITLES.items() if name in tables}
    trees = {"posterior": tree} if tree and not run.posterior else {}
    return Findings(tables, titles, figures, words, run.panel.simulated, trees)


def _sampler(tree: xr.DataTree) -> tuple[list[Check], str]:
    if "sample_stats" not in tree.children:
        return [], "The draws come straight from the closed form, so there is no sampler to check."
    found = Convergence.of(watched(tree["posterior"].to_dataset()), tree["sample_stats"].to_dataset())
    energy = float(azs.bfmi(tree)["energy"].min())
    checks = [
        Check("R-hat", found.rhat, found.rhat_is_fine, "the chains disagree"),
        Check("effective sample size", found.ess, found.ess_is_fine, "the draws are too few"),
        Check("divergences", float(found.divergences), found.divergences == 0, "NUTS diverged"),
        Check("energy (BFMI)", energy, energy > _LOWEST_BFMI, "NUTS explored the tails poorly"),
    ]
    return checks, f"NUTS has not converged: {'; '.join(found.problems)}." if found.problems else "NUTS converged."


def _sensitivity(forecaster: Forecaster) -> tuple[pd.DataFrame, str]:
    """The closed form under other g, with each forecast's distance from the issued one."""
    origin = len(forecaster.panel) - 1
    issued = forecaster.predict(origin).distribution
    quantiles = issued.quantiles(LEVELS)
    width = np.maximum(level(quantiles, 0.9) - level(quantiles, 0.1), 1e-9)
    rows = []
    for g in _OTHER_G:
        spec = forecaster.spec.changed({"average": {"g": g, "meta": "analytic", "noise": "normal"}})
        combiner = replace(forecaster, spec=spec).combiner
        try:
            state = combiner.fit_state(forecaster.record, forecaster.learnt, sample=False)
            other = combiner.predict(state, forecaster.record, origin, forecaster.known(origin)).distribution
        except InputError:  # a perfect fit leaves no finite g to learn
            continue
        moved = np.abs(other.transform.inverse(other.location) - issued.transform.inverse(issued.location))
        rows.append((str(g), np.nanmean(moved), np.nanmax(moved), np.nanmean(moved / width)))
    table = pd.DataFrame(rows, columns=["g", "mean_shift", "largest_shift", "shift_over_80_width"])
    share = table["shift_over_80_width"].max()
    strength = "hardly depends" if share < _SLIGHT else "depends"
    return table, f"The forecast {strength} on g: its median typically moves by up to {share:.0%} of the 80% interval."
