"""The table inside a grid: its header, its rows, and its columns by name."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int
from numpy import ndarray

from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import option
from bayesbed.reading.cells.column import HEAD, UNCALCULATED, BadRows, Column, Dialect, Grid, as_text, tidy_cell
from bayesbed.reading.cells.moments import is_date
from bayesbed.reading.cells.numbers import is_missing, is_number, is_withheld, is_withheld_sign
from bayesbed.reading.sources.header import find_header, plain

type Kind = Literal["date", "number", "text", "empty"]

_ROWS_SAMPLED = 2000
_CELLS_SAMPLED = 40
_FEW_CELLS = 8  # among so few, footnotes may outnumber the dates
_VALUES_LISTED = 40
NAMES_LISTED = 25
OF_FILE = " of "  # among several files, a row's number is like "12 of march.csv"
UNDER = " under "  # in a table that was wide, it is like "12 under 2024-03-31"


@dataclass(frozen=True, eq=False)
class Table:
    """`body` has columns 0, 1, … and is indexed by row number. `header` keeps each cell's type."""

    header: list[Any]
    body: pd.DataFrame
    dialect: Dialect = field(default_factory=Dialect)
    measures: tuple[str, ...] = ()  # the columns that were made from the cells of a wide table
    spilled: tuple[Any, ...] = ()  # the rows that have more cells than the header
    lacking: dict[str, str] = field(default_factory=dict)  # for a column that only some files have, one that does not
    titles: tuple[str, ...] = ()  # the text above the header
    _kinds: dict[int, Kind] = field(default_factory=dict, init=False)
    _columns: dict[tuple[int, bool], Column] = field(default_factory=dict, init=False)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        titles = tuple(str(name) for name in frame.columns.names if name)
        if isinstance(frame.columns, pd.MultiIndex):
            frame = frame.set_axis([" ".join(map(as_text, name)).strip() for name in frame.columns], axis=1)
        dated = isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex)
        if (dated or any(frame.index.names)) and not set(frame.index.names) & set(frame.columns):
            frame = frame.rename_axis(frame.index.name or "date") if dated else frame
            frame = frame.reset_index()
        body = frame.set_axis(range(frame.shape[1]), axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))
        for j, dtype in body.dtypes.items():
            if dtype.kind == "O" and not isinstance(dtype, pd.StringDtype | pd.CategoricalDtype):
                body[j] = _without_nesting(body[j])
        return cls([tidy_cell(name) for name in frame.columns], body, titles=titles)

    @classmethod
    def find(cls, grid: Grid) -> Self:
        """Skip the titles above the header, and drop the columns that hold nothing."""
        head = [[tidy_cell(cell) for cell in row] for row in grid.cells.head(HEAD).to_numpy(object)]
        header, top, above = find_header(head, grid.dialect.epoch)
        titles = tuple(cell for row in head[:top] for cell in row if cell != "" and isinstance(cell, str))
        body = grid.cells.iloc[above:]
        last_named = max(j for j, name in enumerate(header) if name != "")
        keep = []
        spilled = []
        for j, name in enumerate(header):
            if name != "":
                keep.append(j)
            elif (filled := _filled(body.iloc[:, j])).any():
                if j > last_named and grid.dialect.separator:
                    spilled += _spilled(body[filled], last_named)
                else:
                    keep.append(j)
        names = [header[j] if header[j] != "" else f"column {j + 1}" for j in keep]
        if UNCALCULATED in names:
            Column(pd.Series(names, [above] * len(names)), "names").refuse_uncalculated()
        body = body.iloc[:, keep].set_axis(range(len(keep)), axis=1)
        return cls(names, body, grid.dialect, spilled=tuple(spilled), titles=titles)

    @cached_property
    def names(self) -> list[str]:
        return [as_text(name) for name in self.header]

    @cached_property
    def plain_names(self) -> list[str]:
        return [plain(name) for name in self.header]

    def _called(self, name: str) -> list[int]:
        exact = [j for j, other in enumerate(self.names) if other == name]
        letters = plain(name).replace(" ", "")
        alike = [j for j, other in enumerate(self.plain_names) if other.replace(" ", "") == letters]
        return (
            exact or alike or [j for j, other in enumerate(self.names) if other.casefold() == f"{name.casefold()} (%)"]
        )

    def has(self, name: str) -> bool:
        return bool(self._called(name))

    def is_called(self, j: int, name: str) -> bool:
        return j in self._called(name)

    def position(self, name: str, keyword: str | None) -> int:
        """The column of this name. `keyword` is the option that named it."""
        found = self._called(name)
        if not found:
            remedy = f"Give {option(keyword)} one of" if keyword else "The columns are"
            raise InputError(f"There is no column {name!r}. {remedy} {listing(self.names, NAMES_LISTED)}.")
        if len(found) > 1:
            raise InputError(f"{len(found)} columns are called {name!r}. Rename or remove the others.")
        return found[0]

    def matching(self, pattern: str, among: list[int] | None = None) -> list[int]:
        """The columns whose whole plain name fits a regular expression."""
        columns = range(len(self.header)) if among is None else among
        return [j for j in columns if re.fullmatch(pattern, self.plain_names[j])]

    def column(self, j: int, private: bool = False) -> Column:
        if (j, private) not in self._columns:
            self._columns[j, private] = Column(self.body[j], self.names[j], private)
        return self._columns[j, private]

    def files(self) -> Int[ndarray, " row"]:
        """The number of the file that each row is from."""
        if self.body.index.dtype.kind == "i":
            return np.zeros(len(self.body), int)
        return pd.factorize(file_names(self.body.index))[0]

    def refuse_lacking(self, *columns: int | None) -> None:
        """A file without one of these columns would silently add nothing."""
        for name in (self.names[j] for j in columns if j is not None):
            if name in self.lacking:
                raise InputError(f"{self.lacking[name]} has no column {name!r}. Rename its column, or leave it out.")

    def refuse_spilled(self) -> None:
        if rows := [row for row in self.spilled if row in self.body.index]:
            remedy = "Put quotes round a value that holds the separator, or give the extra column a name."
            raise BadRows(f"Row {rows[0]} has more cells than the header. {remedy}", rows, "there are too many cells")

    def sample(self, j: int) -> list[Any]:
        """Some distinct cells from all along a column, without those that are missing."""
        cells = self.body[j].iloc[:: max(len(self.body) // _ROWS_SAMPLED, 1)].unique()
        spaced = map(tidy_cell, cells[:: max(len(cells) // _CELLS_SAMPLED, 1)])
        return [cell for cell in spaced if not is_missing(cell)]

    def kind(self, j: int) -> Kind:
        """What most of a column's cells are."""
        if j not in self._kinds:
            self._kinds[j] = self._kind(j)
        return self._kinds[j]

    def of_kind(self, kind: Kind, among: list[int] | None = None) -> list[int]:
        return [j for j in (range(len(self.header)) if among is None else among) if self.kind(j) == kind]

    def _kind(self, j: int) -> Kind:
        sample = self.sample(j)
        if not sample:
            return "empty"
        dates = [is_date(cell) for cell in sample]
        if np.mean(dates) > 0.5 or (any(dates) and len(sample) < _FEW_CELLS and not any(map(is_number, sample))):
            return "date"
        if not any(is_number(cell) or is_withheld_sign(cell) or cell == UNCALCULATED for cell in sample):
            return "text"
        return "number" if np.mean([stands_for_number(cell) for cell in sample]) >= 0.5 else "text"

    def rows(self, keep: Bool[ndarray, " row"]) -> Self:
        return self if keep.all() else replace(self, body=self.body[keep])

    def without_rows(self, rows: list[Any]) -> Self:
        """A (row, column name) is only blanked."""
        body = self.body.drop(index=[row for row in rows if not isinstance(row, tuple)])
        for row, name in (cell for cell in rows if isinstance(cell, tuple)):
            j = self.names.index(name)
            body[j] = body[j].mask(body.index == row)
        return replace(self, body=body)

    def without(self, *columns: int) -> Self:
        kept = [j for j in range(len(self.header)) if j not in columns]
        body = self.body[kept].set_axis(range(len(kept)), axis=1)
        return replace(self, header=[self.header[j] for j in kept], body=body)

    def renamed(self, names: dict[str, str]) -> Self:
        """With other names for some columns, wherever the new name is free."""
        new = {j: main for name, main in names.items() if not self.has(main) for j in self._called(name)}
        return replace(self, header=[new.get(j, name) for j, name in enumerate(self.header)]) if new else self

    def blanked(self, columns: list[int], words: tuple[str, ...]) -> Self:
        """With blanks for some words, in any case and spacing."""
        sought = {" ".join(word.casefold().split()) for word in words}
        if not sought:
            return self
        body = self.body.copy(deep=False)
        for j in columns:
            body[j] = body[j].mask(
                self.column(j).where(lambda cell: " ".join(as_text(cell).casefold().split()) in sought)
            )
        return replace(self, body=body)

    def with_column(self, name: str, cells: Any) -> Self:
        body = self.body.copy(deep=False)
        body[len(self.header)] = cells
        return replace(self, header=[*self.header, name], body=body)

    def filtered(self, conditions: tuple[str, ...]) -> Self:
        """Keep the rows that meet COLUMN=VALUE. Several values for one column are alternatives."""
        wanted: dict[int, set[str]] = {}
        for condition in conditions:
            name, equals, value = condition.partition("=")
            if not equals:
                raise InputError(f"{option('where', condition)} has no '='. Write it as COLUMN=VALUE.")
            wanted.setdefault(self.position(name.strip(), "where"), set()).add(value.strip())
        table = self
        self.refuse_lacking(*wanted)
        for j, values in wanted.items():
            table = table.rows(_holds_one_of(table.column(j), values))
        return table


def file_names(rows: pd.Index) -> pd.Index:
    """The file that each row is from, which is '' where there is only one."""
    return rows.astype(str).str.replace(f"^.*?({OF_FILE}|$)", "", n=1, regex=True)


def stands_for_number(cell: Any) -> bool:
    return is_number(cell) or is_withheld(cell) or cell == UNCALCULATED


def _holds_one_of(column: Column, values: set[str]) -> Bool[ndarray, " row"]:
    column.refuse_uncalculated()
    present = [unicodedata.normalize("NFC", as_text(cell)).casefold() for cell in column.distinct]
    for value in sorted(values):
        if value.casefold() not in present:
            few = len(present) <= min(_VALUES_LISTED, len(column.rows) / 3)  # values that seldom recur may be patients
            choices = f" Its values are {listing(map(as_text, column.distinct), _VALUES_LISTED)}." if few else ""
            raise InputError(f"No row has {value!r} in column {column.name!r}. Check {option('where')}.{choices}")
    return column.spread(np.isin(present, [value.casefold() for value in values]))


def _without_nesting(cells: pd.Series) -> pd.Series:
    """Lists and records, which Parquet allows, as text."""
    cells = cells.astype(object)
    if pd.api.types.infer_dtype(cells) in ("string", "date", "datetime", "floating", "integer", "decimal"):
        return cells
    return cells.map(lambda cell: cell if pd.api.types.is_scalar(cell) else str(cell))


def _filled(cells: pd.Series) -> Bool[ndarray, " row"]:
    filled = cells.ne("").to_numpy(copy=True)
    filled[filled] = Column(cells[filled], "").where(lambda cell: cell != "")
    return filled


def _spilled(rows: pd.DataFrame, last_named: int) -> list[int]:
    """Cells beyond the header mean that a row's values have shifted. A footnote may run on harmlessly."""
    named = zip(rows.index, rows.iloc[:, : last_named + 1].to_numpy(object), strict=True)
    return [number for number, cells in named if any(is_number(tidy_cell(cell)) for cell in cells)]
