"""The cells that a description names: dates, sites and values, in a long table or one with a column for each site."""

import os
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import option
from bayesbed.core.panel import MAX_SITES
from bayesbed.reading import vocabulary
from bayesbed.reading.apply.joined import with_joined_date
from bayesbed.reading.cells.column import BadRows, Column, as_text, row_numbers
from bayesbed.reading.cells.moments import is_date
from bayesbed.reading.cells.numbers import is_missing, is_number
from bayesbed.reading.description import FLOWS, Description, sides
from bayesbed.reading.result import Notes
from bayesbed.reading.sources.header import in_percent, plain, without_percent
from bayesbed.reading.sources.table import NAMES_LISTED, Table

_SOME_NUMBERS = 0.2  # of the cells in a site's column, where the rest are words such as "closed"


class Layout(NamedTuple):
    """Equally long columns."""

    date: Column
    clock: Column | None
    site: Column | None
    whole: Column | None  # what the sites are summed to
    value: Column  # beside free beds, it may be the capacity
    extras: dict[str, Column]
    shares: bool  # the sites' names mark the values as percentages
    table: Table | None  # if its rows are these columns' rows


def dated_rows(table: Table, description: Description, notes: Notes) -> Table:
    """With one column of dates, and without undated rows that hold no number or are totals."""
    if len(table.header) - 1 > MAX_SITES:
        raise InputError(f"The table has {len(table.header):,} columns; the limit is {MAX_SITES:,} sites. Split it.")
    table = with_joined_date(table, description)
    date = table.position(str(description.date), "date")
    table.refuse_lacking(date)
    undated = table.column(date).by_day[0].where(lambda cell: not is_date(cell) and not is_number(cell))
    numeric = [j for j in table.of_kind("number") if j != date] if undated.any() else []
    keep = ~undated
    totals = []
    blank = []
    for i, cells in zip(np.flatnonzero(undated), table.body[undated].to_numpy(object), strict=True):
        texts = [as_text(cell) for cell in cells]
        if not any(is_number(texts[j]) and texts[j] != table.names[j] for j in numeric):
            continue
        if any(re.fullmatch(rf"(grand |sub ?)?totals?\b.*|{vocabulary.TOTAL}", plain(text)) for text in texts):
            totals.append(table.body.index[i])
        elif is_missing(texts[date]):
            blank.append(table.body.index[i])
        else:
            keep[i] = True
    if blank:
        message = f"Row {blank[0]} has a value but no date. Fill in the date or delete the row."
        raise BadRows(message, blank, "there is no date")
    if totals:
        notes.tell(f"left out the undated total in row {row_numbers(totals)}")
    if not keep.any():
        raise InputError("The table has a header but no dated rows.")
    return table.rows(keep)


def with_missing_blank(table: Table, description: Description, notes: Notes) -> Table:
    """Without the words that stand for a missing count. Columns that name a site or a date keep theirs."""
    if not description.missing:
        return table
    labels = [name for name in (description.date, description.site, description.sum_to, *description.group) if name]
    names = [j for j in table.matching(vocabulary.SITE) if table.kind(j) == "text" and not description.site]
    counts = [
        j for j in range(len(table.header)) if j not in names and not any(table.is_called(j, name) for name in labels)
    ]
    notes.tell(f"{listing(description.missing)} taken as missing")
    return table.blanked(counts, description.missing)


def lay_out(table: Table, description: Description, notes: Notes) -> Layout:
    date = table.position(str(description.date), "date")
    clock = time_column(table, description, date)
    extras = extra_columns(table, description)
    for name in (table.names[j] for j in extras.values() if table.names[j] in table.lacking):
        notes.warn("missing column", f"{table.lacking[name]} has no column {name!r}")
    if description.sites_as_columns and not table.measures:
        return _sites_as_columns(table, date, clock, extras, description, notes)
    site = table.position(description.site, "site") if description.site else None
    if description.value:
        value = table.position(description.value, "value")
    else:
        value = table.position(str(description.capacity), "capacity")
    if len({date, site, value}) < 3:
        raise InputError(f"{option('date')}, {option('site')} and {option('value')} must name three different columns.")
    for name, j in extras.items():
        if j in (date, site, value):
            raise InputError(f"Column {table.names[j]!r} is the date, site or occupancy. Give another for {name!r}.")
    whole = table.position(description.sum_to, "sum_to") if description.sum_to else None
    table.refuse_lacking(clock, site, value, whole)
    table = table if site is None else _without_ignored(table, site, description, notes)

    def column(j: int | None) -> Column | None:
        return None if j is None else table.column(j)

    sites = column(site)
    shares = bool(table.measures and sites and all(in_percent(as_text(cell)) for cell in sites.distinct))
    if sites and shares:
        bare = sites.spread([without_percent(as_text(cell)) for cell in sites.distinct])
        sites = Column(pd.Series(bare, table.body.index), sites.name)
    others = {name: table.column(j) for name, j in extras.items()}
    return Layout(table.column(date), column(clock), sites, column(whole), table.column(value), others, shares, table)


