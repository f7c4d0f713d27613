"""From a path or a Python object to a table."""

import io
import os
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from bayesbed.core.errors import InputError, listing
from bayesbed.reading.cells import Grid
from bayesbed.reading.delimited import decode, read_delimited
from bayesbed.reading.options import ReadOptions
from bayesbed.reading.table import Table
from bayesbed.reading.workbook import MAX_BYTES, read_sheet

MAX_PARQUET_CELLS = 400_000_000
_UNREADABLE = (".xls", ".ods", ".xlsb", ".numbers", ".gz", ".zip")


class Loaded(NamedTuple):
    """`sheet` and `other_sheets` are named only where a workbook offers a choice."""

    content: Grid | pd.DataFrame
    sheet: str | None = None
    other_sheets: str | None = None

    def table(self) -> Table:
        return Table.find(self.content) if isinstance(self.content, Grid) else Table.from_frame(self.content)


def load(source: Any, options: ReadOptions) -> Loaded:
    if isinstance(source, pd.DataFrame | pd.Series):
        return Loaded(pd.DataFrame(source))
    if isinstance(source, str | os.PathLike):
        try:
            return _file(Path(source), options)
        except OSError as error:
            reason = error.strerror or error
            raise InputError(f"{reason}. Check that you may read it, and that it is not open elsewhere.") from None
    if isinstance(source, io.IOBase):
        content = source.read()
        return Loaded(read_delimited(content if isinstance(content, str) else decode(content, options.encoding)))
    if hasattr(source, "to_pandas"):
        return Loaded(pd.DataFrame(source.to_pandas()))
    raise InputError(f"The data is a {type(source).__name__}. Give the path of a file, or a pandas DataFrame.")


def _file(path: Path, options: ReadOptions) -> Loaded:
    if not path.exists() or path.is_dir():
        raise InputError("There is no such file. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"The file is larger than {MAX_BYTES // 2**30} GB. Keep only the columns and sites you need.")
    suffix = path.suffix.lower()
    if suffix in _UNREADABLE:
        raise InputError(f"A {suffix} file cannot be read. Save it as .xlsx or .csv.")
    if suffix in (".parquet", ".pq"):
        return Loaded(_parquet(path))
    if suffix in (".xlsx", ".xlsm"):
        sheet = read_sheet(path, options.sheet)
        return Loaded(sheet.grid, sheet.name, listing(sheet.others)) if sheet.others else Loaded(sheet.grid)
    return Loaded(read_delimited(decode(path.read_bytes(), options.encoding)))


def _parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet

    try:
        size = pyarrow.parquet.read_metadata(path)
        if size.num_rows * size.num_columns <= MAX_PARQUET_CELLS:
            return pd.read_parquet(path)
    except (ValueError, OSError, pyarrow.ArrowException) as error:
        raise InputError(f"It cannot be read as Parquet ({error}). Export it again.") from None
    raise InputError(f"It holds more than {MAX_PARQUET_CELLS:,} cells. Keep only the columns and sites you need.")
