"""Occupancy on a regular calendar: the form in which every layer sees the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Literal, Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.core.calendar import Calendar
from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import option

type Unit = Literal["beds", "percent", "fraction"]

MAX_SITES = 20_000
MAX_YEARS = 100
MAX_CELLS = 50_000_000
# From a stay list: how many patients had been in at so many earlier counts. The last column holds all longer stays.
STAYS_SO_FAR = tuple(f"in for {counts}" for counts in range(15))
_FULL = {"beds": np.nan, "percent": 100.0, "fraction": 1.0}  # the capacity that a unit implies


@dataclass(frozen=True, eq=False)
class Panel:
    """Sites by periods, with NaN where nothing was reported.

    `extras` holds capacity and covariates. They share the first period with `values`, but may run past
    its end: that is how a covariate is known ahead.
    """

    sites: tuple[str, ...]
    calendar: Calendar
    start: int
    values: Float[ndarray, "site time"]
    extras: dict[str, Float[ndarray, "site _"]] = field(default_factory=dict)
    unit: Unit = "beds"

    @classmethod
    def from_frame(cls, table: pd.DataFrame, calendar: Calendar | None = None, unit: Unit = "beds") -> Self:
        """From a tidy table: date, site, occupied, then any numeric columns."""
        seen = table["occupied"].notna().to_numpy()
        if not seen.any():
            raise InputError(f"The data has no occupancy values. Check the column given with {option('value')}.")
        dates = pd.DatetimeIndex(table["date"])
        calendar = calendar or Calendar.infer(dates[seen])
        numbers = calendar.number(dates)
        sites = tuple(sorted(table["site"][seen].unique()))
        row = pd.Index(sites).get_indexer(table["site"])
        column = numbers - numbers[seen].min()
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

        def spread(name: str) -> Float[ndarray, "site time"]:
            grid = np.full((len(sites), column.max() + 1), np.nan)
            cells = table[name].to_numpy(float)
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

    def dates(self, positions: Int[ndarray, " date"] | None = None) -> pd.DatetimeIndex:
        """The dates at some positions, which may lie in the future; by default, all observed ones."""
        return self.calendar.dates(self.start + (np.arange(len(self)) if positions is None else positions))

    def extra(self, name: str, length: int) -> Float[ndarray, "site time"]:
        """A column over the first `length` periods."""
        grid = self._grids.get(name, self.values[:, :0])[:, :length]
        return np.pad(grid, ((0, 0), (0, length - grid.shape[1])), constant_values=np.nan)

    def capacity(self, length: int) -> Float[ndarray, "site time"]:
        """Over the first `length` periods, which may reach into the future. The latest figure holds; NaN is unknown."""
        if "capacity" not in self.extras:
            return np.broadcast_to(_FULL[self.unit], (len(self.sites), length))
        return pd.DataFrame(self.extra("capacity", length).T).ffill().to_numpy().T

    def head(self, length: int) -> Self:
        """Occupancy in the first `length` periods only."""
        return replace(self, values=self.values[:, :length])

    def tail(self, length: int) -> Self:
        """The last `length` periods with occupancy, and what is known beyond them."""
        first = max(len(self) - length, 0)
        extras = {name: grid[:, first:] for name, grid in self.extras.items()}
        return replace(self, start=self.start + first, values=self.values[:, first:], extras=extras)

    def latest(self, name: str) -> pd.Series:
        """The last value given in a column, by site."""
        grid = self._grids.get(name, self.values[:, :1] * np.nan)[:, ::-1]
        return pd.Series(grid[np.arange(len(grid)), np.isfinite(grid).argmax(1)], self.sites)

    def last_report(self, origin: int) -> Int[ndarray, " site"]:
        """The position of each site's latest value up to an origin."""
        return origin - np.isfinite(self.values[:, origin::-1]).argmax(1)

    def as_of(self, length: int) -> Self:
        """The same, without the sites that had not begun to report."""
        begun = np.isfinite(self.values[:, :length]).any(1)
        return self.head(length).select(list(compress(self.sites, begun)))

    def equals(self, other: "Panel") -> bool:
        """In every site, date and value."""
        ours, theirs = ((one.sites, one.calendar, one.start, one.unit, one._grids.keys()) for one in (self, other))
        grids = self._grids.items()
        return ours == theirs and all(np.array_equal(grid, other._grids[name], equal_nan=True) for name, grid in grids)

    def rows(self, sites: Sequence[str]) -> Int[ndarray, " site"]:
        """The row of each site, or −1 for one that is not here."""
        return pd.Index(self.sites).get_indexer(sites)

    def select(self, sites: Sequence[str]) -> Self:
        rows = self.rows(sites)
        extras = {name: grid[rows] for name, grid in self.extras.items()}
        return replace(self, sites=tuple(sites), values=self.values[rows], extras=extras)

    def to_frame(self) -> pd.DataFrame:
        """The tidy table, without the rows in which everything is missing."""
        length = max([len(self), *(grid.shape[1] for grid in self.extras.values())])
        grids = self._grids
        padded = replace(self, extras=grids)
        columns = {name: padded.extra(name, length).ravel() for name in grids}
        dates = self.dates(np.arange(length))
        sites = np.array(self.sites, object)
        table = pd.DataFrame({"date": np.tile(dates, len(sites)), "site": sites.repeat(length), **columns})
        return table.dropna(subset=list(grids), how="all").reset_index(drop=True)

    def at(self, rows: pd.DataFrame) -> pd.DataFrame:
        """What the panel holds for the site and date of each row of a tidy table, in the table's columns."""
        row = self.rows(rows["site"])
        column = self.calendar.number(pd.DatetimeIndex(rows["date"])) - self.start
        found = pd.DataFrame(np.nan, rows.index, rows.columns.drop(["date", "site"]))
        for name, grid in self._grids.items():
            if name in found:
                inside = (row >= 0) & (column >= 0) & (column < grid.shape[1])
                found[name] = np.where(inside, grid[row, column.clip(0, grid.shape[1] - 1)], np.nan)
        return found

    def overlaid(self, table: pd.DataFrame) -> Self:
        """With a tidy table laid over it. A value replaces an earlier one, also in the table; a blank does not."""
        if table.empty:
            return self
        period = self.calendar.number(pd.DatetimeIndex(table["date"]))
        seen = table["occupied"].notna().to_numpy()
        sites = pd.Index(sorted({*self.sites, *table["site"][seen].unique()}))
        start = int(period[seen].min(initial=self.start))
        ends = {name: self.start + grid.shape[1] for name, grid in self._grids.items()}
        for name, cells in table.drop(columns=["date", "site"]).dropna(axis=1, how="all").items():
            ends[name] = max(int(period[cells.notna()].max()) + 1, ends.get(name, start + 1))
        first, last = self.calendar.dates(np.array([start, max(ends.values()) - 1])).date
        check_size(len(sites), max(ends.values()) - start, self.calendar.per_year, f"{first} to {last}")

        grids = {name: np.full((len(sites), end - start), np.nan) for name, end in ends.items()}
        offset = self.start - start
        for name, old in self._grids.items():
            grids[name][sites.get_indexer(self.sites), offset : offset + old.shape[1]] = old
        row = sites.get_indexer(table["site"])
        for name in table.columns.intersection(list(grids)):
            given = table[name].notna().to_numpy() & (row >= 0) & (period >= start)
            grids[name][row[given], period[given] - start] = table[name].to_numpy()[given]  # the last one stays
        return replace(self, sites=tuple(sites), start=start, values=grids.pop("occupied"), extras=grids)

    def renamed(self, names: Mapping[str, str]) -> Self:
        """With some sites called by new names. Sites that come to share a name become one."""
        sites = [names.get(site, site) for site in self.sites]
        if sites == list(self.sites):
            return self
        grids = {
            name: pd.DataFrame(grid).groupby(np.array(sites)).last().to_numpy() for name, grid in self._grids.items()
        }
        return replace(self, sites=tuple(sorted(set(sites))), values=grids.pop("occupied"), extras=grids)

    @property
    def _grids(self) -> dict[str, Float[ndarray, "site _"]]:
        return {"occupied": self.values} | self.extras


def check_size(sites: int, length: int, per_year: float, span: str) -> None:
    """Refuse a panel past the limits, before it is allocated."""
    if sites > MAX_SITES:
        raise InputError(
            f"The data has {sites:,} sites; the limit is {MAX_SITES:,}. Check {option('site')}, or split it."
        )
    if length > MAX_YEARS * per_year:
        raise InputError(f"The dates run from {span}, over {MAX_YEARS} years. Look for a mistyped year.")
    if sites * length > MAX_CELLS:
        raise InputError(
            f"{sites:,} sites from {span} make {sites * length:,} values; the limit is {MAX_CELLS:,}. "
            "Look for a mistyped year, or split the data."
        )
