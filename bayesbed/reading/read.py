"""`bayesbed.read`: from a file or a DataFrame to the tidy table date, site, occupied[, capacity, covariates]."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesbed.core import progress
from bayesbed.core.errors import InputError, listing
from bayesbed.reading import cells, dates, numbers, rows, stays, weeks
from bayesbed.reading.census import census
from bayesbed.reading.coarsen import informative
from bayesbed.reading.layouts import lay_out
from bayesbed.reading.options import ReadOptions
from bayesbed.reading.result import Known, Reading
from bayesbed.reading.sites import LONE_SITE, site_names
from bayesbed.reading.table import Table, plain

type Source = str | Path | pd.DataFrame | pd.Series


def read(source: Source, **options: Any) -> pd.DataFrame:
    """Read occupancy from CSV, TSV, Excel, Parquet or pandas.

    The options are those of the command line, as in `read("beds.csv", value="icu", where=["type=adult"])`;
    docs/input-files.md lists them. Occupancy that is not in beds has a last column, "unit", which says so.
    """
    reading = read_like(source, ReadOptions(), options)
    table = reading.periods()
    return table if reading.unit == "beds" else table.assign(unit=reading.unit)


def read_like(source: Source, earlier: ReadOptions, given: dict[str, Any], known: Known | None = None) -> Reading:
    """Read with the choices made for an earlier file, wherever `given` does not replace them.

    With `known`, rows that would spoil it are left out: part of a week that it holds as one weekly report, and
    days that a stay list undercounts. The rest may replace the known rows of the same site and date.
    """
    if isinstance(source, pd.DataFrame | pd.Series):
        return _interpret(Table.from_frame(source), earlier, given, known)
    path = Path(source)
    sheets: tuple[str, ...] = ()
    try:
        grid = cells.load(path, earlier.given(**given))
        sheets = grid.sheets
        table = Table.from_frame(grid.cells) if grid.headed else Table.find(grid.cells, grid.separator)
        reading = _interpret(table, earlier, given, known)
    except InputError as error:
        others = f" (This is sheet {sheets[0]!r}; --sheet can choose {listing(sheets[1:])}.)" if sheets[1:] else ""
        raise InputError(f"{path}: {error}{others}") from None
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. Check that you may read it, and that it is not open elsewhere."
        ) from None
    progress.say(f"Read {path}{f', sheet {sheets[0]!r}' if sheets[1:] else ''}: {reading.description}.")
    return reading


def _interpret(table: Table, earlier: ReadOptions, given: dict[str, Any], known: Known | None) -> Reading:
    if table.body.empty:
        raise InputError("The table has a header but no rows.")
    table, stated = _without_unit_column(table)
    options = _applicable(earlier, table).given(**given)
    table = table.filtered(options.where)
    update = earlier.unit is not None
    unit: Any
    if columns := stays.stay_columns(table, options):
        found = stays.read_stays(table, *columns, options)
        (tidy, complete_from), choices, unit = census(found, options), dict(found.choices), "beds"
        if known is not None:
            tidy = _complete_days(tidy, complete_from, known.rows)
        wards = f"by {choices['site']!r}" if choices["site"] else "as one site (--site can name a ward column)"
        description = f"{len(found.rows):,} stays {wards}, counted at {options.census_at or '00:00'} each day"
    else:
        tidy, choices, description, shown = _occupancy(table, options, update)
        unit = given.get("unit") or stated or _unit(tidy, shown, earlier.unit)
    if unit != "beds":
        tidy = tidy.drop(columns="capacity", errors="ignore")
    elif options.capacity is not None and "capacity" not in tidy:
        tidy.insert(3, "capacity", tidy["occupied"] * 0 + _beds(options.capacity))
    # A number of beds stays with the rows it was given for, and holds until another is given.
    settled = options.model_copy(update={"capacity": None, "extract_date": None}).given(**choices, unit=unit)
    tidy = informative(tidy.astype({"site": str}).sort_values(["site", "date"]), options.covariates)
    if options.weekly and known is not None:
        tidy = tidy[~weeks.would_spoil(tidy, known.rows)]
    reading = Reading(tidy, unit, settled, f"{description}{'; whole weeks only' * bool(options.weekly)}; in {unit}")
    if options.weekly and not update and reading.periods()["occupied"].isna().all():
        raise InputError("The data holds no whole week, Monday to Sunday.")
    return reading


def _without_unit_column(table: Table) -> tuple[Table, str | None]:
    for j in table.matching("unit"):
        if (units := table.column(j).distinct) in (["percent"], ["fraction"]):
            body = table.body.drop(columns=j).set_axis(range(len(table.header) - 1), axis=1)
            return Table(table.header[:j] + table.header[j + 1 :], body, table.separator), units[0]
    return table, None


def _complete_days(counts: pd.DataFrame, complete_from: pd.Timestamp, known: pd.DataFrame) -> pd.DataFrame:
    """A census from a partial stay list undercounts its early days, which must not replace the run's own."""
    last = known["date"][known["occupied"].notna()].max()
    listed = counts["occupied"][counts["date"] == last].sum()
    counted = known["occupied"][(known["date"] == last) & known["site"].isin(counts["site"].unique())].sum()
    if counts["date"].max() >= last and listed < 0.75 * counted - 2:
        raise InputError(
            f"This list has {listed:.0f} patients in on {last.date()}, but the run counted {counted:.0f}. "
            "Include every patient who was in hospital on or after that day, whenever they were admitted."
        )
    return counts[(counts["date"] >= complete_from) | (counts["date"] > last)]


