"""Checks and summaries on the tidy rows, whatever layout they came from."""

import numpy as np
import pandas as pd

from bayesbed.data.frequency import Frequency
from bayesbed.errors import InputError


def without_repeats(table: pd.DataFrame) -> pd.DataFrame:
    """Rows repeated exactly count once. Rows that disagree are an error. The index holds row numbers."""
    key = ["site", "date"]
    repeated = table.duplicated(key, keep=False)
    if not repeated.any():
        return table
    twins = table[repeated].groupby(key, observed=True)
    disagree = twins.nunique().gt(1).any(axis=1)
    if disagree.any():
        site, date = disagree.idxmax()
        rows = twins.get_group((site, date))
        column = rows.nunique().gt(1).idxmax()
        shown = rows.dropna(subset=column).drop_duplicates(column).head(4)
        raise InputError(
            f"Rows {' and '.join(map(str, shown.index))} give site {site!r} different values of {column} on "
            f"{date.date()}: {' and '.join(f'{value:g}' for value in shown[column])} ({disagree.sum():,} such "
            "dates in all). Remove the wrong row; or, if another column tells them apart, use --site or --where."
        )
    merged = twins.first().reset_index()
    merged.index = pd.Series(table.index[repeated]).groupby(twins.ngroup().to_numpy()).min().to_numpy()
    return pd.concat([table[~repeated], merged[table.columns]])


def refuse_stray_dates(table: pd.DataFrame) -> None:
    """One or two dates a year or more from all the others are mistyped, and would move the origin."""
    dates = table["date"][table["occupied"].notna()]
    days = np.unique(dates.to_numpy().astype("datetime64[D]"))
    if len(days) < 8:
        return
    gaps = np.diff(days).astype(int)
    for i in np.flatnonzero(gaps > max(300, 8 * np.median(gaps))):
        if min(i + 1, len(gaps) - i) <= 2:
            stray, neighbour = (days[i], days[i + 1]) if i < 2 else (days[i + 1], days[i])
            raise InputError(
                f"Row {dates.index[(dates == stray).argmax()]} is dated {stray}, but the nearest of the other "
                f"dates is {neighbour}. Correct the year, or delete the row."
            )


def weekly(table: pd.DataFrame, how: str) -> pd.DataFrame:
    """Monday to Sunday, labelled by the Sunday. A site's first and last weeks must be whole, others half so."""
    dates = table["date"][table["occupied"].notna()]
    if dates.nunique() > 1 and Frequency.infer(pd.DatetimeIndex(dates)).name != "daily":
        raise InputError("--weekly needs daily data, and this is not daily.")
    whole = 5 if dates.nunique() >= 15 and (dates.dt.day_of_week < 5).all() else 7
    sunday = table["date"] + pd.to_timedelta(6 - table["date"].dt.day_of_week, unit="D")
    weeks = table.drop(columns="date").groupby([sunday, "site"], observed=True)
    result, days = weeks.mean(), weeks["occupied"].count()
    result["occupied"] = weeks["occupied"].agg({"mean": "mean", "peak": "max"}[how])
    reported = days[days > 0].groupby("site", observed=True)
    edge = (reported.cumcount().eq(0) | reported.cumcount(ascending=False).eq(0)).reindex(days.index, fill_value=False)
    result.loc[days < np.where(edge, whole, whole / 2), "occupied"] = np.nan
    if result["occupied"].isna().all():
        raise InputError("The data holds no whole week, Monday to Sunday. Include every day of the latest week.")
    return result.reset_index()
