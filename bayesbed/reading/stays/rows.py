"""A stay list's columns and rows. No message from here quotes a cell, which could identify a patient."""

import re
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Shaped
from numpy import ndarray

from bayesbed.core.errors import InputError, listing
from bayesbed.reading.cells import clocks, dates
from bayesbed.reading.cells.column import BadRows, Column, as_text, row_numbers
from bayesbed.reading.cells.moments import is_date, serial, swappable
from bayesbed.reading.cells.sites import LONE_SITE, site_names
from bayesbed.reading.columns import label_columns
from bayesbed.reading.description import Description
from bayesbed.reading.groups import group_columns, groups_of
from bayesbed.reading.result import Groups
from bayesbed.reading.sources.table import Table

_ADMITTED = r"(.* )?(admit\w*|admission\w*|arriv\w*|inroom\w*|intime|in)( .*)?"
_DISCHARGED = r"(.* )?(disch\w*|depart(ure|ed)\w*|outroom\w*|outtime|out)( .*)?"
_NOT_ACTUAL = r".*(expected|planned|estimated|ready).*"
_WARD = r".*\b(\w*(?<!comm)unit|ward|site|hospital|department|location)(name|code|id|s)?\b.*"
# Where a patient came from or went to, or something else about the ward than which it is.
_NOT_WARD = (
    r".*\b(dest\w*|source|origin\w*|refer\w*|transfer\w*|previous|prior|next|from|to|home|residence|flag|death"
    r"|outcome|days|los|surg\w* site|(disch|admi)\w* location|location (of|on|at|after|before))\b.*"
)
_IDENTIFIER = r".*(id|mrn|number|\bno|encounter|patient|name|spell|stay)"
_PERSONAL = r"(patient|pat|encounter|spell|stay) ?(id|no|number|name)|mrn|nhs (no|number)"
_FEW_WARDS = 4
_USUAL_DISCHARGE = 12 * clocks.HOUR  # where only the day is given


class Stays(NamedTuple):
    """One entry for each stay. Times are datetime64[s], and a patient who is still in has NaT for a discharge."""

    admitted: Shaped[ndarray, " stay"]
    discharged: Shaped[ndarray, " stay"]
    wards: pd.Categorical
    rows: pd.Index

    def only(self, keep: Bool[ndarray, " stay"]) -> Self:
        return type(self)(*(part[keep] for part in self))

    def present(self, time: np.datetime64) -> Bool[ndarray, " stay"]:
        return (self.admitted <= time) & ~(self.discharged <= time)

    @property
    def discharges(self) -> Shaped[ndarray, " discharge"]:
        """The times of the discharges, in order. NumPy sorts whole numbers far faster than times."""
        return np.sort(self.discharged[~np.isnat(self.discharged)].view(np.int64)).view(self.discharged.dtype)


def stay_columns(table: Table, options: Description) -> tuple[int, int] | None:
    """The admission and discharge columns, if this is a stay list."""
    if options.admitted and options.discharged:
        return table.position(options.admitted, "--admitted"), table.position(options.discharged, "--discharged")
    if options.admitted or options.discharged:
        raise InputError("A stay list needs both --admitted and --discharged.")

    def named(pattern: str) -> list[int]:
        return [j for j in table.matching(pattern) if not table.matching(_NOT_ACTUAL, [j])]

    starts = [j for j in named(_ADMITTED) if _holds_dates(table, j)]
    ends = [j for j in named(_DISCHARGED) if _holds_dates(table, j)]
    ends = ends or [j for j in named(_DISCHARGED) if table.kind(j) == "empty"]
    if len(starts) == len(ends) == 1:
        return starts[0], ends[0]
    if starts or table.matching(_PERSONAL):
        dated = listing(name for j, name in enumerate(table.names) if _holds_dates(table, j))
        raise InputError(f"This looks like a list of stays. Choose --admitted and --discharged from {dated}.")
    return None


def _holds_dates(table: Table, j: int) -> bool:
    """Serial dates count only where there is no occupancy: a country has 45,000 admissions in a day."""
    kind = table.kind(j)
    if kind != "number" or table.matching(r"date|ds|.*(occup|census|beds|admissions|discharges).*"):
        return kind == "date"
    return all(map(serial, table.sample(j)))


