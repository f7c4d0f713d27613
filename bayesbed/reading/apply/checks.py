"""Checks on the tidy rows, whatever layout they came from."""

import numpy as np
import pandas as pd

from bayesbed.core.calendar import DAYS_A_YEAR, Calendar
from bayesbed.core.errors import InputError
from bayesbed.core.options import option
from bayesbed.reading.cells.clocks import has_times, in_repeated_hour
from bayesbed.reading.cells.column import BadRows, row_numbers
from bayesbed.reading.result import Known, Notes, Reading
from bayesbed.reading.weeks import last_days

_ENOUGH_DATES = 8  # to know how far apart they usually are
_STRAY_DAYS = 25
_STRAY_GAPS = 8
_STRAY_DATES = 2
_WRONG_YEAR_DAYS = 300  # an early date does little harm, so only one that is about a year out is refused
_FEW = 5


def with_one_autumn_hour(table: pd.DataFrame, timezone: str | None, notes: Notes) -> pd.DataFrame:
    """Of the two readings in the hour that comes twice, the higher is kept: it is the safer for planning."""
    if not has_times(table["date"].to_numpy()):
        return table
    highest_first = table.reset_index(drop=True).sort_values("occupied", ascending=False, kind="stable")
    lower = highest_first.duplicated(["site", "date"]).sort_index().to_numpy(copy=True)
    lower[lower] = in_repeated_hour(table["date"].to_numpy()[lower], timezone)
    if lower.any():
        notes.tell("the hour that comes twice as the clocks go back keeps its higher reading")
    return table[~lower]


def without_repeats(table: pd.DataFrame, keep_later: bool, notes: Notes) -> pd.DataFrame:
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
        notes.warn("repeats", f"{disagree.sum():,} value(s) given differently: kept the later, in row {rows}")
    if same := int((twins["occupied"].count()[~disagree] - 1).clip(0).sum()):
        notes.tell(f"{same:,} repeated value(s) counted once")
    return pd.concat([table[~repeated], merged[table.columns]])


def _disagreement(twins: pd.DataFrame, count: int) -> InputError:
    site, date = twins[["site", "date"]].iloc[0]
    column = twins.nunique().gt(1).idxmax()
    shown = twins.dropna(subset=column).drop_duplicates(column).head(4)
    return InputError(
        f"Rows {' and '.join(map(str, shown.index))} give site {site!r} different values of {column} on "
        f"{str(date).removesuffix(' 00:00:00')} ({count:,} such dates in all). Remove the wrong row, or add "
        f"{option('keep_later', True)}. If another column tells them apart, add it with {option('site')} or use "
        f"{option('where')}; if each file is a site, {option('site', 'file')}; for a list of stays, "
        f"{option('admitted')} and {option('discharged')}."
    )


def refuse_stray_dates(table: pd.DataFrame) -> None:
    """One or two dates far from all the others are mistyped, and would move the origin."""
    counted = table[table["occupied"].notna()]
    days = np.unique(counted["date"].to_numpy().astype("datetime64[D]"))
    if len(days) < _ENOUGH_DATES:
        return
    gaps = np.diff(days).astype(int)
    pauses = np.flatnonzero(gaps > max(_STRAY_DAYS, _STRAY_GAPS * np.median(gaps)))
    for i in pauses:
        is_early = i < _STRAY_DATES and gaps[i] > _WRONG_YEAR_DAYS
        if not is_early and len(gaps) - i > _STRAY_DATES:
            continue
        stray, neighbour = (days[i], days[i + 1]) if i < _STRAY_DATES else (days[i + 1], days[i])
        rows = counted[counted["date"].dt.normalize() == stray]
        # A return that runs each winter starts again at about the same time of year, with most of its sites.
        since_starts = (stray - days[[0, *(pauses[pauses < i] + 1)]]).astype(int)
        in_season = (np.abs(since_starts - DAYS_A_YEAR) <= 31).any() and gaps[i] < 330
        sites_before = counted["site"][counted["date"].dt.normalize() == neighbour].nunique()
        if is_early or not (in_season and 2 * rows["site"].nunique() > sites_before):
            message = f"Row {rows.index[0]} is dated {stray}, but the nearest of the other dates is {neighbour}."
            raise BadRows(f"{message} Correct it, or delete the row.", rows.index, "the date is far from all others")


def check_periods(reading: Reading, notes: Notes) -> None:
    """Refuse a first file that cannot be made daily or weekly as asked, and say what doing so leaves out."""
    description = reading.description
    reported = reading.rows["date"][reading.rows["occupied"].notna()]
    timed = has_times(reported.to_numpy())
    if description.hourly and not timed:
        raise InputError(
            f"{option('hourly', True)} needs a stay list or hourly readings, and this has one a day at most."
        )
    if not (timed or description.weekly):
        return
    if (
        description.weekly
        and reported.nunique() > 2
        and Calendar.infer(pd.DatetimeIndex(reported)).frequency.tick == "M"
    ):
        raise InputError(f"{option('weekly')} needs daily data, and this is not daily.")
    periods = reading.periods().dropna(subset="occupied")
    if periods.empty:
        lacking = (
            f"reading within an hour of {description.census_at}" if timed and description.census_at else "whole day"
        )
        raise InputError(f"The data holds no {'whole week' if description.weekly else lacking}.")
    if description.weekly or description.daily:
        period = last_days(reported, description.last_weekday) if description.weekly else reported.dt.normalize()
        if partial := reading.rows.groupby([period, "site"]).ngroups - len(periods):
            notes.warn("part periods", f"left out {partial:,} part {'week' if description.weekly else 'day'}(s)")
    elif description.census_at:
        notes.tell(f"each day's reading nearest to {description.census_at}")
    elif len(periods) < len(reported):
        notes.tell("an hour with several readings keeps the highest")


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
            f"Almost every row has a site of its own. Check {option('site')}; for a stay list, "
            f"use {option('admitted')} and {option('discharged')}."
        )
