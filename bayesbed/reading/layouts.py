"""Which cells are dates, sites and values, in a long table, with sites as columns, or with dates as columns."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError, listing
from bayesbed.reading.cells import Column, as_text
from bayesbed.reading.dates import is_date
from bayesbed.reading.numbers import is_missing, is_number
from bayesbed.reading.options import ReadOptions
from bayesbed.reading.table import Table, plain

SITE_NAMES = r"(site|ward|hospital|unit|facility|trust|location|county|state|region|department)( (name|code|id))?"
_DATE_NAMES = r"date|datum|ds|week (ending|starting|commencing)"
_VALUE_NAMES = r"occupied|occupancy|census|value|y|beds occupied|occupied beds"
_CAPACITY_NAMES = r"(bed )?capacity|total beds|beds total|staffed beds"
_CALENDAR_NAMES = (
    r"years?|months?|weeks?|quarter|weekday|week (no|number)|jahr|monat|kw|id|index|row|(column|unnamed) \d+"
)
_MEASURES = r".*\b(admissions?|admitted|discharge[sd]|beds?|occup\w*|patients?|capacity|rate|free|available|count)\b.*"
_SUMMARY = re.compile(r"(grand |sub ?)?totals?\b.*|sum|summe|gesamt|average|mean")
_TOTAL = re.compile(r"(grand )?total( (all|beds|sites|wards|hospitals))?|sum|summe|gesamt|average|mean")


class Layout(NamedTuple):
    """Equally long columns, and the options that would find them again."""

    date: Column
    site: Column | None
    value: Column
    extras: dict[str, Column]
    choices: dict[str, Any]
    description: str


def lay_out(table: Table, options: ReadOptions) -> Layout:
    dated = [j for j, name in enumerate(table.header) if is_date(name)]
    if dated and not (options.date and table.has(options.date)):
        return _dates_as_columns(table, dated, options)
    kinds = [table.kind(j) for j in range(len(table.header))]

    def of(kind: str) -> list[int]:
        return [j for j, own in enumerate(kinds) if own == kind]

    likely_dates = table.matching(_DATE_NAMES, of("date")) or of("date") or table.matching(_DATE_NAMES)
    likely_dates = likely_dates or table.matching("day|week|month|quarter|period")
    date = _choose(table, options.date, "--date", "the dates", likely_dates)
    table = _without_margins(table, date, [j for j in of("number") if j != date])
    extras = {name: table.position(name, "the covariate") for name in options.covariates}
    if (capacity := _capacity(table, options)) is not None:
        extras = {"capacity": capacity} | extras
    used = {date, *extras.values(), *table.matching(_CALENDAR_NAMES), *_day_numbers(table)}
    repeats = table.body[date][~table.body.duplicated()].duplicated().any() if len(table.body) < 50_000 else True
    site = _site(table, options, [j for j in of("text") if j not in used], repeats)
    numeric = [j for j in of("number") if j not in used and j != site]
    likely = (
        table.matching(_VALUE_NAMES)
        or table.matching(r".*(?<!un)(?<!non )(?<!not )(occup|census).*", numeric)
        or numeric
    )
    side_by_side = site is None and not options.value and not repeats and len(numeric) > 1
    if options.sites_as_columns or (side_by_side and likely == numeric and not table.matching(_MEASURES, numeric)):
        # A column of marked numbers, such as 12*, is still a site: it must be reported, not dropped.
        marked = [j for j in of("text") if table.column(j).where(lambda cell: as_text(cell)[:1].isdigit()).mean() > 0.5]
        return _sites_as_columns(table, date, sorted({*numeric, *marked, *of("empty")} - used), extras)
    hint = " If each of them is a site, add --sites-as-columns." * side_by_side
    value = _choose(table, options.value, "--value", "occupancy", likely, hint)
    if len({date, site, value}) < 3:
        raise InputError("--date, --site and --value must name three different columns.")
    names = table.names
    choices = {"date": names[date], "value": names[value], "site": None if site is None else names[site]}
    choices |= {} if capacity is None else {"capacity": names[capacity]}
    description = ", ".join(f"{role} = {name!r}" for role, name in choices.items() if name)
    columns = {name: table.column(j) for name, j in extras.items()}
    sites = None if site is None else table.column(site)
    return Layout(table.column(date), sites, table.column(value), columns, choices, description)


def _choose(table: Table, name: str | None, flag: str, role: str, likely: list[int], hint: str = "") -> int:
    if name is not None:
        return table.position(name, flag)
    if len(likely) == 1:
        return likely[0]
    if likely:
        names = listing([table.names[j] for j in likely], 25)
        raise InputError(f"Several columns could hold {role}: {names}. Choose one with {flag}.{hint}")
    raise InputError(f"No column holds {role}. The columns are {listing(table.names, 25)}; name it with {flag}.")


def _site(table: Table, options: ReadOptions, text: list[int], repeats: bool) -> int | None:
    if options.site is not None:
        return table.position(options.site, "--site")
    named = table.matching("site") or table.matching(SITE_NAMES)
    # With one row for each date, a column "Hospital" of changing numbers is a site's values, not its name.
    named = [j for j in named if repeats or table.kind(j) != "number" or table.body[j].nunique() == 1]
    if options.sites_as_columns or not (named or (repeats and text)):
        return None
    return _choose(table, None, "--site", "the sites", named or text)


def _day_numbers(table: Table) -> list[int]:
    """A column "Day" numbers the days if it counts up by one; otherwise it is the day ward."""
    columns = [(j, pd.to_numeric(table.body[j], errors="coerce").diff().dropna()) for j in table.matching("day")]
    return [j for j, steps in columns if not steps.isin([0, 1]).mean() < 0.8]


def _capacity(table: Table, options: ReadOptions) -> int | None:
    if options.capacity is None:
        likely = table.matching("capacity") or table.matching(_CAPACITY_NAMES)
        likely = [j for j in likely if plain(options.value or "") != plain(table.header[j])]
        return _choose(table, None, "--capacity", "the capacity", likely) if likely else None
    named = isinstance(options.capacity, str) and (table.has(options.capacity) or not is_number(options.capacity))
    return table.position(str(options.capacity), "--capacity") if named else None


def _without_margins(table: Table, date: int, numeric: list[int]) -> Table:
    """Drop undated rows that hold no number, and undated totals. Any other undated row is an error later."""
    undated = table.column(date).where(lambda cell: not is_date(cell) and not is_number(cell))
    keep = ~undated
    for i, cells in zip(np.flatnonzero(undated), table.body[undated].to_numpy(object), strict=True):
        texts = [as_text(cell) for cell in cells]
        has_number = any(is_number(texts[j]) and texts[j] != table.names[j] for j in numeric)
        keep[i] = has_number and not any(_SUMMARY.fullmatch(plain(text)) for text in texts)
        if keep[i] and is_missing(texts[date]):
            raise InputError(f"Row {table.body.index[i]} has a value but no date. Fill in the date or delete the row.")
    if not keep.any():
        raise InputError("The table has a header but no dated rows.")
    return table.rows(keep)


def _melt(table: Table, columns: list[int]) -> tuple[Column, np.ndarray, np.ndarray]:
    """Some columns end to end, with the row and the column that each cell came from."""
    row, column = (part.ravel() for part in np.meshgrid(np.arange(len(table.body)), np.arange(len(columns))))
    names = [table.names[j] for j in columns]
    if repeated := sorted(set(pd.Index(names)[pd.Index(names).duplicated()])):
        raise InputError(f"More than one column is called {listing(repeated)}. Rename or remove the others.")
    index = pd.MultiIndex(levels=[table.body.index, names], codes=[row, column])
    return Column(pd.Series(table.body[columns].to_numpy(object).ravel("F"), index), "the cells"), row, column


def _sites_as_columns(table: Table, date: int, sites: list[int], extras: dict[str, int]) -> Layout:
    if "capacity" in extras or not sites:
        raise InputError("With sites as columns, each site needs a column of numbers, and --capacity must be a number.")
    value, row, column = _melt(table, sites)
    site = Column(pd.Series(np.array(table.names, object)[sites][column], value.rows), "the header")
    columns = {name: Column(table.body[j].iloc[row], name) for name, j in extras.items()}
    name = table.names[date]
    choices = {"date": name, "sites_as_columns": True}
    return Layout(
        Column(table.body[date].iloc[row], name), site, value, columns, choices, f"date = {name!r}, sites as columns"
    )


def _dates_as_columns(table: Table, dated: list[int], options: ReadOptions) -> Layout:
    if options.covariates:
        raise InputError("Covariates need a long table, with one row for each date and site.")
    others = sorted(set(range(len(table.header))) - set(dated))
    if strays := [
        table.names[j] for j in others if dated[0] < j < dated[-1] or re.fullmatch(r"\d+([-/.]\d+)+", table.names[j])
    ]:
        raise InputError(f"The header {listing(strays)} stands among the dates but is not one. Correct or remove it.")
    has_number = table.body[dated].map(lambda cell: is_number(as_text(cell))).any(axis=1).to_numpy()
    table = table.rows(has_number)
    likely = table.matching(SITE_NAMES, others) or [j for j in others if table.kind(j) == "text"] or others
    site = _choose(table, options.site, "--site", "the sites", likely)
    if len(table.body) > 2 and _TOTAL.fullmatch(plain(table.body[site].iloc[-1])):
        table = table.rows(np.arange(len(table.body)) < len(table.body) - 1)
    value, row, column = _melt(table, dated)
    date = Column(pd.Series(np.array(table.header, object)[dated][column], value.rows), "the header")
    capacity, name = _capacity(table, options), table.names[site]
    extras = {} if capacity is None else {"capacity": Column(table.body[capacity].iloc[row], table.names[capacity])}
    sites = Column(table.body[site].iloc[row], name)
    return Layout(date, sites, value, extras, {"site": name}, f"site = {name!r}, dates as columns")