def read_stays(
    table: Table, start: int, end: int, options: Description, notes: list[str]
) -> tuple[Stays, dict[str, str | None], Groups]:
    """The stays, the options that were worked out, and the wards' groups."""
    table.refuse_lacking(start, end)
    table = _stays_only(table, start, end)
    identifiers = _identifiers(table, options)
    if identifiers and not any(table.body[j].is_unique for j in identifiers):  # without one, twins may be two patients
        repeated = table.body.duplicated().to_numpy()
        notes += [f"{repeated.sum():,} repeated row(s) counted once"] * bool(repeated.any())
        table = table.rows(~repeated)
    admitted, discharged, order = _times(table, start, end, options)
    refuse_rows(table.body.index[np.isnat(admitted)], "there is no admission time")
    timed = clocks.has_times(discharged) or np.isnat(discharged).all()
    if (options.hourly or options.daily) and not (clocks.has_times(admitted) and timed):
        raise InputError("An hourly census needs the times of admission and discharge, and this list has only dates.")
    if clocks.has_times(admitted) and not timed:
        notes.append("discharges have no time, and are taken at noon")
        same_day = discharged == admitted.astype("datetime64[D]")
        discharged = np.where(
            same_day, np.maximum(admitted, discharged + _USUAL_DISCHARGE), discharged + _USUAL_DISCHARGE
        )
    backward = discharged < admitted
    as_clocks_go_back = clocks.in_repeated_hour(admitted, options.timezone) & (admitted - discharged < clocks.HOUR)
    refuse_rows(table.body.index[backward & ~as_clocks_go_back], "the discharge is before the admission")
    ward, wards = _wards(table, options)
    choices = {
        "admitted": table.names[start],
        "discharged": table.names[end],
        "site": None if options.sum_to else ward,
        "date_order": order,
    }
    columns = {name: _impersonal(table, j, "--group") for name, j in group_columns(table, options).items()}
    stays = Stays(admitted, np.where(backward, admitted, discharged), wards, table.body.index)
    groups = groups_of(columns, wards, admitted, notes)
    if table.files().any():
        stays = stays.only(_latest_of_each(table, stays, identifiers, bool(options.keep_later), notes))
    return stays, choices, groups


def _identifiers(table: Table, options: Description) -> list[int]:
    return sorted(set(table.matching(_IDENTIFIER)) - set(_ward_columns(table)) - label_columns(table, options))


def _latest_of_each(
    table: Table, stays: Stays, identifiers: list[int], keep_later: bool, notes: list[str]
) -> Bool[ndarray, " stay"]:
    """Extracts overlap: a patient who is still in when one is made comes again in the next, perhaps discharged."""
    rows = pd.DataFrame({"file": table.files(), "left": stays.discharged, "came": stays.admitted})
    largest = table.rows((rows["file"] == rows["file"].mode()[0]).to_numpy())
    patient = {j: _labels(table.column(j)) for j in identifiers if _personal(largest, j)}
    patient = {j: labels for j, labels in patient.items() if not _numbers_rows(table, j, rows.assign(label=labels))}
    same_stay = rows.groupby([rows["came"], *(patient.values() or [stays.wards.codes])])
    if patient:  # a row that is closed in one file is not reopened by another, whichever of them is the later
        rows["file"] += len(rows) * rows["left"].notna()
    superseded = (rows["file"] < rows["file"].groupby(same_stay.ngroup()).transform("max")).to_numpy()
    if patient or keep_later:
        notes += [f"{superseded.sum():,} stay(s) in several files counted once"] * bool(superseded.any())
        return ~superseded
    twins = rows.assign(ward=stays.wards.codes).duplicated(["ward", "came", "left"], keep=False)
    if (doubtful := superseded & (twins | rows["left"].isna()).to_numpy()).any():
        raise InputError(
            f"Row {stays.rows[doubtful][0]} may be a stay that a later file has too, and no column tells patients "
            "apart. With --keep-later, the latest file that has a ward and admission time stands for its stays."
        )
    return np.ones(len(rows), bool)


def _numbers_rows(table: Table, j: int, rows: pd.DataFrame) -> bool:
    """Whether an id starts afresh in each file, so that the same id there is another stay."""
    if rows.duplicated(["file", "label"]).any() or rows.groupby("label")["came"].nunique().max() == 1:
        return False
    ids = pd.Series(table.column(j).spread(list(map(_first_number, table.column(j).distinct))))
    last_rows = pd.Series(table.body.index).groupby(rows["file"]).last().map(_first_number)
    return bool((ids.groupby(rows["file"]).max() <= last_rows).all())