def _beds(capacity: str | float) -> float:
    if not numbers.is_number(capacity):
        raise InputError(f"--capacity {capacity!r}: for a stay list, give a number of beds.")
    beds = numbers.parse(cells.Column(pd.Series([capacity], [1]), "--capacity"), ".", None, count=False).values[0]
    if not beds > 0:
        raise InputError("--capacity must be a column, or a number of beds above zero.")
    return float(beds)


def _applicable(earlier: ReadOptions, table: Table) -> ReadOptions:
    """The earlier choices that make sense for this table. Without its capacity column, the last capacity holds."""
    if not table.has(str(earlier.capacity)):
        earlier = earlier.model_copy(update={"capacity": None})
    if table.names[:3] != ["date", "site", "occupied"] or not set(table.names[3:]) <= {"capacity", *earlier.covariates}:
        return earlier
    # Our own tidy form needs none of the column choices that an export did.
    kept = earlier.model_dump(include={"unit", "covariates", "capacity", "date_order", "decimal", "timezone"})
    return ReadOptions(**kept, weekly=earlier.weekly)


def _occupancy(
    table: Table, options: ReadOptions, update: bool
) -> tuple[pd.DataFrame, dict[str, Any], str, str | None]:
    """The rows, the options found, a description, and the unit if the file shows one."""
    layout = lay_out(table, options)
    value = numbers.parse(layout.value, options.decimal, table.separator)
    if np.isnan(value.values).all() and not (update and layout.extras):
        raise InputError(f"Column {layout.value.name!r} has no values. Choose the occupancy column with --value.")
    when = dates.parse(layout.date, options.date_order, options.timezone)
    days = when.values.astype("datetime64[D]").astype("datetime64[s]")
    sites = site_names(layout.site, np.isfinite(value.values), days) if layout.site else LONE_SITE
    tidy = pd.DataFrame({"date": days, "site": sites, "occupied": value.values}, layout.value.rows.get_level_values(0))
    for name, column in layout.extras.items():
        mark = value.decimal or options.decimal
        tidy[name] = numbers.parse(column, mark, table.separator, count=name == "capacity").values
    rows.refuse_patients(tidy)
    tidy = rows.without_repeats(tidy.dropna(subset="date"))
    rows.refuse_stray_dates(tidy)
    rate = re.search(r"%|\b(percent\w*|pct|rate)\b", plain(layout.value.name))
    shown = "percent" if value.percent else "rate" if rate else None
    note = f"; {value.placeholders:,} placeholders such as -999999 taken as missing" * bool(value.placeholders)
    return (
        tidy,
        layout.choices | {"date_order": when.order, "decimal": value.decimal},
        layout.description + note,
        shown,
    )


def _unit(tidy: pd.DataFrame, shown: str | None, earlier: str | None) -> str:
    values = tidy["occupied"].dropna()
    if shown == "percent" or earlier == "beds":
        return "percent" if shown == "percent" else "beds"
    if values.empty and earlier:
        return earlier
    small = values.quantile(0.99) <= 1.5
    if shown == "rate" or earlier:
        return "fraction" if small else "percent"
    sized = "capacity" in tidy and tidy["capacity"].max() > 1
    return "fraction" if small and not sized and (values % 1 != 0).any() and values.median() > 0.3 else "beds"
