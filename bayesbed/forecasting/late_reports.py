"""The latest values are often revised, as when discharges are entered late. A run learns by how much.

On the root scale, with the revision of a value measured from its first report to the present:

    revision[site, period] / level ~ N(bias[site], spread[site]²)
    bias[site] ~ N(bias of all the sites, SITE_SD²),        that ~ N(0, POOLED_SD²)

A period's revisions may all have one cause, so the sites together count as one witness of the pooled bias.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.notices import Notice
from bayesbed.core.panel import Panel
from bayesbed.results.forecast import Forecast
from bayesbed.scoring.tables import mean

POOLED_SD = 0.01  # on the root scale, so 2% of the patients
SITE_SD = 0.01
_LARGEST = 0.15  # a larger revision is a slip put right, and says little about the next
_FEWEST_PERIODS = 4
_SHIFT = 0.375


class Revisions(NamedTuple):
    """What is still to come to the latest value, as a share of its level on the root scale."""

    bias: Float[ndarray, " site"]
    spread: Float[ndarray, " site"]


def learn_revisions(first: Float[ndarray, "site period"], final: Float[ndarray, "site period"]) -> Revisions | None:
    """From earlier values as they first stood and as they stand now. None if they are not revised."""
    level, change = _rooted(first), _rooted(final) - _rooted(first)
    periods = np.isfinite(change).any(0)
    if periods.sum() < _FEWEST_PERIODS or not np.nan_to_num(change).any():
        return None
    relative = (change / level)[:, periods].clip(-_LARGEST, _LARGEST)
    by_period = mean(relative, 0)
    pooled = by_period.mean() * POOLED_SD**2 / (POOLED_SD**2 + by_period.var(ddof=1) / len(by_period))

    count = np.isfinite(relative).sum(1)
    site_mean = np.nan_to_num(mean(relative, 1))
    squares = np.nansum((relative - site_mean[:, None]) ** 2, axis=1)
    variance = (squares + squares.sum() / count.sum()) / count.clip(1)  # with one period's worth of all the sites'
    trust = SITE_SD**2 * count / (SITE_SD**2 * count + variance + 1e-12)
    bias = pooled + trust * (site_mean - pooled)
    return Revisions(bias, np.sqrt(variance))


def corrected(panel: Panel, revisions: Revisions) -> Panel:
    """With the latest values as they are expected to end up."""
    values = panel.values.copy()
    latest = np.maximum((_rooted(values[:, -1]) * (1 + revisions.bias) / 2) ** 2 - _SHIFT, 0)
    values[:, -1] = np.where(values[:, -1] % 1 == 0, latest.round(), latest)
    return replace(panel, values=values)


def with_doubt(forecast: Forecast, revisions: Revisions, reported: Panel) -> Forecast:
    """A forecast from `corrected` values, which are unsure. That adds their variance at every horizon."""
    counted = forecast.outlook.counted
    doubt = np.nan_to_num(revisions.spread * _rooted(reported.values[:, -1]))[:, None]
    counted = replace(
        counted, stretch=counted.stretch * np.sqrt(1 + doubt**2 / np.fmax(counted.error_variance(), 1e-9))
    )

    known = forecast.known
    values = reported.values[known.rows]
    latest = np.where(np.isnan(values[:, -1]), known.latest, values[:, -1])
    change = np.nansum(known.latest) / max(np.nansum(latest), 1) - 1
    text = (
        f"This run's latest values tend to be revised, so the forecast expects them to change by {change:+.1%} in all."
    )
    known = known._replace(past=replace(known.past, values=values), latest=latest)
    forecast = replace(forecast, known=known, outlook=replace(forecast.outlook, counted=counted))
    return forecast.with_notices(Notice("late reports", text, "info"))


def _rooted(values: ndarray) -> ndarray:
    return 2 * np.sqrt(values + _SHIFT)
