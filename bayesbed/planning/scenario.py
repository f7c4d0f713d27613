"""What if admissions or stays were different? The flow model says by what factor occupancy would change."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from numpy import ndarray

from bayesbed.core.calendar import DAYS_A_YEAR, HOURS_A_DAY
from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import option
from bayesbed.core.panel import STAYS_SO_FAR
from bayesbed.members.flow.model import Flow, flow_at, has_flows
from bayesbed.past.history import History
from bayesbed.reading.cells import dates
from bayesbed.results.forecast import Forecast

_CHANGE = re.compile(
    r"\s*(?P<what>admissions|stay)\s*=\s*(?P<sign>[-+−])\s*(?P<amount>\d*\.?\d+)\s*(?P<unit>%|d|days?|h|hours?)"
    r"(\s+at\s+(?P<site>.+?))?(\s+from\s+(?P<start>\d.*?))?\s*",
    re.IGNORECASE,
)
_FORMS = "'admissions=+10%', 'stay=-0.5d' or 'stay=+20% at North from 2025-01-06'"
_EMPTY = 1e-6  # patients; a ward that expects none has no factor


class _Change(NamedTuple):
    what: str
    share: float
    days: float
    cells: Bool[ndarray, "site horizon"]
    words: str


def with_scenario(
    forecast: Forecast, history: History, texts: Sequence[str] | str, mean_stay: float | None
) -> Forecast:
    """The changes act together. `history` is that of the distribution's sites, and `mean_stay` is in days."""
    changes = [_parsed(text, forecast, history) for text in ([texts] if isinstance(texts, str) else texts)]
    period = DAYS_A_YEAR / forecast.calendar.per_year
    flow = _flow(history, len(forecast.dates), mean_stay and mean_stay / period)
    usual = flow.mean_stay() * period  # (site, 1), in days
    chosen = np.any([change.cells.any(1) for change in changes], axis=0)
    chosen &= np.isfinite(usual[:, 0]) | (history.last[:, -1] > 0)  # a ward that has had no patient stays as it is
    if unknown := [site for site, own in zip(history.panel.sites, chosen & np.isnan(usual[:, 0]), strict=True) if own]:
        raise _needs_a_stay(f" for {listing(unknown)}")

    if not chosen.any():
        raise _needs_a_stay("")
    arrivals = flow.arrivals[:, 0].copy()
    stay = np.repeat(usual, len(forecast.dates), axis=1)
    for change in changes:
        changed = arrivals if change.what == "admissions" else stay
        changed[change.cells] = changed[change.cells] * (1 + change.share) + change.days
    if (stay[chosen] <= 0).any() or (arrivals[chosen] < 0).any():
        raise InputError(
            f"This scenario takes away more than there is. The shortest mean stay is {usual[chosen].min():.2g} days."
        )
    other = flow.changed(arrivals[:, None], stay[:, None] / period)
    factor = (other.expected().sum(0)[:, 0] + _EMPTY) / (flow.expected().sum(0)[:, 0] + _EMPTY)

    outlook = forecast.outlook.changed(share=np.where(chosen[:, None], factor, 1))
    assumptions = (*(change.words for change in changes), *_assumptions(history, usual[chosen], mean_stay))
    return replace(forecast, scenario=replace(forecast, outlook=outlook), assumptions=assumptions)


def _flow(history: History, horizon: int, mean_stay: float | None) -> Flow:
    if mean_stay is not None:
        if not 0 < mean_stay < np.inf:
            raise InputError(f"{option('mean_stay')} is a number of days above 0.")
        return Flow.steady(np.ones((len(history.panel.sites), 1)), mean_stay, horizon)
    if not has_flows(history.panel):
        raise _needs_a_stay("")
    return flow_at(history, np.array([len(history.panel) - 1]), horizon)


def _needs_a_stay(where: str) -> InputError:
    return InputError(
        f"A scenario needs to know how long patients stay, and the data has no admissions or discharges{where}. "
        f"Give the mean stay in days, as in {option('mean_stay', 6)}, or use a stay list or {option('admissions')}."
    )


def _parsed(text: str, forecast: Forecast, history: History) -> _Change:
    found = _CHANGE.fullmatch(text)
    if not found or (found["what"].lower() == "admissions" and found["unit"] != "%"):
        raise InputError(f"{option('scenario', text)} is not understood. Write it like {_FORMS}.")
    what = found["what"].lower()
    amount = float(found["amount"]) * (1 if found["sign"] == "+" else -1)
    unit = {"%": "%", "d": " day(s)", "h": " hour(s)"}[found["unit"][0].lower()]
    days = {"%": 0, " day(s)": amount, " hour(s)": amount / HOURS_A_DAY}[unit]
    place, sites = _place(found["site"], forecast)
    periods = forecast.dates >= (
        dates.option(found["start"], option("scenario")) if found["start"] else forecast.dates[0]
    )
    if not periods.any():
        raise InputError(
            f"{option('scenario', text)} begins after the forecast ends. "
            f"Choose an earlier date, or a longer {option('horizon')}."
        )
    subject = "Admissions are" if what == "admissions" else "The mean stay is"
    direction = {"admissions": ("lower", "higher"), "stay": ("shorter", "longer")}[what][amount > 0]
    start = forecast.calendar.label(forecast.dates[periods][0])
    words = f"{subject} {abs(amount):g}{unit} {direction} at {place}, from {start}."
    return _Change(
        what, amount / 100 * (unit == "%"), days, np.outer(np.isin(history.panel.sites, sites), periods), words
    )


def _place(typed: str | None, forecast: Forecast) -> tuple[str, Sequence[str]]:
    """In words, and as sites."""
    if typed is None:
        return "every site", forecast.known.past.sites
    name = {site.casefold(): site for site in forecast.sites}.get(typed.strip("\"'").casefold())
    if name is None:
        raise InputError(f"The forecast has no site {typed!r}. It has {listing(forecast.sites, 20)}.")
    sites = forecast.hierarchy.groups.get(name, (name,))
    everywhere = set(sites) == set(forecast.hierarchy.counted(forecast.known.past.sites))
    return name, forecast.known.past.sites if everywhere else sites


def _assumptions(history: History, stays: Float[ndarray, "site 1"], given: float | None) -> Iterator[str]:
    low, high = f"{stays.min():.3g}", f"{stays.max():.3g}"
    length = f"{low} days" if low == high else f"{low} to {high} days, by site"
    if given is None and STAYS_SO_FAR[0] in history.panel.extras:
        yield f"Patients leave as the stay list shows for their time so far. The mean stay is now {length}."
    else:
        source = "as the admissions and counts imply" if given is None else "as given"
        yield f"Every patient has the same chance of leaving each day. The mean stay is now {length}, {source}."
    yield "A change of stay also applies to those who are already in. Nothing else changes."
