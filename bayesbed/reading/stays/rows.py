"""A stay list's rows. No message from here quotes a cell, which could identify a patient."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int, Shaped
from numpy import ndarray

from bayesbed.core.errors import InputError
from bayesbed.core.options import option
from bayesbed.reading.apply.groups import groups_of, labels_of
from bayesbed.reading.apply.layout import time_column
from bayesbed.reading.cells import clocks, dates
from bayesbed.reading.cells.column import BadRows, Column, as_text, row_numbers
from bayesbed.reading.cells.moments import is_date, serial
from bayesbed.reading.cells.numbers import is_missing
from bayesbed.reading.cells.sites import LONE_SITE, site_names
from bayesbed.reading.description import Description
from bayesbed.reading.result import Groups, Known, Notes
from bayesbed.reading.sources.table import Table

_FEW_WARDS = 4
_USUAL_DISCHARGE = 12 * clocks.HOUR  # where only the day is given


class Stays(NamedTuple):
    """One entry for each stay. Times are datetime64[s], and a patient who is still in has NaT for a discharge."""

    admitted: Shaped[ndarray, " stay"]
    discharged: Shaped[ndarray, " stay"]
    wards: pd.Categorical
    planned: Bool[ndarray, " stay"]
    rows: pd.Index

    def only(self, keep: Bool[ndarray, " stay"]) -> Self:
        return self if keep.all() else type(self)(*(part[keep] for part in self))

    def present(self, time: np.datetime64) -> Bool[ndarray, " stay"]:
        return (self.admitted <= time) & ~(self.discharged <= time)

    @property
    def discharges(self) -> Shaped[ndarray, " discharge"]:
        """The times of the discharges, in order. NumPy sorts whole numbers far faster than times."""
        return np.sort(self.discharged[~np.isnat(self.discharged)].view(np.int64)).view(self.discharged.dtype)


def stays_only(table: Table, description: Description) -> Table:
    """Without blank rows and footnotes: rows that have no time and at most one filled cell."""
    start, end = _time_columns(table, description)
    table.refuse_lacking(start, end)
    keep = table.column(start, private=True).by_day[0].where(lambda cell: is_date(cell) or serial(cell))
    keep[~keep] = [
        is_date(row[end]) or sum(as_text(cell) != "" for cell in row) > 1 for row in table.body[~keep].to_numpy(object)
    ]
    if not keep.any():
        raise InputError("The stay list has no stays.")
    return table.rows(keep).blanked([end], description.missing)


class Listed(NamedTuple):
    stays: Stays  # each once
    groups: Groups
    now: np.datetime64  # the present moment on the list's clock


def read_stays(table: Table, description: Description, known: Known | None, notes: Notes) -> Listed:
    came, left = (_times(table, j, description) for j in _time_columns(table, description))
    admitted, discharged = came.values, left.values
    refuse_rows(table.body.index[np.isnat(admitted)], "there is no admission time")
    timed = clocks.has_times(discharged) or np.isnat(discharged).all()
    if (description.hourly or description.daily) and not (clocks.has_times(admitted) and timed):
        raise InputError("An hourly census needs the times of admission and discharge, and this list has only dates.")
    if clocks.has_times(admitted) and not timed:
        notes.tell("discharges have no time, and are taken at noon")
        at_noon = discharged + _USUAL_DISCHARGE
        discharged = np.where(discharged == admitted.astype("datetime64[D]"), np.maximum(admitted, at_noon), at_noon)
    backward = discharged < admitted
    as_clocks_go_back = clocks.in_repeated_hour(admitted[backward], description.timezone)
    as_clocks_go_back &= (admitted - discharged)[backward] < clocks.HOUR
    refuse_rows(table.body.index[backward][~as_clocks_go_back], "the discharge is before the admission")

    wards = _wards(table, description)
    columns = {name: _impersonal(table, name, "group") for name in description.group}
    groups = groups_of(columns, wards, admitted, notes)
    if len(table.body) > 10 * len(wards.categories):  # then a label that all of a ward's stays share is no patient's
        groups |= labels_of(table, wards, description)
    if known and (names := known.former_names):
        wards = pd.Categorical(wards.map(lambda ward: names.get(ward, ward)))
    planned = _planned(table, description.planned, is_update=known is not None)
    stays = Stays(admitted, np.where(backward, admitted, discharged), wards, planned, table.body.index)
    repeated = _repeated(table, stays, description)
    if repeated.any():
        notes.warn("repeats", f"{repeated.sum():,} further row(s) of the same stays counted once")
    return Listed(stays.only(~repeated), groups, np.datetime64(came.now, "s"))


def refuse_rows(rows: pd.Index, reason: str) -> None:
    if len(rows):
        raise BadRows(f"In row {row_numbers(rows)}, {reason}. Correct or delete each such row.", rows, reason)


def is_personal(table: Table, j: int) -> bool:
    """Wards recur from stay to stay, and patients seldom do."""
    return table.body[j].nunique() > max(len(table.body) / 2, _FEW_WARDS)


def _time_columns(table: Table, description: Description) -> tuple[int, int]:
    return table.position(str(description.admitted), "admitted"), table.position(
        str(description.discharged), "discharged"
    )


def _times(table: Table, j: int, description: Description) -> dates.Dates:
    column = table.column(j, private=True)
    # Some systems discharge a patient who is still here on a day in the year 9999.
    never = column.by_day[0].where(lambda cell: "9999" in as_text(cell)[:10] and not serial(cell))
    if never.any():
        column = Column(table.body[j].mask(never), column.name, private=True)
    times = dates.parse(column, description.date_order, description.timezone, table.dialect.epoch)
    clock = time_column(table, description, j)
    if clock is None:
        return times
    return times._replace(values=clocks.with_clock(times.values, table.column(clock, private=True)))


def _wards(table: Table, description: Description) -> pd.Categorical:
    name = description.sum_to or description.site
    if name is None:
        return pd.Categorical.from_codes(np.zeros(len(table.body), int), [LONE_SITE])
    column = _impersonal(table, name, "sum_to" if description.sum_to else "site")
    table.refuse_lacking(table.position(name, "site"))
    return site_names(column, np.ones(len(table.body), bool))


def _impersonal(table: Table, name: str, keyword: str) -> Column:
    """A column whose cells may be kept as names."""
    j = table.position(name, keyword)
    if is_personal(table, j) or table.is_called(j, "patient name"):
        raise InputError(f"Column {table.names[j]!r} looks like patients, not wards. Give {option(keyword)} another.")
    return table.column(j, private=True)


def _planned(table: Table, condition: str | None, is_update: bool) -> Bool[ndarray, " stay"]:
    if condition is None:
        return np.zeros(len(table.body), bool)
    name, _, value = (side.strip() for side in condition.partition("="))
    column = table.column(table.position(name, "planned"), private=True)
    planned = column.where(lambda cell: as_text(cell).casefold() == value.casefold())
    if not value or not (planned.any() or is_update):
        raise InputError(f"No stay is marked as planned. For a stay list, write {option('planned', f'{name}=VALUE')}.")
    return planned


def _repeated(table: Table, stays: Stays, description: Description) -> Bool[ndarray, " stay"]:
    """The rows that another row stands for: a spell's earlier episodes, and stays that a later extract has too.

    Of the rows with one identifier and admission time, the last that has a discharge stands.
    """
    file = table.files()
    if description.stay_id is None:
        return _superseded(stays, file, bool(description.keep_later)) if file.any() else np.zeros(len(file), bool)
    j = table.position(description.stay_id, "stay_id")
    ids = table.column(j, private=True)
    if not file.any() and not pd.DataFrame({"id": ids.codes, "came": stays.admitted}).duplicated().any():
        return np.zeros(len(file), bool)
    # A workbook has the number 7 where a CSV file has the text.
    labels = ids.spread(pd.factorize(pd.Index([as_text(cell) for cell in ids.distinct]))[0])
    rows = pd.DataFrame({"id": labels, "came": stays.admitted, "left": stays.discharged})
    rows["edition"] = file + len(file) * rows["left"].notna()  # a stay that is closed is not reopened by another file
    rows["file"] = file
    best = rows["file"].iloc[rows.groupby(["id", "came"])["edition"].transform("idxmax")].to_numpy()
    # Where only dates are given, a patient may come, leave and come again on one day.
    rows["no_night"] = rows["left"] == rows["came"]
    in_order = rows[file == best].sort_values("left", na_position="first", kind="stable")
    stands = in_order.index[~in_order.duplicated(["id", "came", "no_night"], keep="last")]
    return ~rows.index.isin(stands) & ~ids.where(is_missing)


def _superseded(stays: Stays, file: Int[ndarray, " stay"], keep_later: bool) -> Bool[ndarray, " stay"]:
    """Without an identifier, a stay in two extracts cannot be told from two patients who came at the same time."""
    rows = pd.DataFrame({"file": file, "ward": stays.wards.codes, "came": stays.admitted, "left": stays.discharged})
    superseded = (rows["file"] < rows.groupby(["ward", "came"])["file"].transform("max")).to_numpy()
    if keep_later:
        return superseded
    twins = rows.duplicated(["ward", "came", "left"], keep=False)
    if (doubtful := superseded & (twins | rows["left"].isna()).to_numpy()).any():
        raise InputError(
            f"Row {stays.rows[doubtful][0]} may be a stay that a later file has too, and no column tells patients "
            f"apart. Name one with {option('stay_id')}. Or, with {option('keep_later', True)}, the latest file that "
            "has a ward and admission time stands for its stays."
        )
    return np.zeros(len(rows), bool)
