"""What an update adds to a run and revises in it, in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from bayesbed.core.errors import listing
from bayesbed.core.notices import Notice
from bayesbed.core.options import command
from bayesbed.runs.ledger.ledger import Ledger

_NAMED = 3  # sites, before the rest are only counted


@dataclass(frozen=True, eq=False)
class Changes:
    """`news` are the rows that change `ledger`, and `known` is what it had for them. `listed` are the file's sites."""

    ledger: Ledger
    news: pd.DataFrame
    known: pd.DataFrame
    listed: frozenset[str]

    @cached_property
    def added(self) -> pd.Series:
        return self.news["occupied"].notna() & self.known["occupied"].isna()

    @cached_property
    def revised(self) -> pd.Series:
        return self.news["occupied"].notna() & self.known["occupied"].notna()

    @property
    def revised_sites(self) -> list[str]:
        return list(self.news["site"][self.revised].unique())

    @property
    def new_sites(self) -> list[str]:
        return sorted(set(self.news["site"][self.added].unique()) - set(self.ledger.panel.sites))

    @property
    def end(self) -> pd.Timestamp:
        return max(self.ledger.end, self.news["date"][self.added].max()) if self.added.any() else self.ledger.end

    def summary(self) -> str:
        return "; ".join(self._clauses()) or "changed how files are read"

    def notices(self) -> Iterator[Notice]:
        """What the user may want to act on."""
        panel, label = self.ledger.panel, self.ledger.panel.calendar.label
        later = self.news["date"][self.added & (self.news["date"] > self.ledger.end)]
        if len(later):
            gap = panel.calendar.number(pd.DatetimeIndex([self.ledger.end, later.min()]))
            if gap[1] - gap[0] > panel.calendar.frequency.lone_gap:
                yield Notice(
                    "gap", f"Reports resume on {label(later.min())}, after none since {label(self.ledger.end)}."
                )
        reporting = {site for site, latest in zip(panel.sites, panel.values[:, -1], strict=True) if pd.notna(latest)}
        absent = sorted(reporting - self.listed - self.ledger.retired)
        if absent and self.new_sites:
            yield Notice(
                "absent site",
                f"The update lacks {listing(absent, _NAMED)}. If a site has a new name, join the two with "
                f"{command('rename', 'RUN', 'OLD', 'NEW')}; if it has closed, use {command('retire', 'RUN', 'SITE')}.",
            )
        if retired := sorted(self.ledger.retired.intersection(self.news["site"][self.added])):
            remedy = f"{command('retire', reopen=True)} brings a site back."
            yield Notice("retired site", f"{listing(retired, _NAMED)} reported, but is retired. {remedy}")

    def _clauses(self) -> Iterator[str]:
        news, label = self.news, self.ledger.panel.calendar.label
        if self.added.any():
            dates, sites = news["date"][self.added], news["site"][self.added].nunique()
            yield f"added {len(dates):,} value(s) at {sites:,} site(s), {label(dates.min())} to {label(dates.max())}"
        if self.revised.any():
            row = (news["occupied"] - self.known["occupied"]).abs().idxmax()
            yield (
                f"revised {self.revised.sum():,} value(s), most of all {news['site'][row]!r} on "
                f"{label(news['date'][row])}, from {self.known['occupied'][row]:g} to {news['occupied'][row]:g}"
            )
        if self.new_sites:
            yield f"brought the new site(s) {listing(self.new_sites, _NAMED)}"
        if capacities := self._capacities():
            more = f" and {len(capacities) - _NAMED:,} more" if len(capacities) > _NAMED else ""
            yield f"set the capacity of {', '.join(capacities[:_NAMED])}{more}"
        elif not (self.added | self.revised).any() and len(news):
            given = news.drop(columns=["date", "site"]).dropna(axis=1, how="all")
            yield f"gave {given.count().sum():,} value(s) of {listing(given)}"

    def _capacities(self) -> list[str]:
        """The sites whose latest capacity is not what it was."""
        if "capacity" not in self.news:
            return []
        panel = self.ledger.panel
        new = self.news.sort_values("date").groupby("site")["capacity"].last().dropna()
        old = panel.latest("capacity").reindex(new.index)
        return [
            f"{site!r} to {beds:g}" + (f" (was {old[site]:g})" if pd.notna(old[site]) else "")
            for site, beds in new[new != old].items()
        ]
