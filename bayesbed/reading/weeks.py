"""Days become weeks, labelled by their last day, which `ends` names as NumPy does. Rows are sorted by site and date."""

from typing import Literal

import numpy as np
import pandas as pd

from bayesbed.core.calendar import DAYS_A_WEEK
from bayesbed.reading.days import in_order, summarised

_WORKING_DAYS = 5
_SHOWS_NO_WEEKENDS = 15  # three weeks of reports without a weekend are a habit, not a gap


def weekly(rows: pd.DataFrame, how: str, summed: tuple[str, ...], ends: str) -> pd.DataFrame:
    """Each week's mean, peak or sum.

    Occupancy is blank in a week that is not whole. Where a site reports once a week, that is the week's value.
    """
    week = last_days(rows["date"], ends)
    by_week = [week, rows["site"]]
    result = summarised(rows, week, how, summed)
    once = _weekly_reports(rows, ends).groupby(by_week).any()
    whole = once | _whole_week(rows, ends, every_day=how == "sum").groupby(by_week).any()
    result["occupied"] = result["occupied"].where(whole)
    for name in result.columns.intersection(summed):  # a day without a report had the week's usual number
        days = rows[name].groupby(by_week).count()
        result[name] = result[name].where(once, result[name] * DAYS_A_WEEK / days).where(whole)
    return in_order(_with_plans(result, rows, how, ends) if "capacity" in rows else result)


def _with_plans(weeks: pd.DataFrame, rows: pd.DataFrame, how: str, ends: str) -> pd.DataFrame:
    """After a site's last report, a week has its usual day's capacity, or its last day's if that is less."""
    last_report = rows["date"].where(rows["occupied"].notna()).groupby(rows["site"]).transform("max")
    first_plan = rows[rows["capacity"].notna() & (rows["date"] > last_report)].groupby("site")["date"].min()
    if first_plan.empty:
        return weeks
    daily = rows[rows["site"].isin(first_plan.index)].pivot(index="date", columns="site", values="capacity")
    days = pd.date_range(daily.index[0], daily.index[-1] + pd.Timedelta(weeks=2), unit=daily.index.unit)
    by_week = daily.reindex(days).ffill().groupby(last_days(days.to_series(), ends))
    beds = np.minimum(by_week.last(), by_week.agg("mean" if how == "mean" else "median"))
    planned = beds.where(beds.index.to_numpy()[:, None] >= first_plan.to_numpy())
    changes = planned.where(planned != planned.shift()).stack().dropna()
    weeks = weeks.reindex(weeks.index.union(changes.index))
    return weeks.assign(capacity=planned.stack().reindex(weeks.index).fillna(weeks["capacity"]))


def would_spoil(rows: pd.DataFrame, known: pd.DataFrame, ends: str) -> pd.Series:
    """The new rows that hold only some days of a week which is known as one weekly report."""
    known = known.sort_values(["site", "date"])
    reports = known[_weekly_reports(known, ends)]
    weeks = pd.MultiIndex.from_arrays([rows["site"], last_days(rows["date"], ends)])
    overlaps = weeks.isin(pd.MultiIndex.from_arrays([reports["site"], last_days(reports["date"], ends)]))
    lone = rows["occupied"].groupby(rows["site"]).transform("count") == 1
    return overlaps & ~(_whole_week(rows, ends) | _weekly_reports(rows, ends) | lone)


def last_days(dates: pd.Series, ends: str) -> pd.Series:
    """Of the weeks that the dates lie in."""
    return _rolled(dates, "forward", ends).rename("date")


def _rolled(dates: pd.Series, way: Literal["forward", "backward"], weekdays: str) -> pd.Series:
    days = np.busday_offset(dates.to_numpy().astype("datetime64[D]"), 0, roll=way, weekmask=weekdays)
    return pd.Series(days.astype(dates.dtype), dates.index)


def _reports_in_week(rows: pd.DataFrame, ends: str) -> pd.Series:
    return rows["occupied"].groupby([rows["site"], last_days(rows["date"], ends)]).transform("count")


def _whole_week(rows: pd.DataFrame, ends: str, every_day: bool = False) -> pd.Series:
    """Whether each row's site has reports that span its week, and cover over half of it or `every_day`."""
    reported = rows["date"].where(rows["occupied"].notna())
    count = _reports_in_week(rows, ends)
    days = pd.DatetimeIndex(reported[count > 1].dropna().unique())
    no_weekends = len(days) >= _SHOWS_NO_WEEKENDS and (days.day_of_week < _WORKING_DAYS).all()
    length = _WORKING_DAYS if no_weekends else DAYS_A_WEEK
    weekdays = "1" * length + "0" * (DAYS_A_WEEK - length)
    last = last_days(rows["date"], ends)
    first = last - pd.Timedelta(days=DAYS_A_WEEK - 1)
    begun = reported.groupby(rows["site"]).transform("min") <= _rolled(first, "forward", weekdays)
    finished = reported.groupby(rows["site"]).transform("max") >= _rolled(last, "backward", weekdays)
    return begun & finished & (count >= length if every_day else count > length / 2)


def _weekly_reports(rows: pd.DataFrame, ends: str) -> pd.Series:
    """Whether each row stands for a week: it is the only report in it, in a stretch of such reports."""
    reports = rows[rows["occupied"].notna()]
    site = reports["site"]
    alone = _reports_in_week(reports, ends) == 1
    gap = reports["date"].groupby(site).diff().dt.days
    follows = alone & alone.shift(fill_value=False) & (gap % DAYS_A_WEEK == 0)
    first_after_days = alone & (gap == DAYS_A_WEEK) & (reports["date"] == last_days(reports["date"], ends))
    regular = follows | follows.shift(-1, fill_value=False) | first_after_days
    # A report made a day late breaks the rhythm, but lies inside the stretch.
    inside = regular.astype(float).where(regular | ~alone).groupby(site)
    return (inside.ffill().eq(1) & inside.bfill().eq(1)).reindex(rows.index, fill_value=False)
