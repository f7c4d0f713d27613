"""The model of the beds in PyMC, for sampling and extending. `closed_form.py` has its priors.

Each period's log density is multiplied by its weight, which falls with its age. Whether a site has a ceiling is a
separate, discrete chain, which `ceiling.py` sums out exactly.
"""

from collections.abc import Sequence

import numpy as np
import pymc as pm

from bayesbed.core.beds import HABITS, NOISE_DF, SITUATIONS
from bayesbed.core.errors import InputError
from bayesbed.forecasting.beds import closed_form
from bayesbed.forecasting.beds.record import BedRecord

_NEVER = 1e-4  # a Beta prior's mean cannot be 0 or 1


def build_beds_model(record: BedRecord, sites: Sequence[str]) -> pm.Model:
    site, time = np.nonzero(record.moved & (record.weight > 0))
    if not len(site):
        raise InputError("No site's beds have moved, so there is nothing to learn: they stay as they are.")
    moves, periods = closed_form.move_counts(record)
    centre = closed_form.prior_move_chances(record).clip(_NEVER, 1 - _NEVER)
    prior_noise = closed_form.fit_moves(record).prior_noise
    with pm.Model(coords={"site": list(sites), "situation": SITUATIONS, "habit": HABITS}) as model:
        worth = closed_form.SITUATION_WORTH
        pm.Beta(
            "move_chance", worth * centre + moves, worth * (1 - centre) + periods - moves, dims=("site", "situation")
        )

        pooled = pm.Normal("pooled_weights", closed_form.PRIOR_WEIGHTS, closed_form.POOLED_WEIGHT_SD, dims="habit")
        weights = pm.Normal("weights", pooled, closed_form.WEIGHT_SD, dims=("site", "habit"))
        half_worth = closed_form.NOISE_WORTH / 2
        variance = pm.InverseGamma("noise_variance", half_worth, half_worth * prior_noise**2, dims="site")
        noise = pm.Deterministic("noise", variance**0.5, dims="site")
        move = pm.StudentT.dist(NOISE_DF, mu=(weights[site] * record.pulls[site, time]).sum(-1), sigma=noise[site])
        pm.Potential("moves", (record.weight[site, time] * pm.logp(move, record.change[site, time])).sum())
    return model
