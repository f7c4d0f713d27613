"""The table inside a grid: its header, its rows, and its columns by name."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError, listing
from bayesbed.reading.cells import HEAD, Column, as_text, tidy_cell
from bayesbed.reading.dates import is_date
from bayesbed.reading.numbers import is_missing, is_number

_HEADER_WORDS = re.compile(r"\b(date|datum|day|week|month|quarter|period|site|ward|hospital|occupied|occupancy)\b")


def plain(name: Any) -> str:
    """A name without its case, spacing and punctuation."""
    return " ".join(re.findall(r"[^\W_]+|%", unicodedata.normalize("NFKC", as_text(name)).casefold()))


@dataclass(frozen=True, eq=False)
class Table:
    """`body` has columns 0, 1, … and is indexed by row number. `header` keeps each cell's type."""

    header: list[Any]
    body: pd.DataFrame
    separator: str | None = None

    @classmethod
    def from_frame(cls, frame: pd.DataFrame | pd.Series) -> Self:
        frame = pd.DataFrame(frame)
        dated = isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex)
        if (dated or any(frame.index.names)) and not set(frame.index.names) & set(frame.columns):
            frame = frame.rename_axis(frame.index.name or "date") if dated else frame
            frame = frame.reset_index()
        body = frame.set_axis(range(frame.shape[1]), axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))
        return cls([tidy_cell(name) for name in frame.columns], body)

    @classmethod
    def find(cls, grid: pd.DataFrame, separator: str | None) -> Self:
        """Skip the titles above the header, and drop the columns that hold nothing."""
        head = [[tidy_cell(cell) for cell in row] for row in grid.head(HEAD).to_numpy(object)]
        row = _header_row(head)
        header, body = head[row], grid.iloc[row + 1 :]
        named = max(j for j, name in enumerate(header) if name != "")
        keep = []
        for j, name in enumerate(header):
            filled = None if name != "" else Column(body.iloc[:, j], "").where(lambda cell: cell != "")
            if filled is not None and j > named and separator:
                _refuse_spill(body[filled], named)
            elif filled is None or filled.any():
                keep.append(j)
        names = [header[j] if header[j] != "" else f"column {j + 1}" for j in keep]
        return cls(names, body.iloc[:, keep].set_axis(range(len(keep)), axis=1), separator)

    @property
    def names(self) -> list[str]:
        return [as_text(name) for name in self.header]

    def has(self, name: str) -> bool:
        return plain(name) in map(plain, self.header)

    def position(self, name: str, flag: str) -> int:
        exact = [j for j, own in enumerate(self.names) if own == name]
        found = exact or [j for j, own in enumerate(self.header) if plain(own) == plain(name)]
        if not found:
            raise InputError(f"There is no column {name!r}. Give {flag} one of {listing(self.names, 25)}.")
        if len(found) > 1:
            raise InputError(f"{len(found)} columns are called {name!r}. Rename or remove the others.")
        return found[0]

    def matching(self, pattern: str, among: list[int] | None = None) -> list[int]:
        """The columns whose whole plain name fits a regular expression."""
        columns = range(len(self.header)) if among is None else among
        return [j for j in columns if re.fullmatch(pattern, plain(self.header[j]))]

    def column(self, j: int, private: bool = False) -> Column:
        return Column(self.body[j], as_text(self.header[j]), private)

    def kind(self, j: int) -> str:
        """'date', 'number', 'text' or 'empty', by most of a sample of the column's cells."""
        cells = self.body[j].iloc[:: max(len(self.body) // 2000, 1)].unique()
        sample = [cell for cell in map(tidy_cell, cells[:: max(len(cells) // 40, 1)]) if not is_missing(cell)]
        if not sample:
            return "empty"
        dates = [is_date(cell) for cell in sample]
        if np.mean(dates) > 0.5 or (any(dates) and len(sample) < 8 and not any(map(is_number, sample))):
            return "date"
        return "number" if np.mean([is_number(cell) for cell in sample]) >= 0.5 else "text"

    def rows(self, keep: np.ndarray) -> Self:
        return type(self)(self.header, self.body[keep], self.separator)

    def filtered(self, conditions: tuple[str, ...]) -> Self:
        """Keep the rows that meet COLUMN=VALUE. Several values for one column are alternatives."""
        wanted: dict[int, set[str]] = {}
        for condition in conditions:
            name, equals, value = condition.partition("=")
            if not equals:
                raise InputError(f"--where {condition!r} has no '='. Write it as COLUMN=VALUE.")
            wanted.setdefault(self.position(name.strip(), "--where"), set()).add(value.strip())
        table = self
        for j, values in wanted.items():
            column = table.column(j)
            present = [unicodedata.normalize("NFC", as_text(cell)).casefold() for cell in column.distinct]
            for value in sorted(values):
                if value.casefold() not in present:
                    few = len(present) <= min(40, len(column.rows) / 3)  # values that seldom recur could be patients
                    choices = f" Its values are {listing(map(as_text, column.distinct), 40)}." if few else ""
                    raise InputError(f"No row has {value!r} in column {column.name!r}. Check --where.{choices}")
            table = table.rows(column.spread(np.isin(present, [value.casefold() for value in values])))
        return table


def _header_row(head: list[list[Any]]) -> int:
    filled = [sum(cell != "" for cell in row) for row in head]
    if max(filled, default=0) < 2:
        raise InputError("No table was found: it needs a header row, a date column and an occupancy column.")
    dated = np.array([[cell != "" and is_date(cell) for cell in row[:30]] for row in head])
    numeric = [any(is_number(cell) and not is_date(cell) for cell in row[:30]) for row in head]
    across = np.where(numeric, 0, dated.sum(1))
    down = dated[:, dated.sum(0).argmax()]
    if across.max() >= max(down.sum(), 1) and any(numeric[across.argmax() :]):
        return int(across.argmax())
    data = [i for i in np.flatnonzero(down) if numeric[i] or down[i + 1 : i + 3].all()]
    above = [i for i in range(data[0] if data else len(head)) if filled[i] >= 2]
    if not above:
        raise InputError("The table has no header row. Add one that names the columns, such as date,site,occupied.")
    words = [sum(bool(_HEADER_WORDS.search(plain(cell))) for cell in row[:30]) for row in head]
    return max(above, key=lambda i: (words[i] > 0 and not dated[i].any(), filled[i], words[i], i if data else -i))


def _refuse_spill(rows: pd.DataFrame, named: int) -> None:
    """Cells beyond the header mean that a row's values have shifted. A footnote may run on harmlessly."""
    for number, cells in zip(rows.index, rows.iloc[:, : named + 1].to_numpy(object), strict=True):
        if any(is_number(tidy_cell(cell)) for cell in cells):
            raise InputError(
                f"Row {number} has more cells than the header. Put quotes round a value that holds the "
                "separator, or give the extra column a name."
            )
