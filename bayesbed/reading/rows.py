"""Checks on the tidy rows, whatever layout they came from."""

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError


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
            f"{date.date()} ({disagree.sum():,} such dates in all). Remove the wrong row. If another column tells "
            "them apart, use --site or --where; for a list of stays, use --admitted and --discharged."
        )
    merged = twins.first().reset_index()
    merged.index = pd.Series(table.index[repeated]).groupby(twins.ngroup().to_numpy()).min().to_numpy()
    return pd.concat([table[~repeated], merged[table.columns]])


def refuse_stray_dates(table: pd.DataFrame) -> None:
    """One or two dates far from all the others are mistyped, and would move the origin."""
    dates = table["date"][table["occupied"].notna()]
    days = np.unique(dates.to_numpy().astype("datetime64[D]"))
    if len(days) < 8:
        return
    gaps = np.diff(days).astype(int)
    for i in np.flatnonzero(gaps > max(25, 8 * np.median(gaps))):
        if len(gaps) - i <= 2 or (i < 2 and gaps[i] > 300):
            stray, neighbour = (days[i], days[i + 1]) if i < 2 else (days[i + 1], days[i])
            raise InputError(
                f"Row {dates.index[(dates == stray).argmax()]} is dated {stray}, but the nearest of the other "
                f"dates is {neighbour}. Correct it, or delete the row."
            )


def refuse_patients(table: pd.DataFrame) -> None:
    """Sites recur from date to date. If they do not, their column may name patients."""
    if table["date"].nunique() > 5 and table["site"].nunique() > max(len(table) / 2, 5):
        raise InputError(
            "Almost every row has a site of its own. Check --site; for a stay list, use --admitted and --discharged."
        )
