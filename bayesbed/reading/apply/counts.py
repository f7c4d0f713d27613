"""The cells of a table of counts become tidy rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Shaped
from numpy import ndarray

from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import option
from bayesbed.core.panel import Unit
from bayesbed.reading.apply import checks, parts
from bayesbed.reading.apply.capacity import refuse_share, with_capacity
from bayesbed.reading.apply.future import without_future_counts
from bayesbed.reading.apply.groups import groups_of, labels_of
from bayesbed.reading.apply.layout import Layout
from bayesbed.reading.cells import clocks, dates, numbers, periods, years
from bayesbed.reading.cells.column import BadRows, Dialect, row_numbers
from bayesbed.reading.cells.sites import LONE_SITE, site_names
from bayesbed.reading.description import FLOWS, JOINT, Description
from bayesbed.reading.result import Groups, Known, Notes
from bayesbed.reading.sources.table import file_names

_DAYS_WITH_SEVERAL = 0.25  # in daily data, a second row for a day is a rare correction
_EUROPEAN_MIDNIGHTS = {21, 22, 23, 0}  # the hours in UTC, summer and winter


class Parsed(NamedTuple):
    rows: pd.DataFrame  # one for each of the file's, under its number
    wholes: dict[str, str]  # where the rows are of parts, the site that each part is summed to
    groups: Groups
    shown: Unit | None  # by percent signs or a workbook's format
    when: dates.Dates
    capacity: numbers.Numbers | None


def parse(layout: Layout, dialect: Dialect, description: Description, known: Known | None, notes: Notes) -> Parsed:
    value = numbers.parse(layout.value, description.decimal, dialect.separator)
    if np.isnan(value.values).all() and not (known and layout.extras):
        raise InputError(f"Column {layout.value.name!r} has no values. Choose the occupancy with {option('value')}.")
    if value.unit and description.unit == "beds":
        notes.warn("unit", f"the cells are marked as percentages, but are read as {option('unit', 'beds')} says")
    numbering = periods.Numbering(description.weeks, description.year_starts)
    when = dates.parse(layout.date, description.date_order, description.timezone, dialect.epoch, numbering)
    times = clocks.with_clock(when.values, layout.clock) if layout.clock else when.values

    needed = np.isfinite(value.values)
    lone = pd.Categorical.from_codes(np.zeros(len(times), int), [LONE_SITE])
    reporting = forecast = site_names(layout.site, needed, times) if layout.site else lone
    wholes: dict[str, str] = {}
    if layout.whole:
        forecast = site_names(layout.whole, needed)
        reporting, wholes = parts.part_names(forecast, reporting if layout.site else forecast)
    groups: Groups = {}
    if table := layout.table:
        columns = {name: table.column(table.position(name, "group")) for name in description.group}
        groups = groups_of(columns, forecast, times, notes) | labels_of(table, forecast, description)

    counts = FLOWS if description.free else ("capacity", *FLOWS)  # an over-full ward has fewer than no free beds
    extras = {
        name: numbers.parse(column, description.decimal, dialect.separator, name in counts)
        for name, column in layout.extras.items()
    }
    cells = {"date": times, "site": reporting, "occupied": value.values}
    cells |= {name: extra.values for name, extra in extras.items()}
    rows = pd.DataFrame(cells, layout.value.rows.get_level_values(0)).dropna(subset="date")
    if description.weeks and JOINT in layout.date.name:
        corrected = years.across_new_year(rows)
        if (moved := rows.index[corrected != rows["date"]].unique()).size:
            notes.tell(f"the week that spans New Year is dated by its neighbours, in row {row_numbers(moved)}")
        rows["date"] = corrected
    _note_missing_values(rows, [value, *extras.values()], notes)
    return Parsed(rows, wholes, groups, value.unit, when, extras.get("capacity"))


def cleaned(parsed: Parsed, description: Description, known: Known | None, notes: Notes) -> pd.DataFrame:
    """One row for each site and day, or for each site and time if there are several readings a day."""
    rows = parsed.rows
    if description.unit in ("percent", "fraction") and len(files := files_of_fractions(rows)):
        notes.tell(f"the fractions in {listing(files)} made percent")
        rows = rows.assign(
            occupied=rows["occupied"].mask(file_names(rows.index).isin(files), (100 * rows["occupied"]).round(10))
        )
    if description.free and not description.value:
        rows = rows.assign(occupied=_less_free(rows["occupied"], rows["capacity"]))
    checks.refuse_patients(rows)
    if _finer_than_daily(rows, known):
        _refuse_unless_hourly(rows, description, known)
        rows = checks.with_one_autumn_hour(rows, description.timezone, notes)
    elif clocks.has_times(rows["date"].to_numpy()):
        if parsed.when.utc:
            _check_utc_days(rows["date"].to_numpy(), notes)
        rows = rows.assign(date=rows["date"].dt.normalize())
    rows = checks.without_repeats(rows, bool(description.keep_later), notes)
    if known is None:  # an update's dates are judged against its run, where a pause can be told from a slip
        checks.refuse_stray_dates(rows)
    rows = without_future_counts(rows.reset_index(drop=True), parsed.when.now, description, known, notes)
    if description.free:
        rows = rows.assign(capacity=(rows["capacity"] + rows["occupied"]).clip(lower=0))
    if parsed.capacity and (description.unit not in ("percent", "fraction") or parsed.wholes):
        refuse_share(str(description.free or description.capacity), parsed.capacity)
    return rows if parsed.wholes else with_capacity(rows, description, known, notes)


def files_of_fractions(rows: pd.DataFrame, least_level: float = numbers.LARGEST_FRACTION) -> pd.Index:
    """Among several files, those that hold fractions for sites that another file has above some level."""
    values = rows["occupied"]
    if rows.index.dtype.kind == "i" or numbers.are_whole(values[values <= numbers.LARGEST_FRACTION]):
        return pd.Index([])
    file = file_names(rows.index)
    fractions = values.groupby(file).transform(lambda some: numbers.are_fractions(some.dropna())).astype(bool)
    same_sites = rows["site"].isin(rows["site"][fractions]) | (least_level <= numbers.LARGEST_FRACTION)
    levels = values.where(~fractions & same_sites).groupby(file).median()
    return file[fractions].unique() if (levels > least_level).any() else pd.Index([])


def _less_free(capacity: pd.Series, free: pd.Series) -> pd.Series:
    if (too_many := capacity.index[free > capacity]).size:
        fault = "more beds are free than there are"
        raise BadRows(f"In row {too_many[0]}, {fault}. Correct it, or check {option('free')}.", too_many, fault)
    return capacity - free


def _finer_than_daily(rows: pd.DataFrame, known: Known | None) -> bool:
    """Daily data may carry a time of day, but has one time for each site and day."""
    if not clocks.has_times(rows["date"].to_numpy()):
        return False
    if known and clocks.has_times(known.rows["date"].to_numpy()):
        return True
    times = rows["date"].groupby([rows["site"], rows["date"].dt.normalize()], observed=True).nunique()
    return bool((times > 1).mean() > _DAYS_WITH_SEVERAL)


def _refuse_unless_hourly(rows: pd.DataFrame, description: Description, known: Known | None) -> None:
    hours = np.unique(rows["date"].to_numpy().astype("datetime64[h]"))
    gap = np.median(np.diff(hours).astype(int)) if len(hours) > 1 else 1
    if gap > 1 and not (description.daily or description.census_at or description.weekly or known):
        ways = f"{option('daily', 'peak')}, {option('daily', 'mean')} or {option('census_at', '12:00')}"
        raise InputError(f"There are several readings a day, mostly {gap:g} hours apart. Make them daily with {ways}.")


def _check_utc_days(times: Shaped[ndarray, " row"], notes: Notes) -> None:
    """Local midnight, stored in UTC, falls on the day before, and moves by an hour as the clocks change."""
    hours = set(np.unique(clocks.time_of_day(times)) / clocks.HOUR)
    if len(hours) == 2 and hours <= _EUROPEAN_MIDNIGHTS:
        raise InputError(
            "The dates look like local midnights stored in UTC, which would put some on the day before. "
            f"Name the local zone, as in {option('timezone', 'Europe/London')}."
        )
    if hours - {0}:
        notes.tell(f"days as in UTC ({option('timezone')} can name the local zone)")


def _note_missing_values(rows: pd.DataFrame, columns: list[numbers.Numbers], notes: Notes) -> None:
    if placeholders := sum(column.placeholders for column in columns):
        notes.warn("missing values", f"{placeholders:,} placeholders such as -999999 taken as missing")
    if withheld := sum(column.withheld for column in columns):
        notes.warn("missing values", f"{withheld:,} marks such as *, <5 or #DIV/0! taken as missing")
    counts = rows["occupied"].groupby(rows["site"], observed=True).count()
    if (empty := [site for site in counts.index[counts == 0] if site]) and counts.any():
        notes.warn("missing values", f"no values for {listing(empty)}")
