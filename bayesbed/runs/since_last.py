"""What has changed since the last forecast, in parts that add up. One cause is put right at a time:

    the last forecast → with revised counts → from today, with the beds of then → with today's beds → this forecast

Between the ends, only the dates that both forecasts hold are compared. Losing the days that have passed, and gaining
new ones, is the calendar's part.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from numpy import ndarray

from bayesbed.core.distribution import level
from bayesbed.forecasting.finishing import Finishing
from bayesbed.results.forecast import Forecast
from bayesbed.results.risk import FULL
from bayesbed.runs.run import Run

_COLUMNS = ["site", "figure", "part", "value"]


def since_last(run: Run, forecast: Forecast) -> pd.DataFrame:
    """site, figure, part, value. The figures are the chance of being `full` at any time, and the mean `patients`.

    A site and figure's values, the first of which is the part "before", sum to this forecast's.
    """
    ledger, panel = run.ledger, run.panel
    earlier = [issued for issued in ledger.forecasts if issued.origin < forecast.origin]
    origin = int(panel.dates().searchsorted(earlier[-1].origin)) if earlier else -1
    if origin < run.forecaster.record.first:
        return pd.DataFrame(columns=_COLUMNS)
    figures = ledger.figures(earlier[-1])
    then = ledger.before(earlier[-1].entry + 1).panel.renamed(ledger.names_since(earlier[-1].entry))
    rows = then.rows(panel.sites)
    offset = panel.start - then.start
    beds_then = np.where(rows[:, None] >= 0, then.capacity(offset + len(panel) + len(forecast.dates))[rows], np.nan)

    revised = Finishing(run.forecaster).forecast(origin)
    revised = _with_beds(revised, beds_then[:, offset + origin + 1 :][:, : len(revised.dates)])
    with_old_beds = _with_beds(forecast, beds_then[:, offset + len(panel) :])
    shared = forecast.dates.intersection(revised.dates)
    shared = shared if len(shared) else forecast.dates.union(revised.dates)
    before = pd.DataFrame({FULL: figures.chances.get(FULL, np.nan), "patients": level(figures.quantiles, 0.5).mean(1)})
    steps = [
        ("before", before.set_axis(figures.sites)),
        ("revisions", _figures(revised, True)),
        ("calendar", _figures(revised, revised.dates.isin(shared))),
        ("new counts", _figures(with_old_beds, forecast.dates.isin(shared))),
        ("capacity", _figures(forecast, forecast.dates.isin(shared))),
        ("calendar", _figures(forecast, True)),
    ]
    reached = pd.concat([table.stack() for _, table in steps], axis=1, keys=[name for name, _ in steps]).dropna()
    parts = (reached - reached.shift(axis=1, fill_value=0)).T.groupby(level=0, sort=False).sum().T

    old_values = then.extra("occupied", offset + origin + 1)[rows[rows >= 0], max(offset, 0) :]
    if np.array_equal(old_values, panel.values[rows >= 0, max(-offset, 0) : origin + 1], equal_nan=True):
        parts = parts.rename(columns={"revisions": "model or bookings"})
    return parts.stack().rename_axis(_COLUMNS[:3]).rename("value").reset_index()


def _with_beds(forecast: Forecast, beds: Float[ndarray, "site horizon"]) -> Forecast:
    more = np.nan_to_num(beds - forecast.outlook.beds.planned)
    return replace(forecast, outlook=forecast.outlook.changed(beds=more)) if more.any() else forecast


def _figures(forecast: Forecast, periods: Bool[ndarray, " horizon"] | bool) -> pd.DataFrame:
    chosen = np.broadcast_to(periods, len(forecast.dates))
    full = forecast.joint.over(forecast.scheduled & chosen).chance(None)
    return pd.DataFrame({FULL: full, "patients": level(forecast.quantiles, 0.5)[:, chosen].mean(1)}, forecast.sites)
