"""Daily rows become weeks, Monday to Sunday, labelled by the Sunday."""

import numpy as np
import pandas as pd

from bayesbed.core.calendar import Calendar
from bayesbed.core.errors import InputError
from bayesbed.reading.options import OpenWeek


def weekly(table: pd.DataFrame, how: str, earlier: OpenWeek | None) -> tuple[pd.DataFrame, OpenWeek]:
    """The weeks, and the days of each site's unfinished one, which the next file will complete.

    A site's reports must span a week, and cover at least half of it. Capacity is the week's latest.
    """
    days = table["date"][table["occupied"].notna()]
    if days.nunique() > 2 and Calendar.infer(pd.DatetimeIndex(days)).name != "daily":
        raise InputError("--weekly needs daily data, and this is not daily.")
    whole = earlier.length if earlier else 5 if days.nunique() >= 15 and (days.dt.day_of_week < 5).all() else 7
    table = table.astype({"site": str})
    if earlier and earlier.days:
        kept = pd.DataFrame(earlier.days, columns=["site", "date", "occupied"]).astype({"date": table["date"].dtype})
        merged = table.set_index(["site", "date"]).combine_first(kept.set_index(["site", "date"]))
        table = merged.reset_index()[table.columns]
    table = table.sort_values("date")
    monday = table["date"] - pd.to_timedelta(table["date"].dt.day_of_week, unit="D")
    reported = table["date"].where(table["occupied"].notna()).groupby(table["site"])
    finished = reported.transform("max") >= monday + pd.Timedelta(days=whole - 1)
    # In an update, the days before this file's first may simply have gone unreported.
    begun = (reported.transform("min") <= monday) | bool(earlier and earlier.days)
    counted = table.assign(occupied=table["occupied"].where(finished & begun)).drop(columns="date")
    weeks = counted.groupby([monday + pd.Timedelta(days=6), "site"])
    result = weeks.agg(dict.fromkeys(counted.columns.drop("site"), "mean") | _rules(table, how))
    result["occupied"] = np.where(weeks["occupied"].count() > whole / 2, result["occupied"], np.nan)
    unfinished = table[~finished & table["occupied"].notna()]
    days_left = zip(unfinished["site"], unfinished["date"].dt.strftime("%Y-%m-%d"), unfinished["occupied"], strict=True)
    return result.reset_index(), OpenWeek(length=whole, days=tuple(days_left))


def _rules(table: pd.DataFrame, how: str) -> dict[str, str]:
    return {"occupied": {"mean": "mean", "peak": "max"}[how]} | ({"capacity": "last"} if "capacity" in table else {})
