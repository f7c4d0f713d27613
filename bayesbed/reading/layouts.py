"""Which cells are dates, sites and values: in a long table, or in one with a column for each site."""

import re

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError, listing
from bayesbed.core.panel import MAX_SITES
from bayesbed.reading import units, wide
from bayesbed.reading.cells.clocks import clock_column
from bayesbed.reading.cells.column import BadRows, Column, as_text, row_numbers
from bayesbed.reading.cells.moments import is_date
from bayesbed.reading.cells.numbers import is_missing, is_number
from bayesbed.reading.columns import (
    DATE_NAMES,
    MEASURES,
    SITE_NAMES,
    VALUE_NAMES,
    Layout,
    capacity_column,
    choose,
    is_capacity_beside_free,
    label_columns,
    named_as_occupancy,
    value_column,
)
from bayesbed.reading.description import FLOWS, Description
from bayesbed.reading.groups import group_columns
from bayesbed.reading.joined import with_joined_date
from bayesbed.reading.sources.header import plain
from bayesbed.reading.sources.table import Table

_PERIOD_NAMES = r"day|((year|iso|epi|mmwr) ?)?(week|month|quarter)|period"
# The first choice is empty, as the plain name of "#" is.
_ROW_NUMBER_NAMES = r"|((s|sl|sr|serial|row|lfd) ?)?(n|no|nr|num|number)|serial|seq|item|line|obs|record"
_CALENDAR_NAMES = (
    r"years?|months?|weeks?|quarter|weekday|week (no|number)|jahr|monat|kw|id|index|row|(column|unnamed) \d+"
)
_SUMMARY = re.compile(r"(grand |sub ?)?totals?\b.*|sum|summe|gesamt|average|mean")
_LONG_TABLE = 50_000  # rows, past which whole rows are too slow to compare
_ODD_REPEATS = 0.05  # of the rows: so few repeated dates are slips, or the hour that comes twice, not other sites
_TWO_SITES = 1 / 3  # of the rows: with fewer repeated dates and no column of names, no column of numbers holds sites
_COUNTS_UP = 0.8  # of the steps in a column that numbers the days or the rows
_SOME_NUMBERS = 0.2  # of the cells in a site's column, where the rest are words such as "closed"
_IF_SITES = " If each is a site, add --sites-as-columns, or give --value the ending that the sites' columns share."


def lay_out(table: Table, options: Description, notes: list[str]) -> Layout:
    if len(table.header) - 1 > MAX_SITES:
        raise InputError(f"The table has {len(table.header):,} columns; the limit is {MAX_SITES:,} sites. Split it.")
    table, date_name = with_joined_date(table, options)
    kinds = [table.kind(j) for j in range(len(table.header))]

    def of(kind: str, but: set[int | None]) -> list[int]:
        return [j for j, own in enumerate(kinds) if own == kind and j not in but]

    date = _date(table, date_name, of("date", set()))
    table.refuse_lacking(date)
    table = _without_margins(table, date, of("number", {date}), notes)
    extras = _extras(table, options)
    partial = [table.names[j] for j in extras.values() if table.names[j] in table.lacking]
    notes += [f"{table.lacking[name]} has no column {name!r}" for name in partial]
    if table.measures:
        return _made_long(table, date, extras, options, notes)
    clock = clock_column(table, date)
    labels = label_columns(table, options)
    used = {date, clock, *extras.values(), *labels, *table.matching(_CALENDAR_NAMES), *_counters(table)}
    repeats = _repeated_dates(table, [date] if clock is None else [date, clock])
    site = _site(table, options, of("text", used), repeats > _ODD_REPEATS)
    numeric = of("number", used | {site})
    likely = table.matching(VALUE_NAMES) or named_as_occupancy(table, numeric) or numeric
    side_by_side = site is None and not options.value and repeats < _TWO_SITES and len(numeric) > 1
    if side_by_side and not options.sites_as_columns:
        wide.refuse_mixed_measures([table.names[j] for j in numeric])
    if options.sites_as_columns or (side_by_side and likely == numeric and not table.matching(MEASURES, numeric)):
        if labels:
            raise InputError("--group and --sum-to need a row for each site, and this table has a column for each.")
        sites = {*numeric, *of("empty", used), *(j for j in of("text", used) if _has_some_numbers(table, j))}
        shares = units.shares_among_beds([table.names[j] for j in numeric], options.unit)
        sites = {j for j in sites if table.names[j] not in shares}
        if unused := sorted(set(range(len(kinds))) - sites - {date, clock, *extras.values()}):
            notes.append(f"column {listing(table.names[j] for j in unused)} not taken for a site")
        return _sites_as_columns(table, date, clock, sorted(sites), extras)
    value = value_column(table, options, likely, _IF_SITES * side_by_side)
    if site is None and not options.value:
        _refuse_lost_sites(table, of("text", used))
    return _long(table, date, clock, site, value, extras, options)


