"""Cells and columns before they are interpreted. Rows are numbered as a spreadsheet shows them."""

import datetime as dt
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int, Shaped
from numpy import ndarray

from bayesbed.core.errors import InputError
from bayesbed.reading.cells import stamps

HEAD = 200  # rows examined to find the separator and the header
UNCALCULATED = "\0formula"  # stands for a formula that was saved without its result; no file's text holds a NUL
EPOCH_1900 = dt.datetime(1899, 12, 30)  # day 0 of a spreadsheet's serial dates
EPOCH_1904 = dt.datetime(1904, 1, 1)
_QUOTED_LENGTH = 60
_ROWS_LISTED = 10


class Share(float):
    """A workbook's fraction that is shown as a percentage: 0.85 as 85%."""


class BadRows(InputError):
    """A fault of some rows, without which the rest could be read. A (row, column name) is one cell of a wide table."""

    def __init__(self, message: str, rows: Iterable[Any], fault: str) -> None:
        super().__init__(message)
        self.rows = list(dict.fromkeys(rows))
        self.fault = fault


class Dialect(NamedTuple):
    """What the file as a whole says about its cells."""

    separator: str | None = None
    epoch: dt.datetime = EPOCH_1900


class Grid(NamedTuple):
    """All of a text file or a sheet, titles and footnotes included."""

    cells: pd.DataFrame
    dialect: Dialect


class Column:
    """One column as its distinct cells, so that each is parsed once. Text is stripped; a blank is ''.

    A `private` column belongs to a stay list. Its cells are never quoted: they could name a patient.
    """

    def __init__(self, cells: pd.Series, name: str, private: bool = False) -> None:
        self.name = name
        self.rows = cells.index
        self._cells = cells
        self._private = private

    @cached_property
    def _factorized(self) -> tuple[Int[ndarray, " row"], pd.Index]:
        return pd.factorize(self._cells, use_na_sentinel=False)

    @property
    def codes(self) -> Int[ndarray, " row"]:
        """Which distinct cell each row holds."""
        return self._factorized[0]

    @cached_property
    def distinct(self) -> list[Any]:
        return [tidy_cell(cell) for cell in self._factorized[1].tolist()]

    @cached_property
    def by_day(self) -> tuple["Column", Shaped[ndarray, " row"]]:
        """A column of time stamps as their days, and each row's time of day."""
        if isinstance(self._cells.dtype, pd.StringDtype):
            days, seconds = stamps.split(self._cells)
        else:  # each has to be written as text first
            days, seconds = stamps.split(pd.Series(self._factorized[1]))
            days = pd.Series(pd.Categorical.from_codes(*pd.factorize(days)).take(self.codes), self.rows)
            seconds = self.spread(seconds)
        return Column(days, self.name, self._private), seconds.astype("timedelta64[s]")

    def spread(self, values: Any) -> Shaped[ndarray, " row"]:
        """From one value for each distinct cell to one for each row."""
        return np.asarray(values)[self.codes]

    def where(self, test: Callable[[Any], Any]) -> Bool[ndarray, " row"]:
        return self.spread(np.array([bool(test(cell)) for cell in self.distinct], bool))

    def locate(self, which: int) -> str:
        """Where a distinct cell first stands, and what it holds."""
        row = self.rows[np.argmax(self.codes == which)]
        row, name = row if isinstance(row, tuple) else (row, self.name)
        text = str(self.distinct[which])
        quote = "" if self._private or text == UNCALCULATED else f": {text[:_QUOTED_LENGTH]!r}"
        return f"Row {row}, column {name!r}{quote}"

    def bad(self, which: Sequence[int], fault: str, remedy: str) -> BadRows:
        """The error for some distinct cells, which names the first."""
        rows = self.rows[np.isin(self.codes, which)]
        return BadRows(f"{self.locate(which[0])} {fault}. {remedy}", rows, f"a cell {fault}")

    def refuse_uncalculated(self) -> None:
        if UNCALCULATED in self.distinct:
            raise InputError(
                f"{self.locate(self.distinct.index(UNCALCULATED))} is a formula that was saved without its result. "
                "Open the workbook in a spreadsheet program and save it again."
            )


def row_numbers(rows: Collection[Any], most: int = _ROWS_LISTED) -> str:
    """Row numbers for a message, cut short."""
    names = (" under ".join(map(str, row)) if isinstance(row, tuple) else str(row) for row in islice(rows, most))
    listed = ", ".join(names)
    return f"{listed} and {len(rows) - most} more" if len(rows) > most else listed


def tidy_cell(cell: Any) -> Any:
    if isinstance(cell, str):
        return cell.strip().strip("\ufeff\u200b")
    return "" if pd.isna(cell) else cell


def as_text(cell: Any) -> str:
    """A label. A workbook stores the code 7 as 7.0."""
    cell = tidy_cell(cell)
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
