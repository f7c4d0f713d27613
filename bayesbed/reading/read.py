"""`bayesbed.read`: from a file or a DataFrame to the tidy table date, site, occupied[, capacity, covariates]."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, Protocol

import pandas as pd

from bayesbed.core import progress
from bayesbed.core.calendar import Calendar
from bayesbed.core.errors import InputError, listing
from bayesbed.core.notices import warn_of
from bayesbed.core.options import option
from bayesbed.core.panel import STAYS_SO_FAR
from bayesbed.reading import weeks, wide
from bayesbed.reading.bad_rows import leaving_out_bad_rows
from bayesbed.reading.cells import clocks
from bayesbed.reading.coarsen import informative
from bayesbed.reading.columns import with_one_capacity
from bayesbed.reading.description import FLOWS, JOINT, Description
from bayesbed.reading.joined import with_joined_site
from bayesbed.reading.occupancy import read_occupancy
from bayesbed.reading.result import Found, Known, Reading
from bayesbed.reading.sources import several
from bayesbed.reading.sources.loading import Loaded, load
from bayesbed.reading.sources.table import Table
from bayesbed.reading.stays.census import read_census
from bayesbed.reading.stays.rows import stay_columns
from bayesbed.reading.units import unit_columns, without_unit_column


class ArrowStream(Protocol):
    """A data frame of Polars, pyarrow, DuckDB or the like."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


type OneSource = str | os.PathLike[str] | pd.DataFrame | pd.Series | ArrowStream | IO[Any]
type Source = OneSource | Sequence[OneSource]

# What still applies when a run that was fitted on an export is given our own tidy form.
_BEYOND_LAYOUT = {"unit", "covariates", "capacity", "date_order", "decimal", "timezone", "weekly", "daily", "census_at"}
_BEYOND_LAYOUT |= {"week_ends", "weeks", "year_starts", "skip_bad_rows", "keep_later"}


def read(source: Source, *, flows: bool = False, **options: Any) -> pd.DataFrame:
    """Read occupancy from a path, a folder, a pattern, an open file, a data frame, or a list of them.

    The options are those of the command line, as in `read("beds.csv", value="icu", where=["type=adult"])`;
    docs/input-files.md lists them. Occupancy that is not in beds has a last column, "unit", which says so.
    A stay list is counted from its first admission, and `flows` adds its admissions and discharges.
    """
    reading = read_like(source, Description(from_empty=True), options)
    warn_of(reading.notices)
    table = reading.periods().drop(columns=list(STAYS_SO_FAR), errors="ignore")
    if reading.options.admitted and not flows:
        table = table.drop(columns=[name for name in FLOWS if name not in reading.options.covariates])
    return table if reading.unit == "beds" else table.assign(unit=reading.unit)


def read_first(source: Source, given: Description, *, adds_up: bool = False) -> Reading:
    """Read data that no run has seen. `adds_up` says that the sites will be summed."""
    return read_like(source, Description(), given.chosen)


def read_like(source: Source, earlier: Description, given: dict[str, Any], known: Known | None = None) -> Reading:
    """Read with the choices made for an earlier file, wherever `given` does not replace them.

    With `known`, rows that would spoil it are left out: part of a week that it holds as one weekly report, and
    days that a stay list undercounts. The rest may replace the known values of the same site and date.
    """
    options = earlier.given(**given)
    path = str(source) if isinstance(source, str | os.PathLike) else ""
    place = path
    loaded = Loaded(pd.DataFrame())
    notes: list[str] = []
    sheets_unread: list[str] = []
    try:
        sources = several.named_sources(source)
        tables = {}
        for name, own in sources.items():
            place = name if len(sources) > 1 else path
            loaded = Loaded(pd.DataFrame())
            loaded = load(own, options)
            sheets_unread += loaded.passed_over
            tables[name] = _long(loaded.table(), name, options, notes)
        place = path
        reading = _interpret(several.stacked(tables), earlier, given, known, list(dict.fromkeys(notes)))
        on_periods = _check_periods(reading) if known is None and earlier.unit is None else []
    except InputError as error:
        others = f" (This is sheet {loaded.sheet!r}; --sheet can choose {loaded.other_sheets}.)" * bool(loaded.sheet)
        raise InputError(f"{place}{': ' * bool(place)}{error}{others}") from None
    what = f"{len(sources)} files ({listing(sources)})" if len(sources) > 1 else path or "the data"
    sheet = f", sheet {loaded.sheet!r}" * bool(loaded.sheet)
    unread = _unread(several.passed_over(source, sources.values()), list(dict.fromkeys(sheets_unread)))
    if path or len(sources) > 1 or unread or options.skip_bad_rows or options.keep_later or options.sum_to:
        progress.say(f"Read {what}{sheet}: {'; '.join([reading.description, *on_periods, *unread])}.")
    for notice in reading.notices:
        progress.say(str(notice))
    return reading


def _unread(files: list[str], sheets: list[str]) -> list[str]:
    notes = [f"passed over {listing(files)}"] if files else []
    return notes + ([f"passed over sheet {listing(sheets)} (--sheet chooses one)"] if sheets else [])


