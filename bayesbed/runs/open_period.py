"""A week or day that is not yet whole is no part of the history, but its readings so far bound what it will come to."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesbed.core.distribution import Jump
from bayesbed.core.notices import Notice
from bayesbed.reading.cells.clocks import DAY, HOUR, has_times
from bayesbed.reading.days import STATISTIC
from bayesbed.results.forecast import Forecast
from bayesbed.runs.ledger.ledger import Ledger

_OPEN = 0.5  # of its usual patients; a site that has had more today is not shut
_LASTS = 0.5  # the chance that a rise lasts, where the readings so far put a period above its forecast


def with_open_periods(forecast: Forecast, ledger: Ledger, sites: Sequence[str]) -> Forecast:
    """`sites` are those of the forecast's distribution."""
    reading = ledger.reading
    ways = {reading.weekly, reading.daily} - {None}
    if len(ways) != 1 or (reading.census_at and not reading.admitted):
        return forecast
    periods = _so_far(forecast, ledger, str(ways.pop()))
    too_new = periods["site"][~periods["site"].isin(ledger.panel.sites)].unique()
    note = f"too new to forecast: it has yet to report for a whole {forecast.calendar.period}"
    forecast = forecast.with_notices(*(Notice("not reporting", note, site=site) for site in too_new))
    forecast = replace(forecast, not_reporting=(*forecast.not_reporting, *too_new))
    periods = periods.assign(row=pd.Index(sites).get_indexer(periods["site"])).query("row >= 0")
    return _raised(forecast, periods) if len(periods) else forecast


def _so_far(forecast: Forecast, ledger: Ledger, how: str) -> pd.DataFrame:
    """By site and step ahead: the peak or mean so far, and the least that it can come to. Step 0 is the origin."""
    length = round(forecast.calendar.period_days) * DAY
    rows = ledger.rows(forecast.origin + DAY - length).dropna(subset="occupied").astype({"site": str})
    tick = HOUR if has_times(rows["date"].to_numpy()) else DAY
    step = np.ceil((rows["date"].dt.normalize() - forecast.origin) / length).astype(int).rename("step")
    by_period = rows.assign(tick=rows["date"].dt.floor(pd.Timedelta(tick))).groupby(["site", step])
    periods = by_period["occupied"].agg(STATISTIC[how]).to_frame("so_far")
    covered = by_period["tick"].nunique() * (tick / length) if how == "mean" else 1
    periods = periods.assign(least=periods["so_far"] * covered).reset_index()
    whole = pd.Series(forecast.known.past.values[:, -1], forecast.known.past.sites).dropna().index
    is_open = (periods["step"] > 0) | ~periods["site"].isin(whole)
    return periods[is_open & (periods["step"] <= len(forecast.dates))]


def _raised(forecast: Forecast, periods: pd.DataFrame) -> Forecast:
    usual = forecast.outlook.counted
    row, step = periods["row"].to_numpy(), periods["step"].to_numpy()
    cell = row, np.maximum(step - 1, 0)
    floor = np.zeros(usual.location.shape)
    np.maximum.at(floor, cell, periods["least"] * (step > 0))

    def above_forecast(values: pd.Series) -> np.ndarray:
        factor = np.broadcast_to(usual.factor, floor.shape)[cell]
        return usual.transform.forward(values.to_numpy() / factor) - usual.location[cell]

    rise = np.zeros(len(floor))
    np.maximum.at(rise, row, above_forecast(periods["so_far"]) * (above_forecast(periods["least"]) > 0))

    jumps = (*usual.jumps, Jump(rise[:, None], np.full(len(rise), _LASTS))) if rise.any() else usual.jumps
    if shut := usual.shut:
        seen_open = floor > _OPEN * usual.transform.inverse(usual.location)
        shut = shut._replace(chance=np.where(seen_open[shut.rows], 0, shut.chance))
    raised = replace(usual, floor=floor, jumps=jumps, shut=shut)
    return replace(forecast, outlook=replace(forecast.outlook, counted=raised))
