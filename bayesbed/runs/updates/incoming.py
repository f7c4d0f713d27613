"""Newer data, read by the run's description and put into the run's own terms."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from bayesbed.core.errors import InputError
from bayesbed.core.notices import Notice
from bayesbed.core.options import option
from bayesbed.reading.description import Description
from bayesbed.reading.propose.proposal import Proposal
from bayesbed.reading.read import Source, read_next
from bayesbed.reading.result import Groups, Known, Reading
from bayesbed.reading.steps import propose_overlaps
from bayesbed.runs.arrangement import with_names
from bayesbed.runs.ledger import rows as reported
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.updates import conform, mismatches


class Incoming(NamedTuple):
    rows: pd.DataFrame  # in the run's unit, names and calendar
    description: Description  # by which the run reads files from now on
    groups: Groups  # only the sites that join or change one
    notices: tuple[Notice, ...] = ()
    booked: pd.DataFrame | None = None  # as in `Reading`, under the run's names


def read_update(ledger: Ledger, data: Source, given: Description, accept: bool) -> Incoming:
    conform.check_periods(ledger, given)
    known = _known(ledger)
    reading = _in_a_like_unit(data, given, known, accept)
    lasting = _lasting(ledger.reading, reading.description, given)
    rows, notices = conform.to_run(reading, ledger, lasting)
    groups = _new_groups(ledger, reading)
    if not reading.description.admitted:
        lasting = _with_new_overlaps(rows, lasting, ledger, known, groups, accept)
    booked = reading.booked
    if booked is not None:
        booked = reported.renamed(booked, conform.site_names(list(booked["site"].unique()), ledger))
    return Incoming(rows, lasting, groups, (*reading.notices, *notices), booked)


def capacity_rows(ledger: Ledger, given: Description) -> pd.DataFrame | None:
    """Without data, a given capacity holds from the latest report of each site that `where` leaves."""
    if given.capacity is None:
        return None
    if ledger.base.unit != "beds" or ledger.reading.is_summed:
        what = "of sums" if ledger.reading.is_summed else f"in {ledger.base.unit}"
        raise InputError(f"The run is {what}, so it takes no number of beds. Leave out {option('capacity')}.")
    rows = ledger.rows().dropna(subset="occupied")
    age = rows.groupby("site")["date"].transform("max") - rows["date"]
    rows = rows[age < pd.Timedelta(days=1) if ledger.reading.census_at else age == pd.Timedelta(0)]
    latest = rows[["date", "site", "occupied"]].astype({"site": str})
    chosen = Description().given(capacity=given.capacity, where=given.where, unit="beds")
    as_tidy = Description(timezone=ledger.reading.timezone)
    return read_next(latest, chosen, replace(_known(ledger), description=as_tidy)).rows


def _in_a_like_unit(data: Source, given: Description, known: Known, accept: bool) -> Reading:
    """Percent and fractions convert to each other. Where beds meet either, `accept` says that the unit is the run's."""
    if given.date and (given.date, given.unit) == (known.description.date, known.description.unit):
        given = given.without("unit")  # a saved description repeats the run's unit, and vouches for no later file
    reading = read_next(data, given, known, accept)
    if (reading.unit == "beds") == (known.unit == "beds"):
        return reading
    if accept and given.unit is None:
        return read_next(data, given.given(unit=known.unit), known, accept)
    remedy = f"Check {option('value')} and {option('unit')}."
    if given.unit is None:
        remedy += f" If the numbers are {known.unit} after all, add {option('accept', True)}."
    raise InputError(f"The run was fitted on {known.unit}, but this data is in {reading.unit}. {remedy}")


def _known(ledger: Ledger) -> Known:
    """The rows that a file is read against. The latest show its unit and sites; a stay list needs all."""
    panel = ledger.panel
    frequency = panel.calendar.frequency
    recent = panel.dates()[-max(frequency.lookback, frequency.silent_after) :][0]
    rows = ledger.rows(None if ledger.reading.admitted else recent)
    rows = rows[~rows["site"].isin(ledger.retired)].astype({"site": str})
    capacity = dict(zip(panel.sites, panel.capacity(len(panel))[:, -1], strict=True))
    return Known(rows, panel.unit, ledger.reading, ledger.former_names, capacity)


def _lasting(earlier: Description, settled: Description, given: Description) -> Description:
    """How the export is laid out is remembered. A filter, a unit or a number of beds applies to this data only."""
    names = {*given.chosen, "parts", "sums", "renamed", "alias"} - {"where", "unit"}
    lasting = earlier.given(**{name: getattr(settled, name) or None for name in names})
    return lasting.given(unit="beds") if earlier.unit is None and given.unit == "beds" else lasting


def _with_new_overlaps(
    rows: pd.DataFrame, description: Description, ledger: Ledger, known: Known, groups: Groups, accept: bool
) -> Description:
    """A new site may be a total, or a ward under another name. The user must say, since it would be counted twice."""
    sites = set(rows["site"][rows["occupied"].notna()].unique())
    new = sites - {*ledger.panel.sites, *known.rows["site"].unique()}
    is_another_file = not accept and any(mismatches.of_sites(sites, ledger.panel.sites))  # it is refused as that
    if not new or is_another_file:
        return description
    before = with_names(description, ledger.former_names)
    proposal = Proposal(before, Description(), known, accept=accept)
    labels = {column: ledger.groups.get(column, {}) | groups.get(column, {}) for column in description.group}
    propose_overlaps(reported.merged([known.rows, rows]), labels, proposal, new)
    proposal.refuse_if_open("")
    added = {name: getattr(proposal.description, name)[len(getattr(before, name)) :] for name in ("sums", "renamed")}
    return description.given(**{name: getattr(description, name) + entries for name, entries in added.items()})


def _new_groups(ledger: Ledger, reading: Reading) -> Groups:
    """By column, the sites that join or change a group, under the run's names."""
    names = conform.site_names(list(reading.rows["site"].unique()), ledger)
    new = {}
    for column, groups in reading.groups.items():
        known = ledger.labels.get(column, {})
        renamed = {names.get(site, site): group for site, group in groups.items()}
        new[column] = {site: group for site, group in renamed.items() if known.get(site) != group}
    return {column: groups for column, groups in new.items() if groups}