def _made_long(table: Table, date: int, extras: dict[str, int], options: Description, notes: list[str]) -> Layout:
    """A table that was wide: its cells hold the measures, and one of its other columns the sites."""
    used = {date, *extras.values(), *label_columns(table, options)}
    unused = [j for j in range(len(table.header)) if j not in used]
    measures = [j for j in unused if table.names[j] in table.measures]
    others = [j for j in unused if j not in measures]
    named = table.matching(SITE_NAMES, others) or [j for j in others if table.kind(j) == "text"] or others
    site = choose(table, options.site, "--site", "the sites", named)
    value = value_column(table, options, named_as_occupancy(table, measures) or measures)
    table = wide.without_other_measures(table, site, options, notes)
    table = wide.without_total(table, site, others, notes)
    layout = _long(table, date, None, site, value, extras, options)
    names = [as_text(cell) for cell in table.column(site).distinct]
    if not all(map(units.in_percent, names)):
        return layout
    bare = pd.Series(table.column(site).spread([units.without_percent(name) for name in names]), table.body.index)
    return layout._replace(site=Column(bare, table.names[site]), shares=True)


def _long(
    table: Table,
    date: int,
    clock: int | None,
    site: int | None,
    value: int,
    extras: dict[str, int],
    options: Description,
) -> Layout:
    if len({date, site, value}) < 3:
        raise InputError("--date, --site and --value must name three different columns.")
    for name, j in extras.items():
        if j in (date, site, value):
            raise InputError(f"Column {table.names[j]!r} is the date, site or occupancy. Give another for {name!r}.")
    whole = table.position(options.sum_to, "--sum-to") if options.sum_to else None
    table.refuse_lacking(clock, site, value, whole)
    roles = {"date": date, "value": value, "site": site, "free" if options.free else "capacity": extras.get("capacity")}
    choices = {role: table.names[j] for role, j in roles.items() if j is not None}
    less_free = is_capacity_beside_free(table, value, options)
    worked_out = [f"occupancy is {choices.pop('value')!r} less the free beds"] if less_free else []
    return Layout(
        date=table.column(date),
        clock=None if clock is None else table.column(clock),
        site=None if site is None else table.column(site),
        whole=None if whole is None else table.column(whole),
        value=table.column(value),
        extras={name: table.column(j) for name, j in extras.items()},
        groups={name: table.column(j) for name, j in group_columns(table, options).items()},
        choices=choices,
        description=", ".join([*(f"{role} = {name!r}" for role, name in choices.items()), *worked_out]),
        less_free=less_free,
    )


def _sites_as_columns(table: Table, date: int, clock: int | None, sites: list[int], extras: dict[str, int]) -> Layout:
    if "capacity" in extras or not sites:
        raise InputError(
            "With sites as columns, each site needs a column of numbers, and --capacity must be a number or a file."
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
        site=Column(pd.Series(names.map(units.without_percent).take(column), cells), "the header"),
        whole=None,
        value=Column(pd.Series(table.body[sites].to_numpy(object).ravel("F"), cells), "the cells"),
        extras={name: repeated(j) for name, j in extras.items()},
        groups={},
        choices={"date": table.names[date], "sites_as_columns": True},
        description=f"date = {table.names[date]!r}, sites as columns",
        shares=any(map(units.in_percent, names)),
    )


def _date(table: Table, name: str | None, dated: list[int]) -> int:
    likely = table.matching(DATE_NAMES, dated) or dated or table.matching(DATE_NAMES) or table.matching(_PERIOD_NAMES)
    return choose(table, name, "--date", "the dates", likely)


