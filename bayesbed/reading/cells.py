"""Cells and columns before they are interpreted. Rows are numbered as a spreadsheet shows them."""

import datetime as dt
from collections.abc import Callable, Collection
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Shaped
from numpy import ndarray

from bayesbed.core.errors import InputError

HEAD = 200  # rows examined to find the separator and the header
UNCALCULATED = "\0formula"  # stands for a formula that was saved without its result; no file's text holds a NUL
EPOCH_1900 = dt.datetime(1899, 12, 30)  # day 0 of a spreadsheet's serial dates
EPOCH_1904 = dt.datetime(1904, 1, 1)
_QUOTED_LENGTH = 60
_ROWS_LISTED = 10


class Share(float):
    """A workbook's fraction that is shown as a percentage: 0.85 as 85%."""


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
        self.codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        self.distinct = [tidy_cell(cell) for cell in distinct]
        self.name = name
        self.rows = cells.index
        self._private = private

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

    def refuse_uncalculated(self) -> None:
        if UNCALCULATED in self.distinct:
            raise InputError(
                f"{self.locate(self.distinct.index(UNCALCULATED))} is a formula that was saved without its result. "
                "Open the workbook in a spreadsheet program and save it again."
            )


def row_numbers(rows: Collection[int]) -> str:
    """Row numbers for a message, cut short."""
    more = f" and {len(rows) - _ROWS_LISTED} more" * (len(rows) > _ROWS_LISTED)
    return ", ".join(map(str, islice(rows, _ROWS_LISTED))) + more


def tidy_cell(cell: Any) -> Any:
    if isinstance(cell, str):
        return cell.strip().strip("\ufeff\u200b")
    return "" if pd.isna(cell) else cell


def as_text(cell: Any) -> str:
    """A label. A workbook stores the code 7 as 7.0."""
    cell = tidy_cell(cell)
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
