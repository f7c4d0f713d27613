"""Newer data becomes an entry in a run's ledger."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bayesbed.core import progress
from bayesbed.core.calendar import Calendar
from bayesbed.core.errors import InputError, listing
from bayesbed.reading.description import Description
from bayesbed.reading.read import Source
from bayesbed.runs.ledger import rows as reported
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.updates import mismatches as misfits
from bayesbed.runs.updates.changes import Changes
from bayesbed.runs.updates.incoming import capacity_rows, read_update


def with_data(
    ledger: Ledger,
    data: Source,
    options: dict[str, Any],
    *,
    accept: bool = False,
    limit: pd.Timestamp | None = None,
    known_ahead: Sequence[str] = (),
) -> Ledger:
    """The ledger with what is new in the data, up to `limit`. `accept` overrules the signs of a wrong file."""
    rows, lasting, groups, _ = read_update(ledger, data, Description().given(**options), accept)
    if limit is not None:
        rows = reported.cut(rows, limit, known_ahead)
    reports = rows[rows["occupied"].notna()]
    if len(reports) and not accept:
        calendar = ledger.panel.calendar
        steps = Calendar("daily") if ledger.coarsened(lasting) and calendar.name == "weekly" else calendar
        _refuse(*misfits.of_dates(reports, ledger.panel, ledger.end, steps))
        _refuse(*misfits.of_sites(list(reports["site"].unique()), ledger.panel.sites))

    source = str(data) if isinstance(data, str | Path) else ""
    newer, changes = _entered(ledger, rows, lasting, source, groups)
    if not accept:
        _refuse(*misfits.of_values(ledger.panel, newer.panel, changes.revised_sites))
    progress.say("This data holds nothing new." if newer is ledger else f"This update {newer.entries[-1].summary}.")
    for remark in changes.remarks():
        progress.say(remark)
    return newer


def with_capacity(ledger: Ledger, options: dict[str, Any]) -> Ledger:
    """Without data, a given capacity holds from the latest report of each site that `where` leaves."""
    beds = capacity_rows(ledger, Description().given(**options))
    return ledger if beds is None else _entered(ledger, beds, ledger.reading, "", {})[0]


def back_to(ledger: Ledger, limit: pd.Timestamp, known_ahead: Sequence[str]) -> Ledger:
    """The ledger without the data, capacity, sites and forecasts that came after a moment."""
    if ledger.end <= limit:
        return ledger
    days = ledger.rows().dropna(subset="occupied")["date"]
    label = ledger.panel.calendar.label
    if days.min() > limit:
        raise InputError(f"--until {label(limit)} is before the run's first date, {label(days.min())}.")
    end = days[days <= limit].max()
    details = {"end": end, "limit": limit, "known_ahead": tuple(known_ahead)}
    earlier = ledger.entered("until", "", **details)
    summary = f"went back to {label(end)}, without {(days > limit).sum():,} values"
    if withdrawn := len(ledger.forecasts) - len(earlier.forecasts):
        summary += f" and {withdrawn} forecast(s)"
    if gone := sorted(set(ledger.panel.sites) - set(earlier.panel.sites)):
        summary += f"; dropped the sites {listing(gone, 4)}"
    progress.say(f"The run {summary}.")
    return earlier.summarised(summary)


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
        reading=reading,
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
            "If it is right, add --accept (in Python, accept=True); `bayesbed undo` can take it back."
        )
