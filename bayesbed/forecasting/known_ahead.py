"""The part of a known covariate's effect that the average misses, such as that of booked beds. It needs no training.

    error of the average, in patients = Σ covariates: a · x[target] + b[horizon] · x[origin] + noise

x is measured from its site's mean. The second term takes back what the latest count already holds. The coefficients
are pooled over the sites, and each effect is shrunk by its own uncertainty, so one that is not there stays out.
"""

import numpy as np
from jaxtyping import Float
from numpy import ndarray

from bayesbed.forecasting.forecaster import Forecaster
from bayesbed.scoring.tables import mean

_ORIGINS = 120  # the latest ones are learnt from
_FADES = np.array([0.95, 0.6])  # b[horizon] is a mix of these powers
_DOUBT = 4  # an effect is kept in the share 1 − _DOUBT / t²


def missed_effect(forecaster: Forecaster, origin: int) -> Float[ndarray, "site horizon"]:
    """To add to the forecast from an origin, by the errors that were known then."""
    record, panel = forecaster.record, forecaster.panel
    effect = np.zeros((len(panel.sites), record.horizon))
    if not forecaster.spec.data.known or forecaster.spec.combiner != "meta-model":
        return effect
    last = origin - record.first
    places = slice(max(last - _ORIGINS, 0), last + 1)
    expected = record.frame.occupancy(record.X @ forecaster.predict(origin).weights)
    errors = np.where(record.targets <= origin, record.outcome - expected, np.nan)[:, places]
    spread = np.sqrt(mean(errors**2, (1, 2)))[:, None, None] + 1e-9
    for name in forecaster.spec.data.known:
        values = panel.extra(name, len(panel) + record.horizon)
        values = np.nan_to_num(values - mean(values[:, : origin + 1], 1)[:, None])
        at_origin = values[:, record.origins[places], None, None] * _FADES ** np.arange(1, record.horizon + 1)[:, None]
        terms = np.concatenate([values[:, record.targets[places], None], at_origin], axis=-1)
        seen = np.isfinite(errors / spread)
        fitted = terms @ _shrunk_fit((terms / spread[..., None])[seen], (errors / spread)[seen], record.horizon)
        effect += fitted[:, -1]
        errors = errors - fitted
    return effect


def _shrunk_fit(terms: Float[ndarray, "row term"], errors: Float[ndarray, " row"], horizon: int) -> ndarray:
    """Each outcome stands in a row for every horizon, so there are that many times fewer than there seem to be."""
    coefficients = np.linalg.lstsq(terms, errors)[0]
    explained = ((terms @ coefficients) ** 2).sum()
    unexplained = max((errors**2).sum() - explained, 1e-9) / max(len(errors), 1)
    t_squared = explained / unexplained / horizon / terms.shape[1]
    return coefficients * max(1 - _DOUBT / max(t_squared, 1e-9), 0)