def _long(table: Table, name: str, options: Description, notes: list[str]) -> Table:
    """One file's table, ready to go below the others."""
    labels = (*(options.site or "").split(JOINT), options.sum_to, *options.group)
    table = wide.lengthened(table, options, notes)
    if options.date == several.FILE_COLUMN:
        return several.with_file_column(table, several.date_in(name))
    return several.with_file_column(table, Path(name).stem) if several.FILE_COLUMN in labels else table


def _interpret(
    table: Table, earlier: Description, given: dict[str, Any], known: Known | None, first_notes: list[str]
) -> Reading:
    if table.body.empty:
        raise InputError("The table has a header but no rows.")
    options = _options_for(table, earlier, given)
    table = with_one_capacity(table, options)

    def read_rows(table: Table) -> Found:
        table.refuse_spilled()
        table, stated = without_unit_column(table.filtered(options.where))
        table = with_joined_site(table, options.site)
        if columns := stay_columns(table, options):
            return read_census(table, *columns, options, known)
        return read_occupancy(table, options, earlier, given.get("unit") or stated, known)

    found = leaving_out_bad_rows(table, read_rows, bool(options.skip_bad_rows))
    # A number of beds stays with the rows it was given for, and holds until another is given.
    settled = options.model_copy(update={"capacity": None, "extract_date": None, "from_empty": None})
    settled = settled.given(**found.choices, unit=found.unit)
    notes = [*first_notes, *found.notes]
    rows = found.rows
    if options.is_summed:
        if found.unit != "beds" or given.get("capacity") is not None or options.free:
            raise InputError(
                f"A sum is of admissions or other flows, so it takes no percentages and no {option('capacity')}."
            )
        if "capacity" in rows:
            notes.append("no capacity is kept, since a sum over time cannot be compared with it")
            rows = rows.drop(columns="capacity")
    rows = informative(rows.astype({"site": str}).sort_values(["site", "date"]), options.covariates)
    if options.weekly and known and (spoils := weeks.would_spoil(rows, known.rows, options.last_weekday)).any():
        notes.append(f"left out {spoils.sum():,} days of weeks that the run has whole")
        rows = rows[~spoils].reset_index(drop=True)
    return Reading(rows, found.unit, settled, "; ".join([*notes, f"in {found.unit}"]), found.groups, found.notices)


def _options_for(table: Table, earlier: Description, given: dict[str, Any]) -> Description:
    applicable = _applicable(earlier, table)
    if given.get("capacity") is not None:
        if given.get("free"):
            raise InputError("--free makes the capacity from occupied and free beds, so it cannot go with --capacity.")
        applicable = applicable.model_copy(update={"free": None})
    options = applicable.given(**given)
    if options.week_ends and not options.weekly:
        raise InputError("--week-ends says how days become weeks. Add --weekly mean or --weekly peak.")
    if options.census_at and (options.daily or options.hourly):
        raise InputError("--census-at takes one reading a day, so it cannot go with --daily or --hourly.")
    return options


def _applicable(earlier: Description, table: Table) -> Description:
    """The earlier choices that make sense for this table. Without its capacity column, the last capacity holds."""
    lacking = [name for name in ("capacity", "free", *FLOWS) if not table.has(str(getattr(earlier, name)))]
    group = tuple(filter(table.has, earlier.group))
    applicable = earlier.model_copy(update=dict.fromkeys(lacking) | {"group": group})
    units = {table.names[j] for j in unit_columns(table)}
    extras = set(table.names[3:]) - units - (set(group) - {earlier.sum_to})
    if table.names[:3] != ["date", "site", "occupied"] or not extras <= {"capacity", *FLOWS, *earlier.covariates}:
        return applicable
    flows = {name: name for name in FLOWS if name in extras and (getattr(earlier, name) or earlier.admitted)}
    return Description().given(**applicable.model_dump(include=_BEYOND_LAYOUT), group=group, **flows)


def _check_periods(reading: Reading) -> list[str]:
    """Refuse a first file that cannot be made daily or weekly as asked, and say what doing so leaves out."""
    options = reading.options
    reported = reading.rows["date"][reading.rows["occupied"].notna()]
    timed = clocks.has_times(reported.to_numpy())
    if options.hourly and not timed:
        raise InputError("--hourly needs a stay list or hourly readings, and this has one value a day at most.")
    if not (timed or options.weekly):
        return []
    if options.weekly and reported.nunique() > 2 and Calendar.infer(pd.DatetimeIndex(reported)).frequency.tick == "M":
        raise InputError("--weekly needs daily data, and this is not daily.")
    periods = reading.periods().dropna(subset="occupied")
    if periods.empty:
        lacking = f"reading within an hour of {options.census_at}" if timed and options.census_at else "whole day"
        raise InputError(f"The data holds no {'whole week' if options.weekly else lacking}.")
    if options.weekly or options.daily:
        word = "week" if options.weekly else "day"
        period = weeks.last_days(reported, options.last_weekday) if options.weekly else reported.dt.normalize()
        touched = len(reading.rows.groupby([period, "site"]).size())
        return [f"left out {touched - len(periods):,} part {word}(s)"] * bool(touched > len(periods))
    if options.census_at:
        return [f"each day's reading nearest to {options.census_at}"]
    return ["an hour with several readings keeps the highest"] * (len(periods) < len(reported))
