"""Several files as one data set: a folder, a pattern, or a list."""

import glob
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from bayesbed.core.errors import InputError
from bayesbed.reading.cells import Dialect
from bayesbed.reading.sites import site_key
from bayesbed.reading.table import OF_FILE, Table

FILE_COLUMN = "file"
_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".pq")
_NOT_DATA = (".", "~$", "_")  # hidden files, and those that Excel and Spark keep beside their own


def named_sources(source: Any) -> dict[str, Any]:
    """Each file or object under a short name of its own, from the earliest to the latest."""
    given = source if isinstance(source, list | tuple) else [source]
    try:
        sources = [own for item in given for own in (files(item) if isinstance(item, str | os.PathLike) else [item])]
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the path, and that you may read it.") from None
    if not sources:
        raise InputError("The list of files is empty.")
    paths = [own for own in sources if isinstance(own, Path)]
    short = len({path.name for path in paths}) == len(set(paths))

    def name(number: int, own: Any) -> str:
        return (own.name if short else str(own)) if isinstance(own, Path) else f"table {number}"

    return {name(number, own): own for number, own in enumerate(sources, 1)}


def files(source: str | os.PathLike[str]) -> list[Path]:
    """The files that a path stands for, in the order of their names."""
    path = Path(source)
    if path.is_dir():
        found = [own for own in path.glob("*") if own.suffix.lower() in _TABLES]
        lacking = f"The folder holds no file that ends in {', '.join(_TABLES)}."
    elif re.search(r"[*?\[]", str(path)) and not path.exists():
        found = list(map(Path, glob.glob(str(path.expanduser()), recursive=True)))  # noqa: PTH207 (it may be absolute)
        lacking = "There is no such file, and none fits it as a pattern. Check the path."
    else:
        return [path]
    found = [own for own in found if own.is_file() and not own.name.startswith(_NOT_DATA)]
    if not found:
        raise InputError(lacking)
    return sorted(found, key=_counting_order)


def _counting_order(path: Path) -> list[Any]:
    """week-9 comes before week-10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", str(path).casefold()))]


def with_file_column(table: Table, name: str) -> Table:
    """For files that each hold one site, and say which only in their names."""
    return table if table.has(FILE_COLUMN) else table.with_column(FILE_COLUMN, Path(name).stem)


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
        header |= {key: own for key, own in zip(keys[name], table.header, strict=True) if key not in header}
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
        lacking={str(own): name for name in tables for key, own in header.items() if key not in keys[name]},
    )


def _keys(table: Table) -> dict[tuple[str, int], None]:
    """Each column's name, as it may be spelt in another file, and how often that name has come."""
    seen: Counter[str] = Counter()
    keys: dict[tuple[str, int], None] = {}
    for name in (site_key(name.replace("_", " ")) for name in table.names):
        seen[name] += 1
        keys[name, seen[name]] = None
    return keys
