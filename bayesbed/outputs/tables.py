"""Tables for Power BI and Excel. Summing a column over a date counts every patient once.

So groups, reported totals and parts of sites have tables of their own, whose names begin with `group_`.
Every table is written every time, with the same columns, so that a dashboard's queries keep working.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bayesbed.core.distribution import level, order_statistics
from bayesbed.core.hierarchy import Hierarchy
from bayesbed.core.panel import Panel
from bayesbed.outputs import by_period
from bayesbed.outputs.tree import kind_of, parents
from bayesbed.results.forecast import Forecast

_SPLIT = ("forecast", "risks", "peaks", "history", "track_record", "track_record_by_horizon")
_NAMES = (*_SPLIT, *(f"group_{name}" for name in _SPLIT), "sites", "groups", "stated_chances")
_QUANTILES = {"median": 0.5, "low_80": 0.1, "high_80": 0.9, "low_95": 0.025, "high_95": 0.975}
_FREE = {"free": 0.5, "free_low_80": 0.1, "free_high_80": 0.9}


def table_files(folder: Path) -> dict[str, Path]:
    return {name: folder / f"{name}.csv" for name in _NAMES}


def tables(
    forecast: Forecast,
    thresholds: Sequence[float],
    history: Panel,
    scores: pd.DataFrame,
    stated: pd.DataFrame,
    labels: Mapping[str, Mapping[str, str]],
) -> dict[str, pd.DataFrame]:
    """`history` also has the sites that get no forecast, and `scores` are those of sites and groups alike."""
    hierarchy = forecast.hierarchy
    by_horizon = scores[["site", "date", *scores.columns.drop(["site", "date"])]]
    by_horizon = by_horizon.sort_values(["site", "date", "horizon"])
    whole = {
        "forecast": _by_date(forecast, _counts(forecast)),
        "risks": _by_date(forecast, by_period.chances(forecast, thresholds) | by_period.beds(forecast)),
        "peaks": forecast.risk(thresholds).drop(columns="beds_saved", errors="ignore"),
        "history": _history(history, hierarchy, forecast.origin),
        "track_record": by_horizon.drop_duplicates(["site", "date"]),
        "track_record_by_horizon": by_horizon,
    }
    names = list(dict.fromkeys([*history.sites, *forecast.sites]))
    described = _described(names, forecast, labels)
    is_site = described["kind"] == "site"
    found = {"sites": described[is_site], "groups": described[~is_site], "stated_chances": stated}
    for name, table in whole.items():
        of_sites = table["site"].isin(described["site"][is_site])
        found |= {name: table[of_sites], f"group_{name}": table[~of_sites]}
    return found


def _counts(forecast: Forecast) -> by_period.Columns:
    joint = forecast.joint
    free = np.array(
        [
            order_statistics(np.sort(beds - patients), np.array([*_FREE.values()]))
            for beds, patients in zip(joint.capacity, joint.values, strict=True)
        ]
    )
    return {
        **{name: level(forecast.quantiles, probability) for name, probability in _QUANTILES.items()},
        "mean": joint.values.mean(2, dtype=float).round(4),
        "capacity": forecast.capacity,
        **dict(zip(_FREE, np.moveaxis(free, -1, 0).round(4), strict=True)),
    }


def _by_date(forecast: Forecast, columns: by_period.Columns) -> pd.DataFrame:
    site, step = np.nonzero(forecast.scheduled)
    keys = {"site": np.array(forecast.sites, object)[site], "date": forecast.dates[step], "horizon": step + 1}
    return pd.DataFrame(keys | {"origin": forecast.origin} | {name: grid[site, step] for name, grid in columns.items()})


def _history(history: Panel, hierarchy: Hierarchy, origin: pd.Timestamp) -> pd.DataFrame:
    past = hierarchy.with_groups(history)
    site, step = np.nonzero(np.isfinite(past.values))
    columns = {
        "occupied": past.values[site, step],
        "capacity": past.extras["capacity"][site, step],
        "as_of_forecast": origin,
    }
    return pd.DataFrame({"site": np.array(past.sites, object)[site], "date": past.dates()[step]} | columns)


def _described(names: list[str], forecast: Forecast, labels: Mapping[str, Mapping[str, str]]) -> pd.DataFrame:
    within = parents(names, forecast.hierarchy)
    table = pd.DataFrame({"site": names}).assign(
        parent=[within[name] for name in names],
        kind=[kind_of(name, forecast.hierarchy) for name in names],
        has_forecast=np.isin(names, forecast.sites),
        note=[forecast.notes.get(name, "") for name in names],
    )
    for column, of_site in labels.items():
        table[f"label: {column}"] = [of_site.get(name) for name in names]
    return table
