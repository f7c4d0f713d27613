"""Newer data becomes an entry in a run's ledger."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from bayesbed.core.calendar import Calendar
from bayesbed.core.errors import InputError, listing
from bayesbed.core.notices import Notice
from bayesbed.core.options import command, option
from bayesbed.reading.description import Description
from bayesbed.reading.read import source_name
from bayesbed.runs.ledger import rows as reported
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.updates import mismatches
from bayesbed.runs.updates.changes import Changes
from bayesbed.runs.updates.incoming import capacity_rows, read_update
from bayesbed.runs.updates.lists import with_booked
from bayesbed.runs.updates.update import Update


class Entered(NamedTuple):
    ledger: Ledger
    notices: list[Notice]


def with_data(ledger: Ledger, update: Update, limit: pd.Timestamp | None, known_ahead: Sequence[str]) -> Entered:
    """The ledger with what is new in the data, up to `limit`."""
    assert update.data is not None
    incoming = read_update(ledger, update.data, update.description, update.accept)
    rows = incoming.rows if limit is None else reported.cut(incoming.rows, limit, known_ahead)
    reports = rows[rows["occupied"].notna()]
    if len(reports) and not update.accept:
        calendar = ledger.panel.calendar
        steps = Calendar("daily") if ledger.coarsened(incoming.description) and calendar.name == "weekly" else calendar
        _refuse(*mismatches.of_dates(reports, ledger.panel, ledger.end, steps))
        _refuse(*mismatches.of_sites(list(reports["site"].unique()), ledger.panel.sites))

    newer, changes = _entered(ledger, rows, incoming.description, source_name(update.data), incoming.groups)
    rewritten = mismatches.rewritten(ledger.panel, newer.panel, changes.revised_sites)
    if not update.accept:
        _refuse(*mismatches.of_values(ledger.panel, newer.panel, rewritten, changes.listed))
    newer = with_booked(newer, incoming.booked, joins_entry=newer is not ledger)
    summary = "This data holds nothing new." if newer is ledger else f"This update {newer.entries[-1].summary}."
    notices = [*incoming.notices, Notice("update", summary, "info"), *changes.notices()]
    for site, count in rewritten.items():
        notices.append(Notice("rewritten history", f"this update changed {count:,} of its earlier values", site=site))
    return Entered(newer, notices)


def with_capacity(ledger: Ledger, update: Update) -> Entered:
    """Without data, a given capacity holds from the next period on, at each site that is chosen."""
    capacity = update.description.capacity
    if capacity is None or (isinstance(capacity, str) and capacity == ledger.reading.capacity):
        return Entered(ledger, [])
    where = [f"site={site}" for site in update.selection(ledger) or ()]
    beds = capacity_rows(ledger, Description().given(capacity=capacity, where=where))
    if beds is None:
        return Entered(ledger, [])
    return Entered(_entered(ledger, _from_tomorrow(beds, ledger), ledger.reading, "", {})[0], [])


def _from_tomorrow(beds: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    """A capacity that comes without counts is a plan. The past stays as it was reported."""
    beds = beds.dropna(subset="capacity").sort_values("date", kind="stable")
    calendar = ledger.panel.calendar
    following = calendar.dates(calendar.number(pd.DatetimeIndex([ledger.end])) + 1)[0]
    if ledger.coarsened(ledger.reading):
        following = ledger.end.normalize() + pd.Timedelta(days=1) + (beds["date"] - beds["date"].dt.normalize())
    beds = beds.assign(date=beds["date"].mask(beds["date"] <= ledger.end, following), occupied=float("nan"))
    return beds.drop_duplicates(reported.KEYS, keep="last")


def back_to(ledger: Ledger, limit: pd.Timestamp, known_ahead: Sequence[str]) -> Entered:
    """The ledger without the data, capacity, sites and forecasts that came after a moment."""
    if ledger.end <= limit:
        return Entered(ledger, [])
    days = ledger.rows().dropna(subset="occupied")["date"]
    label = ledger.panel.calendar.label
    if days.min() > limit:
        raise InputError(f"{option('until', label(limit))} is before the run's first date, {label(days.min())}.")
    end = days[days <= limit].max()
    earlier = ledger.entered("until", "", end=end, limit=limit, known_ahead=tuple(known_ahead))
    summary = f"went back to {label(end)}, without {(days > limit).sum():,} values"
    if withdrawn := len(ledger.forecasts) - len(earlier.forecasts):
        summary += f" and {withdrawn} forecast(s)"
    if gone := sorted(set(ledger.panel.sites) - set(earlier.panel.sites)):
        summary += f"; dropped the sites {listing(gone, 4)}"
    notice = Notice("update", f"The run {summary}. {command('undo')} brings them back.", "info")
    return Entered(earlier.summarised(summary), [notice])


def _entered(
    ledger: Ledger, rows: pd.DataFrame, reading: Description, source: str, groups: dict[str, dict[str, str]]
) -> tuple[Ledger, Changes]:
    known = ledger.known(rows, reading)
    news = reported.news(rows, known)
    changes = Changes(ledger, news, known.loc[news.index], frozenset(rows["site"].unique()))
    if news.empty and reading == ledger.reading and not groups:
        return ledger, changes
    newer = ledger.entered(
        "update",
        changes.summary(),
        reading=ledger.reading if reading == ledger.reading else reading,
        end=changes.end,
        rows=news.reset_index(drop=True),
        source=source,
        groups=groups,
        added=int(changes.added.sum()),
        revised=int(changes.revised.sum()),
    )
    return newer, changes


def _refuse(*reasons: str) -> None:
    if reasons:
        raise InputError(
            f"This data does not fit the run, which is left as it was. {' '.join(reasons)} "
            f"If it is right, add {option('accept', True)}; {command('undo')} can take it back."
        )
