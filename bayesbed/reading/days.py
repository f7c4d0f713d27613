"""Readings at any time of day become hours or days. Rows are sorted by site and date."""

from typing import Any

import numpy as np
import pandas as pd

from bayesbed.reading.cells.clocks import DAY, HOUR

STATISTIC = {"mean": "mean", "peak": "max", "sum": "sum"}
_VALUES_OF_A_CHANGE = 2  # the old capacity and the new
_NEAR_CENSUS = HOUR  # a reading this close to the census time stands for it


def summarised(rows: pd.DataFrame, period: pd.Series, how: str, summed: tuple[str, ...]) -> pd.DataFrame:
    """By period and site: occupancy's mean, peak or sum, its capacity, totals of `summed`, and other means."""
    groups = rows.drop(columns=["date", "site"]).groupby([period.rename("date"), rows["site"]])
    result = groups.mean()
    result["occupied"] = groups["occupied"].agg(STATISTIC[how]).where(groups["occupied"].count() > 0)
    if "capacity" in rows:
        result["capacity"] = _capacity(groups["capacity"], how)
    for name in result.columns.intersection(summed):
        result[name] = groups[name].sum(min_count=1)
    return result


def _capacity(by_period: Any, how: str) -> pd.Series:
    """After a change, the new figure. Beds that come and go within the period are summed up as the patients are."""
    latest = by_period.last()
    changed = (latest != latest.groupby("site").shift()) & (by_period.nunique() <= _VALUES_OF_A_CHANGE)
    return latest.where(changed, by_period.agg(STATISTIC[how]))


def in_order(periods: pd.DataFrame) -> pd.DataFrame:
    return periods.reset_index().sort_values(["site", "date"], ignore_index=True)


def hourly(rows: pd.DataFrame, summed: tuple[str, ...], how: str = "peak") -> pd.DataFrame:
    """An hour with several readings keeps the highest, or their sum."""
    hour = rows["date"].dt.floor("h")
    return rows if hour.equals(rows["date"]) else in_order(summarised(rows, hour, how, summed))


def daily(rows: pd.DataFrame, how: str, summed: tuple[str, ...]) -> pd.DataFrame:
    """Each day's mean, peak or sum.

    A day needs over half of its site's usual readings. The first and last days need all, and so does a sum.
    """
    day = rows["date"].dt.normalize()
    result = summarised(rows, day, how, summed)
    once = _daily_reports(rows).groupby([day, rows["site"]]).any()
    count = rows["occupied"].groupby([day, rows["site"]]).count()
    timed = count.where((count > 0) & ~once)
    usual = timed.groupby("site").transform("median")
    position = timed.notna().groupby("site").cumsum()
    at_an_end = (position == 1) | (position == position.groupby("site").transform("max"))
    whole = once | (count >= usual) | ((count > usual / 2) & ~at_an_end & (how != "sum"))
    result.loc[~whole, result.columns.intersection(["occupied", *summed])] = np.nan
    return in_order(result)


def at_census(rows: pd.DataFrame, time: np.timedelta64, summed: tuple[str, ...]) -> pd.DataFrame:
    """Each day's reading nearest to the census time, with the totals of `summed` since the census before."""
    planned = rows["occupied"].isna() & (rows["date"] == rows["date"].dt.normalize())
    rows = rows.assign(date=rows["date"].where(_daily_reports(rows) | planned, rows["date"] - time))
    day = rows["date"].dt.round("D")
    distance = (rows["date"] - day).abs()
    near = rows.assign(date=day, blank=rows["occupied"].isna(), distance=distance)[distance <= _NEAR_CENSUS]
    nearest = near.sort_values(["blank", "distance"], kind="stable").drop_duplicates(["date", "site"])
    result = nearest[rows.columns].set_index(["date", "site"])
    next_census = (rows["date"] - _NEAR_CENSUS / 2).dt.ceil("D").astype(day.dtype)
    begun = next_census - DAY >= rows["date"].groupby(rows["site"]).transform("min") - _NEAR_CENSUS
    for name in result.columns.intersection(summed):
        result[name] = rows[name].where(begun).groupby([next_census, rows["site"]]).sum(min_count=1)
    return in_order(result)


def _daily_reports(rows: pd.DataFrame) -> pd.Series:
    """Whether each row stands for a day: it has no time, and no other row is within a day of it."""
    dates = rows["date"].groupby(rows["site"])
    crowded = (dates.diff() < DAY) | (dates.diff(-1) > -DAY)
    return (rows["date"] == rows["date"].dt.normalize()) & ~crowded
