"""A run's data as a list of entries, from which its panel is derived, and the forecasts that it issued.

Nothing here changes an entry. To undo one is to derive everything again without it.
"""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.panel import Panel
from bayesbed.reading.clocks import has_times
from bayesbed.reading.description import Description
from bayesbed.reading.result import Reading
from bayesbed.runs.ledger import periods
from bayesbed.runs.ledger import rows as reported

type Action = Literal["fit", "refit", "update", "until", "rename", "retire", "reopen"]


@dataclass(frozen=True, eq=False)
class Entry:
    """One change to a run."""

    action: Action
    summary: str  # what it changed, in words
    reading: Description  # how files are read from here on
    end: pd.Timestamp  # the last date with occupancy from here on
    rows: pd.DataFrame | None = None  # as reported, without the values that the run already had
    source: str = ""  # the file that they came from
    added: int = 0  # occupancy values
    revised: int = 0
    sites: tuple[str, ...] = ()  # those retired or reopened; for a renaming, the old name and the new
    limit: pd.Timestamp | None = None  # what earlier entries hold for later dates is taken back,
    known_ahead: tuple[str, ...] = ()  # except for these columns
    groups: dict[str, dict[str, str]] = field(default_factory=dict)  # by column, the sites whose group is new
    time: str = field(default_factory=lambda: f"{pd.Timestamp.now():%Y-%m-%d %H:%M}")
    id: str = field(default_factory=lambda: secrets.token_hex(8))


@dataclass(frozen=True, eq=False)
class Issued:
    """A forecast, from the data as it stood after the entry with this number."""

    entry: int
    origin: pd.Timestamp
    sites: tuple[str, ...]
    quantiles: Float[ndarray, "site horizon level"]
    chances: dict[str, Float[ndarray, " site"]] = field(default_factory=dict)  # of each event, at any time
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the rows that were sums, and of which sites

    def renamed(self, names: Mapping[str, str]) -> Self:
        def called(sites: Sequence[str]) -> tuple[str, ...]:
            return tuple(names.get(site, site) for site in sites)

        groups = {names.get(name, name): called(sites) for name, sites in self.groups.items()}
        return replace(self, sites=called(self.sites), groups=groups)


