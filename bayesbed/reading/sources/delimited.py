"""CSV, TSV and their like, as a grid."""

import csv
import io
import re
from collections import Counter
from itertools import islice

import pandas as pd
import pyarrow as pa

from bayesbed.core.errors import InputError
from bayesbed.core.options import option
from bayesbed.reading.cells.column import HEAD, Dialect, Grid

MAX_COLUMNS = 40_000
_SEPARATORS = "\t;|,"  # in a tie the first wins, since a comma is the likeliest to stand inside a cell
_MARKUP = re.compile(r"\s*<(\?xml|!doctype|html|table)\b", re.IGNORECASE)
_HEAD_CHARACTERS = 2**22
_HEAD_LINES = 10 * HEAD  # a quoted cell may hold several
_SPARE_COLUMNS = 4  # room for a footer or a broken row, which is then reported by number


def decode(content: bytes, encoding: str | None) -> str:
    from bs4.dammit import UnicodeDammit

    if encoding is None:
        found = UnicodeDammit(content or b" ", user_encodings=["utf-8", "windows-1252"])
        encoding = found.original_encoding or "utf-8"
        if encoding.startswith("utf") or content.decode("utf-8", "ignore").isascii():
            return found.unicode_markup or ""
        encoding = "utf-8"  # it has such letters and a stray byte, and any other reading would garble them all
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"Line {line} is not {encoding} text. Correct it, or give {option('encoding')}.") from None
    except (UnicodeError, LookupError) as error:
        raise InputError(f"It is not {encoding} text ({error}). Give {option('encoding')} the right name.") from None


def read_delimited(text: str) -> Grid:
    text = text.removeprefix("\ufeff")
    if "\0" in text or not text.strip():
        raise InputError("It is empty, or it is not a text table. Give a CSV or TSV file, a workbook, or Parquet.")
    if _MARKUP.match(text):
        raise InputError("It is a web page or XML, whatever it is called. Open it, and save it as .xlsx or .csv.")
    head = list(islice(io.StringIO(text[:_HEAD_CHARACTERS], newline=None), _HEAD_LINES))
    widths = {separator: _row_widths(head, separator) for separator in _SEPARATORS}
    separator = max(widths, key=lambda candidate: _rows_alike(widths[candidate]))
    width = max(widths[separator], default=1)
    if width > MAX_COLUMNS:
        raise InputError(f"It has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    try:
        cells = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=separator,
            header=None,
            names=range(width + _SPARE_COLUMNS),
            dtype=pd.ArrowDtype(pa.large_string()),  # ten times as fast as by way of Python's strings
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        ).astype(str)
    except pd.errors.ParserError as error:
        reason = str(error).strip()
        raise InputError(f"Its rows do not form a table ({reason}). Look for a stray quote there.") from None
    cells.index = pd.RangeIndex(1, len(cells) + 1)
    if text.count("\n") > len(cells):
        _refuse_swallowed_rows(cells, separator)
    return Grid(cells, Dialect(separator))


def _row_widths(lines: list[str], separator: str) -> list[int]:
    """The number of cells in each of the first rows."""
    widths = []
    try:
        for row in islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), HEAD):
            widths.append(len(row))
    except csv.Error:  # an enormous cell: the wrong separator, or a stray quote that is reported later
        pass
    return widths


def _rows_alike(widths: list[int]) -> int:
    """A decimal comma splits some rows, but only the true separator splits the header alike."""
    return max(Counter(width for width in widths if width > 1).values(), default=0)


def _refuse_swallowed_rows(cells: pd.DataFrame, separator: str) -> None:
    """A stray quote opens a cell that runs to the next quote, taking whole rows with it."""
    row_like = rf"\n(?:[^\n]*{re.escape(separator)})?\d+[-/.]\w+[-/.]\d+[^\n]*{re.escape(separator)}"
    swallowed = cells.apply(lambda column: column.str.contains(row_like)).any(axis=1)
    if swallowed.any():
        raise InputError(f"Row {swallowed.idxmax()} opens a quote that takes in the rows below. Remove that quote.")
