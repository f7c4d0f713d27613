"""From a file, a data frame or a database to the tidy table: date, site, occupied[, capacity, flows, covariates].

At each step `propose` fills in what the description still lacks, and then `apply` reads by it.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import pandas as pd

from bayesbed.core.errors import InputError, listing
from bayesbed.core.keywords import Name, public
from bayesbed.core.notices import warn_of
from bayesbed.core.options import option
from bayesbed.core.panel import STAYS_SO_FAR
from bayesbed.reading import steps, updating
from bayesbed.reading.apply import wide
from bayesbed.reading.apply.bad_rows import leaving_out_bad_rows
from bayesbed.reading.apply.checks import check_periods
from bayesbed.reading.cells.sites import site_key
from bayesbed.reading.coarsen import informative
from bayesbed.reading.config import save
from bayesbed.reading.description import JOINT, Description, sides
from bayesbed.reading.keywords import ReadingKeywords
from bayesbed.reading.propose import columns
from bayesbed.reading.propose.proposal import OpenQuestions, Proposal
from bayesbed.reading.result import Found, Known, Notes, Reading
from bayesbed.reading.sources import several
from bayesbed.reading.sources.loading import Source, load, source_name
from bayesbed.reading.sources.table import Table

__all__ = ["Source", "read", "read_first", "read_next", "source_name"]

_TOLD = "date site value capacity free admitted discharged stay_id sites_as_columns date_order weeks year_starts alias"


@public
def read(
    source: Source,
    *,
    flows: bool = False,
    config: Name | None = None,
    save_config: Name | None = None,
    covariates: Sequence[str] = (),
    **reading: Unpack[ReadingKeywords],
) -> pd.DataFrame:
    """Read occupancy from a path, a folder, a pattern, an open file, a data frame, a list of them, or a database.

    The result has the columns date, site and occupied, then any capacity and `covariates`. Occupancy that is not in
    beds has a last column, "unit", which says so. A stay list is counted from its first admission, and `flows` adds
    its admissions and discharges. `save_config` writes all that was understood as TOML, and `config` reads by it.

    >>> read(pd.DataFrame({"day": ["2024-03-01", "2024-03-02"], "icu": [7, 9]}), value="icu")
            date      site  occupied
    0 2024-03-01  hospital       7.0
    1 2024-03-02  hospital       9.0
    """
    given = Description().given(**reading, covariates=covariates)
    found = read_to_show(source, given)
    table = shown_table(found, flows)
    if save_config:
        save(Path(save_config), found, given)
    warn_of(found.notices)
    return table


def read_first(source: Source, given: Description, *, adds_up: bool = False) -> Reading:
    """Read data that no run has seen. `adds_up` says that the sites will be summed."""
    return _read(source, Proposal(given, given, adds_up=adds_up or bool(given.group or given.sum_to)))


def read_next(source: Source, given: Description, known: Known, accept: bool = False) -> Reading:
    """Read an update by its run's description, wherever `given` does not replace that.

    The days that a stay list undercounts are left out. The rest may replace the known values of the same site and date.
    """
    return _read(source, Proposal(updating.combined(known.description, given), given, known, accept=accept))


def read_to_show(source: Source, given: Description) -> Reading:
    """Read data to look at it. A stay list is then counted from its first admission."""
    description = given.given(from_empty=True) if given.from_empty is None else given
    return _read(source, Proposal(description, given, adds_up=bool(given.sum_to)))


def shown_table(reading: Reading, flows: bool) -> pd.DataFrame:
    description = reading.description
    if flows and not (description.admitted or description.admissions or description.discharges):
        raise InputError(f"{option('flows', True)} needs a stay list. Name a column with {option('admissions')}.")
    hidden = list(STAYS_SO_FAR)
    if description.admitted and not flows:
        hidden += [name for name in ("admissions", "discharges") if name not in description.covariates]
    table = reading.periods().drop(columns=hidden, errors="ignore")
    return table if reading.unit == "beds" else table.assign(unit=reading.unit)


def _read(source: Source, proposal: Proposal) -> Reading:
    name = source_name(source)
    notes = Notes()
    other_sheets = ""
    try:
        tables, what, other_sheets = _tables(source, proposal, notes)
        if proposal.known:
            updating.allow_tidy_form(list(tables.values()), proposal)
        columns.propose_aliases(list(tables.values()), proposal)
        table = several.stacked(
            {file: _long(table, file, proposal.description, notes) for file, table in tables.items()}
        )
        if table.body.empty:
            raise InputError("The table has a header but no rows.")
        if proposal.known:
            updating.allow_absent_columns(table, proposal)
        _refuse_contradictions(proposal.description)

        def attempt(rest: Table) -> tuple[Found, Proposal, Notes]:
            """Each attempt starts afresh, since a bad row may have misled the one before."""
            trial, said = proposal.copy(), Notes()
            try:
                found = steps.read_table(rest, trial, said)
            except InputError:
                trial.refuse_if_open(name)  # the fault may lie in an answer that was only tried
                raise
            trial.refuse_if_open(name)
            return found, trial, said

        found, settled, said = leaving_out_bad_rows(table, attempt, bool(proposal.description.skip_bad_rows), notes)
        notes = Notes([*notes.understood, *_summary(settled), *said.understood], notes.warnings + said.warnings)
        reading = _reading(found, settled, notes)
        if proposal.known is None:
            check_periods(reading, notes)
    except InputError as error:
        kind = OpenQuestions if isinstance(error, OpenQuestions) else InputError
        raise kind(f"{name}: {other_sheets}{error}" if name else f"{other_sheets}{error}") from None
    notes.tell("as sums" if settled.description.is_summed else f"in {reading.unit}")
    return replace(reading, notices=notes.notices(what))


def _tables(source: Source, proposal: Proposal, notes: Notes) -> tuple[dict[str, Table], str, str]:
    """Each file's table, what to call them all, and for messages a sentence on a workbook's other sheets."""
    sources = several.named_sources(source)
    tables = {}
    kinds = set()
    what = f"{len(sources)} files ({listing(sources)})" if len(sources) > 1 else source_name(source) or "the data"
    sheet = other_sheets = ""
    for file, one in sources.items():
        other_sheets = ""
        try:
            loaded = load(one, proposal.description)
            if loaded.sheet:
                sheet = f", sheet {loaded.sheet!r}"
                other_sheets = f"This is sheet {loaded.sheet!r}; {option('sheet')} can choose {loaded.other_sheets}. "
            tables[file] = loaded.table()
        except InputError as error:
            place = f"{file}: " if len(sources) > 1 else ""
            raise InputError(f"{place}{other_sheets}{error}") from None
        kinds.add(loaded.kind)
        if loaded.passed_over:
            notes.warn(
                "passed over", f"passed over sheet {listing(loaded.passed_over)} ({option('sheet')} chooses one)"
            )
    if unread := several.passed_over(source, sources.values()):
        notes.warn("passed over", f"passed over {listing(unread)}")
    for keyword, kind in (("sheet", "workbook"), ("encoding", "text file"), ("query", "database")):
        if kind not in kinds:
            proposal.refuse_given(keyword, f"the data is no {kind}")
    return tables, what + sheet, other_sheets


def _long(table: Table, file: str, description: Description, notes: Notes) -> Table:
    """One file's table, ready to go below the others."""
    table = wide.lengthened(
        table.renamed({name: main[0] for name, main in map(sides, description.alias)}), description, notes
    )
    if description.date == several.FILE_COLUMN:
        return several.with_file_column(table, several.date_in(file))
    labels = (*(description.site or "").split(JOINT), description.sum_to, *description.group)
    return several.with_file_column(table, Path(file).stem) if several.FILE_COLUMN in labels else table


