"""`bayesbed.read`: from a file or a DataFrame to the tidy table date, site, occupied[, capacity, covariates]."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesbed import progress
from bayesbed.data.reading import cells, dates, numbers, rows, stays
from bayesbed.data.reading.layouts import lay_out
from bayesbed.data.reading.options import ReadOptions
from bayesbed.data.reading.sites import LONE_SITE, site_names
from bayesbed.data.reading.table import Table, plain
from bayesbed.errors import InputError, listing

type Source = str | Path | pd.DataFrame | pd.Series


def read(source: Source, **options: Any) -> pd.DataFrame:
    """Read occupancy from CSV, TSV, Excel, Parquet or pandas.

    The options are those of the command line, as in `read("beds.csv", value="icu", where=["type=adult"])`;
    docs/input-files.md lists them. The result's `attrs` hold its "unit" and the "options" that were settled.
    """
    return read_like(source, ReadOptions(), options)


def read_like(source: Source, earlier: ReadOptions, given: dict[str, Any]) -> pd.DataFrame:
    """Read with the choices made for an earlier file, wherever `given` does not replace them."""
    if isinstance(source, pd.DataFrame | pd.Series):
        if "options" in source.attrs:  # it has been through `read` already
            earlier = ReadOptions(unit=earlier.unit, covariates=earlier.covariates)
        table = _interpret(Table.from_frame(source), earlier, given, source.attrs.get("unit"))
        table.attrs["options"] = source.attrs.get("options", table.attrs["options"])
        return table
    path, sheets = Path(source), []
    try:
        grid, headed = cells.load(path, earlier.given(**given))
        sheets = grid.attrs.get("sheets", [])
        table = _interpret(Table.from_frame(grid) if headed else Table.find(grid), earlier, given, None)
    except InputError as error:
        others = f" (This is sheet {sheets[0]!r}; --sheet can choose {listing(sheets[1:])}.)" if sheets[1:] else ""
        raise InputError(f"{path}: {error}{others}") from None
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. Check that you may read it, and that it is not open elsewhere."
        ) from None
    progress.say(f"Read {path}{f', sheet {sheets[0]!r}' if sheets[1:] else ''}: {table.attrs['description']}.")
    return table


def _interpret(table: Table, earlier: ReadOptions, given: dict[str, Any], unit: str | None) -> pd.DataFrame:
    if table.body.empty:
        raise InputError("The table has a header but no rows.")
    options = _applicable(earlier, table).given(**given)
    table = table.filtered(options.where)
    if columns := stays.stay_columns(table, options):
        tidy, choices, description = stays.census(table, *columns, options)
        unit = "beds"
    else:
        tidy, choices, description, shown = _occupancy(table, options)
        unit = given.get("unit") or unit or _unit(tidy, shown, earlier.unit)
    if options.capacity is not None and "capacity" not in tidy:
        beds = numbers.parse(cells.Column(pd.Series([options.capacity], [1]), "--capacity"), ".", None).values[0]
        if not beds > 0:
            raise InputError("--capacity must be a column, or a number of beds above zero.")
        tidy.insert(3, "capacity", beds)
    if unit != "beds":
        tidy = tidy.drop(columns="capacity", errors="ignore")
    if options.weekly:
        tidy = rows.weekly(tidy, options.weekly)
    tidy = tidy.dropna(subset=["occupied", *options.covariates], how="all")
    tidy = tidy.sort_values(["site", "date"], ignore_index=True).astype({"site": str})
    settled = options.given(**choices, unit=unit).model_copy(update={"extract_date": None})
    tidy.attrs = {"unit": unit, "options": settled.model_dump(), "description": f"{description}; in {unit}"}
    return tidy


def _applicable(earlier: ReadOptions, table: Table) -> ReadOptions:
    """The earlier choices that make sense for this table. Without its capacity column, the last capacity holds."""
    if isinstance(earlier.capacity, str) and not (table.has(earlier.capacity) or numbers.is_number(earlier.capacity)):
        earlier = earlier.model_copy(update={"capacity": None})
    if table.names[:3] != ["date", "site", "occupied"] or not set(table.names[3:]) <= {"capacity", *earlier.covariates}:
        return earlier
    # Our own tidy form needs none of the column choices that an export did.
    kept = earlier.model_dump(include={"unit", "covariates", "capacity", "date_order", "decimal", "timezone"})
    return ReadOptions(**kept, weekly=earlier.weekly if earlier.value == "occupied" else None)


def _occupancy(table: Table, options: ReadOptions) -> tuple[pd.DataFrame, dict[str, Any], str, str | None]:
    """The rows, the options found, a description, and the unit if the file shows one."""
    layout = lay_out(table, options)
    value = numbers.parse(layout.value, options.decimal, table.separator)
    if np.isnan(value.values).all():
        raise InputError(f"Column {layout.value.name!r} has no values. Choose the occupancy column with --value.")
    when = dates.parse(layout.date, options.date_order, options.timezone)
    days = when.values.astype("datetime64[D]").astype("datetime64[s]")
    sites = site_names(layout.site, np.isfinite(value.values), days) if layout.site else LONE_SITE
    tidy = pd.DataFrame({"date": days, "site": sites, "occupied": value.values}, layout.value.rows.get_level_values(0))
    for name, column in layout.extras.items():
        mark = value.decimal or options.decimal
        tidy[name] = numbers.parse(column, mark, table.separator, count=name == "capacity").values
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
    small = values.quantile(0.99) <= 1.5
    if shown == "rate" or earlier:
        return "fraction" if small else "percent"
    sized = "capacity" in tidy and tidy["capacity"].max() > 1
    return "fraction" if small and not sized and (values % 1 != 0).any() and values.median() > 0.3 else "beds"
