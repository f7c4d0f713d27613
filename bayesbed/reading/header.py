"""Which of a grid's first rows name its columns."""

import re
import unicodedata
from typing import Any

import numpy as np

from bayesbed.core.errors import InputError
from bayesbed.reading.cells import as_text
from bayesbed.reading.moments import is_date
from bayesbed.reading.numbers import is_number

type Row = list[Any]

_HEADER_WORDS = re.compile(r"\b(date|datum|day|week|month|quarter|period|site|ward|hospital|occupied|occupancy)\b")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_COLUMNS_EXAMINED = 30


def plain(name: Any) -> str:
    """A name as lower-case words, without its punctuation: Occupancy_Rate and OccupancyRate are 'occupancy rate'."""
    spaced = _CAMEL_HUMP.sub(" ", unicodedata.normalize("NFKC", as_text(name)))
    return " ".join(re.findall(r"[^\W_]+|%", spaced.casefold()))


def find_header(head: list[Row]) -> tuple[Row, int]:
    """The columns' names, and the number of rows above the data. A header of several rows is joined."""
    top = bottom = _main_row(head)
    names = head[top]
    if sum(map(is_date, names[:_COLUMNS_EXAMINED])):
        return names, bottom + 1
    while bottom + 1 < len(head) and _subdivides(head[bottom + 1], names):
        bottom += 1
        names = _joined(names, head[bottom])
    while top > 0 and _groups(head[top - 1], names):
        top -= 1
        names = _joined(head[top], names)
    return names, bottom + 1


def _main_row(head: list[Row]) -> int:
    filled = [sum(cell != "" for cell in row) for row in head]
    if max(filled, default=0) < 2:
        raise InputError("No table was found: it needs a header row, a date column and an occupancy column.")
    head = [row[:_COLUMNS_EXAMINED] for row in head]
    dated = np.array([[cell != "" and is_date(cell) for cell in row] for row in head])
    numeric = [any(is_number(cell) and not is_date(cell) for cell in row) for row in head]
    across = np.where(numeric, 0, dated.sum(1))
    down = dated[:, dated.sum(0).argmax()]
    if across.max() >= max(down.sum(), 1) and any(numeric[across.argmax() :]):
        return int(across.argmax())
    data = [i for i in np.flatnonzero(down) if numeric[i] or down[i + 1 : i + 3].all()]
    above = [i for i in range(data[0] if data else len(head)) if filled[i] >= 2]
    if not above:
        raise InputError("The table has no header row. Add one that names the columns, such as date,site,occupied.")
    words = [sum(bool(_HEADER_WORDS.search(plain(cell))) for cell in row) for row in head]
    return max(above, key=lambda i: (words[i] > 0 and not dated[i].any(), filled[i], words[i], i if data else -i))


def _subdivides(row: Row, names: Row) -> bool:
    """Whether a row of words below the header names columns that the header leaves blank."""
    if any(is_number(cell) or is_date(cell) for cell in row if cell != ""):
        return False
    return any(name == "" and cell != "" for name, cell in zip(names[1:], row[1:], strict=True))


def _groups(row: Row, names: Row) -> bool:
    """Whether a row above the header tells its repeated names apart, or names a column that it leaves blank."""
    labels = [cell for cell in row if cell != ""]
    if any(map(is_date, labels)):
        return False
    completes = len(labels) > 1 and names[0] == "" != row[0]
    return completes or _repeats(_joined(row, names)) < _repeats(names)


def _repeats(names: Row) -> int:
    given = [name for name in names if name != ""]
    return len(given) - len(set(given))


def _joined(upper: Row, lower: Row) -> Row:
    """An upper label reaches rightward over the lower ones, up to the next label."""
    names = []
    group = ""
    for above, below in zip(map(as_text, upper), map(as_text, lower), strict=True):
        if below in ("", above):
            group = ""
            names.append(above)
        else:
            group = above or group
            names.append(f"{group} {below}".strip())
    return names
