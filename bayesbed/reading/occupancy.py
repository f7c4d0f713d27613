"""A table of occupancy becomes tidy rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Shaped
from numpy import ndarray

from bayesbed.core.errors import InputError, listing
from bayesbed.core.notices import Notice
from bayesbed.core.panel import Unit
from bayesbed.reading import rows, sums, units
from bayesbed.reading.capacity import with_capacity
from bayesbed.reading.cells import clocks, dates, numbers, periods, years
from bayesbed.reading.cells.column import BadRows
from bayesbed.reading.cells.sites import LONE_SITE, site_names
from bayesbed.reading.columns import Layout
from bayesbed.reading.description import FLOWS, JOINT, Description
from bayesbed.reading.future import without_future_counts
from bayesbed.reading.groups import groups_of
from bayesbed.reading.layouts import lay_out
from bayesbed.reading.result import Found, Known
from bayesbed.reading.sources.table import Table

_DAYS_WITH_SEVERAL = 0.25  # in daily data, a second row for a day is a rare correction
_EUROPEAN_MIDNIGHTS = {21, 22, 23, 0}  # the hours in UTC, summer and winter


class _Sites(NamedTuple):
    """For each row, what reports it and what is forecast. They differ with --sum-to, and `wholes` then links them."""

    reporting: pd.Categorical | str
    forecast: pd.Categorical | str
    wholes: dict[str, str]


def read_occupancy(
    table: Table, options: Description, earlier: Description, stated: Unit | None, known: Known | None
) -> Found:
    """`stated` is the unit if the user or the table has named it."""
    notes: list[str] = []
    layout = lay_out(table, options, notes)
    run_unit = known.unit if known else earlier.unit
    value = numbers.parse(layout.value, options.decimal, table.dialect.separator)
    if np.isnan(value.values).all() and not (run_unit and layout.extras):
        raise InputError(f"Column {layout.value.name!r} has no values. Choose the occupancy column with --value.")
    # An update that numbered its weeks otherwise than its run would be out of step with it.
    numbering = periods.Numbering(options.weeks or ("iso" if known else None), options.year_starts)
    when = dates.parse(layout.date, options.date_order, options.timezone, table.dialect.epoch, numbering)
    notes += periods.notes_on(when.numbering)
    times = clocks.with_clock(when.values, layout.clock) if layout.clock else when.values
    sites = _sites(layout, np.isfinite(value.values), times)
    groups = groups_of(layout.groups, sites.forecast, times, notes)
    counts = FLOWS if options.free else ("capacity", *FLOWS)  # an over-full ward has fewer than no free beds
    extras = {
        name: numbers.parse(column, value.decimal or options.decimal, table.dialect.separator, name in counts)
        for name, column in layout.extras.items()
    }
    columns = {"date": times, "site": sites.reporting, "occupied": value.values}
    columns |= {name: extra.values for name, extra in extras.items()}
    tidy = pd.DataFrame(columns, layout.value.rows.get_level_values(0)).dropna(subset="date")
    if when.numbering.weeks and JOINT in layout.date.name:
        tidy["date"] = years.across_new_year(tidy, notes)
    share = layout.shares or units.names_a_share(layout.value.name)
    if stated != "beds":
        tidy["occupied"] = units.in_one_unit(tidy, share or bool(stated), notes)
    if layout.less_free:
        tidy["occupied"] = _less_free(tidy["occupied"], tidy["capacity"])
    tidy = _one_row_each(tidy, when.utc, options, known, notes)
    notes += _missing_values(tidy, [value, *extras.values()])
    notices: list[Notice] = []
    tidy = without_future_counts(tidy, when.now, options, known, notices)

    if options.free:
        tidy["capacity"] = (tidy["capacity"] + tidy["occupied"]).clip(lower=0)
    if not sites.wholes:
        tidy = with_capacity(tidy, options, known, notes)
    unit = stated or value.unit or _unit_by_size(tidy, share, layout.value.name, earlier, known)
    if "capacity" in extras and (unit == "beds" or sites.wholes):
        units.refuse_share_as_capacity(layout.extras["capacity"], extras["capacity"])
    choices = layout.choices | {"date_order": when.order, "decimal": value.decimal, "weeks": when.numbering.weeks}
    if sites.wholes:
        tidy, choices["parts"] = sums.summed(tidy, sites.wholes, unit, options, known, notes)
        tidy = with_capacity(tidy, options, known, notes)
    if unit != "beds" and "capacity" in tidy:
        notes.append("no capacity is kept, since occupancy is already a share of it")
        tidy = tidy.drop(columns="capacity")
    return Found(tidy, unit, choices, [layout.description, *notes], groups, tuple(notices))


def _sites(layout: Layout, needed: Bool[ndarray, " row"], times: Shaped[ndarray, " row"]) -> _Sites:
    if layout.whole is None:
        sites = site_names(layout.site, needed, times) if layout.site else LONE_SITE
        return _Sites(sites, sites, {})
    wholes = site_names(layout.whole, needed)
    parts, whole_of = sums.part_names(wholes, site_names(layout.site, needed, times) if layout.site else wholes)
    return _Sites(parts, wholes, whole_of)


def _one_row_each(
    tidy: pd.DataFrame, utc: bool, options: Description, known: Known | None, notes: list[str]
) -> pd.DataFrame:
    """One row for each site and day, or for each site and time if there are several readings a day."""
    rows.refuse_patients(tidy)
    if _finer_than_daily(tidy, known):
        _refuse_unless_hourly(tidy, options, known)
        tidy = rows.with_one_autumn_hour(tidy, options.timezone, notes)
    elif clocks.has_times(tidy["date"].to_numpy()):
        if utc:
            _check_utc_days(tidy["date"].to_numpy(), notes)
        tidy["date"] = tidy["date"].dt.normalize()
    tidy = rows.without_repeats(tidy, bool(options.keep_later), notes)
    if known is None:  # an update's dates are judged against its run, where a pause can be told from a slip
        rows.refuse_stray_dates(tidy)
    return tidy


def _less_free(capacity: pd.Series, free: pd.Series) -> pd.Series:
    if (too_many := capacity.index[free > capacity]).size:
        fault = "more beds are free than there are"
        raise BadRows(f"In row {too_many[0]}, {fault}. Correct it, or check --free.", too_many, fault)
    return capacity - free


def _unit_by_size(tidy: pd.DataFrame, share: bool, header: str, earlier: Description, known: Known | None) -> Unit:
    run_unit = known.unit if known else earlier.unit
    if run_unit is None:
        return units.first_unit(tidy, share)
    overruled = run_unit == "beds" and header == earlier.value
    return units.update_unit(tidy, share and not overruled, run_unit, known.rows if known else None)


def _finer_than_daily(tidy: pd.DataFrame, known: Known | None) -> bool:
    """Daily data may carry a time of day, but has one time for each site and day."""
    if not clocks.has_times(tidy["date"].to_numpy()):
        return False
    if known and clocks.has_times(known.rows["date"].to_numpy()):
        return True
    times = tidy["date"].groupby([tidy["site"], tidy["date"].dt.normalize()], observed=True).nunique()
    return bool((times > 1).mean() > _DAYS_WITH_SEVERAL)


def _refuse_unless_hourly(tidy: pd.DataFrame, options: Description, known: Known | None) -> None:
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
