"""Rows as reported become the periods that are forecast.

The result depends only on the set of rows, so a run merges all that it was given and coarsens afterwards.
"""

import pandas as pd

from bayesbed.reading import days, weeks
from bayesbed.reading.cells import clocks
from bayesbed.reading.description import FLOWS, Description


def coarsen(rows: pd.DataFrame, description: Description) -> pd.DataFrame:
    """The periods that `description` ask for, sorted by site and date. `rows` holds each site and date once."""
    codes, names = pd.factorize(rows["site"], sort=True)  # numbers group much faster than names
    rows = rows.assign(site=codes).sort_values(["site", "date"], ignore_index=True)
    if clocks.has_times(rows["date"].to_numpy()):
        rows = _from_times(rows, description)
    if description.weekly:
        rows = weeks.weekly(rows, description.weekly, description.flows_summed, description.last_weekday)
    return informative(rows.assign(site=names.take(rows["site"])), description.covariates)


def _from_times(rows: pd.DataFrame, description: Description) -> pd.DataFrame:
    if description.census_at:
        return days.at_census(rows, clocks.census_time(description.census_at), description.flows_summed)
    if how := description.daily or description.weekly:
        return days.daily(rows, how, description.flows_summed)
    return days.hourly(rows, description.flows_summed)


def informative(rows: pd.DataFrame, covariates: tuple[str, ...]) -> pd.DataFrame:
    """Rows with occupancy, flows or a covariate, and those with a capacity that no later report gives."""
    keep = rows[rows.columns.intersection(["occupied", *FLOWS, *covariates])].notna().any(axis=1)
    if "capacity" in rows:
        given = rows[rows["capacity"].notna()]
        restated_until = given["date"].where(given["occupied"].notna()).groupby(given["site"]).transform("max")
        changed = given["capacity"] != given["capacity"].groupby(given["site"]).shift()
        planned = ~(given["date"] <= rows["date"][rows["occupied"].notna()].max())
        keep[rows["capacity"].notna()] |= (planned | (changed & ~(given["date"] <= restated_until))).to_numpy()
    return rows[keep].reset_index(drop=True)
