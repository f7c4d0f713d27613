"""`bayesbed.compare`: the closed form against NUTS, then both against MC dropout on unseen data."""

import re
from functools import partial

import numpy as np
import pandas as pd

from bayesbed.averaging.agreement import agreement, verdict
from bayesbed.averaging.exact import solve
from bayesbed.averaging.sampled import sample
from bayesbed.checks.diagnose import PARAMETERS
from bayesbed.checks.holdout import Holdout, Prediction
from bayesbed.pipeline.run import Run
from bayesbed.report import bayes_plots, plots
from bayesbed.report.findings import Findings
from bayesbed.scoring.metrics import covered, crps_samples

_COVERAGES = (50, 68, 95, 99)


def compare(run: Run) -> Findings:
    """Both engines are fitted to the validation span, and every method is scored on the test span.

    The forecasts scored are those from before the final refit, so neither networks nor weights saw them.
    """
    spec, evidence, notes = run.spec, run.forecaster.evidence, []
    problem, prior = run.regression(run.position(run.spans.validation)), evidence.prior
    if prior.g == "eb":
        prior = type(prior)("hyper-g", prior.space, prior.model_prior)
        notes.append("g = 'eb' cannot be sampled, so both engines use hyper-g here.")
    exact, sampled = solve(problem, prior), sample(problem, prior, seed=spec.seed)
    table = agreement(exact, sampled.draws)
    holdout = Holdout(run)
    predictions = {"closed form": holdout.engine(exact), "NUTS": holdout.engine(sampled)}
    if spec.average.noise != "normal":
        predictions["NUTS, Student-t"] = holdout.engine(
            sample(problem, prior, seed=spec.seed, noise=spec.average.noise)
        )
    predictions |= holdout.dropout() | holdout.simpler()
    dropout = predictions["MC dropout" if spec.intervals.noise else "MC dropout, no noise"]
    predictions["forecast as issued"] = dropout if spec.intervals.method == "dropout" else holdout.issued()

    rng, y = np.random.default_rng(spec.seed), holdout.observed
    scores = pd.DataFrame([{"method": name, **_scores(y, own)} for name, own in predictions.items()])
    pits = {name: _pit(y, own.draws, rng) for name, own in predictions.items()}
    engines = {"closed form": exact.to_datatree(spec.seed), "NUTS": sampled.to_datatree(spec.seed)}
    trees = {
        re.sub(r"\W+", "_", name.lower()): holdout.datatree(own, engines.get(name))
        for name, own in predictions.items()
        if name.startswith(("closed form", "NUTS", "MC dropout"))
    }
    shown = [name for name in PARAMETERS if name in sampled.draws]
    moving = [name for name, inclusion in zip(exact.names, exact.inclusion, strict=True) if inclusion > 0.01]
    figures = {"pit": partial(plots.pit_histograms, pits)}
    figures["densities"] = partial(bayes_plots.overlaid_densities, engines, shown, moving)
    best = scores.loc[scores["crps"].idxmin()]
    coverage = ", ".join(f"{row.method} {row.coverage_95:.0%}" for row in scores.itertuples())
    words = [
        *notes,
        verdict(table),
        f"On {len(y):,} unseen values, the 95% intervals held: {coverage}.",
        f"MC dropout and the best single network are {holdout.best_network!r}.",
        f"The lowest CRPS is that of {best['method']} ({best['crps']:.3g}).",
        "Neighbouring values overlap, so small gaps between methods mean little.",
    ]
    titles = {"agreement": "Closed form against NUTS", "scores": "Scores on the test span"}
    tables = {"agreement": table, "scores": scores, "stacking": holdout.stacking.reset_index()}
    return Findings(tables, titles, dict(figures), words, run.panel.simulated, trees)


def _scores(y: np.ndarray, prediction: Prediction) -> dict[str, float]:
    bounds = {c: np.quantile(prediction.draws, [0.5 - c / 200, 0.5 + c / 200], axis=0) for c in _COVERAGES}
    scores = {f"coverage_{c}": covered(y, *bound).mean() for c, bound in bounds.items()}
    scores |= {f"width_{c}": np.mean(bound[1] - bound[0]) for c, bound in bounds.items()}
    return scores | {"crps": crps_samples(y, prediction.draws.T).mean(), "log_score": -prediction.log_density.mean()}


def _pit(y: np.ndarray, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Randomised over ties, so that counts and zeros come out uniform too."""
    return (draws < y).mean(0) + rng.random(len(y)) * (draws == y).mean(0)
