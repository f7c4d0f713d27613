"""Several files as one data set: a folder, a pattern, or a list."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import option
from bayesbed.reading.cells.column import Dialect
from bayesbed.reading.cells.moments import is_date
from bayesbed.reading.cells.sites import site_key
from bayesbed.reading.sources.database import is_url
from bayesbed.reading.sources.table import OF_FILE, Table

FILE_COLUMN = "file"
_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".pq")
_HIDDEN = (".", "~$")  # Excel keeps one of the second kind beside an open workbook
_SET_ASIDE = "_"  # as Spark marks its own files, and some people their old ones
_DAY_IN_NAME = re.compile(
    r"(?<!\d)(?:\d{4}[-. ]\d\d?[-. ]\d\d?|\d\d?[-. ]\d\d?[-. ]\d{4}|\d{8}|\d\d?[-. ]?[A-Za-z]{3,9}[-. ]?\d{4})(?!\d)"
)
_PERIOD_IN_NAME = re.compile(
    r"(?i)(?<!\d)(?=(\d{4}[- ]?(?:\d\d[- ])?[wq]\d\d?(?!\d)|\d{4}-\d\d?(?!\d|[- ]?q\d)|\d{4}[- ][a-z]{3,9}\b"
    r"|(?<![a-z])(?:[a-z]{3,9}[- ]?|q\d[- ]|\d\d-)\d{4}(?!\d)))"
)


def named_sources(source: Any) -> dict[str, Any]:
    """Each file or object under a short name of its own, from the earliest to the latest."""
    given = _items(source)
    try:
        sources = [one for item in given for one in (files(item) if _is_path(item) else [item])]
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the path, and that you may read it.") from None
    if not sources:
        raise InputError("The list of files is empty.")
    paths = [one for one in sources if isinstance(one, Path)]
    short = len({path.name for path in paths}) == len(set(paths))

    def name(number: int, one: Any) -> str:
        return (one.name if short else str(one)) if isinstance(one, Path) else f"table {number}"

    return {name(number, one): one for number, one in enumerate(sources, 1)}


def files(source: str | os.PathLike[str]) -> list[Path]:
    """The files that a path stands for, in the order of their names."""
    path = Path(source)
    entries = _entries(path)
    if entries is None:
        return [path]
    found = [one for one in entries if one.is_file() and not one.name.startswith(_SET_ASIDE)]
    lacking = "There is no such file, and none fits it as a pattern. Check the path."
    if path.is_dir():
        found = [one for one in found if one.suffix.lower() in _TABLES]
        lacking = f"The folder holds no file that ends in {', '.join(_TABLES)}."
    if not found:
        raise InputError(lacking)
    return found


def passed_over(source: Any, read: Iterable[Any]) -> list[str]:
    """What else the folders hold, or the patterns fit."""
    paths = [Path(item) for item in _items(source) if _is_path(item)]
    taken = {one for one in read if isinstance(one, Path)}
    return [one.name for path in paths for one in _entries(path) or () if one not in taken]


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike) and not is_url(item)


def _items(source: Any) -> Iterable[Any]:
    return source if isinstance(source, list | tuple) else [source]


def _entries(path: Path) -> list[Path] | None:
    """All that is to be seen in a folder, or that fits a pattern. None for any other path."""
    if path.is_dir():
        found = list(path.glob("*"))
    elif re.search(r"[*?\[]", str(path)) and not path.exists():
        found = list(map(Path, glob.glob(str(path.expanduser()), recursive=True)))  # noqa: PTH207 (it may be absolute)
    else:
        return None
    return sorted((one for one in found if not one.name.startswith(_HIDDEN)), key=_counting_order)


def _counting_order(path: Path) -> list[Any]:
    """week-9 comes before week-10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", str(path).casefold()))]


def with_file_column(table: Table, label: str) -> Table:
    """For files that each hold one site or one date, and say which only in their names."""
    return table if table.has(FILE_COLUMN) else table.with_column(FILE_COLUMN, label)


def date_in(name: str) -> str:
    """The day in a name like beds_2024-03-31.csv, or else its month, week or quarter, or else the whole name."""
    stem = Path(name).stem.replace("_", "-")
    days = [text for text in _DAY_IN_NAME.findall(stem) if is_date(text)]
    days = days or [text for text in _PERIOD_IN_NAME.findall(stem) if is_date(text)]
    if len(days) > 1:
        raise InputError(f"Its name holds several dates, {listing(days)}. For {option('date', 'file')}, leave it one.")
    return days[0] if days else re.sub(r".*(?<!\d)(20\d\d)([01]\d)(?!\d).*", r"\1-\2", stem)


def stacked(tables: dict[str, Table]) -> Table:
    """One below another, with columns matched by name. Each row's number says which file it is from."""
    first, *others = tables.values()
    if not others:
        return first
    if any(table.dialect.epoch != first.dialect.epoch for table in others):
        raise InputError("Only some of the files count dates from 1904. Save those as .csv, or read them apart.")
    header: dict[tuple[str, int], Any] = {}
    keys = {name: _keys(table) for name, table in tables.items()}
    bodies = []
    for name, table in tables.items():
        header |= {key: cell for key, cell in zip(keys[name], table.header, strict=True) if key not in header}
        position = {key: j for j, key in enumerate(header)}
        body = table.body.set_axis([position[key] for key in keys[name]], axis=1)
        bodies.append(body.set_axis(body.index.astype(str) + OF_FILE + name))
    one_separator = all(table.dialect.separator == first.dialect.separator for table in others)
    return Table(
        header=list(header.values()),
        body=pd.concat(bodies).sort_index(axis=1),
        dialect=first.dialect if one_separator else Dialect(epoch=first.dialect.epoch),
        measures=tuple(dict.fromkeys(measure for table in tables.values() for measure in table.measures)),
        spilled=tuple(f"{row}{OF_FILE}{name}" for name, table in tables.items() for row in table.spilled),
        titles=tuple(title for table in tables.values() for title in table.titles),
        lacking={str(cell): name for name in tables for key, cell in header.items() if key not in keys[name]},
    )


def _keys(table: Table) -> dict[tuple[str, int], None]:
    """Each column's name, as it may be spelt in another file, and how often that name has come."""
    seen: Counter[str] = Counter()
    keys: dict[tuple[str, int], None] = {}
    for name in (site_key(name.replace("_", " ")) for name in table.names):
        seen[name] += 1
        keys[name, seen[name]] = None
    return keys
