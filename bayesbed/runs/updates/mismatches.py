"""Why an update may not belong to a run. Each reason is a sentence, and the user may overrule it."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd

from bayesbed.core.calendar import Calendar
from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import command, option
from bayesbed.core.panel import Panel

_FEW_DATES = 2  # a slip of the pen puts one or two dates astray, not more
_MISTYPED_YEAR = 0.8  # of a year: a wrong year moves a date by a whole one, less the length of an update
_MATERIAL = 0.05  # a smaller revision is rounding or a recount, however many values it touches
_MUCH_OF_A_HISTORY = 0.1
_FEW_SITES = 0.2  # of those in the file
_OTHER_SCALE = 5  # no ward fills or empties so far in one step, and a week's total is seven times a day's
_BUSY = 10  # in beds or percent: below it, a few patients make any ratio
_ENOUGH_VALUES = 3  # to tell another scale from one startling value, which the forecast doubts instead


def cadence_of(dates: pd.DatetimeIndex) -> Calendar | None:
    """The calendar that some dates follow, if they follow one."""
    try:
        return Calendar.infer(dates)
    except InputError:
        return None


def of_dates(reports: pd.DataFrame, panel: Panel, end: pd.Timestamp, steps: Calendar) -> Iterator[str]:
    """`reports` are the rows with occupancy. The run's own end on `end`, and come at the pace of `steps`."""
    dates = pd.DatetimeIndex(reports["date"].unique()).sort_values()
    yield from _longer_periods(dates, panel, end)
    yield from _stray_dates(reports, dates, panel, end, steps)
    off_beat = dates != panel.calendar.dates(panel.calendar.number(dates))
    if steps.name == "weekly" and len(dates) > _FEW_DATES and off_beat.mean() > 0.5:
        yield f"The run's weeks are dated on {panel.dates()[-1].day_name()}s, and most of these are not."


def _longer_periods(dates: pd.DatetimeIndex, panel: Panel, end: pd.Timestamp) -> Iterator[str]:
    new = (dates > end).sum()
    cadence = cadence_of(dates) if new and len(dates) + new > _FEW_DATES + 1 else None
    if cadence is None or cadence.per_year >= panel.calendar.per_year:
        return
    lately = cadence_of(panel.dates()[np.isfinite(panel.values).any(0)][-_FEW_DATES - 1 :])
    if lately is None or lately.name != cadence.name:
        yield f"The run is {panel.calendar.name}, but this data is {cadence.name}."


def _stray_dates(
    reports: pd.DataFrame, dates: pd.DatetimeIndex, panel: Panel, end: pd.Timestamp, steps: Calendar
) -> Iterator[str]:
    """After a pause most sites come back together. A mistyped date stands apart from the rest of its file."""
    label = steps.label
    year = _MISTYPED_YEAR * steps.per_year
    later = dates[dates > end].insert(0, end)
    reporting = np.isfinite(panel.values[:, -1]).sum()
    for i, gap in enumerate(np.diff(steps.number(later))):
        if gap <= steps.frequency.lone_gap:
            continue
        few = len(later) - 1 - i <= _FEW_DATES
        together = i == 0 and reports["site"][reports["date"] > end].nunique() > reporting / 2
        together = together and not _slip_for_the_next(later[i + 1], end, steps)
        if (few and not together) or gap > year:
            yield f"The data jumps from {label(later[i])} to {label(later[i + 1])}. Look for a mistyped date."
    earlier = dates[dates < panel.dates()[0]]
    if 0 < len(earlier) <= _FEW_DATES and np.ptp(steps.number(pd.DatetimeIndex([earlier[0], panel.dates()[0]]))) > year:
        yield f"{label(earlier[0])} is long before the run's first date. Look for a mistyped date."


def _slip_for_the_next(date: pd.Timestamp, end: pd.Timestamp, steps: Calendar) -> bool:
    """Whether a date is the one that was due but for its month, or with day and month swapped."""
    due = steps.dates(steps.number(pd.DatetimeIndex([end])) + 1)[0]
    return steps.frequency.tick == "D" and (date.day == due.day or (date.day, date.month) == (due.month, due.day))


def of_sites(reported: Collection[str], known: Collection[str]) -> Iterator[str]:
    """One new ward may come in a file of its own, unless the run has only one: then it may be another hospital."""
    foreign = sorted(set(reported) - set(known))
    if len(foreign) > len(reported) / 2 and (len(foreign) > 1 or len(known) == 1):
        yield (
            f"Most of its sites are not the run's: {listing(foreign, 4)}, where the run has {listing(known, 4)}. "
            f"If they have new names, use {command('rename')} first."
        )


def of_values(before: Panel, after: Panel, changed: Mapping[str, int], listed: Collection[str]) -> Iterator[str]:
    """`changed` is what `rewritten` found. A publisher may correct a few of its sites, but seldom many at once."""
    if len(changed) > _FEW_SITES * len(listed):
        count = sum(changed.values())
        yield f"It rewrites the history of {listing(changed, 4)}: {count:,} values change by over {_MATERIAL:.0%}."
    yield from _other_scale(before, after)


def rewritten(before: Panel, after: Panel, revised: Collection[str]) -> dict[str, int]:
    """Of the `revised` sites, those with much of their history changed, and in how many values."""
    sites = sorted(set(revised) & set(before.sites))
    old = before.values[before.rows(sites)]
    offset = before.start - after.start
    new = after.extra("occupied", offset + len(before))[after.rows(sites), offset:]
    changed = (np.abs(new - old) > _MATERIAL * old).sum(1)
    held = np.isfinite(old).sum(1)
    ordinary = np.maximum(_MUCH_OF_A_HISTORY * held, np.minimum(before.calendar.frequency.lookback, held / 2))
    return {sites[row]: int(changed[row]) for row in np.flatnonzero(changed > np.maximum(ordinary, _ENOUGH_VALUES))}


def _other_scale(before: Panel, after: Panel) -> Iterator[str]:
    """Most sites step at once to a level far from their own, and stay. After a pause, any level may be true."""
    first_new = before.start - after.start + len(before)
    window = before.calendar.frequency.lone_gap
    old = pd.DataFrame(before.values[:, -window:]).ffill(axis=1).iloc[:, -_ENOUGH_VALUES:].median(axis=1)
    new = pd.DataFrame(after.values[after.rows(before.sites), first_new : first_new + window])
    if new.empty:
        return
    lowest, highest = new.min(axis=1), new.max(axis=1)
    comparable = (old > 0) & (highest > 0)
    busy = comparable & (old >= (0 if before.unit == "fraction" else _BUSY))
    for apart in (busy & (lowest > _OTHER_SCALE * old), busy & (highest < old / _OTHER_SCALE)):
        if apart.sum() > comparable.sum() / 2 and new[apart].count().sum() >= _ENOUGH_VALUES:
            row = apart.idxmax()
            yield (
                f"Its values are on another scale: {before.sites[row]!r} goes from about {old[row]:.3g} to about "
                f"{new.loc[row].median():.3g} in one step. Check {option('value')} and {option('unit')}."
            )
