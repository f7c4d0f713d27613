"""A forecast's risks, site by site, as tables. docs/planning.md defines their columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int
from numpy import ndarray

from bayesbed.results.risk import AT_RISK, FULL, LIKELY, SAFE, events

_FULLEST = 50  # sites for which spare beds are sought
_SPARES = 3  # for each of them


def risk_table(forecast: Any, thresholds: Sequence[float]) -> pd.DataFrame:
    demand = forecast.demand
    tightest = forecast.joint.tightest()
    low, middle, high = forecast.joint.peak(0.1, 0.5, 0.9)
    peaked_by = demand.peak_periods().cumsum(1)

    def dated(periods: Int[ndarray, " site"]) -> pd.DatetimeIndex:
        return forecast.dates[periods].where(demand.counted.any(1))

    columns = {
        "site": forecast.sites,
        "latest": forecast.latest,
        "capacity": forecast.capacity[np.arange(len(tightest)), tightest],
        "peak": middle,
        "peak_low_80": low,
        "peak_high_80": high,
        "peak_date": dated(demand.busiest()),
    }
    if forecast.counts_beds:
        columns["beds_needed"] = needed = np.ceil(demand.peak(SAFE)[0])
    columns |= {name: forecast.joint.chance(threshold) for name, threshold in events(thresholds).items()}
    columns |= {
        "capacity_date": dated(tightest),
        "capacity_binds": forecast.capped,
        "peak_date_low_80": dated((peaked_by >= 0.1).argmax(1)),
        "peak_date_high_80": dated((peaked_by >= 0.9).argmax(1)),
    }
    if forecast.counts_beds:
        columns["beds_to_open"] = np.ceil(demand.shortfall(SAFE)).astype(float)
    if forecast.hierarchy.groups and forecast.counts_beds:
        columns["beds_saved"] = (
            forecast.hierarchy.summed(forecast.known.past.sites, needed[: len(forecast.known.rows)]) - needed
        )
    return pd.DataFrame(columns).assign(note=[forecast.notes.get(site, "") for site in forecast.sites])


def spare_beds(forecast: Any) -> pd.DataFrame:
    index = pd.Index(forecast.sites)
    chances = pd.Series(forecast.joint.chance(None)[: len(forecast.known.rows)])
    rows = []
    for site in chances[chances >= AT_RISK].nlargest(_FULLEST).index:
        shared = [held for held in forecast.hierarchy.groups.values() if index[site] in held and len(held) > 1]
        others = index.get_indexer([other for other in min(shared, key=len, default=()) if other != index[site]])
        free = forecast.joint.free_while_full(site, others)
        found = zip((free >= 1).mean(1), np.median(free, axis=1), index[others], strict=True)
        best = sorted((spare for spare in found if spare[0] >= LIKELY), reverse=True)[:_SPARES]
        rows += [(index[site], chances[site], other, chance, beds) for chance, beds, other in best]
    return pd.DataFrame(rows, columns=["site", FULL, "spare_at", "chance_of_a_bed", "free_beds"])
