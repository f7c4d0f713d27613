"""Permutation importance of covariates, on the spans that the members were not trained on."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy import ndarray

from bayesbed.forecasting.forecaster import Forecaster
from bayesbed.scoring.tables import mean

_SHUFFLES = 5
_MOST_WINDOWS = 2000
_SMALLEST_TURN = 5  # a covariate is rotated by at least this fraction of the history


def covariate_importance(forecaster: Forecaster) -> pd.DataFrame:
    """How far the members' mean absolute error rises when a covariate is cut loose from its dates.

    The covariate is rotated in time, which keeps its own pattern and breaks its tie to occupancy.
    """
    panel = forecaster.panel
    data = forecaster.spec.data
    rng = np.random.default_rng(forecaster.spec.seed)
    origins = np.arange(forecaster.spans.training - 1, forecaster.spans.test - 1)
    origins = origins[-max(_MOST_WINDOWS // len(panel.sites), 2 * forecaster.spec.steps_ahead) :]

    def error(extras: dict[str, ndarray]) -> float:
        changed = replace(forecaster, panel=replace(panel, extras=panel.extras | extras))
        record = changed.record_at(forecaster.pool.averaged, origins)
        return float(mean(np.abs(record.outcome - record.frame.occupancy(record.X.mean(-1)))))

    intact = error({})
    rows = []
    for name in data.observed + data.known:
        least = len(panel) // _SMALLEST_TURN
        shifts = rng.integers(least, len(panel) - least, _SHUFFLES)
        rises = [error({name: np.roll(panel.extras[name], shift, axis=1)}) - intact for shift in shifts]
        rows.append((name, "known" if name in data.known else "observed", intact, np.mean(rises), np.std(rises)))
    table = pd.DataFrame(rows, columns=["covariate", "kind", "mae", "mae_rise", "mae_rise_sd"])
    return table.sort_values("mae_rise", ascending=False, ignore_index=True)
