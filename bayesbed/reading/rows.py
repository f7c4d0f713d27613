"""Checks on the tidy rows, whatever layout they came from."""

import numpy as np
import pandas as pd

from bayesbed.core.calendar import Calendar
from bayesbed.core.errors import InputError
from bayesbed.reading.cells.clocks import has_times, in_repeated_hour
from bayesbed.reading.cells.column import BadRows, row_numbers
from bayesbed.reading.result import Known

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
    highest_first = table.reset_index(drop=True).sort_values("occupied", ascending=False, kind="stable")
    lower = highest_first.duplicated(["site", "date"]).sort_index().to_numpy(copy=True)
    lower[lower] = in_repeated_hour(table["date"].to_numpy()[lower], timezone)
    if lower.any():
        notes.append("the hour that comes twice as the clocks go back keeps its higher reading")
    return table[~lower]


def without_repeats(table: pd.DataFrame, keep_later: bool, notes: list[str]) -> pd.DataFrame:
    """Rows repeated exactly count once. Of rows that disagree, the later may be kept. The index holds row numbers."""
    key = ["site", "date"]
    repeated = table.duplicated(key, keep=False)
    if not repeated.any():
        return table
    twins = table[repeated].groupby(key, observed=True)
    disagree = twins.nunique().gt(1).any(axis=1)
    if disagree.any() and not keep_later:
        raise _disagreement(twins.get_group(disagree.idxmax()), int(disagree.sum()))
    merged = twins.last().reset_index()
    merged.index = pd.Series(table.index[repeated]).groupby(twins.ngroup().to_numpy()).last().to_numpy()
    if disagree.any():
        rows = row_numbers(merged.index[disagree.to_numpy()].unique())
        notes.append(f"{disagree.sum():,} value(s) given differently: kept the later, in row {rows}")
    if same := int((twins["occupied"].count()[~disagree] - 1).clip(0).sum()):
        notes.append(f"{same:,} repeated value(s) counted once")
    return pd.concat([table[~repeated], merged[table.columns]])


def _disagreement(twins: pd.DataFrame, count: int) -> InputError:
    site, date = twins[["site", "date"]].iloc[0]
    column = twins.nunique().gt(1).idxmax()
    shown = twins.dropna(subset=column).drop_duplicates(column).head(4)
    return InputError(
        f"Rows {' and '.join(map(str, shown.index))} give site {site!r} different values of {column} on "
        f"{str(date).removesuffix(' 00:00:00')} ({count:,} such dates in all). Remove the wrong row, or add "
        "--keep-later. If another column tells them apart, add it with --site or use --where; if each file is a "
        "site, --site file; for a list of stays, --admitted and --discharged."
    )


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
            rows = dates.index[dates.dt.normalize() == stray]
            message = f"Row {rows[0]} is dated {stray}, but the nearest of the other dates is {neighbour}."
            raise BadRows(f"{message} Correct it, or delete the row.", rows, "the date is far from all others")


def calendar_of(dates: pd.Series, known: Known | None) -> Calendar:
    """The calendar of some reports and of their run. Dates that follow none are refused later, and are days here."""
    earlier = known.rows["date"][known.rows["occupied"].notna()] if known else dates[:0]
    try:
        return Calendar.infer(pd.DatetimeIndex(np.append(dates.unique(), earlier.unique())))
    except InputError:
        return Calendar("daily")


def refuse_patients(table: pd.DataFrame) -> None:
    """Sites recur from date to date. If they do not, their column may name patients."""
    if table["date"].nunique() > _FEW and table["site"].nunique() > max(len(table) / 2, _FEW):
        raise InputError(
            "Almost every row has a site of its own. Check --site; for a stay list, use --admitted and --discharged."
        )
