"""Capacity that is not in the data: one number of beds, or a small table of its own."""

import os
import re

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import option
from bayesbed.reading import vocabulary
from bayesbed.reading.apply.checks import calendar_of
from bayesbed.reading.apply.joined import with_joined_site
from bayesbed.reading.cells import dates, numbers
from bayesbed.reading.cells.column import Column
from bayesbed.reading.cells.sites import LONE_SITE, site_key, site_names
from bayesbed.reading.description import JOINT, Description
from bayesbed.reading.result import Known, Notes
from bayesbed.reading.sources.loading import load
from bayesbed.reading.sources.table import Table

_ALWAYS = pd.Timestamp("1900-01-01")  # the date of a capacity that has none
_EVERY_SITE = "\0every site"
_FROM = r".*\b(from|start\w*|since|effective)\b.*|date"
_UNTIL = r".*\b(to|until|end\w*)\b.*"
_FORM = "It needs the columns site and capacity, and may have a date from which each row holds."


def with_capacity(tidy: pd.DataFrame, description: Description, known: Known | None, notes: Notes) -> pd.DataFrame:
    """With the given capacity beside each value, and with a row for each change that is yet to come."""
    if description.capacity is None or "capacity" in tidy:
        return tidy
    if numbers.is_number(description.capacity):
        changes = pd.DataFrame({"date": [_ALWAYS], "site": _EVERY_SITE, "capacity": _number(description.capacity)})
    elif not isinstance(description.capacity, str) or os.path.isfile(description.capacity):  # noqa: PTH113
        changes = _read(description)
    else:
        raise InputError(
            f"{option('capacity', description.capacity)}: for a stay list, give a number of beds, or a file of them."
        )
    tidy = tidy.astype({"site": str, "date": "datetime64[s]"})
    changes = _for_sites(changes.astype({"date": "datetime64[s]"}), list(tidy["site"].unique()), known, notes)
    tidy = _beside(tidy, changes, known)
    first = ["date", "site", "occupied", "capacity"]
    return tidy[[*first, *tidy.columns.drop(first)]]


def refuse_share(header: str, capacity: numbers.Numbers) -> None:
    values = pd.Series(capacity.values).dropna()
    fractions = not numbers.are_whole(values) and values.max() <= numbers.LARGEST_FRACTION
    if capacity.unit or fractions or re.search(r"%|percent|pct", header.casefold()):
        raise InputError(
            f"The capacity in column {header!r} is a percentage, not a number of beds. "
            f"Give {option('capacity')} another column, or a number."
        )


def _number(capacity: str | float) -> float:
    beds = numbers.parse(Column(pd.Series([capacity], [1]), "capacity"), ".", None, count=False)
    if beds.unit or not beds.values[0] > 0:
        raise InputError(f"{option('capacity')} must be a column, a file, or a number of beds above zero.")
    return float(beds.values[0])


def _read(description: Description) -> pd.DataFrame:
    source = description.capacity
    if isinstance(source, dict | pd.Series):
        source = pd.Series(source, name="capacity").rename_axis("site")
    try:
        table = load(source, Description()).table()
        table.refuse_spilled()
        return _changes(table, description)
    except InputError as error:
        raise InputError(f"In the table of capacity: {error}") from None


def _changes(table: Table, description: Description) -> pd.DataFrame:
    """The table as date, site and capacity."""
    kinds = [table.kind(j) for j in range(len(table.header))]
    dated = [j for j, kind in enumerate(kinds) if kind == "date"]
    if table.matching(_UNTIL, dated):
        raise InputError("It has a date at which a capacity ends. Give the next capacity a row of its own instead.")
    date = _only(table, table.matching(_FROM) or dated, "the date")
    numeric = [j for j, kind in enumerate(kinds) if kind == "number" and j != date]
    beds = _only(
        table, table.matching("capacity") or table.matching(f"{vocabulary.CAPACITY}|beds") or numeric, "capacity"
    )
    if beds is None:
        raise InputError(_FORM)
    capacity = numbers.parse(table.column(beds), description.decimal, table.dialect.separator)
    refuse_share(table.names[beds], capacity)
    changes = pd.DataFrame({"date": _ALWAYS, "site": _EVERY_SITE, "capacity": capacity.values}, table.body.index)
    if date is not None:
        changes["date"] = dates.parse(table.column(date), description.date_order, epoch=table.dialect.epoch).values
    if sites := _site_column(table, description, [j for j in range(len(kinds)) if j not in (date, beds)]):
        changes["site"] = site_names(sites, np.isfinite(capacity.values)).astype(str)
    changes = changes.dropna(subset="capacity").fillna({"date": _ALWAYS}).drop_duplicates()
    if changes.empty:
        raise InputError(f"It holds no capacity. {_FORM}")
    if (twice := changes.duplicated(["date", "site"])).any():
        raise InputError(f"Row {twice.idxmax()} gives a site a second capacity. Remove it, or give it a later date.")
    return changes


