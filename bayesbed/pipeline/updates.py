"""Newer data becomes an entry in a run's ledger."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from bayesbed.core import progress
from bayesbed.core.calendar import Calendar
from bayesbed.core.errors import InputError, listing
from bayesbed.pipeline import conform, misfits
from bayesbed.pipeline.changes import Changes
from bayesbed.reading.options import ReadOptions
from bayesbed.reading.read import Source, read_like
from bayesbed.reading.result import Known, Reading
from bayesbed.storage import rows as reported
from bayesbed.storage.ledger import Ledger


def with_data(
    ledger: Ledger,
    data: Source,
    options: dict[str, Any],
    *,
    accept: bool = False,
    limit: pd.Timestamp | None = None,
    known_ahead: Sequence[str] = (),
) -> Ledger:
    """The ledger with what is new in the data, up to `limit`. `accept` overrules the signs of a wrong file."""
    conform.check_options(ledger, options)
    reading = _read(ledger, data, options, accept)
    lasting = _lasting(ledger.reading, reading.options, options)
    rows = conform.to_run(reading, ledger, lasting)
    if limit is not None:
        rows = reported.cut(rows, limit, known_ahead)
    reports = rows[rows["occupied"].notna()]
    if len(reports) and not accept:
        calendar = ledger.panel.calendar
        steps = Calendar("daily") if ledger.coarsened(lasting) and calendar.name == "weekly" else calendar
        _refuse(*misfits.of_dates(reports, ledger.panel, ledger.end, steps))
        _refuse(*misfits.of_sites(list(reports["site"].unique()), ledger.panel.sites))

    source = str(data) if isinstance(data, str | Path) else ""
    newer, changes = _entered(ledger, rows, lasting, source, _new_groups(ledger, reading))
    if not accept:
        _refuse(*misfits.of_values(ledger.panel, newer.panel, changes.revised_sites))
    progress.say("This data holds nothing new." if newer is ledger else f"This update {newer.entries[-1].summary}.")
    for remark in changes.remarks():
        progress.say(remark)
    return newer


def with_capacity(ledger: Ledger, options: dict[str, Any]) -> Ledger:
    """Without data, a given capacity holds from the latest report of each site that `where` leaves."""
    conform.check_options(ledger, options)
    ledger.reading.given(**options)  # refuses a misspelt option
    if "group" in options:
        raise InputError("--group names a column, so give the file that has it as well as the run.")
    if "capacity" not in options:
        return ledger
    if ledger.base.unit != "beds":
        raise InputError(f"The run is in {ledger.base.unit}, which implies its capacity. Leave out --capacity.")
    rows = ledger.rows().dropna(subset="occupied")
    age = rows.groupby("site")["date"].transform("max") - rows["date"]
    rows = rows[age < pd.Timedelta(days=1) if ledger.reading.census_at else age == pd.Timedelta(0)]
    chosen = {name: options.get(name) for name in ("capacity", "where")} | {"unit": "beds"}
    latest = rows[["date", "site", "occupied"]].astype({"site": str})
    beds = read_like(latest, ReadOptions(), chosen, _known(ledger)).rows
    return _entered(ledger, beds, ledger.reading, "", {})[0]


def back_to(ledger: Ledger, limit: pd.Timestamp, known_ahead: Sequence[str]) -> Ledger:
    """The ledger without the data, capacity, sites and forecasts that came after a moment."""
    if ledger.end <= limit:
        return ledger
    days = ledger.rows().dropna(subset="occupied")["date"]
    label = ledger.panel.calendar.label
    if days.min() > limit:
        raise InputError(f"--until {label(limit)} is before the run's first date, {label(days.min())}.")
    end = days[days <= limit].max()
    details = {"end": end, "limit": limit, "known_ahead": tuple(known_ahead)}
    earlier = ledger.entered("until", "", **details)
    summary = f"went back to {label(end)}, without {(days > limit).sum():,} values"
    if withdrawn := len(ledger.forecasts) - len(earlier.forecasts):
        summary += f" and {withdrawn} forecast(s)"
    if gone := sorted(set(ledger.panel.sites) - set(earlier.panel.sites)):
        summary += f"; dropped the sites {listing(gone, 4)}"
    progress.say(f"The run {summary}.")
    return earlier.summarised(summary)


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


def _lasting(earlier: ReadOptions, settled: ReadOptions, given: dict[str, Any]) -> ReadOptions:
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


def _entered(
    ledger: Ledger, rows: pd.DataFrame, reading: ReadOptions, source: str, groups: dict[str, dict[str, str]]
) -> tuple[Ledger, Changes]:
    known = ledger.known(rows, reading)
    news = reported.news(rows, known)
    changes = Changes(ledger, news, known.loc[news.index], frozenset(rows["site"].unique()))
    if news.empty and reading == ledger.reading and not groups:
        return ledger, changes
    newer = ledger.entered(
        "update",
        changes.summary(),
        reading=reading,
        end=changes.end,
        rows=news.reset_index(drop=True),
        source=source,
        groups=groups,
        added=int(changes.added.sum()),
        revised=int(changes.revised.sum()),
    )
    return newer, changes


def _refuse(*reasons: str) -> None:
    if reasons:
        raise InputError(
            f"This data does not fit the run, which is left as it was. {' '.join(reasons)} "
            "If it is right, add --accept (in Python, accept=True); `bayesbed undo` can take it back."
        )