def _first_number(text: object) -> float:
    digits = re.search(r"\d+", as_text(text))
    return int(digits[0]) if digits else np.inf


def _labels(column: Column) -> Shaped[ndarray, " stay"]:
    """A workbook has the number 7 where a CSV file has the text."""
    return column.spread(pd.factorize(pd.Index([as_text(cell) for cell in column.distinct]))[0])


def refuse_rows(rows: pd.Index, reason: str) -> None:
    if len(rows):
        raise BadRows(f"In row {row_numbers(rows)}, {reason}. Correct or delete each such row.", rows, reason)


def _stays_only(table: Table, start: int, end: int) -> Table:
    """Without blank rows and footnotes: rows that have no time and at most one filled cell."""
    keep = table.column(start, private=True).by_day[0].where(lambda cell: is_date(cell) or serial(cell))
    keep[~keep] = [
        is_date(row[end]) or sum(as_text(cell) != "" for cell in row) > 1 for row in table.body[~keep].to_numpy(object)
    ]
    if not keep.any():
        raise InputError("The stay list has no stays.")
    return table.rows(keep)


def _times(
    table: Table, start: int, end: int, options: Description
) -> tuple[Shaped[ndarray, " stay"], Shaped[ndarray, " stay"], str | None]:
    """Admissions and discharges, and the order of day and month, which they share."""
    admitted = table.column(start, private=True)
    discharged = table.column(end, private=True)
    if (never := discharged.by_day[0].where(_never)).any():
        discharged = Column(table.body[end].mask(never), discharged.name, private=True)
    order: str | None = options.date_order
    if not order and (unclear := _swappable_days([admitted, discharged])).distinct:
        order = dates.parse(unclear).order

    def parsed(column: Column, j: int) -> Shaped[ndarray, " stay"]:
        times = dates.parse(column, order, options.timezone, table.dialect.epoch).values
        clock = clocks.clock_column(table, j)
        return times if clock is None else clocks.with_clock(times, table.column(clock, private=True))

    return parsed(admitted, start), parsed(discharged, end), order


def _never(cell: object) -> bool:
    """Some systems discharge a patient who is still here on a day in the year 9999."""
    return "9999" in as_text(cell)[:10] and not serial(cell)


def _swappable_days(columns: list[Column]) -> Column:
    """Each day whose order is in question, once for each column, in the row where it first stands."""
    cells = {}
    for days in (column.by_day[0] for column in columns):
        first = ~pd.Index(days.codes).duplicated() & days.where(lambda cell: swappable(cell) and is_date(cell))
        cells[days.name] = pd.Series([days.distinct[i] for i in days.codes[first]], days.rows[first], object)
    return Column(pd.concat(cells).swaplevel(), "", private=True)


def _personal(table: Table, j: int) -> bool:
    """Wards recur from stay to stay, and patients seldom do."""
    return table.body[j].nunique() > max(len(table.body) / 2, _FEW_WARDS)


def _ward_columns(table: Table) -> list[int]:
    named = [j for j in table.matching(_WARD) if not table.matching(_NOT_WARD, [j])]
    return [j for j in named if table.kind(j) != "date" and not _personal(table, j)]


def _wards(table: Table, options: Description) -> tuple[str | None, pd.Categorical]:
    flag = "--sum-to" if options.sum_to else "--site"
    if name := options.sum_to or options.site:
        likely = [table.position(name, flag)]
    else:
        likely = [j for j in _ward_columns(table) if j not in label_columns(table, options)]
    if not likely:
        return None, pd.Categorical([LONE_SITE] * len(table.body))
    if len(likely) > 1:
        raise InputError(f"Choose the ward column with --site: {listing(table.names[j] for j in likely)}.")
    table.refuse_lacking(*likely)
    column = _impersonal(table, likely[0], flag)
    return column.name, site_names(column, np.ones(len(table.body), bool))


def _impersonal(table: Table, j: int, flag: str) -> Column:
    """A column whose cells may be kept as names."""
    if _personal(table, j):
        raise InputError(f"Column {table.names[j]!r} looks like patients, not wards. Give {flag} another column.")
    return table.column(j, private=True)
