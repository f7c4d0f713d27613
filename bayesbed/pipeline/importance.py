"""Permutation importance of covariates, on the spans that the networks were not trained on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesbed.features.examples import Spans
from bayesbed.features.history import History, future
from bayesbed.features.windows import anchored_frame
from bayesbed.pipeline.pool import Pool
from bayesbed.scoring.tables import mean

_SHUFFLES = 5
_MOST_WINDOWS = 2000


def covariate_importance(pool: Pool, history: History, spans: Spans) -> pd.DataFrame:
    """How far the members' mean absolute error rises when a covariate is cut loose from its dates.

    The covariate is rotated in time, which keeps its own pattern and breaks its tie to occupancy.
    """
    spec, panel, rng = pool.spec, history.panel, np.random.default_rng(pool.spec.seed)
    origins = np.arange(spans.training - 1, spans.test - 1)
    origins = origins[:: len(origins) * len(panel.sites) // _MOST_WINDOWS + 1]
    sites, averaged = np.arange(len(panel.sites))[:, None], np.isin(pool.names, pool.averaged)
    frame = anchored_frame(history, sites, origins, spec.steps_ahead)
    truth = future(history.observed, sites, origins, spec.steps_ahead)

    def error(extras: dict[str, np.ndarray]) -> float:
        changed = History(replace(panel, extras=panel.extras | extras), history.screen)
        forecast = frame.occupancy(mean(pool.predict(changed, origins).change[..., averaged], -1))
        return float(mean(np.abs(truth - forecast)))

    intact, rows = error({}), []
    for name in spec.data.observed + spec.data.known:
        shifts = rng.integers(len(panel) // 5, 4 * len(panel) // 5, _SHUFFLES)
        rises = [error({name: np.roll(panel.extras[name], shift, axis=1)}) - intact for shift in shifts]
        rows.append((name, "known" if name in spec.data.known else "observed", intact, np.mean(rises), np.std(rises)))
    table = pd.DataFrame(rows, columns=["covariate", "kind", "mae", "mae_rise", "mae_rise_sd"])
    return table.sort_values("mae_rise", ascending=False, ignore_index=True)
