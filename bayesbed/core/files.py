"""Writing files so that a reader sees the old version or the new one, never a part."""

import errno
import os
import re
import secrets
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesbed.core import overwriting
from bayesbed.core.calendar import FREQUENCIES
from bayesbed.core.errors import InputError
from bayesbed.core.options import option

STANDARD_OUTPUT = Path("-")
TABLE_SUFFIXES = (".csv", ".parquet", ".txt", "")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def guarded(text: str) -> str:
    """A spreadsheet runs a CSV cell that starts like a formula. A leading apostrophe keeps it text."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write into a message."""
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        remedy = {
            errno.ENOSPC: "Free some space, or choose",
            errno.EACCES: "Close it if it is open elsewhere, or choose",
        }.get(error.errno or 0, "Choose")
        raise InputError(f"Cannot write {path}: {reason}. {remedy} another place.") from None


@contextmanager
def replacing(path: Path, *, even_data: bool = False) -> Iterator[Path]:
    """Where to write an output, which then takes the place of `path` unless that would destroy something."""
    with writing(path):
        if _is_stream(path):
            yield path
            return
        overwriting.check_place(path)
        with _drafting(path) as draft:
            yield draft
            if not even_data:
                overwriting.check_file(path, draft)


def check_outputs(*paths: Path, checked_later: Sequence[Path | None] = ()) -> None:
    """Refuse the names of outputs before the work of making them. Some can be told for ours only once they are made."""
    for path in paths:
        with writing(path):
            if not _is_stream(path) and path != STANDARD_OUTPUT:
                overwriting.check_place(path)
                if path not in checked_later:
                    overwriting.check_file(path)
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("Two outputs have the same name. Give each its own.")


def check_folder(folder: Path) -> None:
    with writing(folder):
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file. Give {option('out')} a folder.")
        overwriting.check_place(folder)


def _is_stream(path: Path) -> bool:
    """A pipe or a device."""
    return path.exists() and not path.is_file() and not path.is_dir()


@contextmanager
def _drafting(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once it is complete and on disk."""
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(4)}.part{path.suffix}")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write one of bayesbed's own files, under a name that no user chose."""
    with writing(path), _drafting(path) as draft:
        np.savez(draft, **arrays)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Pickled objects are refused, so reading executes nothing."""
    with path.open("rb") as file:
        return dict(np.load(file, allow_pickle=False))


def check_suffix(path: Path, suffixes: Sequence[str]) -> None:
    """A file must be in the format that its name says."""
    if path.suffix.lower() not in suffixes and not _is_stream(path):
        named = " or ".join(suffix for suffix in suffixes[:2] if suffix)
        raise InputError(f"{path} would not be in the format that its name says. End the name with {named}.")


def write_text(path: Path, text: str, *, even_data: bool = False) -> None:
    if path == STANDARD_OUTPUT:
        sys.stdout.write(text if text.endswith("\n") else f"{text}\n")
        return
    with replacing(path, even_data=even_data) as draft:
        draft.write_text(text, encoding="utf-8")


def write_table(path: Path, table: pd.DataFrame, *, even_data: bool = False) -> None:
    """Write the columns of a table as Parquet, or as CSV with its text guarded against spreadsheets."""
    check_outputs(path, checked_later=[path])
    check_suffix(path, TABLE_SUFFIXES)
    with nullcontext(sys.stdout) if path == STANDARD_OUTPUT else replacing(path, even_data=even_data) as draft:
        if path.suffix.lower() == ".parquet":
            _with_plain_dates(table).to_parquet(draft, index=False)
        else:
            dates = date_format(table)
            _guarded_table(table).to_csv(
                draft, index=False, float_format="%.10g", date_format=dates, lineterminator="\n"
            )


def _guarded_table(table: pd.DataFrame) -> pd.DataFrame:
    safe = table.rename(columns=lambda name: guarded(str(name)))
    for name in safe.select_dtypes(["object", "str", "category"]):
        texts = [cell for cell in safe[name].unique() if isinstance(cell, str)]
        if changes := {text: guarded(text) for text in texts if guarded(text) != text}:
            safe[name] = safe[name].astype(object).replace(changes)
    return safe


def _with_plain_dates(table: pd.DataFrame) -> pd.DataFrame:
    """Dates without a time of day are stored as dates, which is what a hub's schema expects."""
    if date_format(table) != FREQUENCIES["daily"].date_format:
        return table
    return table.astype(dict.fromkeys(table.select_dtypes("datetime"), "date32[pyarrow]"))


def date_format(table: pd.DataFrame) -> str:
    """One form for all of a table's dates: with the time of day if any has one."""
    timed = any((dates.dt.normalize() < dates).any() for _, dates in table.select_dtypes("datetime").items())
    return FREQUENCIES["hourly" if timed else "daily"].date_format
