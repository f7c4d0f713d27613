"""Rows as reported: date, site, occupied, then any numeric columns. A later value replaces, and a blank does not."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

KEYS = ["date", "site"]
ENTRY = "(entry)"  # the column that numbers a report's entry in the ledger
_SAME = 1e-9  # relative: what a change of unit or a trip through a CSV file does to a number


def no_reports() -> pd.DataFrame:
    kinds = {"date": "datetime64[s]", "site": "category", "occupied": float, ENTRY: int}
    return pd.DataFrame(columns=list(kinds)).astype(kinds)


def stacked(batches: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One below the other, with the sites as categories."""
    sites = pd.CategoricalDtype(pd.Index(sorted({site for rows in batches for site in rows["site"].unique()}), str))
    coded = [rows.assign(site=pd.Categorical(rows["site"]).set_categories(sites.categories)) for rows in batches]
    return pd.concat(coded, ignore_index=True)


def merged(batches: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Each site and date once, with the latest value given in each column."""
    rows = stacked(batches)
    repeated = _keys(rows, rows["site"].cat.categories).duplicated(keep=False)
    latest = rows[repeated].groupby(KEYS, as_index=False).last()
    return pd.concat([rows[~repeated], latest], ignore_index=True)


def looked_up(rows: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    """What `known` holds for the site and date of each row."""
    sites = pd.Index(known["site"].unique().astype(str))
    values = known.drop(columns=KEYS).set_axis(_keys(known, sites))
    return values.reindex(_keys(rows, sites), columns=rows.columns.drop(KEYS)).set_axis(rows.index)


def news(rows: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    """Only the values that add to or differ from those `known` for the same rows."""
    changed = {name: rows[name].notna() & ~np.isclose(rows[name], known[name], _SAME, 0) for name in known}
    keep = np.logical_or.reduce(list(changed.values()))
    kept = rows[keep].astype({"site": "category"})
    return kept.assign(**{name: kept[name].where(differs[keep]) for name, differs in changed.items()})


def renamed(rows: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    if not names:
        return rows
    return rows.assign(site=rows["site"].astype("category").map(lambda site: names.get(site, site)))


def passes(rows: pd.DataFrame, limit: pd.Timestamp) -> bool:
    """Whether any occupancy is dated after a limit."""
    return bool(rows["occupied"][rows["date"] > limit].notna().any())


def cut(rows: pd.DataFrame, limit: pd.Timestamp, known_ahead: Sequence[str]) -> pd.DataFrame:
    """Without what is dated after a limit, except the columns that are known ahead.

    Rows whose occupancy ends by then were known by then, so the capacity that they plan stays.
    """
    if not passes(rows, limit):
        return rows
    values = rows.columns.difference([*KEYS, ENTRY])
    blanked = {name: rows[name].where(rows["date"] <= limit) for name in values.difference(known_ahead)}
    return rows.assign(**blanked).dropna(subset=values, how="all")


def _keys(rows: pd.DataFrame, sites: pd.Index) -> pd.Index:
    """One whole number for each site and date. Sites that are not listed share one place."""
    seconds = rows["date"].to_numpy().astype("datetime64[s]").astype(np.int64)
    return pd.Index(seconds * (len(sites) + 1) + sites.get_indexer(rows["site"]) + 1)
