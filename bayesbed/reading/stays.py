"""A stay list's columns and rows. No message from here quotes a cell, which could identify a patient."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError, listing
from bayesbed.reading import dates
from bayesbed.reading.cells import Column, as_text
from bayesbed.reading.numbers import is_missing
from bayesbed.reading.options import ReadOptions
from bayesbed.reading.sites import LONE_SITE, site_names
from bayesbed.reading.table import Table

_ADMITTED = r"(.* )?(admit\w*|admission\w*|arriv\w*|inroom\w*|in)( .*)?"
_DISCHARGED = r"(.* )?(disch\w*|depart(ure|ed)\w*|outroom\w*|out)( .*)?"
_NOT_ACTUAL = r".*(expected|planned|estimated|ready).*"
_WARD = r".*(ward|unit|site|hospital|department|location).*"
_IDENTIFIER = r".*(id|mrn|number|\bno|encounter|patient|name|spell|stay)"


class Stays(NamedTuple):
    """One entry for each stay. `rows` are their row numbers, and `choices` the options that were found."""

    admitted: np.ndarray
    discharged: np.ndarray
    wards: pd.Categorical
    rows: pd.Index
    choices: dict[str, str | None]


def stay_columns(table: Table, options: ReadOptions) -> tuple[int, int] | None:
    """The admission and discharge columns, if this is a stay list."""
    if options.admitted and options.discharged:
        return table.position(options.admitted, "--admitted"), table.position(options.discharged, "--discharged")
    if options.admitted or options.discharged:
        raise InputError("A stay list needs both --admitted and --discharged.")

    def timed(pattern: str, kinds: tuple[str, ...]) -> list[int]:
        return [j for j in table.matching(pattern) if table.kind(j) in kinds and not table.matching(_NOT_ACTUAL, [j])]

    starts, ends = timed(_ADMITTED, ("date",)), timed(_DISCHARGED, ("date",)) or timed(_DISCHARGED, ("empty",))
    if len(starts) == len(ends) == 1:
        return starts[0], ends[0]
    personal = table.matching(r"(patient|pat|encounter|spell|stay) ?(id|no|number|name)|mrn|nhs (no|number)")
    if starts or personal:
        dated = listing(name for j, name in enumerate(table.names) if table.kind(j) == "date")
        raise InputError(f"This looks like a list of stays. Choose --admitted and --discharged from {dated}.")
    return None


def read_stays(table: Table, start: int, end: int, options: ReadOptions) -> Stays:
    table = _stays_only(table, start, end)
    if set(table.matching(_IDENTIFIER)) - set(_ward_columns(table)):
        table = table.rows(~table.body.duplicated().to_numpy())  # without an identifier, twins may be two patients
    columns = [table.column(j, private=True) for j in (start, end)]
    columns[1].distinct = ["" if "9999" in as_text(cell)[:10] else cell for cell in columns[1].distinct]  # still here
    order = options.date_order or dates.parse(_together(columns), None).order
    admitted, discharged = (
        dates.parse(column, order, options.timezone).values + _clock(table, pattern)
        for column, pattern in zip(columns, (_ADMITTED, _DISCHARGED), strict=True)
    )
    refuse_rows(table.body.index[np.isnat(admitted)], "there is no admission time")
    refuse_rows(table.body.index[discharged < admitted], "the discharge is before the admission")
    ward, wards = _wards(table, options)
    choices = {"admitted": table.names[start], "discharged": table.names[end], "site": ward, "date_order": order}
    return Stays(admitted, discharged, wards, table.body.index, choices)


def refuse_rows(rows: pd.Index, reason: str) -> None:
    if len(rows):
        shown = ", ".join(map(str, rows[:10])) + f" and {len(rows) - 10} more" * (len(rows) > 10)
        raise InputError(f"In row {shown}, {reason}. Correct or delete each such row.")


def _stays_only(table: Table, start: int, end: int) -> Table:
    """Without blank rows and footnotes: rows that have no time and at most one filled cell."""
    timed = table.column(start).where(dates.is_date) | table.column(end).where(dates.is_date)
    keep = timed.copy()
    keep[~timed] = [sum(as_text(cell) != "" for cell in row) > 1 for row in table.body[~timed].to_numpy(object)]
    if not keep.any():
        raise InputError("The stay list has no stays.")
    return table.rows(keep)


def _together(columns: list[Column]) -> Column:
    """Both columns share one order of day and month."""
    cells = {
        column.name: pd.Series(column.spread(np.array(column.distinct, object)), column.rows) for column in columns
    }
    return Column(pd.concat(cells).swaplevel(), "", private=True)


def _clock(table: Table, pattern: str) -> np.ndarray | np.timedelta64:
    """The time of day, where it has a column of its own beside the date."""
    found = [j for j in table.matching(r".*time.*", table.matching(pattern)) if table.kind(j) in ("text", "number")]
    if not found:
        return np.timedelta64(0, "s")
    column = table.column(found[0], private=True)
    texts = ["0:00" if is_missing(cell) else as_text(cell) for cell in column.distinct]
    texts = [f"{text.zfill(4)[:2]}:{text.zfill(4)[2:]}" if text.isdigit() else text for text in texts]
    moments = np.array([dates.moment(f"2000-01-01 {text}") for text in texts], "datetime64[s]")
    refuse_rows(column.rows[column.spread(np.isnat(moments))], f"column {column.name!r} is not a time like 14:30")
    return column.spread(moments - np.datetime64("2000-01-01", "s"))


def _personal(table: Table, j: int) -> bool:
    """Wards recur from stay to stay, and patients seldom do."""
    return table.body[j].nunique() > max(len(table.body) / 2, 4)


def _ward_columns(table: Table) -> list[int]:
    return [j for j in table.matching(_WARD) if table.kind(j) != "date" and not _personal(table, j)]


def _wards(table: Table, options: ReadOptions) -> tuple[str | None, pd.Categorical]:
    likely = [table.position(options.site, "--site")] if options.site else _ward_columns(table)
    if not likely:
        return None, pd.Categorical([LONE_SITE] * len(table.body))
    if len(likely) > 1:
        raise InputError(f"Choose the ward column with --site: {listing(table.names[j] for j in likely)}.")
    name = table.names[likely[0]]
    if _personal(table, likely[0]):
        raise InputError(f"Column {name!r} looks like patients, not wards. Give --site the ward column.")
    return name, site_names(table.column(likely[0], private=True), np.ones(len(table.body), bool))
