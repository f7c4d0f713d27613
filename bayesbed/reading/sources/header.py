"""Which of a grid's first rows name its columns."""

import datetime as dt
import re
import unicodedata
from itertools import accumulate, takewhile
from typing import Any, NamedTuple

import numpy as np

from bayesbed.core.errors import InputError
from bayesbed.reading.cells.column import as_text
from bayesbed.reading.cells.moments import is_date, moment, serial
from bayesbed.reading.cells.numbers import is_missing, is_number, is_withheld_sign

type Row = list[Any]

_HEADER_WORDS = re.compile(r"\b(date|datum|day|week|month|quarter|period|site|ward|hospital|occupied|occupancy)\b")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_COLUMNS_EXAMINED = 30
_HEADER_ROWS = 30
_LONGEST_PERIOD = 92  # days, in a quarter
PERCENT = r"%|percent(age)?|\bper cent\b"


class Dated(NamedTuple):
    """The name of a column that holds one of several measures for a date."""

    date: Any
    measure: str

    def __str__(self) -> str:
        return f"{as_text(self.date)} {self.measure}"


def plain(name: Any) -> str:
    """A name as lower-case words, without its punctuation: Occupancy_Rate and OccupancyRate are 'occupancy rate'."""
    spaced = _CAMEL_HUMP.sub(" ", unicodedata.normalize("NFKC", as_text(name)))
    return " ".join(re.findall(r"[^\W_]+|%", spaced.casefold()))


def in_percent(site: str) -> bool:
    """Whether a wide table's column or line is marked as percentages, like "Elm (%)"."""
    return bool(re.search(rf"%|\b({PERCENT}|occupancy rate)\b", plain(site)))


def without_percent(site: str) -> str:
    return re.sub(rf"(?i)(?<=\S)[\s_,:-]*[(\[]?(\bin )?({PERCENT})( occup\w+)?[)\]]?$", "", site)


def find_header(head: list[Row], epoch: dt.datetime) -> tuple[Row, int, int]:
    """The columns' names, and the numbers of rows above them and above the data. Several rows are joined."""
    head = _with_serial_header(head, epoch)
    top = bottom = _main_row(head)
    names = head[top]
    if sum(map(is_date, names[:_COLUMNS_EXAMINED])):
        names, above_data = _dated_header(head, top)
        return names, top, above_data
    while bottom + 1 < len(head) and _subdivides(head[bottom + 1], names):
        bottom += 1
        names = _joined(names, head[bottom])
    while top > 0 and _groups(head[top - 1], names):
        top -= 1
        names = _joined(head[top], names)
    if bottom + 1 < len(head) and _gives_percent(units := head[bottom + 1]):
        bottom += 1
        names = [f"{as_text(name)} (%)" if _is_percent(unit) else name for name, unit in zip(names, units, strict=True)]
    return names, top, bottom + 1


def _is_percent(cell: Any) -> bool:
    return bool(re.fullmatch(rf"(in )?({PERCENT})( occup\w+)?", plain(cell)))


def _gives_percent(row: Row) -> bool:
    """Whether a row below the header gives the columns' units, and some are percent."""
    return _only_words(row) and any(map(_is_percent, row))


def _with_serial_header(head: list[Row], epoch: dt.datetime) -> list[Row]:
    """A header of dates that lost their format, like 45292, 45293, as dates. Above a date column, those are codes."""
    head = [_with_stray_serials(row, epoch) for row in head[:_HEADER_ROWS]] + head[_HEADER_ROWS:]
    at = next((i for i, row in enumerate(head) if any(map(serial, row[:_COLUMNS_EXAMINED]))), None)
    if at is None:
        return head
    dates = {j: date for j, cell in enumerate(head[at]) if (date := serial(cell, epoch))}
    steps = np.diff([date.toordinal() for date in dates.values()])
    run_on = steps.any() and np.abs(steps).max() <= _LONGEST_PERIOD
    has_header = any(all(row[j] != "" for j in dates) for row in head[:at])
    if not run_on or has_header:
        return head
    labels = [cell for row in head[at + 1 :] for j, cell in enumerate(row) if j not in dates]
    if any(is_date(cell) or serial(cell) for cell in labels) or "year" in map(plain, head[at]):
        return head
    return [*head[:at], [dates.get(j, cell) for j, cell in enumerate(head[at])], *head[at + 1 :]]


def _with_stray_serials(row: Row, epoch: dt.datetime) -> Row:
    """In a row of dates, a serial number that falls among them is one too."""
    serials = {j: date for j, cell in enumerate(row) if (date := serial(cell, epoch))}
    if not serials or any(is_number(cell) and not is_date(cell) for j, cell in enumerate(row) if j not in serials):
        return row
    days = [date.toordinal() for cell in row if (date := moment(cell) or moment(cell, "mdy"))]
    if len(days) < 2:
        return row
    first, last = min(days) - _LONGEST_PERIOD, max(days) + _LONGEST_PERIOD
    return [
        serials[j] if j in serials and first <= serials[j].toordinal() <= last else cell for j, cell in enumerate(row)
    ]


