"""What a covariate that is known ahead must offer before a forecast may rest on it."""

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.errors import InputError
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec

_SLACK = 0.5  # of the range that a covariate's mean over a horizon has had; so far outside it the models still hold
_FEWEST_HORIZONS = 3  # of history, before a site has such a range


def require_known_covariates(panel: Panel, spec: Spec) -> None:
    """At every site that still reports, each must reach the end of the horizon, and be like its own past."""
    horizon = spec.steps_ahead
    for name in spec.data.known:
        values = panel.extra(name, len(panel) + horizon)
        flag = len(np.unique(values[np.isfinite(values)])) <= 2
        for row in np.flatnonzero(np.isfinite(panel.values[:, -1])):
            site = panel.sites[row]
            past, coming = np.split(values[row], [len(panel)])
            if np.isnan(coming).any():
                missing = panel.dates(len(panel) + np.array([np.isnan(coming).argmax(), horizon - 1]))
                first, last = map(panel.calendar.label, missing)
                raise InputError(
                    f"{name!r} is known ahead, but site {site!r} has no value for {first}. "
                    f"Add rows up to {last} with {name!r} filled in and the occupancy blank."
                )
            if not flag and np.isfinite(past).sum() >= _FEWEST_HORIZONS * horizon:
                _refuse_the_unseen(name, site, past, coming)


def _refuse_the_unseen(name: str, site: str, past: Float[ndarray, " time"], coming: Float[ndarray, " horizon"]) -> None:
    """The models learn what a covariate has gone with, and not what it causes, so they cannot answer a what-if."""
    means = pd.Series(past).dropna().rolling(len(coming)).mean().dropna()
    low, high = means.min(), means.max()
    slack = _SLACK * (high - low)
    floor = max(low - slack, _SLACK * low) if low > 0 else low - slack
    if not floor <= coming.mean() <= high + slack:
        raise InputError(
            f"At site {site!r}, {name!r} averages {coming.mean():.3g} over the horizon, and has only ever averaged "
            f"{low:.3g} to {high:.3g}. The models have learnt nothing about such values, so their forecast would "
            "mislead. Check those rows."
        )