@dataclass(frozen=True, eq=False)
class Ledger:
    """`base` is the panel of the first fit. It stands for the first entry's rows, unless they were coarsened."""

    base: Panel
    entries: tuple[Entry, ...]
    issued: tuple[Issued, ...] = ()

    @classmethod
    def start(cls, panel: Panel, reading: Reading, source: str = "") -> Self:
        """The ledger of a new fit, whose panel was made from `reading`."""
        rows = reading.rows
        dates = rows["date"][rows["occupied"].notna()]
        first, last = (panel.calendar.label(date) for date in (dates.min(), dates.max()))
        summary = f"{len(dates):,} values at {len(panel.sites):,} site(s), {first} to {last}"
        entry = Entry(
            "fit", summary, reading.options, panel.dates()[-1], source=source, added=len(dates), groups=reading.groups
        )
        if reading.options.weekly or (has_times(dates.to_numpy()) and not dates.isin(panel.dates()).all()):
            entry = replace(entry, rows=rows.astype({"site": "category"}), end=dates.max())
        return cls(panel, (entry,))

    @property
    def reading(self) -> Description:
        return self.entries[-1].reading

    @property
    def end(self) -> pd.Timestamp:
        """The last date with occupancy. In a week that is not yet whole, it lies after the panel's."""
        return self.entries[-1].end

    @property
    def last_fit(self) -> int:
        """The number of the entry at which the members were last trained."""
        return max(number for number, entry in enumerate(self.entries) if entry.action in ("fit", "refit"))

    def coarsened(self, reading: Description) -> bool:
        """Whether, read like this, the periods that are forecast are made from finer reports."""
        return reading.weekly is not None or self.entries[0].rows is not None

    def entered(self, action: Action, summary: str, **details: object) -> Self:
        """With one more entry."""
        entry = replace(Entry(action, summary, self.reading, self.end), **details)  # type: ignore[arg-type]
        return replace(self, entries=(*self.entries, entry))

    def summarised(self, summary: str) -> Self:
        """With the latest entry's effect in words, once that is known."""
        return replace(self, entries=(*self.entries[:-1], replace(self.entries[-1], summary=summary)))

    def undone(self) -> Self:
        """Without the latest entry, and the forecasts issued since."""
        entries = self.entries[:-1]
        return replace(self, entries=entries, issued=tuple(own for own in self.issued if own.entry < len(entries)))

    def with_forecasts(self, forecasts: Sequence[Issued]) -> Self:
        """A second forecast from the same entry and origin replaces the first. The data is not derived again."""
        latest = {(own.entry, own.origin): own for own in (*self.issued, *forecasts)}
        newer = replace(self, issued=tuple(latest[key] for key in sorted(latest)))
        vars(newer).update({name: vars(self)[name] for name in ("panel", "batches") if name in vars(self)})
        return newer

    # What follows from the entries

    @cached_property
    def panel(self) -> Panel:
        """All the data, with that of retired sites."""
        if not self.coarsened(self.reading):
            return self._base.overlaid(*self.batches.values())
        if all(entry.action in ("fit", "refit", "retire", "reopen") for entry in self.entries):
            return self.base
        fitted = self.base.dates()[-1]
        if self.entries[0].rows is None or any(entry.limit and entry.limit <= fitted for entry in self.entries):
            return periods.from_all(self._as_reported, self.base, self.reading)
        return periods.from_latest(self._as_reported, self._base, self.reading, self._names_since(0).values())

    def without(self, sites: Collection[str]) -> Panel:
        """The panel of the other sites, up to their latest report."""
        if not sites:
            return self.panel
        panel = self.panel.select([site for site in self.panel.sites if site not in sites])
        return panel.head(int(np.flatnonzero(np.isfinite(panel.values).any(0)).max(initial=0)) + 1)

    def rows(self, since: pd.Timestamp | None = None) -> pd.DataFrame:
        """The data as reported, from a date on."""
        if self.coarsened(self.reading):
            return reported.merged([rows[rows["date"] >= since] if since else rows for rows in self._as_reported])
        return self.panel.tail(int((self.panel.dates() >= since).sum()) if since else len(self.panel)).to_frame()

    @cached_property
    def batches(self) -> dict[int, pd.DataFrame]:
        """The rows that stand from each entry, under today's names."""
        batches: dict[int, pd.DataFrame] = {}
        for number, entry in enumerate(self.entries):
            if entry.limit is not None:
                # Back at a date where the run once stood, the later updates go whole, with what they revised.
                stood = max((n for n in range(number) if self.entries[n].end == entry.end), default=number)
                batches = {
                    n: reported.cut(rows, entry.limit, entry.known_ahead)
                    for n, rows in batches.items()
                    if n <= stood or not reported.passes(rows, entry.limit)
                }
            if entry.rows is not None:
                batches[number] = reported.renamed(entry.rows, self._names_since(number))
        return batches

    def known(self, rows: pd.DataFrame, reading: Description) -> pd.DataFrame:
        """What has been reported so far for the site and date of each row."""
        if not self.coarsened(reading) or rows.empty:
            return self.panel.at(rows)
        return reported.looked_up(rows, self.rows(rows["date"].min()))

    @cached_property
    def retired(self) -> frozenset[str]:
        sites: set[str] = set()
        for entry in self.entries:
            if entry.action == "retire":
                sites.update(entry.sites)
            elif entry.action == "reopen":
                sites.difference_update(entry.sites)
        return frozenset(sites)

    @property
    def groups(self) -> dict[str, dict[str, str]]:
        """For each column of groups that files are now read with, each site's latest group."""
        groups: dict[str, dict[str, str]] = {column: {} for column in self.reading.group}
        for number, entry in enumerate(self.entries):
            for column in entry.groups.keys() & groups.keys():
                names = self._names_since(number)
                groups[column] |= {names.get(site, site): group for site, group in entry.groups[column].items()}
        return groups

    @property
    def former_names(self) -> dict[str, str]:
        """Today's name for each that has been given up."""
        return {old: new for old, new in self._names_since(0).items() if old not in self.panel.sites}

    def renaming(self, sites: Sequence[str], since: int) -> dict[str, str]:
        """Today's names for the sites of an earlier fit or forecast. Of two that became one, the second lives on."""
        names = dict(zip(sites, sites, strict=True))
        for old, new in self._renamings(since):
            if new not in names.values():
                names = {first: new if latest == old else latest for first, latest in names.items()}
        return names

    @property
    def forecasts(self) -> list[Issued]:
        """The forecasts that stand: the latest from each origin that has not been taken back, with today's names."""
        latest = {}
        for own in self.issued:
            limits = [entry.limit for entry in self.entries[own.entry + 1 :] if entry.limit is not None]
            if all(own.origin <= limit for limit in limits):
                latest[own.origin] = own.renamed(self.renaming(own.sites, own.entry))
        return [latest[origin] for origin in sorted(latest)]

    def _renamings(self, since: int) -> list[tuple[str, ...]]:
        return [entry.sites for entry in self.entries[since + 1 :] if entry.action == "rename"]

    def _names_since(self, number: int) -> dict[str, str]:
        names: dict[str, str] = {}
        for old, new in self._renamings(number):
            names = {old: new} | {first: new if latest == old else latest for first, latest in names.items()}
        return names

    @property
    def _as_reported(self) -> list[pd.DataFrame]:
        """The batches, after the first fit's panel if that is all there is of its rows."""
        first = [self._base.to_frame()] if self.entries[0].rows is None else []
        return [*first, *self.batches.values()]

    @property
    def _base(self) -> Panel:
        panel = self.base.renamed(self._names_since(0))
        for entry in self.entries:
            if entry.limit is not None and entry.limit < panel.dates()[-1]:
                rows = reported.cut(panel.to_frame(), entry.limit, entry.known_ahead)
                panel = Panel.from_frame(rows, panel.calendar, panel.unit)
        return panel
