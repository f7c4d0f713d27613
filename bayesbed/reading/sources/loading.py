"""From a path or a Python object to a table."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple, Protocol

import pandas as pd
import pyarrow as pa

from bayesbed.core.errors import InputError, listing
from bayesbed.reading.cells.column import Grid
from bayesbed.reading.description import Description
from bayesbed.reading.sources import database
from bayesbed.reading.sources.delimited import decode, read_delimited
from bayesbed.reading.sources.table import Table
from bayesbed.reading.sources.workbook import MAX_BYTES, WORKBOOK_STARTS, read_sheet

MAX_PARQUET_CELLS = 400_000_000
_PARQUET_START = b"PAR1"
_UNREADABLE = (".numbers", ".gz", ".zip")


class ArrowStream(Protocol):
    """A data frame of Polars, pyarrow, DuckDB or the like."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


type OneSource = str | os.PathLike[str] | pd.DataFrame | pd.Series | ArrowStream | IO[Any]
type Source = OneSource | Sequence[OneSource]


class Loaded(NamedTuple):
    """`sheet` and `other_sheets` are named only where a workbook offers a choice."""

    content: Grid | pd.DataFrame
    kind: Literal["text file", "workbook", "database", "data frame"] = "data frame"
    sheet: str | None = None
    other_sheets: str | None = None
    passed_over: tuple[str, ...] = ()  # the other visible sheets, unless the user chose this one

    def table(self) -> Table:
        return Table.find(self.content) if isinstance(self.content, Grid) else Table.from_frame(self.content)


def source_name(source: object) -> str:
    """What a message or a run may call a source: its path, or its URL without secrets. An object has no name."""
    if database.is_url(source):
        return database.without_secrets(str(source))
    return str(source) if isinstance(source, str | os.PathLike) else ""


def load(source: Any, description: Description) -> Loaded:
    if isinstance(source, pd.DataFrame | pd.Series):
        return Loaded(pd.DataFrame(source))
    if database.is_url(source):
        return Loaded(database.queried(source, description.query), "database")
    if isinstance(source, str | os.PathLike):
        return _content(_file(Path(source)), description)
    if hasattr(type(source), "__arrow_c_stream__"):
        return Loaded(_arrow(source))
    if hasattr(type(source), "to_pandas"):
        return Loaded(pd.DataFrame(source.to_pandas()))
    if hasattr(source, "read"):
        return _content(_open_file(source), description)
    remedy = "Call its collect()" if hasattr(source, "collect") else "Give a path, an open file or a data frame"
    raise InputError(f"The data is of type {type(source).__name__}. {remedy}.")


def _file(path: Path) -> bytes:
    if path.suffix.lower() in _UNREADABLE:
        raise InputError(f"A {path.suffix} file cannot be read. Save it as .xlsx or .csv.")
    try:
        if not path.exists() or path.is_dir():
            raise InputError("There is no such file. Check the path.")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"It is larger than {MAX_BYTES // 2**30} GB. Keep only the columns and sites you need.")
        return path.read_bytes()
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"{reason}. Check that you may read it, and that it is not open elsewhere.") from None


def _open_file(file: Any) -> str | bytes:
    """The rest of it. It is left where it was, so that it can be read again."""
    try:
        start = file.tell() if hasattr(file, "seekable") and file.seekable() else None
        content = file.read()
        if start is not None:
            file.seek(start)
    except (OSError, ValueError) as error:
        raise InputError(f"The open file cannot be read ({error}). Open it with mode 'rb'.") from None
    return content


def _content(content: str | bytes, description: Description) -> Loaded:
    """By what it holds, since an open file has no name, and many an export called .xls is text."""
    if isinstance(content, str):
        return Loaded(read_delimited(content))
    if content.startswith(_PARQUET_START):
        return Loaded(_parquet(content))
    if content.startswith(WORKBOOK_STARTS):
        sheet = read_sheet(content, description.sheet)
        if not sheet.others:
            return Loaded(sheet.grid, "workbook")
        passed_over = () if description.sheet else tuple(sheet.others_visible)
        return Loaded(sheet.grid, "workbook", sheet.name, listing(sheet.others), passed_over)
    return Loaded(read_delimited(decode(content, description.encoding)), "text file")


def _arrow(source: Any) -> pd.DataFrame:
    try:
        return pa.table(source).to_pandas()
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise InputError(f"The data cannot be read as an Arrow table ({error}). Give a data frame.") from None


def _parquet(content: bytes) -> pd.DataFrame:
    import pyarrow.parquet

    try:
        size = pyarrow.parquet.read_metadata(io.BytesIO(content))
        if size.num_rows * size.num_columns <= MAX_PARQUET_CELLS:
            return pd.read_parquet(io.BytesIO(content))
    except (ValueError, OSError, pa.ArrowException) as error:
        raise InputError(f"It cannot be read as Parquet ({error}). Export it again.") from None
    raise InputError(f"It holds more than {MAX_PARQUET_CELLS:,} cells. Keep only the columns and sites you need.")