def _only(table: Table, likely: list[int], role: str) -> int | None:
    if len(likely) > 1:
        raise InputError(f"Several columns could hold {role}: {listing(table.names[j] for j in likely)}. {_FORM}")
    return likely[0] if likely else None


def _site_column(table: Table, description: Description, among: list[int]) -> Column | None:
    """Named as in the data, or else as sites usually are."""
    name = description.sum_to or description.site
    if name and all(map(table.has, name.split(JOINT))):
        table = with_joined_site(table, name)
        return table.column(table.position(name, "site"))
    site = _only(table, table.matching("site", among) or table.matching(vocabulary.SITE, among) or among, "the sites")
    return None if site is None else table.column(site)


def _for_sites(changes: pd.DataFrame, sites: list[str], known: Known | None, notes: Notes) -> pd.DataFrame:
    """Under the data's own spelling of each site. A lone site is the table's lone site, if it has no name."""
    listed = {site: site for site in changes["site"].unique()}
    alike = {_key(site, known): site for site in listed}
    anyone = _EVERY_SITE if _EVERY_SITE in listed else None
    if sites == [LONE_SITE] and len(listed) == 1:
        anyone = next(iter(listed))
    names = {site: listed.get(site) or alike.get(_key(site, known), anyone) for site in sites if site}
    if not any(names.values()):
        raise InputError(f"The table of capacity has {listing(listed)}, but the sites are {listing(names)}.")
    if unlisted := [site for site, name in names.items() if name is None]:
        notes.warn("capacity", f"the table of capacity lacks {listing(unlisted)}")
    pairs = pd.DataFrame({"site": list(names), "listed": list(names.values())})
    return pairs.merge(changes.rename(columns={"site": "listed"})).drop(columns="listed").sort_values("date")


def _key(site: str, known: Known | None) -> str:
    today = known.former_names if known else {}
    return site_key(today.get(site, site)).lstrip("0")


def _beside(tidy: pd.DataFrame, changes: pd.DataFrame, known: Known | None) -> pd.DataFrame:
    """Until a site's first change it keeps the capacity that it has today, whatever was planned before."""
    planned = _planned(tidy, changes, known)
    rows = pd.concat([tidy, planned]).drop_duplicates(["date", "site"]).sort_values("date", kind="stable")
    rows = pd.merge_asof(rows, changes, on="date", by="site")
    is_planned = pd.MultiIndex.from_frame(rows[["date", "site"]]).isin(pd.MultiIndex.from_frame(planned))
    today = {_key(site, known): beds for site, beds in known.capacity.items()} if known else {}
    unplanned = rows["site"][is_planned].map(lambda site: today.get(_key(site, known), np.nan)).astype(float)
    return rows.assign(capacity=rows["capacity"].where(rows["occupied"].notna() | is_planned).fillna(unplanned))


def _planned(tidy: pd.DataFrame, changes: pd.DataFrame, known: Known | None) -> pd.DataFrame:
    """The dates after a site's last report that need its capacity. A change between periods holds from the later."""
    reports = tidy[tidy["occupied"].notna()]
    last_report = reports.groupby("site")["date"].max()
    ahead = pd.concat([changes[["date", "site"]], _earlier_plans(list(changes["site"].unique()), known)])
    ahead = ahead[ahead["date"] > last_report.reindex(ahead["site"]).to_numpy()]
    if ahead.empty:
        return ahead
    calendar = calendar_of(reports["date"], known)
    nearest = calendar.number(pd.DatetimeIndex(ahead["date"]))
    following = calendar.dates(nearest + (calendar.dates(nearest) < ahead["date"].to_numpy()))
    return ahead.assign(date=following.as_unit("s"))


def _earlier_plans(sites: list[str], known: Known | None) -> pd.DataFrame | None:
    """The dates and sites for which a run has a capacity and no report. The new figures replace those."""
    if known is None or "capacity" not in known.rows:
        return None
    plans = known.rows[known.rows["capacity"].notna() & known.rows["occupied"].isna()]
    spelt = {_key(site, known): site for site in sites}
    if sites == [LONE_SITE] and known.rows["site"].nunique() == 1:
        spelt = {_key(known.rows["site"].iloc[0], known): LONE_SITE}
    site = [spelt.get(_key(site, known)) for site in plans["site"]]
    return plans[["date"]].assign(site=site).dropna().astype({"site": str, "date": "datetime64[s]"})
