"""Looking after a saved run: its history, taking a change back, and renaming or retiring its sites."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import command
from bayesbed.forecasting.forecaster import FIT
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.ledger.succession import Leftovers
from bayesbed.runs.store import saving
from bayesbed.runs.store.copies import keep_copies
from bayesbed.runs.updates.conform import site_names

_STRAY_DISAGREEMENTS = 3  # one site under two names may have a few revised values in common


def history(path: str | Path) -> pd.DataFrame:
    """Each change to a saved run, oldest first, and the origin of the forecast that was issued after it."""
    ledger = saving.read(Path(path)).ledger
    origins = {issued.entry: issued.origin for issued in ledger.issued}
    fields = ("time", "action", "source", "added", "revised", "summary")
    table = pd.DataFrame([{name: getattr(entry, name) for name in fields} for entry in ledger.entries])
    table["forecast"] = pd.to_datetime([origins.get(number) for number in table.index])
    return table.rename_axis("entry").reset_index()


def undo(path: str | Path) -> str:
    """Take back the latest change to a saved run, whole, and say what was done.

    The forecast that was issued from it is withdrawn. It and the rows are kept as CSV files in the run's `undone`.
    """
    folder = Path(path)
    with saving.changing(folder) as contents:
        ledger = contents.ledger
        number = len(ledger.entries) - 1
        entry = ledger.entries[number]
        if entry.action == "fit":
            raise InputError(f"{folder} has not changed since it was fitted, so there is nothing to undo.")
        if entry.action == "refit":
            raise InputError(
                f"{folder} has been refitted since its last update, and training cannot be undone. "
                f"Send corrected rows and refit, or leave out the latest dates with {command('refit', until='DATE')}."
            )
        withdrawn = [issued for issued in ledger.issued if issued.entry == number]
        copies = keep_copies(folder, ledger, Leftovers(ledger.rows_of(number), withdrawn))
        earlier = ledger.undone()
        saving.remember(folder, replace(contents, ledger=earlier), ledger)
    label = ledger.base.calendar.label
    sentences = [f"Took back entry {number} ({entry.source or entry.action}), which {entry.summary}."]
    if withdrawn:
        sentences.append(f"Withdrew the forecast from {', '.join(label(issued.origin) for issued in withdrawn)}.")
    sentences.append(f"The run's data ends on {label(earlier.end)}.")
    if copies:
        sentences.append(f"What was taken out is kept in {' and '.join(map(str, copies))}.")
    return " ".join(sentences)


def rename(path: str | Path, old: str, new: str) -> str:
    """Give a site a new name, and say what was done. If the run has a site of that name, the two become one.

    The site keeps its history, what was learnt about it and its track record. Later files may use either name.
    """
    with saving.changing(Path(path)) as contents:
        ledger = contents.ledger
        (old,) = _sites(ledger, [old])
        new = new.strip()
        if not new or new == old:
            raise InputError(f"Give {old!r} a name that differs from it.")
        if retired := ledger.retired & {old, new}:
            raise InputError(
                f"{listing(retired)} is retired. Bring it back first with {command('retire', reopen=True)}."
            )
        summary = f"renamed {old!r} to {new!r}"
        if new in ledger.panel.sites:
            _refuse_two_sites(ledger, old, new)
            summary = f"joined {old!r} to {new!r}"
        saving.remember(
            Path(path), replace(contents, ledger=ledger.entered("rename", summary, sites=(old, new))), ledger
        )
    return f"{summary[0].upper()}{summary[1:]}. Later files may use either name."


def retire(path: str | Path, *sites: str, reopen: bool = False) -> str:
    """Stop forecasting some sites, or with `reopen` start again, and say what was done. Their data is kept."""
    with saving.changing(Path(path)) as contents:
        ledger = contents.ledger
        chosen = _sites(ledger, sites)
        if already := [site for site in chosen if (site in ledger.retired) != reopen]:
            raise InputError(f"{listing(already)} is {'not' if reopen else 'already'} retired.")
        excluded = ledger.renaming(list(contents.states[FIT].settings["excluded"]), ledger.last_fit).values()
        if not reopen and set(ledger.panel.sites) <= {*chosen, *ledger.retired, *excluded}:
            raise InputError("That would leave the run without a site to forecast.")
        summary = f"{'reopened' if reopen else 'retired'} {listing(chosen)}"
        newer = ledger.entered("reopen" if reopen else "retire", summary, sites=chosen)
        saving.remember(Path(path), replace(contents, ledger=newer), ledger)
    return f"{summary[0].upper()}{summary[1:]}."


def _sites(ledger: Ledger, typed: Sequence[str]) -> tuple[str, ...]:
    names = site_names(typed, ledger)
    sites = tuple(dict.fromkeys(names.get(site, site) for site in typed))
    if not sites or (unknown := set(sites) - set(ledger.panel.sites)):
        problem = f"The run has no site {listing(sorted(unknown))}" if sites else "Name a site"
        raise InputError(f"{problem}. It has {listing(ledger.panel.sites, 20)}.")
    return sites


def _refuse_two_sites(ledger: Ledger, old: str, new: str) -> None:
    first, second = ledger.panel.select([old, new]).values
    if (differ := int((np.abs(first - second) > 0).sum())) > _STRAY_DISAGREEMENTS:
        raise InputError(
            f"{old!r} and {new!r} report different values on {differ:,} dates, so they are two sites. "
            "Choose another name, or retire one."
        )
