"""What a user brings to a run: newer data, a date to go back to, a capacity, or a choice of sites."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from bayesbed.core.errors import InputError, listing
from bayesbed.core.keywords import among
from bayesbed.core.options import option
from bayesbed.reading.cells.numbers import is_number
from bayesbed.reading.description import Description
from bayesbed.reading.keywords import ReadingKeywords
from bayesbed.reading.read import Source
from bayesbed.runs.keywords import Date
from bayesbed.runs.ledger.ledger import Ledger


@dataclass(frozen=True, eq=False)
class Update:
    data: Source | None = None
    description: Description = field(default_factory=Description)  # only what the user has said of the data
    until: Date = None
    accept: bool = False
    bookings: Source | None = None
    forecasts: Source | None = None  # other people's
    mean_stay: float | None = None  # for the bookings
    cancelled: float | None = None

    @classmethod
    def among(cls, data: Source | None, keywords: Mapping[str, Any]) -> Self:
        description = Description().given(**among(keywords, ReadingKeywords))
        return cls(
            data,
            description,
            keywords.get("until"),
            bool(keywords.get("accept")),
            *map(keywords.get, ("bookings", "forecasts", "mean_stay", "cancelled")),
        )

    def selection(self, ledger: Ledger) -> frozenset[str] | None:
        """The sites that `where` chooses by their names or labels. Other columns only choose among a file's rows."""
        sites = ledger.panel.sites
        names = dict(zip(sites, sites, strict=True))
        columns = {"site": names, str(ledger.reading.site): names} | ledger.labels
        columns = {column.casefold(): labels for column, labels in columns.items()}
        wanted: dict[str, set[str]] = {}
        for condition in set(self.description.where) - set(ledger.reading.where):
            column, _, value = (word.strip().casefold() for word in condition.partition("="))
            if column in columns:
                wanted.setdefault(column, set()).add(value)
            elif self.data is None:
                raise InputError(f"{option('where', condition)} names no column of the run. It has {listing(columns)}.")
        chosen = set(sites)
        for column, values in wanted.items():
            labels = columns[column]
            if unknown := values - {label.casefold() for label in labels.values()}:
                raise InputError(f"No site has {column} {listing(unknown)}. There are {listing({*labels.values()})}.")
            chosen &= {site for site, label in labels.items() if label.casefold() in values}
        if not chosen:
            raise InputError(f"No site meets every {option('where')}.")
        return frozenset(chosen) if wanted else None

    def supposes_beds(self, ledger: Ledger) -> bool:
        """One number of beds for several sites, with no data, asks "what if?" and is not a report."""
        if self.data is not None or not is_number(self.description.capacity):
            return False
        return len(self.selection(ledger) or ledger.panel.sites) > 1

    def refuse_idle_options(self, ledger: Ledger) -> None:
        """Without data, an option for reading may only repeat what the run knows, as a saved configuration does."""
        if self.data is not None:
            return
        known = ledger.reading
        given = {name: value for name, value in self.description.chosen.items() if name not in ("capacity", "where")}
        idle = ["accept"] if self.accept else [name for name, value in given.items() if value != getattr(known, name)]
        if idle:
            raise InputError(f"{option(idle[0])} is about newer data, and none was given. Name a file after the run.")
