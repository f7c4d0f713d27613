"""Checks on the tidy rows, whatever layout they came from."""

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError
from bayesbed.reading.clocks import has_times, in_repeated_hour

_ENOUGH_DATES = 8  # to know how far apart they usually are
_STRAY_DAYS = 25
_STRAY_GAPS = 8
_STRAY_DATES = 2
_WRONG_YEAR_DAYS = 300  # an early date does little harm, so only one that is about a year out is refused
_FEW = 5


def with_one_autumn_hour(table: pd.DataFrame, timezone: str | None, notes: list[str]) -> pd.DataFrame:
    """Of the two readings in the hour that comes twice, the higher is kept: it is the safer for planning."""
    if not has_times(table["date"].to_numpy()):
        return table
    table = table.sort_values("occupied", ascending=False, kind="stable")
    lower = table.duplicated(["site", "date"]).to_numpy(copy=True)
    lower[lower] = in_repeated_hour(table["date"].to_numpy()[lower], timezone)
    if lower.any():
        notes.append("the hour that comes twice as the clocks go back keeps its higher reading")
    return table[~lower].sort_index(kind="stable")


def without_repeats(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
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
        when = str(date).removesuffix(" 00:00:00")
        raise InputError(
            f"Rows {' and '.join(map(str, shown.index))} give site {site!r} different values of {column} on "
            f"{when} ({disagree.sum():,} such dates in all). Remove the wrong row. If another column tells "
            "them apart, use --site or --where; for a list of stays, use --admitted and --discharged."
        )
    merged = twins.first().reset_index()
    notes.append(f"{repeated.sum() - len(merged):,} repeated value(s) counted once")
    merged.index = pd.Series(table.index[repeated]).groupby(twins.ngroup().to_numpy()).min().to_numpy()
    return pd.concat([table[~repeated], merged[table.columns]])


def refuse_stray_dates(table: pd.DataFrame) -> None:
    """One or two dates far from all the others are mistyped, and would move the origin."""
    dates = table["date"][table["occupied"].notna()]
    days = np.unique(dates.to_numpy().astype("datetime64[D]"))
    if len(days) < _ENOUGH_DATES:
        return
    gaps = np.diff(days).astype(int)
    for i in np.flatnonzero(gaps > max(_STRAY_DAYS, _STRAY_GAPS * np.median(gaps))):
        if len(gaps) - i <= _STRAY_DATES or (i < _STRAY_DATES and gaps[i] > _WRONG_YEAR_DAYS):
            stray, neighbour = (days[i], days[i + 1]) if i < _STRAY_DATES else (days[i + 1], days[i])
            row = dates.index[(dates.dt.normalize() == stray).argmax()]
            raise InputError(
                f"Row {row} is dated {stray}, but the nearest of the other dates is {neighbour}. "
                "Correct it, or delete the row."
            )


def refuse_patients(table: pd.DataFrame) -> None:
    """Sites recur from date to date. If they do not, their column may name patients."""
    if table["date"].nunique() > _FEW and table["site"].nunique() > max(len(table) / 2, _FEW):
        raise InputError(
            "Almost every row has a site of its own. Check --site; for a stay list, use --admitted and --discharged."
        )
