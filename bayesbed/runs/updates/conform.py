"""Newer rows in a run's own unit, site names and calendar, or an error if they cannot be."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from bayesbed.core.calendar import Calendar
from bayesbed.core.errors import InputError
from bayesbed.core.notices import Notice
from bayesbed.core.options import option
from bayesbed.reading import weeks
from bayesbed.reading.cells.clocks import has_times
from bayesbed.reading.cells.sites import LONE_SITE, site_key
from bayesbed.reading.coarsen import coarsen
from bayesbed.reading.description import Description
from bayesbed.reading.result import Reading
from bayesbed.runs.ledger import rows as reported
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.updates.mismatches import cadence_of

_PERCENT_IN = {"beds": 1, "percent": 1, "fraction": 100}


def check_periods(ledger: Ledger, given: Description) -> None:
    """Periods made in another way would not continue the run's series."""
    calendar = ledger.base.calendar
    for name in given.chosen.keys() & {"weekly", "daily", "hourly"}:
        fitted = getattr(ledger.reading, name)
        if fitted and getattr(given, name) != fitted:
            raise InputError(f"The run was fitted with {option(name, fitted)}. Keep to that, or fit a new run.")
        if not fitted and getattr(given, name) and calendar.name != name:
            raise InputError(
                f"The run is {calendar.name}, so it cannot take {option(name)}. Leave it out, or fit a new run."
            )
    if (given.weekly or given.week_ends) and calendar.name == "weekly":
        weekday = ledger.base.dates()[0].day_name()
        if not weekday.startswith(given.week_ends or ledger.reading.last_weekday):
            raise InputError(
                f"The run's weeks end on {weekday}s. Give {option('week_ends', weekday)}, or fit a new run."
            )


def to_run(reading: Reading, ledger: Ledger, description: Description) -> tuple[pd.DataFrame, list[Notice]]:
    rows, panel = reading.rows, ledger.panel
    rows = rows.assign(occupied=rows["occupied"] * _PERCENT_IN[reading.unit] / _PERCENT_IN[panel.unit])
    names = site_names(list(rows["site"].unique()), ledger)
    rows = reported.renamed(rows, names)
    if reading.description.admitted:
        rows = _from_the_runs_start(rows, ledger)
    notices = []
    if description.weekly and len(rows) and len(spoilers := _part_weeks(rows, ledger, description.last_weekday)):
        notices.append(Notice("part periods", f"Left out {len(spoilers):,} days of weeks that the run has whole."))
        rows = rows.drop(spoilers)
    if ledger.coarsened(description):
        rows = _without_repeated_weeks(rows, ledger)
    else:
        timed = has_times(rows["date"].to_numpy())
        rows = _on_calendar(coarsen(rows, description) if timed else rows, panel.calendar)
    return (_once_each(rows, panel.calendar) if names else rows), notices


def site_names(sites: Collection[str], ledger: Ledger) -> dict[str, str]:
    """The run's names for sites that are written otherwise: a former name, another case or spacing, 7 for 007."""

    def key(site: str) -> str:
        return site_key(site).lstrip("0")

    known, former = ledger.panel.sites, ledger.former_names
    absent = {key(site): former.get(site, site) for site in (*former, *known) if site not in sites}
    if len(known) == 1 and known[0] not in sites:
        absent[LONE_SITE] = known[0]
    unknown = sorted(set(sites) - set(known) - set(former))
    respelt = {site: absent.pop(key(site)) for site in unknown if key(site) in absent}
    return respelt | {site: former[site] for site in sites if site in former}


def _from_the_runs_start(counts: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    """Where a stay list becomes complete is an estimate, so a longer edition does not move the run's start a little."""
    first = ledger.rows()["date"].min()
    earlier = counts["date"][counts["date"] < first].nunique()
    return counts if earlier > ledger.base.calendar.frequency.lookback else counts[counts["date"] >= first]


def _part_weeks(rows: pd.DataFrame, ledger: Ledger, ends: str) -> pd.Index:
    """Some days of a week must not replace a figure for all of it, however long ago and under whichever name."""
    known = ledger.rows(rows["date"].min() - pd.Timedelta(weeks=2))
    spoils = weeks.would_spoil(
        rows.astype({"site": str}).sort_values(["site", "date"]), known.astype({"site": str}), ends
    )
    return spoils.index[spoils]


def _on_calendar(rows: pd.DataFrame, calendar: Calendar) -> pd.DataFrame:
    """A report made a day or two late belongs to the nearest period."""
    dates = pd.DatetimeIndex(rows["date"])
    labels = calendar.dates(calendar.number(dates))
    if (labels == dates).all():
        return rows
    reports = pd.DatetimeIndex(dates[rows["occupied"].notna()].unique())
    cadence = cadence_of(reports)
    if cadence and cadence.per_year > calendar.per_year and len(np.unique(calendar.number(reports))) < len(reports):
        remedy = "Fit a new run"
        if calendar.name in ("daily", "weekly"):
            remedy = f"Add {option(calendar.name, 'mean')} or {option(calendar.name, 'peak')}"
        raise InputError(f"The run is {calendar.name}, but this data is {cadence.name}. {remedy}.")
    return _once_each(rows.assign(date=labels), calendar)


def _once_each(rows: pd.DataFrame, calendar: Calendar) -> pd.DataFrame:
    distinct = rows.dropna(subset="occupied").drop_duplicates([*reported.KEYS, "occupied"])
    if len(twice := distinct[distinct.duplicated(reported.KEYS)]):
        date, site = twice[reported.KEYS].iloc[0]
        raise InputError(
            f"Site {site!r} has more than one value for the {calendar.period} of {calendar.label(date)}, "
            "perhaps under two names. Keep one."
        )
    return reported.merged([rows])


def _without_repeated_weeks(rows: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    """A figure for a whole period must not replace one of the reports that the period is made from."""
    panel = ledger.panel
    cadence = cadence_of(pd.DatetimeIndex(rows["date"][rows["occupied"].notna()].unique()))
    if cadence is None or cadence != panel.calendar or not ledger.coarsened(ledger.reading):
        return rows
    parts = ledger.rows()[["date", "site", "occupied"]].dropna()
    weekly = panel.calendar.name == "weekly"
    period = weeks.last_days(parts["date"], ledger.reading.last_weekday) if weekly else parts["date"].dt.normalize()
    begun = parts.assign(date=period)[parts["date"] != period].drop_duplicates(reported.KEYS)
    overlaps = reported.looked_up(rows, begun)["occupied"].notna() & rows["occupied"].notna()
    if not np.allclose(rows["occupied"][overlaps], panel.at(rows[overlaps])["occupied"]):
        raise InputError(
            f"This data is {cadence.name}, but the run makes those {panel.calendar.period}s from finer reports. "
            "Give it the rows as they were reported."
        )
    return rows[~overlaps]
