"""Newer data, read by the run's description and put into the run's own terms."""

from typing import Any, NamedTuple

import pandas as pd

from bayesbed.core.errors import InputError
from bayesbed.core.notices import Notice
from bayesbed.reading.description import Description
from bayesbed.reading.read import Source, read_like
from bayesbed.reading.result import Groups, Known, Reading
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.updates import conform


class Incoming(NamedTuple):
    rows: pd.DataFrame  # in the run's unit, names and calendar
    description: Description  # by which the run reads files from now on
    groups: Groups  # only the sites that join or change one
    notices: tuple[Notice, ...] = ()


def read_update(ledger: Ledger, data: Source, given: Description, accept: bool) -> Incoming:
    options = given.chosen
    conform.check_options(ledger, options)
    reading = _read(ledger, data, options, accept)
    lasting = _lasting(ledger.reading, reading.options, options)
    return Incoming(conform.to_run(reading, ledger, lasting), lasting, _new_groups(ledger, reading), reading.notices)


def capacity_rows(ledger: Ledger, given: Description) -> pd.DataFrame | None:
    """Without data, a given capacity holds from the latest report of each site that `where` leaves."""
    options = given.chosen
    conform.check_options(ledger, options)
    if "group" in options:
        raise InputError("--group names a column, so give the file that has it as well as the run.")
    if "capacity" not in options:
        return None
    if ledger.base.unit != "beds":
        raise InputError(f"The run is in {ledger.base.unit}, which implies its capacity. Leave out --capacity.")
    rows = ledger.rows().dropna(subset="occupied")
    age = rows.groupby("site")["date"].transform("max") - rows["date"]
    rows = rows[age < pd.Timedelta(days=1) if ledger.reading.census_at else age == pd.Timedelta(0)]
    chosen = {name: options.get(name) for name in ("capacity", "where")} | {"unit": "beds"}
    latest = rows[["date", "site", "occupied"]].astype({"site": str})
    return read_like(latest, Description(), chosen, _known(ledger)).rows


def _read(ledger: Ledger, data: Source, options: dict[str, Any], accept: bool) -> Reading:
    """Percent and fractions convert to each other. Where beds meet either, `accept` says that the unit is the run's."""
    unit = ledger.base.unit
    known = _known(ledger)
    try:
        reading = read_like(data, ledger.reading, options, known)
        if (reading.unit == "beds") != (unit == "beds"):
            confirm = f" If the numbers are {unit} after all, add --accept." * ("unit" not in options)
            raise InputError(
                f"The run was fitted on {unit}, but this data is in {reading.unit}. Check --value and --unit.{confirm}"
            )
    except InputError:
        if not accept or "unit" in options:
            raise
        return read_like(data, ledger.reading, options | {"unit": unit}, known)
    return reading


def _known(ledger: Ledger) -> Known:
    """The rows that a file is read against. The latest show its unit; a stay list is compared with all."""
    panel = ledger.panel
    recent = panel.dates()[-panel.calendar.frequency.lookback :][0]
    rows = ledger.rows(None if ledger.reading.admitted else recent)
    rows = rows[~rows["site"].isin(ledger.retired)].astype({"site": str})
    capacity = dict(zip(panel.sites, panel.capacity(len(panel))[:, -1], strict=True))
    return Known(rows, panel.unit, ledger.former_names, capacity)


def _lasting(earlier: Description, settled: Description, given: dict[str, Any]) -> Description:
    """How the export is laid out is remembered. A filter, a unit or a number of beds applies to this data only."""
    names = {*given, "parts"} - {"where", "unit"}
    return earlier.given(**{name: getattr(settled, name, None) for name in names})


def _new_groups(ledger: Ledger, reading: Reading) -> dict[str, dict[str, str]]:
    """By column, the sites that join or change a group, under the run's names."""
    names = conform.site_names(list(reading.rows["site"].unique()), ledger)
    new = {}
    for column, groups in reading.groups.items():
        known = ledger.groups.get(column, {})
        renamed = {names.get(site, site): group for site, group in groups.items()}
        new[column] = {site: group for site, group in renamed.items() if known.get(site) != group}
    return {column: groups for column, groups in new.items() if groups}
