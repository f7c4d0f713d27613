"""What a run must take over from the one that it replaces, and what it would lose."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbed.core.errors import listing
from bayesbed.runs.ledger import rows as reported
from bayesbed.runs.ledger.entries import Issued
from bayesbed.runs.ledger.ledger import Ledger


class Leftovers(NamedTuple):
    """What leaves a ledger. It is kept in files, so that nothing is lost."""

    rows: pd.DataFrame
    forecasts: list[Issued]


def losses(old: Ledger, new: Ledger) -> list[str]:
    """In words, what the old run was given or has issued since it began, and the new one could not keep."""
    if _continues(old, new):
        kept = {entry.id for entry in new.entries}
        missed = [entry.action for entry in old.entries if entry.id not in kept]
        return [f"{len(missed)} later change(s) ({listing(dict.fromkeys(missed))})"] if missed else []
    found = []
    if count := _lost_values(old, new):
        found.append(f"{count:,} value(s) from its updates, up to {old.base.calendar.label(old.end)}")
    if count := sum(not _can_score(new, old, forecast) for forecast in old.forecasts):
        found.append(f"{count} issued forecast(s)")
    return found


def succeeding(old: Ledger, new: Ledger) -> Ledger:
    """The new ledger with the old one's forecasts. Its own win where both have one from the same data."""
    if _continues(old, new):
        return new.with_forecasts_of(old).with_forecasts(new.issued)
    names = _names_in(old, new)
    inherited = [Issued.of(0, forecast.origin, old.figures(forecast).renamed(names)) for forecast in old.forecasts]
    return replace(new, issued=()).with_forecasts([*inherited, *new.issued])


def leftovers(old: Ledger, new: Ledger) -> Leftovers:
    """The values and forecasts that the old run held, or could undo its way back to, and that the new one cannot."""
    undoable = {entry.id for entry in new.entries[new.last_fit :]}
    ends = [
        number
        for number, entry in enumerate(old.entries)
        if entry.action == "until" and number > old.last_fit and entry.id not in undoable
    ]
    batches = [old.reports[:0].drop(columns=reported.ENTRY)]
    forecasts: dict[pd.Timestamp, Issued] = {}
    for end in ends if _continues(old, new) else [*ends, len(old.entries)]:
        earlier = old.before(end)
        rows = reported.renamed(earlier.rows(), old.names_since(end - 1))
        if _comparable(old, new):
            now = new.known(reported.renamed(rows, _names_in(old, new)), new.reading)
            rows = rows[(rows[now.columns].notna() & now.isna()).any(axis=1)]
        batches.append(rows)
        forecasts |= {forecast.origin: forecast for forecast in earlier.forecasts}
    standing = {forecast.origin for forecast in new.forecasts}
    return Leftovers(reported.merged(batches), [forecasts[origin] for origin in sorted(forecasts.keys() - standing)])


def _continues(old: Ledger, new: Ledger) -> bool:
    return old.entries[0].id == new.entries[0].id


def _names_in(old: Ledger, new: Ledger) -> dict[str, str]:
    """The new data may still use a name that the old run had given up."""
    sites = set(new.base.sites)
    return {now: former for former, now in old.former_names.items() if former in sites and now not in sites}


def _comparable(old: Ledger, new: Ledger) -> bool:
    return (old.base.calendar, old.base.unit) == (new.base.calendar, new.base.unit)


def _can_score(new: Ledger, old: Ledger, forecast: Issued) -> bool:
    """Whether a forecast of the old run continues the new run's series."""
    if not _comparable(old, new) or forecast.origin > new.panel.dates()[-1]:
        return False
    sites = old.figures(forecast).renamed(_names_in(old, new)).sites
    return not {*new.base.sites, *new.panel.sites}.isdisjoint(sites)


def _lost_values(old: Ledger, new: Ledger) -> int:
    """The updates' values that the new data lacks or sets back to what they had corrected, and planned capacity."""
    updates = old.standing[old.standing[reported.ENTRY] > 0].drop(columns=reported.ENTRY)
    if updates.empty:
        return 0
    rows = reported.merged([updates]).astype({"site": str})
    rows = rows[~rows["site"].isin(old.retired)]
    if not _comparable(old, new):
        return int(rows["occupied"].count())
    first = old.before(1).known(reported.renamed(rows, _first_names(old)), old.reading)
    now = new.known(reported.renamed(rows, _names_in(old, new)), new.reading)
    given = rows["occupied"].notna()
    set_back = np.isclose(now["occupied"], first["occupied"]) & ~np.isclose(now["occupied"], rows["occupied"])
    lost = given & (now["occupied"].isna() | set_back)
    if "capacity" in rows:
        lost |= (rows["date"] > new.end) & rows["capacity"].notna() & now["capacity"].isna()
    return int(lost.sum())


def _first_names(ledger: Ledger) -> dict[str, str]:
    return {now: first for first, now in ledger.renaming(ledger.base.sites, 0).items()}
