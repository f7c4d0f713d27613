"""What an output may replace: an earlier result, and never data or a part of a run.

The decision rests on the file that is in the way, so it is the same for every command and every Python writer.
"""

import errno
import os
import re
import zipfile
from pathlib import Path

from bayesbed.core.errors import InputError

MANIFEST = "run.json"
ARRAYS = "arrays.npz"
JOURNAL = "journal.npz"
POSTERIOR = "posterior.nc"
LOCK = ".lock"
NEXT = ".next"
TABLES = "tables"
STUDY = "study"
_PARTS_OF_A_RUN = {MANIFEST, ARRAYS, JOURNAL, POSTERIOR, LOCK, NEXT, TABLES, STUDY}

_BEGINNING = 1 << 16  # bytes: enough for a header and some rows
_NEVER_READ_AS_DATA = (b"\x89png", b"\x89hdf", b"<!doctype html>", b"{")  # figures, draws, pages, JSON
_RESULT_SHEETS = {"Forecast", "Risk", "Track record"}  # a workbook of ours has these, and at most the following
_FURTHER_SHEETS = {"Spare beds", "Scenario", "Assumptions", "Stated chances"}
_RESULT_COLUMNS = (  # no record of occupancy has both columns of a pair
    {"origin", "horizon"},
    {"origin", "note"},
    {"model", "wis"},
    {"horizon", "loss"},
    {"event", "probability"},
    {"output_type", "output_type_id"},
)


def check_place(path: Path) -> None:
    """Refuse a file or folder that is part of a run, or that cannot be made."""
    target = path.resolve()
    for part in (target, *target.parents):
        if part.name in _PARTS_OF_A_RUN and is_run(part.parent):
            raise InputError(f"{path} is part of the run {part.parent}. Choose another name.")
    folder = next(place for place in (target, *target.parents) if os.path.isdir(place))  # noqa: PTH112
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {path}: {os.strerror(errno.EACCES)} in {folder}. Choose another place.")


def check_file(path: Path, draft: Path | None = None) -> None:
    """Refuse to replace a file that may hold data. `draft`, if it has been written, is what would take its place."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if not path.is_file() or _is_result(path) or (draft and _supersedes(draft, path)):
        return
    remedy = "add --overwrite" if draft and "occupied" in _columns(draft) else "delete it first"
    raise InputError(f"{path} holds data, and writing there would destroy it. Choose another name, or {remedy}.")


def is_run(folder: Path) -> bool:
    return all(os.path.isfile(folder / name) for name in (MANIFEST, ARRAYS))  # noqa: PTH113


def _is_result(path: Path) -> bool:
    """Whether a file is one of our results, or has no rows of numbers to lose."""
    beginning = _beginning(path)
    if zipfile.is_zipfile(path):
        return _is_our_workbook(path)
    if not beginning.startswith(b"PAR1"):
        no_rows = not re.search(rb"[\r\n].*\d", beginning, re.DOTALL)
        sentences = all(line.endswith(b".") for line in beginning.splitlines())
        if no_rows or sentences or beginning.lstrip().lower().startswith(_NEVER_READ_AS_DATA):
            return True
    columns = _columns(path)
    return any(pair <= columns for pair in _RESULT_COLUMNS)


def _supersedes(draft: Path, path: Path) -> bool:
    """Whether the draft is a newer edition of the same table. Tidy data must repeat every line that it replaces."""
    if _is_result(draft):
        return False
    new, old = _columns(draft), _columns(path)
    if "occupied" not in new:
        return len(new & old) > len(new | old) / 2
    with draft.open("rb") as new_lines, path.open("rb") as old_lines:
        return all(line in new_lines for line in old_lines)


def _is_our_workbook(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as book:
            sheets = re.findall(r'<sheet [^>]*?name="([^"]*)"', book.read("xl/workbook.xml").decode())
    except (KeyError, ValueError, zipfile.BadZipFile):
        return False
    return set(sheets) - _FURTHER_SHEETS == _RESULT_SHEETS


def _columns(path: Path) -> set[str]:
    beginning = _beginning(path)
    if beginning.startswith(b"PAR1"):
        import pyarrow.parquet

        try:
            return set(pyarrow.parquet.read_schema(path).names)
        except ValueError:
            return set()
    header = beginning.partition(b"\n")[0].strip().decode("utf-8-sig", "replace")
    return {name.strip('"') for name in re.split(r"[,;\t]", header)}


def _beginning(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_BEGINNING)
