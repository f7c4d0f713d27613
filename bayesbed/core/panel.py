"""Occupancy on a regular calendar: the form in which every layer sees the data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from bayesbed.core.calendar import Calendar
from bayesbed.core.errors import InputError, listing

type Unit = Literal["beds", "percent", "fraction"]

MAX_SITES = 20_000
MAX_YEARS = 100
MAX_CELLS = 50_000_000


@dataclass(frozen=True, eq=False)
class Panel:
    """Sites by periods, with NaN where nothing was reported.

    `extras` holds capacity and covariates. They share the first period with `values`, but may run past
    its end: that is how a covariate is known ahead.
    """

    sites: tuple[str, ...]
    calendar: Calendar
    start: int
    values: np.ndarray
    extras: dict[str, np.ndarray] = field(default_factory=dict)
    unit: Unit = "beds"

    @classmethod
    def from_frame(cls, table: pd.DataFrame, calendar: Calendar | None = None, unit: Unit = "beds") -> Self:
        """From a tidy table: date, site, occupied, then any numeric columns."""
        seen = table["occupied"].notna().to_numpy()
        if not seen.any():
            raise InputError("The data has no occupancy values. Check the column given with --value.")
        dates = pd.DatetimeIndex(table["date"])
        calendar = calendar or Calendar.infer(dates[seen])
        numbers = calendar.number(dates)
        sites = tuple(sorted(table["site"][seen].unique()))
        row, column = pd.Index(sites).get_indexer(table["site"]), numbers - numbers[seen].min()
        check_size(
            len(sites), int(column.max()) + 1, calendar.per_year, f"{dates.min().date()} to {dates.max().date()}"
        )
        keep = (row >= 0) & (column >= 0)
        clash = pd.Series(column * len(sites) + row)[seen].duplicated(keep=False)
        if clash.any():
            rows = table[seen][clash.to_numpy()].sort_values(["site", "date"])
            raise InputError(
                f"The data is {calendar.name}, but site {rows['site'].iloc[0]!r} has more than one value in a "
                f"{calendar.period}: {listing(rows['date'].dt.date[:2])}. Keep one row for each {calendar.period}."
            )

        def spread(name: str) -> np.ndarray:
            grid, cells = np.full((len(sites), column.max() + 1), np.nan), table[name].to_numpy(float)
            given = keep & ~np.isnan(cells)
            grid[row[given], column[given]] = cells[given]
            return grid

        extras = {name: spread(name) for name in table.columns.drop(["date", "site", "occupied"])}
        values = spread("occupied")[:, : column[seen].max() + 1]
        return cls(sites, calendar, int(numbers[seen].min()), values, extras, unit)

    def __len__(self) -> int:
        return self.values.shape[1]

    @property
    def simulated(self) -> bool:
        """Simulated sites say so in their names, so the label survives any export."""
        return any("(simulated)" in site for site in self.sites)

    def dates(self, positions: np.ndarray | None = None) -> pd.DatetimeIndex:
        """The dates at some positions, which may lie in the future; by default, all observed ones."""
        return self.calendar.dates(self.start + (np.arange(len(self)) if positions is None else positions))

    def extra(self, name: str, length: int) -> np.ndarray:
        """An extra column over the first `length` periods."""
        grid = self.extras.get(name, self.values[:, :0])[:, :length]
        return np.pad(grid, ((0, 0), (0, length - grid.shape[1])), constant_values=np.nan)

    def head(self, length: int) -> Self:
        """Occupancy in the first `length` periods only."""
        return replace(self, values=self.values[:, :length])

    def as_of(self, length: int) -> Self:
        """The same, without the sites that had not begun to report."""
        begun = np.isfinite(self.values[:, :length]).any(1)
        return self.head(length).select([site for site, own in zip(self.sites, begun, strict=True) if own])

    def rows(self, sites: Sequence[str]) -> np.ndarray:
        """The row of each site, or −1 for one that is not here."""
        return pd.Index(self.sites).get_indexer(sites)

    def select(self, sites: Sequence[str]) -> Self:
        rows = self.rows(sites)
        extras = {name: grid[rows] for name, grid in self.extras.items()}
        return replace(self, sites=tuple(sites), values=self.values[rows], extras=extras)

    def to_frame(self) -> pd.DataFrame:
        """The tidy table, without the rows in which everything is missing."""
        length = max([len(self), *(grid.shape[1] for grid in self.extras.values())])
        grids = {"occupied": self.values} | self.extras
        padded = replace(self, extras=grids)
        columns = {name: padded.extra(name, length).ravel() for name in grids}
        dates, sites = self.dates(np.arange(length)), np.array(self.sites, object)
        table = pd.DataFrame({"date": np.tile(dates, len(sites)), "site": sites.repeat(length), **columns})
        return table.dropna(subset=list(grids), how="all").reset_index(drop=True)

    def updated(self, newer: pd.DataFrame) -> Self:
        """With newer rows laid over it. A new value replaces an old one; a blank does not."""
        old, new = (table.set_index(["date", "site"]) for table in (self.to_frame(), newer))
        merged = new.combine_first(old).reset_index()
        return self.from_frame(merged, self.calendar, self.unit)


def check_size(sites: int, length: int, per_year: float, span: str) -> None:
    """Refuse a panel past the limits, before it is allocated."""
    if sites > MAX_SITES:
        raise InputError(f"The data has {sites:,} sites; the limit is {MAX_SITES:,}. Check --site, or split it.")
    if length > MAX_YEARS * per_year:
        raise InputError(f"The dates run from {span}, over {MAX_YEARS} years. Look for a mistyped year.")
    if sites * length > MAX_CELLS:
        raise InputError(
            f"{sites:,} sites from {span} make {sites * length:,} values; the limit is {MAX_CELLS:,}. "
            "Look for a mistyped year, or split the data."
        )
