"""What a run must take over from the one that it replaces, and what it would lose."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesbed.core.errors import listing
from bayesbed.runs.ledger import rows as reported
from bayesbed.runs.ledger.ledger import Ledger


def losses(old: Ledger, new: Ledger) -> list[str]:
    """In words, what the old run was given or has issued since it began, and the new one could not keep."""
    if old.entries[0].id == new.entries[0].id:
        kept = {entry.id for entry in new.entries}
        missed = [entry.action for entry in old.entries if entry.id not in kept]
        return [f"{len(missed)} later change(s) ({listing(dict.fromkeys(missed))})"] if missed else []
    found = []
    if count := _lost_values(old, new):
        found.append(f"{count:,} value(s) from its updates, up to {old.base.calendar.label(old.end)}")
    if count := len(old.forecasts) - len(_scorable(old, new)):
        found.append(f"{count} issued forecast(s)")
    return found


def succeeding(old: Ledger, new: Ledger) -> Ledger:
    """The new ledger with the old one's forecasts. Its own win where both have one from the same data."""
    if old.entries[0].id == new.entries[0].id:
        return new.with_forecasts(old.issued).with_forecasts(new.issued)
    names = _names_in(old, new)
    inherited = [replace(own.renamed(names), entry=0) for own in old.forecasts]
    return replace(new, issued=()).with_forecasts([*inherited, *new.issued])


def _names_in(old: Ledger, new: Ledger) -> dict[str, str]:
    """The new data may still use a name that the old run had given up."""
    sites = set(new.base.sites)
    return {now: former for former, now in old.former_names.items() if former in sites and now not in sites}


def _comparable(old: Ledger, new: Ledger) -> bool:
    return (old.base.calendar, old.base.unit) == (new.base.calendar, new.base.unit)


def _scorable(old: Ledger, new: Ledger) -> list[pd.Timestamp]:
    """The origins of the old forecasts that continue the new run's series."""
    if not _comparable(old, new):
        return []
    names = _names_in(old, new)
    sites = {*new.base.sites, *new.panel.sites}
    last = new.panel.dates()[-1]
    return [
        own.origin
        for own in old.forecasts
        if own.origin <= last and not sites.isdisjoint(names.get(site, site) for site in own.sites)
    ]


def _lost_values(old: Ledger, new: Ledger) -> int:
    """The updates' values that the new data lacks or sets back to what they had corrected, and planned capacity."""
    if not (updates := [rows for number, rows in old.batches.items() if number > 0]):
        return 0
    rows = reported.merged(updates).astype({"site": str})
    rows = rows[~rows["site"].isin(old.retired)]
    if not _comparable(old, new):
        return int(rows["occupied"].count())
    first = replace(old, entries=old.entries[:1]).known(reported.renamed(rows, _first_names(old)), old.reading)
    now = new.known(reported.renamed(rows, _names_in(old, new)), new.reading)
    given = rows["occupied"].notna()
    set_back = np.isclose(now["occupied"], first["occupied"]) & ~np.isclose(now["occupied"], rows["occupied"])
    lost = given & (now["occupied"].isna() | set_back)
    if "capacity" in rows:
        lost |= (rows["date"] > new.end) & rows["capacity"].notna() & now["capacity"].isna()
    return int(lost.sum())


def _first_names(ledger: Ledger) -> dict[str, str]:
    return {now: first for first, now in ledger.renaming(ledger.base.sites, 0).items()}
