"""A file as a grid of cells. Rows are numbered as a spreadsheet shows them, and nothing is interpreted."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError, listing
from bayesbed.reading.options import ReadOptions

MAX_BYTES = 2 * 2**30
MAX_COLUMNS = 40_000
MAX_PARQUET_CELLS = 400_000_000
HEAD = 200  # rows examined to find the separator and the header


class Column:
    """One column as its distinct cells, so that each is parsed once. Text is stripped; a blank is ''."""

    def __init__(self, cells: pd.Series, name: str, private: bool = False) -> None:
        self.codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        self.distinct = [tidy_cell(cell) for cell in distinct]
        self.name, self.rows, self._private = name, cells.index, private

    def spread(self, values: Any) -> np.ndarray:
        """From one value for each distinct cell to one for each row."""
        return np.asarray(values)[self.codes]

    def where(self, test: Callable[[Any], Any]) -> np.ndarray:
        return self.spread(np.array([bool(test(cell)) for cell in self.distinct], bool))

    def locate(self, which: int) -> str:
        """Where a distinct cell first stands. A stay list's cells are never quoted: they could name a patient."""
        row = self.rows[np.argmax(self.codes == which)]
        row, name = row if isinstance(row, tuple) else (row, self.name)
        return f"Row {row}, column {name!r}" + ("" if self._private else f": {str(self.distinct[which])[:60]!r}")


def tidy_cell(cell: Any) -> Any:
    return cell.strip().strip("\ufeff\u200b") if isinstance(cell, str) else "" if pd.isna(cell) else cell


def as_text(cell: Any) -> str:
    """A label. A workbook stores the code 7 as 7.0."""
    cell = tidy_cell(cell)
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


class Grid(NamedTuple):
    cells: pd.DataFrame
    headed: bool = False
    separator: str | None = None
    sheets: tuple[str, ...] = ()


def load(path: Path, options: ReadOptions) -> Grid:
    if not path.exists() or path.is_dir():
        raise InputError("There is no such file. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"The file is larger than {MAX_BYTES // 2**30} GB. Keep only the columns and sites you need.")
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".xlsb", ".numbers", ".gz", ".zip"):
        raise InputError(f"A {suffix} file cannot be read. Save it as .xlsx or .csv.")
    if suffix in (".parquet", ".pq"):
        return Grid(_parquet(path), True)
    grid = _workbook(path, options.sheet) if suffix in (".xlsx", ".xlsm") else _delimited(path, options.encoding)
    grid.cells.index = pd.RangeIndex(1, len(grid.cells) + 1)
    return grid


def _parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet

    try:
        size = pyarrow.parquet.read_metadata(path)
        if size.num_rows * size.num_columns <= MAX_PARQUET_CELLS:
            return pd.read_parquet(path)
    except (ValueError, OSError) as error:
        raise InputError(f"It cannot be read as Parquet ({error}). Export it again.") from None
    raise InputError(f"It holds more than {MAX_PARQUET_CELLS:,} cells. Keep only the columns and sites you need.")


def _workbook(path: Path, sheet: str | None) -> Grid:
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(item.file_size for item in archive.infolist())
        book = pd.ExcelFile(path, engine="openpyxl") if unpacked <= MAX_BYTES else None
    except (zipfile.BadZipFile, KeyError, ValueError):
        raise InputError("It is not an Excel workbook, or it has a password. Save it again as .xlsx or .csv.") from None
    if book is None:
        raise InputError(f"The workbook unpacks to more than {MAX_BYTES // 2**30} GB. Save the sheet as .csv.")
    with book:
        names = [str(name) for name in book.sheet_names]
        choices = {str(i + 1): name for i, name in enumerate(names)} | {name.casefold(): name for name in names}
        chosen = choices.get((sheet or names[0]).casefold())
        if chosen is None:
            raise InputError(f"There is no sheet {sheet!r}. Give --sheet one of {listing(names)}.")
        grid = pd.read_excel(book, chosen, header=None, dtype=object, keep_default_na=False)
    return Grid(grid, sheets=(chosen, *(name for name in names if name != chosen)))


def _delimited(path: Path, encoding: str | None) -> Grid:
    from bs4.dammit import UnicodeDammit

    encodings = [encoding] if encoding else ["utf-8", "windows-1252"]
    text = UnicodeDammit(path.read_bytes() or b" ", user_encodings=encodings).unicode_markup or ""
    if "\0" in text or not text.strip():
        raise InputError("It is empty, or it is not a text table. Give a CSV, TSV, Excel (.xlsx) or Parquet file.")

    def widths(separator: str) -> list[int]:
        lines = io.StringIO(text[: 2**22], newline=None)
        return [len(row) for row in islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), HEAD)]

    def steadiness(separator: str) -> int:
        """A decimal comma splits some rows, but only the true separator splits the header alike."""
        return max(Counter(width for width in widths(separator) if width > 1).values(), default=0)

    try:
        separator = max("\t;|,", key=steadiness)
        width = max(widths(separator))
        if width > MAX_COLUMNS:
            raise InputError(f"It has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
        grid = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=separator,
            header=None,
            names=range(width + 4),  # room for a footer or a broken row, which is then reported by number
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(
            f"Its rows do not form a table ({str(error).strip()}). Look for a stray quote there."
        ) from None
    if text.count("\n") > len(grid):
        _refuse_swallowed_rows(grid, separator)
    return Grid(grid, separator=separator)


def _refuse_swallowed_rows(grid: pd.DataFrame, separator: str) -> None:
    """A stray quote opens a cell that runs to the next quote, taking whole rows with it."""
    row_like = rf"\n(?:[^\n]*{re.escape(separator)})?\d+[-/.]\w+[-/.]\d+[^\n]*{re.escape(separator)}"
    swallowed = grid.apply(lambda column: column.str.contains(row_like)).any(axis=1)
    if swallowed.any():
        raise InputError(f"Row {swallowed.argmax() + 1} opens a quote that takes in the rows below. Remove that quote.")
