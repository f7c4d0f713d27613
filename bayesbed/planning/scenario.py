"""What if admissions, discharges, stays or beds were different? The flow model says how demand would change.

A percentage, or another stay, multiplies demand by the flow's expected count with the change over that without.
An amount adds its patients for as long as they would be in.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import option
from bayesbed.core.panel import STAYS_SO_FAR
from bayesbed.members.flow.model import Flow
from bayesbed.past.history import History
from bayesbed.planning.changes import Change, parsed
from bayesbed.planning.patient_flow import latest_flow, still_in
from bayesbed.results.assumptions import Assumption
from bayesbed.results.forecast import Forecast

type Grid = Float[ndarray, "site horizon"]

_EMPTY = 1e-6  # patients; a ward that expects none has no factor


def with_scenarios(
    forecast: Forecast, history: History, texts: Sequence[str], mean_stay: float | None, lag: pd.Timedelta
) -> Forecast:
    """The changes of one name act together. `history` is that of the outlook's sites, and `mean_stay` is in days.

    A day's admissions and discharges first show in the count `lag` later.
    """
    changes = [parsed(text, forecast, history.panel.sites, lag) for text in texts]
    scenarios = {
        name: _scenario(forecast, history, [change for change in changes if change.scenario == name], mean_stay)
        for name in dict.fromkeys(change.scenario for change in changes)
    }
    return replace(forecast, scenarios=scenarios)


def _scenario(forecast: Forecast, history: History, changes: list[Change], mean_stay: float | None) -> Forecast:
    sites = history.panel.sites
    assumed = [Assumption(change.words, frozenset(compress(sites, change.cells.any(1)))) for change in changes]
    outlook = forecast.outlook
    beds = outlook.beds.planned
    if any(change.what == "capacity" and np.isnan(beds[change.cells]).all() for change in changes):
        raise InputError(f"A change of capacity needs today's. Give {option('capacity')} a column or a number of beds.")
    added = beds * (_factor(changes, "capacity") - 1) + _sum(changes, "capacity")
    too_few = (beds + added < 0).any(1)
    if too_few.any():
        raise InputError(f"This scenario closes more beds than there are at {listing(np.array(sites)[too_few])}.")
    outlook = outlook.changed(beds=np.nan_to_num(added))

    if of_patients := [change for change in changes if change.what != "capacity"]:
        chosen = np.any([change.cells.any(1) for change in of_patients], axis=0)
        flow = latest_flow(history, len(forecast.dates), mean_stay, chosen)
        period = forecast.calendar.period_days
        chosen &= np.isfinite(flow.mean_stay()[:, 0])
        share, extra = _demand(flow, changes, chosen, period)
        outlook = outlook.changed(np.where(chosen[:, None], share, 1), np.where(chosen[:, None], extra, 0))
        outlook = replace(outlook, mean_stay=np.where(chosen[:, None], flow.mean_stay(), outlook.mean_stay))
        stays = _about_stays(history, flow.mean_stay()[chosen] * period, mean_stay)
        assumed.append(Assumption(stays, reveals=frozenset(() if mean_stay else compress(sites, chosen))))
        if of_stay := [one.changes for one, change in zip(assumed, changes, strict=False) if change.what == "stay"]:
            words = "A change of stay also applies to those who are already in."
            assumed.append(Assumption(words, frozenset().union(*of_stay)))
    return replace(forecast, outlook=outlook, assumed=tuple(assumed))


def _demand(flow: Flow, changes: list[Change], chosen: ndarray, period: float) -> tuple[Grid, Grid]:
    """The factor on demand, and the patients that are then added."""
    usual_stay = flow.mean_stay() * period
    arrivals = flow.arrivals[:, 0] * _factor(changes, "admissions")
    leaving = _factor(changes, "discharges")
    stay = usual_stay * _factor(changes, "stay") + _sum(changes, "stay")
    if (stay[chosen] <= 0).any() or (arrivals[chosen] < 0).any() or (leaving < 0).any():
        shortest = usual_stay[chosen].min()
        raise InputError(f"This scenario takes away more than there is. The shortest mean stay is {shortest:.2g} days.")
    other = flow.changed(arrivals[:, None], stay[:, None] / period)
    other = other._replace(discharge_factor=other.discharge_factor * leaving[:, None])
    share = (other.expected().sum(0)[:, 0] + _EMPTY) / (flow.expected().sum(0)[:, 0] + _EMPTY)

    admitted = still_in(other, np.maximum(_sum(changes, "admissions"), -arrivals))  # nobody is cancelled twice
    were_in = other._replace(first_hazard=np.zeros_like(other.first_hazard))
    return share, admitted - still_in(were_in, _sum(changes, "discharges"))


def _factor(changes: list[Change], what: str) -> Grid:
    return np.prod([1 + change.share * change.cells * (change.what == what) for change in changes], axis=0, dtype=float)


def _sum(changes: list[Change], what: str) -> Grid:
    return np.sum([change.amount * change.cells * (change.what == what) for change in changes], axis=0, dtype=float)


def _about_stays(history: History, stays: Float[ndarray, "site 1"], given: float | None) -> str:
    low, high = f"{stays.min():.3g}", f"{stays.max():.3g}"
    length = f"{low} days" if low == high else f"{low} to {high} days, by site"
    if given is None and STAYS_SO_FAR[0] in history.panel.extras:
        return f"Patients leave as the stay list shows for their time so far. The mean stay is now {length}."
    source = "as the admissions and counts imply" if given is None else "as given"
    return f"Every patient has the same chance of leaving each day. The mean stay is now {length}, {source}."