def time_column(table: Table, description: Description, date: int) -> int | None:
    """The column that holds the times of a column of dates, if the table has it."""
    for name, times in map(sides, description.time):
        if not times or (table.is_called(date, name) and table.has(times[0])):
            return table.position(times[0] if times else name, "time")
    return None


def label_columns(table: Table, description: Description) -> set[int]:
    """The columns that name something larger than a row's site."""
    labels = {table.position(name, "group") for name in description.group}
    return labels | {table.position(description.sum_to, "sum_to")} if description.sum_to else labels


def extra_columns(table: Table, description: Description) -> dict[str, int]:
    """The columns of flows and covariates under their tidy names, and that of capacity or free beds as "capacity"."""
    capacity = description.capacity
    is_column = isinstance(capacity, str) and table.has(capacity)
    extras = {}
    if description.free:
        if capacity is not None and (description.value or not is_column):
            raise InputError(
                f"{option('free')} makes the capacity from occupied and free beds, so it cannot go with "
                f"{option('capacity')}, unless that is a column and there is none of occupied beds."
            )
        extras["capacity"] = table.position(description.free, "free")
    elif is_column:
        extras["capacity"] = table.position(capacity, "capacity")
    elif isinstance(capacity, str) and not is_number(capacity) and not os.path.isfile(capacity):  # noqa: PTH113
        names = listing(table.names, NAMES_LISTED)
        raise InputError(
            f"There is no column {capacity!r}, nor such a file. Give {option('capacity')} a number or one of {names}."
        )
    extras |= {name: table.position(getattr(description, name), name) for name in FLOWS if getattr(description, name)}
    for name in description.covariates:
        if name in ("date", "site", "occupied"):
            raise InputError(f"{name!r} cannot be a covariate: it is the name of the date, site or occupancy.")
        if name not in extras:
            extras[name] = table.position(name, None)
    return extras


def site_columns(table: Table, among: list[int]) -> list[int]:
    """The columns that hold numbers, or nothing yet. Marked numbers, such as 12*, must be reported and not dropped."""

    def has_some_numbers(j: int) -> bool:
        numbers = table.column(j).where(lambda cell: re.fullmatch(r"\W?[0-9][0-9.,]*\W*\w?\W*", as_text(cell)))
        return bool(numbers.mean() > _SOME_NUMBERS)

    return [
        j for j in among if table.kind(j) in ("number", "empty") or (table.kind(j) == "text" and has_some_numbers(j))
    ]


def _without_ignored(table: Table, site: int, description: Description, notes: Notes) -> Table:
    """A wide table's last line may have no site, and another label that calls it the total."""
    sites = table.column(site)
    if table.measures and as_text(table.body[site].iloc[-1]) == "":
        for j, cell in enumerate(table.body.iloc[-1]):
            if re.fullmatch(vocabulary.TOTAL, plain(cell)):
                notes.tell(f"left out the total called {as_text(cell)!r}")
                is_total = sites.where(lambda name: name == "") & (table.body[j] == cell).to_numpy()
                return _without_ignored(table.rows(~is_total), site, description, notes)
    ignored = {name.casefold() for name in description.ignore}
    if found := [cell for cell in sites.distinct if as_text(cell).casefold() in ignored]:
        notes.tell(f"{listing(map(as_text, found))} not taken for a site")
        return table.rows(sites.where(lambda cell: cell not in found))
    return table


def _sites_as_columns(
    table: Table, date: int, clock: int | None, extras: dict[str, int], description: Description, notes: Notes
) -> Layout:
    if description.group or description.sum_to or description.site:
        keywords = f"{option('site')}, {option('group')} and {option('sum_to')}"
        raise InputError(f"{keywords} need a row for each site, and this table has a column for each.")
    rest = [j for j in range(len(table.header)) if j not in (date, clock, *extras.values())]
    sites = [j for j in site_columns(table, rest) if not any(table.is_called(j, name) for name in description.ignore)]
    if unused := [table.names[j] for j in sorted(set(rest) - set(sites))]:
        notes.tell(f"column {listing(unused)} not taken for a site")
    if "capacity" in extras or not sites:
        raise InputError(
            f"With sites as columns, each needs a column of numbers, and {option('capacity')} a number or a file."
        )
    names = pd.Index([table.names[j] for j in sites])
    if names.has_duplicates:
        twice = listing(names[names.duplicated()].unique())
        raise InputError(f"More than one column is called {twice}. Rename or remove the others.")
    row = np.tile(np.arange(len(table.body)), len(sites))
    column = np.arange(len(sites)).repeat(len(table.body))
    cells = pd.MultiIndex(levels=[table.body.index, names], codes=[row, column])

    def repeated(j: int) -> Column:
        return Column(table.body[j].iloc[row], table.names[j])

    return Layout(
        date=repeated(date),
        clock=None if clock is None else repeated(clock),
        site=Column(pd.Series(names.map(without_percent).take(column), cells), "the header"),
        whole=None,
        value=Column(pd.Series(table.body[sites].to_numpy(object).ravel("F"), cells), "the cells"),
        extras={name: repeated(j) for name, j in extras.items()},
        shares=any(map(in_percent, names)),
        table=None,
    )