def _dated_header(head: list[Row], at: int) -> tuple[Row, int]:
    """Dates across, each perhaps over several measures, or repeated under each measure."""
    dates = head[at]
    first = next(j for j, cell in enumerate(dates) if is_date(cell))
    above_data = takewhile(lambda i: _only_words(head[i]) or _has_dates_across(head[i]), range(at + 1, len(head)))
    if lower := [i for i in above_data if _only_words(head[i]) and not all(map(is_missing, head[i][first:]))]:
        carried = _carried(dates)
        below = head[lower[-1]]
        names = [label or date for date, label in zip(dates, below, strict=True)]
        for measures in (below, _joined(head[lower[0]], below)):
            labelled = [(carried[j], measures[j]) for j in range(first, len(dates)) if measures[j] != ""]
            if _repeats([date for date, _ in labelled]) and not _repeats(labelled):
                return _with_measures(names, carried, measures, first), lower[-1] + 1
        if _is_percent(below[first]):
            return _with_measures(names, dates, ["occupied (%)"] * len(dates), first), lower[-1] + 1
        if not any(dates[:first]):  # weekdays or a unit, beside the names of the other columns
            return head[lower[0]][:first] + dates[first:], lower[0] + 1
    if at and _repeats(dates[first:]):
        measures = _carried(head[at - 1])
        if not _repeats([pair for pair in zip(dates[first:], measures[first:], strict=True) if pair[0] != ""]):
            names = [date or label for label, date in zip(head[at - 1], dates, strict=True)]
            return _with_measures(names, dates, measures, first), at + 1
    return dates, at + 1


def _only_words(row: Row) -> bool:
    return not any(is_number(cell) or is_withheld_sign(cell) or is_date(cell) for cell in row if cell != "")


def _has_dates_across(row: Row) -> bool:
    cells = row[:_COLUMNS_EXAMINED]
    return any(map(is_date, cells)) and not any(is_number(cell) and not is_date(cell) for cell in cells)


def _carried(row: Row) -> Row:
    """A label that is merged across several columns stands only in the first."""
    return list(accumulate(row, lambda left, cell: left if cell == "" else cell))


def _with_measures(names: Row, dates: Row, measures: Row, first: int) -> Row:
    dated = [j for j in range(first, len(names)) if measures[j] != "" and is_date(dates[j])]
    labels = {j: Dated(dates[j], " ".join(as_text(measures[j]).split())) for j in dated}
    return [labels.get(j, name) for j, name in enumerate(names)]


def _main_row(head: list[Row]) -> int:
    filled = [sum(cell != "" for cell in row) for row in head]
    if max(filled, default=0) < 2:
        raise InputError("No table was found: it needs a header row, a date column and an occupancy column.")
    whole_rows = head
    head = [row[:_COLUMNS_EXAMINED] for row in head]
    dated = np.array([[cell != "" and is_date(cell) for cell in row] for row in head])
    numeric = [any(is_number(cell) and not is_date(cell) for cell in row) for row in head]
    is_wordy = list(map(_only_words, head[:_HEADER_ROWS]))
    in_title = [
        i < _HEADER_ROWS and 0 < count <= 2 and _dates_the_issue(head, i, numeric, is_wordy)
        for i, count in enumerate(dated.sum(1))
    ]
    dated[in_title] = False
    across = np.where(numeric, 0, dated.sum(1))
    down = dated[:, dated.sum(0).argmax()]
    if across.max() >= max(down[across <= 2].sum(), 1) and any(numeric[across.argmax() :]):
        rows = np.flatnonzero(across >= min(across.max(), 3))  # a helper's row may lack some of the dates
        return int(max(rows, key=lambda i: len({as_text(cell) for cell in whole_rows[i] if is_date(cell)})))
    data = [i for i in np.flatnonzero(down) if numeric[i] or down[i + 1 : i + 3].all()]
    above = [i for i in range(data[0] if data else len(head)) if filled[i] >= 2]
    if not above:
        raise InputError("The table has no header row. Add one that names the columns, such as date,site,occupied.")
    if not data:  # without dates, only their numbers tell the rows from the header
        above = [i for i in above if not numeric[i]] or above
    words = [sum(bool(_HEADER_WORDS.search(plain(cell))) for cell in row) for row in head]
    return max(above, key=lambda i: (words[i] > 0 and not dated[i].any(), filled[i], words[i], i if data else -i))


def _dates_the_issue(head: list[Row], at: int, numeric: list[bool], is_wordy: list[bool]) -> bool:
    """Whether a row's dates belong to the title: below it comes a header that has a column for the dates."""
    below = takewhile(lambda i: not numeric[i], range(at + 1, min(len(head), _HEADER_ROWS)))
    headers = [head[i] for i in below if is_wordy[i] and sum(cell != "" for cell in head[i]) > 1]
    names = [plain(cell) for row in headers[-1:] for cell in row]
    wider = sum(map(bool, names)) > sum(cell != "" for cell in head[at])
    return (
        not numeric[at]
        and wider
        and any(re.search(r"\b(date|year|quarter|month|week|period)\b", name) for name in names)
    )


def _subdivides(row: Row, names: Row) -> bool:
    """Whether a row of words below the header names columns that the header leaves blank."""
    return _only_words(row) and any(name == "" and cell != "" for name, cell in zip(names[1:], row[1:], strict=True))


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