def _refuse_contradictions(description: Description) -> None:
    if description.week_ends and not description.weekly:
        raise InputError(f"{option('week_ends')} says how days become weeks. Add {option('weekly', 'mean')}, say.")
    if description.census_at and (description.daily or description.hourly):
        others = f"{option('daily')} or {option('hourly', True)}"
        raise InputError(f"{option('census_at')} takes one reading a day, so it cannot go with {others}.")


def _summary(proposal: Proposal) -> list[str]:
    """The columns that were read, and what was guessed about the sites."""
    chosen = proposal.description.chosen
    told = [name for name in _TOLD.split() if isinstance(chosen.get(name), str | int | tuple)]
    clauses = [", ".join(f"{name} = {chosen[name]!r}" for name in told)]
    if "sums" in proposal.reasons:
        clauses.append(f"{listing(proposal.description.totals, 4)} taken for totals, and added to no sum")
    if "renamed" in proposal.reasons:
        clauses.append(f"{listing(proposal.description.successors, 4)} taken as renamed")
    return clauses


def _refuse_unknown_sites(rows: pd.DataFrame, proposal: Proposal) -> None:
    """What the user says about sites must be about one that the data or its run has."""
    if proposal.description.sum_to:  # then it is about the parts, which have been summed away
        return
    sites = {site_key(site) for site in rows["site"].unique()}
    for name in ("sums", "renamed", "separate"):
        earlier = getattr(proposal.known.description, name) if proposal.known else ()
        for entry in set(getattr(proposal.given, name)) - set(earlier):
            if not any(site in site_key(entry) for site in sites):
                raise InputError(f"{option(name, entry)} names no site. There are {listing(rows['site'].unique())}.")


def _reading(found: Found, proposal: Proposal, notes: Notes) -> Reading:
    description = proposal.description
    unit = description.unit or "beds"
    rows = found.rows
    _refuse_unknown_sites(rows, proposal)
    if description.is_summed and (unit != "beds" or proposal.given.capacity is not None or description.free):
        raise InputError(
            f"A sum is of admissions or other flows, so it takes no percentages and no {option('capacity')}."
        )
    if "capacity" in rows and (unit != "beds" or description.is_summed):
        why = "a sum over time cannot be compared with it" if unit == "beds" else "occupancy is already a share of it"
        notes.warn("capacity", f"no capacity is kept, since {why}")
        rows = rows.drop(columns="capacity")
    rows = informative(rows.sort_values(["site", "date"]).astype({"site": str}), description.covariates)
    # A number or a table of beds stays with the rows it was given for, and holds until another is given.
    lasting = description.without("extract_date", "from_empty")
    if not found.has_capacity_column or description.is_summed:
        lasting = lasting.without("capacity")
    return Reading(rows, unit, lasting, found.groups, reasons=proposal.reasons, booked=found.booked)