def _extras(table: Table, options: Description) -> dict[str, int]:
    """The columns of capacity, admissions, discharges and covariates, under their names in the tidy table."""
    capacity = capacity_column(table, options)
    extras = {} if capacity is None else {"capacity": capacity}
    extras |= {name: table.position(getattr(options, name), f"--{name}") for name in FLOWS if getattr(options, name)}
    for name in options.covariates:
        if name in ("date", "site", "occupied"):
            raise InputError(f"{name!r} cannot be a covariate: it is the name of the date, site or occupancy.")
        if name not in extras:
            extras[name] = table.position(name, "the covariate")
    return extras


def _repeated_dates(table: Table, when: list[int]) -> float:
    """The share of rows whose date has come before in their file, as most have in a table with a column of sites."""
    rows = table.body.assign(file=table.files())
    rows = rows if len(rows) > _LONG_TABLE else rows.drop_duplicates()
    return float(rows.duplicated([*when, "file"]).mean())


def _site(table: Table, options: Description, text: list[int], repeats: bool) -> int | None:
    if options.site is not None:
        return table.position(options.site, "--site")
    others = sorted(set(range(len(table.header))) - label_columns(table, options))
    named = table.matching("site", others) or table.matching(SITE_NAMES, others)
    # With one row for each date, a column "Hospital" of changing numbers is a site's values, not its name.
    named = [j for j in named if repeats or table.kind(j) != "number" or table.body[j].nunique() == 1]
    if options.sites_as_columns or not (named or (repeats and text)):
        return None
    return choose(table, None, "--site", "the sites", named or text)


def _has_some_numbers(table: Table, j: int) -> bool:
    """A column of marked numbers, such as 12*, is still a site: it must be reported, not dropped."""
    numbers = table.column(j).where(lambda cell: re.fullmatch(r"\W?[0-9][0-9.,]*\W*\w?\W*", as_text(cell)))
    return bool(numbers.mean() > _SOME_NUMBERS)


def _refuse_lost_sites(table: Table, text: list[int]) -> None:
    """Beside one clean column of numbers, a spoilt one may be a second site."""
    spoilt = [j for j in text if _has_some_numbers(table, j)]
    if spoilt and not named_as_occupancy(table):
        raise InputError(
            f"Column {table.names[spoilt[0]]!r} mixes numbers and text. If it is a site, correct it; "
            "if not, name the occupancy column with --value."
        )


def _counters(table: Table) -> list[int]:
    """Columns that number the days or the rows. Unless they count by one, "Day" is the day ward and "NO" Norway."""

    def counts(j: int, by: list[int]) -> bool:
        steps = pd.to_numeric(table.body[j].head(_LONG_TABLE), errors="coerce").diff().dropna()
        return bool(steps.empty or steps.isin(by).mean() >= _COUNTS_UP)

    days = [j for j in table.matching("day") if counts(j, [0, 1])]
    rows = table.matching(_ROW_NUMBER_NAMES, [j for j in range(len(table.header)) if j == 0 or len(table.body) > 2])
    return days + [j for j in rows if counts(j, [1]) or counts(j, [-1])]


def _without_margins(table: Table, date: int, numeric: list[int], notes: list[str]) -> Table:
    """Drop undated rows that hold no number, and undated totals. Any other undated row is an error later."""
    undated = table.column(date).by_day[0].where(lambda cell: not is_date(cell) and not is_number(cell))
    keep = ~undated
    totals = []
    blank = []
    for i, cells in zip(np.flatnonzero(undated), table.body[undated].to_numpy(object), strict=True):
        texts = [as_text(cell) for cell in cells]
        if not any(is_number(texts[j]) and texts[j] != table.names[j] for j in numeric):
            continue
        if any(_SUMMARY.fullmatch(plain(text)) for text in texts):
            totals.append(table.body.index[i])
        elif is_missing(texts[date]):
            blank.append(table.body.index[i])
        else:
            keep[i] = True
    if blank:
        message = f"Row {blank[0]} has a value but no date. Fill in the date or delete the row."
        raise BadRows(message, blank, "there is no date")
    if totals:
        notes.append(f"left out the undated total in row {row_numbers(totals)}")
    if not keep.any():
        raise InputError("The table has a header but no dated rows.")
    return table.rows(keep)
