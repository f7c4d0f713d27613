"""The meta-model's two engines side by side, on the validation span."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from bayesbed.bma.gprior.agreement import Comparison
from bayesbed.bma.gprior.datatree import independent_tree
from bayesbed.bma.gprior.shares import Shares
from bayesbed.bma.metamodel.combiner import MetaModel
from bayesbed.bma.metamodel.evidence import Evidence
from bayesbed.bma.metamodel.kept import medians
from bayesbed.bma.metamodel.mode import whitened
from bayesbed.bma.metamodel.parameters import NORMAL, PRIORS, SHARED
from bayesbed.bma.record import Record
from bayesbed.core.errors import InputError
from bayesbed.core.state import State


def agreement(meta: MetaModel, state: State, record: Record, known: int) -> tuple[pd.DataFrame, dict[str, xr.DataTree]]:
    """With known normal noise that no sites share, the closed form is exact, so NUTS must match it."""
    from bayesbed.bma.metamodel.pymc_model import build_model
    from bayesbed.bma.metamodel.sampling import sample_posterior

    noise = medians(state) | NORMAL | {"skew": 0.0} | dict.fromkeys(SHARED, 0.0)
    observations = Evidence.of(record, known, meta.prior).observations
    if observations is None or (problem := whitened(observations, noise, record.names, record.shares[None])) is None:
        raise InputError("This run's data never varied enough to learn weights from, so there is nothing to compare.")
    symmetric = replace(observations, design=observations.design._replace(stated_skew=np.zeros(observations.y.shape)))
    exact = Shares.solve(problem, meta.prior, record.families)
    sampled = sample_posterior(build_model(record, symmetric, problem, meta.prior, noise, {}), meta.spec.seed)
    draws = sampled["posterior"].to_dataset()

    comparison = Comparison()
    comparison.add_members(draws, exact.inclusion, exact.mean, exact.sd)
    if "shrinkage" in draws:
        comparison.add("mean of shrinkage", exact.shrinkage, draws["shrinkage"])
    independent = independent_tree(
        exact.sample(draws.sizes["chain"] * draws.sizes["draw"], np.random.default_rng(meta.spec.seed)), record.names
    )
    return comparison.table(), {"closed form": independent, "NUTS": sampled}


def parameters(analytic: State, weights: pd.Series, sampled: State) -> pd.DataFrame:
    """What the closed form gives up: its one value of each parameter, beside NUTS's posterior for the whole model."""
    rows = [(name, analytic.arrays[name][0], sampled.arrays[name]) for name in PRIORS]
    members = zip(weights.index, weights, sampled.arrays["coef"].T, strict=True)
    rows += [(f"coef[{name}]", mean, draws) for name, mean, draws in members]
    summaries = [(name, value, draws.mean(), *np.quantile(draws, [0.05, 0.95])) for name, value, draws in rows]
    return pd.DataFrame(summaries, columns=["quantity", "closed_form", "nuts", "nuts_5", "nuts_95"])
