"""A table of occupancy becomes tidy rows."""

import re

import numpy as np
import pandas as pd
from jaxtyping import Shaped
from numpy import ndarray

from bayesbed.core.errors import InputError, listing
from bayesbed.core.panel import Unit
from bayesbed.reading import clocks, dates, numbers, rows, units
from bayesbed.reading.cells import Column
from bayesbed.reading.columns import Layout
from bayesbed.reading.groups import groups_of
from bayesbed.reading.layouts import lay_out
from bayesbed.reading.options import FLOWS, ReadOptions
from bayesbed.reading.result import Found, Known
from bayesbed.reading.sites import LONE_SITE, site_names
from bayesbed.reading.table import Table

_COUNTS = ("capacity", *FLOWS)
_DAYS_WITH_SEVERAL = 0.25  # in daily data, a second row for a day is a rare correction
_EUROPEAN_MIDNIGHTS = {21, 22, 23, 0}  # the hours in UTC, summer and winter


def read_occupancy(
    table: Table, options: ReadOptions, earlier: ReadOptions, stated: Unit | None, known: Known | None
) -> Found:
    """`stated` is the unit if the user or the table has named it."""
    notes: list[str] = []
    layout = lay_out(table, options, notes)
    run_unit = known.unit if known else earlier.unit
    value = numbers.parse(layout.value, options.decimal, table.dialect.separator)
    if np.isnan(value.values).all() and not (run_unit and layout.extras):
        raise InputError(f"Column {layout.value.name!r} has no values. Choose the occupancy column with --value.")
    when = dates.parse(layout.date, options.date_order, options.timezone, table.dialect.epoch)
    times = clocks.with_clock(when.values, layout.clock) if layout.clock else when.values
    sites = site_names(layout.site, np.isfinite(value.values), times) if layout.site else LONE_SITE
    groups = groups_of(layout.groups, sites, times, notes)
    tidy = pd.DataFrame({"date": times, "site": sites, "occupied": value.values}, layout.value.rows.get_level_values(0))
    extras = {
        name: numbers.parse(column, value.decimal or options.decimal, table.dialect.separator, name in _COUNTS)
        for name, column in layout.extras.items()
    }
    tidy = tidy.assign(**{name: extra.values for name, extra in extras.items()}).dropna(subset="date")
    rows.refuse_patients(tidy)
    if _finer_than_daily(tidy, known):
        _refuse_unless_hourly(tidy, options, known)
        tidy = rows.with_one_autumn_hour(tidy, options.timezone, notes)
    elif clocks.has_times(times):
        if when.utc:
            _check_utc_days(tidy["date"].to_numpy(), notes)
        tidy["date"] = tidy["date"].dt.normalize()
    tidy = rows.without_repeats(tidy, notes)
    if known is None:  # an update's dates are judged against its run, where a pause can be told from a slip
        rows.refuse_stray_dates(tidy)
    notes += _missing_values(tidy, [value, *extras.values()])

    tidy = with_capacity(tidy, options)
    unit = stated or value.unit or _unit_by_size(tidy, layout, earlier, known)
    if unit != "beds" and "capacity" in tidy:
        notes.append("the capacity is not used, since occupancy is already a share of it")
        tidy = tidy.drop(columns="capacity")
    elif "capacity" in extras:
        _refuse_share_as_capacity(layout.extras["capacity"], extras["capacity"])
    choices = layout.choices | {"date_order": when.order, "decimal": value.decimal}
    return Found(tidy, unit, choices, [layout.description, *notes], groups)


def with_capacity(tidy: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """With --capacity N beside each value."""
    if options.capacity is None or "capacity" in tidy:
        return tidy
    if not numbers.is_number(options.capacity):
        raise InputError(f"--capacity {options.capacity!r}: for a stay list, give a number of beds.")
    beds = numbers.parse(Column(pd.Series([options.capacity], [1]), "--capacity"), ".", None, count=False)
    if beds.unit or not beds.values[0] > 0:
        raise InputError("--capacity must be a column, or a number of beds above zero.")
    tidy = tidy.copy()
    tidy.insert(3, "capacity", np.where(tidy["occupied"].notna(), beds.values[0], np.nan))
    return tidy


def _unit_by_size(tidy: pd.DataFrame, layout: Layout, earlier: ReadOptions, known: Known | None) -> Unit:
    share = units.names_a_share(layout.value.name)
    run_unit = known.unit if known else earlier.unit
    if run_unit is None:
        return units.first_unit(tidy, share)
    overruled = run_unit == "beds" and layout.value.name == earlier.value
    return units.update_unit(tidy, share and not overruled, run_unit, known.rows if known else None)


def _refuse_share_as_capacity(column: Column, capacity: numbers.Numbers) -> None:
    values = capacity.values[np.isfinite(capacity.values)]
    fractions = (values % 1 != 0).any() and values.max() <= numbers.LARGEST_FRACTION
    if capacity.unit or fractions or re.search(r"%|percent|pct", column.name.casefold()):
        raise InputError(
            f"The capacity in column {column.name!r} is a percentage, not a number of beds. "
            "Give --capacity another column, or a number."
        )


def _finer_than_daily(tidy: pd.DataFrame, known: Known | None) -> bool:
    """Daily data may carry a time of day, but has one time for each site and day."""
    if not clocks.has_times(tidy["date"].to_numpy()):
        return False
    if known and clocks.has_times(known.rows["date"].to_numpy()):
        return True
    times = tidy["date"].groupby([tidy["site"], tidy["date"].dt.normalize()], observed=True).nunique()
    return bool((times > 1).mean() > _DAYS_WITH_SEVERAL)


def _refuse_unless_hourly(tidy: pd.DataFrame, options: ReadOptions, known: Known | None) -> None:
    hours = np.unique(tidy["date"].to_numpy().astype("datetime64[h]"))
    gap = np.median(np.diff(hours).astype(int)) if len(hours) > 1 else 1
    if gap > 1 and not (options.daily or options.census_at or options.weekly or known):
        raise InputError(
            f"There are several readings a day, mostly {gap:g} hours apart. "
            "Make them daily with --daily peak, --daily mean or --census-at HH:MM."
        )


def _check_utc_days(times: Shaped[ndarray, " row"], notes: list[str]) -> None:
    """Local midnight, stored in UTC, falls on the day before, and moves by an hour as the clocks change."""
    hours = set(np.unique(clocks.time_of_day(times)) / clocks.HOUR)
    if len(hours) == 2 and hours <= _EUROPEAN_MIDNIGHTS:
        raise InputError(
            "The dates look like local midnights stored in UTC, which would put some on the day before. "
            "Name the local zone, as in --timezone Europe/London."
        )
    if hours - {0}:
        notes.append("days as in UTC (--timezone can name the local zone)")


def _missing_values(tidy: pd.DataFrame, columns: list[numbers.Numbers]) -> list[str]:
    """Notes on what was written, but is taken as missing."""
    notes = []
    if placeholders := sum(column.placeholders for column in columns):
        notes.append(f"{placeholders:,} placeholders such as -999999 taken as missing")
    if withheld := sum(column.withheld for column in columns):
        notes.append(f"{withheld:,} marks such as *, <5 or #DIV/0! taken as missing")
    counts = tidy["occupied"].groupby(tidy["site"], observed=True).count()
    if (empty := [site for site in counts.index[counts == 0] if site]) and counts.any():
        notes.append(f"no values for {listing(empty)}")
    return notes
