"""A run's data as a list of entries, from which its panel is derived, and the forecasts that it issued.

Nothing here changes an entry. To undo one is to derive everything again without it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesbed.core.panel import Panel
from bayesbed.reading.cells.clocks import has_times
from bayesbed.reading.description import Description
from bayesbed.reading.result import Groups, Reading
from bayesbed.runs.ledger import periods
from bayesbed.runs.ledger import rows as reported
from bayesbed.runs.ledger.entries import Action, Entry, Figures, Issued
from bayesbed.runs.ledger.rows import ENTRY


@dataclass(frozen=True, eq=False)
class Ledger:
    """`base` is the panel of the first fit. It stands for the first entry's rows, unless they were coarsened.

    `reports` has the rows of all the entries in turn, less the values that the run already had, and names each
    row's entry. It is one table, so that a thousand entries cost no more than their rows.
    """

    base: Panel
    entries: tuple[Entry, ...]
    reports: pd.DataFrame = field(default_factory=reported.no_reports)
    issued: tuple[Issued, ...] = ()
    lists: dict[str, pd.DataFrame] = field(default_factory=dict)  # such as bookings; their rows name an entry too

    @classmethod
    def start(cls, panel: Panel, reading: Reading, source: str = "") -> Self:
        """The ledger of a new fit, whose panel was made from `reading`."""
        rows = reading.rows
        dates = rows["date"][rows["occupied"].notna()]
        first, last = (panel.calendar.label(date) for date in (dates.min(), dates.max()))
        summary = f"{len(dates):,} values at {len(panel.sites):,} site(s), {first} to {last}"
        entry = Entry("fit", summary, reading.description, panel.dates()[-1], source, len(dates), groups=reading.groups)
        if reading.description.weekly or (has_times(dates.to_numpy()) and not dates.isin(panel.dates()).all()):
            return cls(panel, (replace(entry, end=dates.max()),), reported.stacked([rows.assign(**{ENTRY: 0})]))
        return cls(panel, (entry,))

    @property
    def reading(self) -> Description:
        return self.entries[-1].reading

    @property
    def end(self) -> pd.Timestamp:
        """The last date with occupancy. In a week that is not yet whole, it lies after the panel's."""
        return self.entries[-1].end

    @cached_property
    def last_fit(self) -> int:
        """The number of the entry at which the members were last trained."""
        return max(number for number, entry in enumerate(self.entries) if entry.action in ("fit", "refit"))

    def coarsened(self, reading: Description) -> bool:
        """Whether, read like this, the periods that are forecast are made from finer reports."""
        return reading.weekly is not None or self._has_first_rows

    # Changing it

    def entered(self, action: Action, summary: str, rows: pd.DataFrame | None = None, **details: Any) -> Self:
        """With one more entry. The details are fields of `Entry`."""
        entry = replace(Entry(action, summary, self.reading, self.end), **details)
        reports = self.reports
        if rows is not None:
            reports = reported.stacked([reports, rows.assign(**{ENTRY: len(self.entries)})])
        return replace(self, entries=(*self.entries, entry), reports=reports)

    def with_list(self, name: str, rows: pd.DataFrame) -> Self:
        """With rows that came with the latest entry."""
        batches = [self.lists[name]] if name in self.lists else []
        rows = reported.stacked([*batches, rows.assign(**{ENTRY: len(self.entries) - 1})])
        return replace(self, lists=self.lists | {name: rows})

    def summarised(self, summary: str) -> Self:
        """With the latest entry's effect in words, once that is known."""
        return replace(self, entries=(*self.entries[:-1], replace(self.entries[-1], summary=summary)))

    def before(self, number: int) -> Self:
        """As it stood before the entry with this number."""
        issued = tuple(forecast for forecast in self.issued if forecast.entry < number)
        reports = self.reports[self.reports[ENTRY] < number]
        lists = {name: rows[rows[ENTRY] < number] for name, rows in self.lists.items()}
        return replace(self, entries=self.entries[:number], reports=reports, issued=issued, lists=lists)

    def undone(self) -> Self:
        """Without the latest entry, and the forecasts issued since."""
        return self.before(len(self.entries) - 1)

    def refitted(self, summary: str, reading: Description) -> Self:
        """With an entry for new training. It goes before any latest going back, which so stays undoable."""
        place = 1 + max(number for number, entry in enumerate(self.entries) if entry.action != "until")
        refit = Entry("refit", summary, reading, self.entries[place - 1].end)
        goings_back = (replace(entry, reading=reading) for entry in self.entries[place:])
        entries = (*self.entries[:place], refit, *goings_back)
        return replace(self, entries=entries, issued=()).with_forecasts_of(self)

    def with_forecasts(self, forecasts: Sequence[Issued]) -> Self:
        """A second forecast from the same entry and origin replaces the first."""
        latest = {(forecast.entry, forecast.origin): forecast for forecast in (*self.issued, *forecasts)}
        return replace(self, issued=tuple(latest[key] for key in sorted(latest)))

    def with_forecasts_of(self, other: "Ledger") -> Self:
        """With the forecasts of a ledger whose entries are all among these."""
        numbers = {entry.id: number for number, entry in enumerate(self.entries)}
        return self.with_forecasts([replace(one, entry=numbers[other.entries[one.entry].id]) for one in other.issued])

    def in_memory(self) -> Self:
        """With the figures of all its forecasts fetched, so that it no longer depends on a folder."""
        issued = (replace(Issued.of(one.entry, one.origin, one.fetch()), id=one.id) for one in self.issued)
        return replace(self, issued=tuple(issued))

    # The data that follows from the entries

    @cached_property
    def panel(self) -> Panel:
        """All the data, with that of retired sites."""
        if not self.coarsened(self.reading):
            return self._base.overlaid(self.standing.drop(columns=ENTRY))
        if all(entry.action in ("fit", "refit", "retire", "reopen") for entry in self.entries):
            return self.base
        fitted = self.base.dates()[-1]
        if not self._has_first_rows or any(entry.limit and entry.limit <= fitted for entry in self.entries):
            return periods.from_all(self._as_reported, self.base, self.reading)
        return periods.from_latest(self._as_reported, self._base, self.reading, self.names_since(0).values())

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

    def rows_of(self, number: int) -> pd.DataFrame:
        """What one entry brought."""
        rows = self.reports[self.reports[ENTRY] == number].drop(columns=ENTRY)
        return rows.drop(columns=[name for name in rows.columns[3:] if rows[name].isna().all()])

    @cached_property
    def standing(self) -> pd.DataFrame:
        """The reports that have not been taken back, under today's names."""
        rows = self.reports
        first_end = self.entries[0].end
        for number, entry in enumerate(self.entries):
            if entry.action != "rename" and entry.limit is None:
                continue
            earlier, later = rows[rows[ENTRY] < number], rows[rows[ENTRY] >= number]
            if entry.limit is None:
                earlier = reported.renamed(earlier, dict([entry.sites[:2]]))  # type: ignore[list-item]
            else:
                earlier = _taken_back(earlier, entry, entry.limit, first_end)
                first_end = min(first_end, entry.end)
            rows = reported.stacked([earlier, later])
        return rows

    def listed(self, name: str) -> pd.DataFrame | None:
        """A list's rows under today's names, without those that came with data that has been taken back."""
        if name not in self.lists:
            return None
        rows = self.lists[name]
        for number, entry in enumerate(self.entries):
            if entry.limit is not None:
                rows = rows[~rows[ENTRY].isin([n for n in range(number) if self.entries[n].end > entry.limit])]
        return reported.renamed(rows, self.former_names)

    def known(self, rows: pd.DataFrame, reading: Description) -> pd.DataFrame:
        """What has been reported so far for the site and date of each row."""
        if not self.coarsened(reading) or rows.empty:
            return self.panel.at(rows)
        return reported.looked_up(rows, self.rows(rows["date"].min()))

    # The sites

    @cached_property
    def retired(self) -> frozenset[str]:
        sites: set[str] = set()
        for entry in self.entries:
            if entry.action == "retire":
                sites.update(entry.sites)
            elif entry.action == "reopen":
                sites.difference_update(entry.sites)
        return frozenset(sites)

    @cached_property
    def labels(self) -> Groups:
        """For each column that has ever labelled the sites, each site's latest label."""
        labels: Groups = {}
        for number, entry in enumerate(self.entries):
            for column, of_site in entry.groups.items():
                names = self.names_since(number)
                labels.setdefault(column, {}).update({names.get(site, site): of_site[site] for site in of_site})
        return labels

    @property
    def groups(self) -> Groups:
        """The labels that files are now read as groups by."""
        return {column: self.labels.get(column, {}) for column in self.reading.group}

    @property
    def former_names(self) -> dict[str, str]:
        """Today's name for each that has been given up."""
        return {old: new for old, new in self.names_since(0).items() if old not in self.panel.sites}

    def names_since(self, number: int) -> dict[str, str]:
        """Today's name for each that has changed since an entry."""
        names: dict[str, str] = {}
        for old, new in self._renamings_since(number):
            names = {old: new} | {first: new if latest == old else latest for first, latest in names.items()}
        return names

    def renaming(self, sites: Sequence[str], since: int) -> dict[str, str]:
        """Today's names for the sites of an earlier fit or forecast. Of two that became one, the second lives on."""
        names = dict(zip(sites, sites, strict=True))
        for old, new in self._renamings_since(since):
            if new not in names.values():
                names = {first: new if latest == old else latest for first, latest in names.items()}
        return names

    # The forecasts

    @cached_property
    def forecasts(self) -> list[Issued]:
        """The forecasts that stand: the latest from each origin that has not been taken back."""
        limits = [(number, entry.limit) for number, entry in enumerate(self.entries) if entry.limit is not None]
        latest = {
            forecast.origin: forecast
            for forecast in self.issued
            if all(forecast.origin <= limit for number, limit in limits if number > forecast.entry)
        }
        return [latest[origin] for origin in sorted(latest)]

    def figures(self, forecast: Issued) -> Figures:
        """Under today's names."""
        figures = forecast.fetch()
        return figures.renamed(self.renaming(figures.sites, forecast.entry))

    @cached_property
    def _renamings(self) -> dict[int, tuple[str, ...]]:
        return {number: entry.sites for number, entry in enumerate(self.entries) if entry.action == "rename"}

    def _renamings_since(self, since: int) -> list[tuple[str, ...]]:
        return [sites for number, sites in self._renamings.items() if number > since]

    @property
    def _has_first_rows(self) -> bool:
        return bool(len(self.reports)) and self.reports[ENTRY].iloc[0] == 0

    @cached_property
    def _as_reported(self) -> list[pd.DataFrame]:
        """The first fit's rows, or its panel if that is all there is of them, and then the updates' rows."""
        of_fit = self.standing[ENTRY] == 0
        rows = self.standing.drop(columns=ENTRY)
        return [rows[of_fit] if self._has_first_rows else self._base.to_frame(), rows[~of_fit]]

    @property
    def _base(self) -> Panel:
        panel = self.base.renamed(self.names_since(0))
        for entry in self.entries:
            if entry.limit is not None and entry.limit < panel.dates()[-1]:
                rows = reported.cut(panel.to_frame(), entry.limit, entry.known_ahead)
                panel = Panel.from_frame(rows, panel.calendar, panel.unit)
        return panel


def _taken_back(rows: pd.DataFrame, entry: Entry, limit: pd.Timestamp, first_end: pd.Timestamp) -> pd.DataFrame:
    """Updates that reach past the limit are cut there.

    If the data once ended where it ends again now, those that came after that go whole, with what they revised.
    """
    ends = rows["date"].where(rows["occupied"].notna()).groupby(rows[ENTRY]).max().dropna()
    reached = pd.concat([pd.Series([first_end], [0]), ends]).cummax()
    stood = max(reached.index[reached == entry.end], default=np.inf)
    passing = rows[ENTRY].isin(ends.index[ends > limit])
    shortened = reported.cut(rows[passing & (rows[ENTRY] <= stood)], limit, entry.known_ahead)
    return reported.stacked([rows[~passing], shortened]).sort_values(ENTRY, kind="stable")
