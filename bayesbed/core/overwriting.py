"""What an output may replace: an earlier result of ours, and nothing else.

The decision rests on the file that is in the way, so it is the same for every command and every Python writer.
"""

import errno
import os
import re
import zipfile
from pathlib import Path

from bayesbed.core.errors import InputError
from bayesbed.core.options import option

MANIFEST = "run.json"
ARRAYS = "arrays.npz"
JOURNAL = "journal.npz"
POSTERIOR = "posterior.nc"
LOCK = ".lock"
NEXT = ".next"
TABLES = "tables"
STUDY = "study"
ISSUED = "issued"
_PARTS_OF_A_RUN = {MANIFEST, ARRAYS, JOURNAL, POSTERIOR, LOCK, NEXT, TABLES, STUDY, ISSUED}

_BEGINNING = 1 << 16  # bytes: enough for a header, or for a page's head
_SIGNATURES = (  # how our pages, JSON and summaries begin
    rb'<!doctype html>.*<meta name="generator" content="bayesbed',
    rb'<!doctype html>.*<h1>.*<p class="quiet">From data up to ',
    rb"<!doctype html>.*<title>bayesbed",
    rb'\{\s+"origin": "[^"]*",\s+"dates": \[[^\]]*\],\s+"unit": "\w+",\s+"simulated": ',
    rb"Bed forecast from data up to ",
)
_RESULT_SHEETS = {"Forecast", "Risk", "Track record"}  # a workbook of ours has these, and at most the following
_FURTHER_SHEETS = {
    "Spare beds",
    "Scenario",
    "Assumptions",
    "Stated chances",
    "Notices",
    "Key",
    "Why",
    "What changed",
    "Plan",
    "Plan in all",
    "Trade-off",
}
_RESULT_HEADERS = (  # of the tables whose columns depend on the options
    r"site,origin,date,horizon,(quantile|path),value(,capacity)?(,scenario(: [^,]*)?)*",
    r"reference_date,target,horizon,target_end_date,location,output_type,output_type_id,value",
    r"site,date,part,value",
    r"site,date,beds,change,demand,short,empty,beds_today,short_today,empty_today",
    # The tables for Power BI and Excel
    r"site,date,horizon,origin,median,low_80,high_80,low_95,high_95,mean,capacity,free,free_low_80,free_high_80",
    r"site,date,horizon,origin,(above_[\d.]+,)+full(,capacity,beds_needed,beds_to_open)?",
    r"site,latest,capacity,peak,peak_low_80,peak_high_80,peak_date,(beds_needed,)?(above_[\d.]+,)+full,"
    r"capacity_date,capacity_binds,peak_date_low_80,peak_date_high_80,(beds_to_open,)?note",
    r"site,date,occupied,capacity,as_of_forecast",
    r"site,date,origin,horizon,observed,median,wis,covered_80,covered_95,last_value,last_value_wis",
    r"site,origin,event,probability,happened",
    r"site,parent,kind,has_forecast,note(,label: [^,]*|,\"label: [^\"]*\")*",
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
    """Refuse to replace a file that is not ours. `draft`, if it has been written, is what would take its place."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if not path.is_file() or is_result(path) or (draft and _supersedes(draft, path)):
        return
    remedy = f"add {option('overwrite', True)}" if draft and _is_tidy(draft) else "delete it first"
    raise InputError(
        f"{path} holds data that is no result of bayesbed's, and writing there would destroy it. "
        f"Choose another name, or {remedy}."
    )


def is_run(folder: Path) -> bool:
    return all(os.path.isfile(folder / name) for name in (MANIFEST, ARRAYS))  # noqa: PTH113


def is_result(path: Path) -> bool:
    """Whether a file is empty, or is a page, workbook, JSON or forecast of ours."""
    beginning = _beginning(path)
    if zipfile.is_zipfile(path):
        return _is_our_workbook(path)
    if not beginning or any(re.match(signature, beginning, re.DOTALL) for signature in _SIGNATURES):
        return True
    return any(re.fullmatch(header, ",".join(columns_of(path))) for header in _RESULT_HEADERS)


def columns_of(path: Path) -> list[str]:
    """Those of a table as we write one."""
    beginning = _beginning(path)
    if not beginning.startswith(b"PAR1"):
        return beginning.partition(b"\n")[0].decode("utf-8", "replace").split(",")
    import pyarrow.parquet

    try:
        return pyarrow.parquet.read_schema(path).names
    except ValueError:
        return []


def _supersedes(draft: Path, path: Path) -> bool:
    """Whether the draft is a newer edition of the same table. Tidy data must repeat every line that it replaces."""
    if not _is_tidy(draft):
        return len(columns_of(draft)) > 1 and columns_of(draft) == columns_of(path)
    with draft.open("rb") as new_lines, path.open("rb") as old_lines:
        return all(line in new_lines for line in old_lines)


def _is_tidy(path: Path) -> bool:
    return columns_of(path)[:3] == ["date", "site", "occupied"]


def _is_our_workbook(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as book:
            sheets = re.findall(r'<sheet [^>]*?name="([^"]*)"', book.read("xl/workbook.xml").decode())
    except (KeyError, ValueError, zipfile.BadZipFile):
        return False
    return set(sheets) - _FURTHER_SHEETS == _RESULT_SHEETS


def _beginning(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_BEGINNING)
