"""The steps from a table to its rows, for counts and for stays. Each proposes, and then reads by what is settled."""

from collections.abc import Collection

import pandas as pd

from bayesbed.core.errors import listing
from bayesbed.reading.apply import counts, parts
from bayesbed.reading.apply.capacity import with_capacity
from bayesbed.reading.apply.joined import with_joined_site
from bayesbed.reading.apply.layout import dated_rows, lay_out, with_missing_blank
from bayesbed.reading.cells.clocks import has_times
from bayesbed.reading.description import ALL_OTHERS, sides
from bayesbed.reading.propose import columns, coverage, formats, renamings, stays, totals, units
from bayesbed.reading.propose.proposal import Proposal
from bayesbed.reading.result import Found, Groups, Notes
from bayesbed.reading.sources.table import Table
from bayesbed.reading.stays import census
from bayesbed.reading.stays.extract import bookings, extract_of, without_never_closed
from bayesbed.reading.stays.rows import read_stays, stays_only


def read_table(table: Table, proposal: Proposal, notes: Notes) -> Found:
    table.refuse_spilled()
    table = units.propose_from_column(table.filtered(proposal.description.where), proposal)
    table = with_joined_site(table, proposal.description.site)
    stays.propose_kind(table, proposal)
    return (
        _read_stays(table, proposal, notes) if proposal.description.admitted else _read_counts(table, proposal, notes)
    )


def _read_counts(table: Table, proposal: Proposal, notes: Notes) -> Found:
    proposal.refuse_given(
        "stay_id lacks closed_at_extract longest_stay extract_date from_empty", "this is no stay list"
    )
    known = proposal.known
    table = with_missing_blank(table, proposal.description, notes)
    columns.propose_date(table, proposal)
    table = dated_rows(table, proposal.description, notes)
    columns.propose_others(table, proposal)
    layout = lay_out(table, proposal.description, notes)

    formats.propose(layout, table.dialect.separator, proposal)
    parsed = counts.parse(layout, table.dialect, proposal.description, known, notes)
    units.propose_as_marked(table, layout, parsed, proposal)
    rows = counts.cleaned(parsed, proposal.description, known, notes)
    if known is None and not has_times(parsed.rows["date"].to_numpy()):
        proposal.refuse_given("census_at", "the dates have no time of day")
    if proposal.is_asking("site", "value", "where"):  # what follows would quote cells that may be anything
        return Found(rows, parsed.groups)
    units.propose_by_size(rows, proposal)

    sites = set(rows["site"].unique())
    if parsed.wholes:
        for whole, of_whole in rows.groupby(rows["site"].map(parsed.wholes), observed=True):
            _propose_overlaps_of_parts(of_whole, str(whole), proposal)
        rows, expected = parts.summed(rows, parsed.wholes, proposal.description, known, notes)
        proposal.take("parts", expected)
        rows = with_capacity(rows, proposal.description, known, notes)
    if known is None:  # an update's sites are compared with the run's once they have its names
        propose_overlaps(rows, parsed.groups, proposal)
        _warn_of_unknown_sites({*sites, *rows["site"].unique()}, proposal, notes)
    return Found(rows, parsed.groups, has_capacity_column=table.has(str(proposal.description.capacity)))


def propose_overlaps(
    rows: pd.DataFrame, groups: Groups, proposal: Proposal, new: Collection[str] | None = None
) -> None:
    """Which sites count the same patients as others. In an update, only the `new` ones are in question."""
    if rows["site"].nunique() < 2:
        return
    totals.propose(rows, groups, proposal, new)
    renamings.propose(rows, proposal, new)


def _propose_overlaps_of_parts(rows: pd.DataFrame, whole: str, proposal: Proposal) -> None:
    if proposal.known is None:
        propose_overlaps(rows, {}, proposal)
    elif new := parts.unexpected(rows, whole, proposal.description):
        totals.propose(rows, {}, proposal, new)
        renamings.propose_for_summed_parts(rows, whole, proposal)


def _warn_of_unknown_sites(sites: set[str], proposal: Proposal, notes: Notes) -> None:
    """It may be a slip. But a saved description may also name a site that a later file no longer reaches back to."""
    entries = map(sides, (*proposal.given.sums, *proposal.given.renamed))
    named = {site for first, others in entries for site in (first, *others)} - {ALL_OTHERS}
    if unknown := sorted(named - sites):
        notes.warn("unknown site", f"the sums or renamings name {listing(unknown)}, but the data has no such site")


def _read_stays(table: Table, proposal: Proposal, notes: Notes) -> Found:
    of_counts = "date value free admissions discharges sites_as_columns sums renamed ignore decimal weeks year_starts"
    proposal.refuse_given(of_counts, "this is a stay list")
    if proposal.description.unit != "beds":
        proposal.refuse_given("unit", "a stay list counts beds")
        proposal.guess("unit", "beds", "A stay list counts patients.")
    table = stays_only(table, proposal.description)
    stays.propose_columns(table, proposal)
    listed, groups, now = read_stays(table, proposal.description, proposal.known, notes)
    coverage.propose_closed_at_extract(listed, proposal)
    extract = extract_of(listed, now, proposal.description, notes)
    coverage.ask_about_never_closed(extract, proposal)
    extract = without_never_closed(extract, proposal.description.longest_stay, notes)
    coverage.propose(extract, proposal)
    rows = census.counted(extract, proposal.description, proposal.known, notes)
    return Found(with_capacity(rows, proposal.description, proposal.known, notes), groups, bookings(extract))
