"""A scenario's changes, as people write them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool
from numpy import ndarray

from bayesbed.core.calendar import DAYS_A_WEEK, HOURS_A_DAY
from bayesbed.core.errors import InputError, listing
from bayesbed.core.options import option
from bayesbed.planning.periods import stretch
from bayesbed.results.assumptions import UNNAMED
from bayesbed.results.forecast import Forecast

_WHEN = r"\d.*?|(?:mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*(?: \d{4})?"
_CHANGE = re.compile(
    r"\s*((?P<name>[^:=,]+?)\s*:\s*)?(?P<what>admissions|discharges|stay|capacity|beds)\s*=\s*"
    r"(?P<sign>[-+−])\s*(?P<amount>\d*\.?\d+)\s*(?P<unit>%|d|days?|h|hours?)?"
    r"(\s*(?:an?|per|/)\s*(?P<per>hour|day|week))?(\s+at\s+(?P<site>.+?))?"
    rf"(\s+(?:for|in|on)\s+(?P<during>{_WHEN})|(\s+from\s+(?P<first>{_WHEN}))?(\s+(?:to|until)\s+(?P<last>{_WHEN}))?)"
    r"(?(site)|(\s+at\s+(?P<site_last>.+?))?)\s*",
    re.IGNORECASE,
)
_FORMS = "'admissions=+10%', 'stay=-0.5d', 'capacity=+20 for January' or 'admissions=-8 at North from Mon to Thu'"
_DAYS_IN = {"hour": 1 / HOURS_A_DAY, "day": 1, "week": DAYS_A_WEEK}
_WORDS = {  # the subject, and how it is said to fall and to rise
    "admissions": ("Admissions are", "lower", "higher"),
    "discharges": ("Discharges are", "lower", "higher"),
    "stay": ("The mean stay is", "shorter", "longer"),
    "capacity": ("The capacity is", "lower", "higher"),
}


class Change(NamedTuple):
    """The new value is the old × (1 + share) + amount. An amount is in patients a period, in days, or in beds."""

    scenario: str
    what: str
    share: float
    amount: float
    cells: Bool[ndarray, "site horizon"]
    words: str


def parsed(text: str, forecast: Forecast, sites: Sequence[str], lag: pd.Timedelta) -> Change:
    """`sites` are those of the forecast's outlook. An amount for several sites is each one's.

    A change to patients first shows in the count `lag` later. One to beds holds on its own dates.
    """
    found = _CHANGE.fullmatch(text)
    not_understood = InputError(f"{option('scenario', text)} is not understood. Write it like {_FORMS}.")
    if not found:
        raise not_understood
    what = found["what"].lower().replace("beds", "capacity")
    unit = (found["unit"] or " ")[0].lower()
    per = (found["per"] or "").lower()
    if (unit != "%" and (what == "stay") == (unit == " ")) or (per and what not in ("admissions", "discharges")):
        raise not_understood
    if forecast.unit != "beds" and (what == "capacity" or unit == " "):
        raise InputError(f"{option('scenario', text)} needs counts of beds, and the data is in {forecast.unit}.")
    number = float(found["amount"]) * (1 if found["sign"] == "+" else -1)
    site = found["site"] or found["site_last"]
    place, chosen = _place(site, forecast)
    dates = forecast.dates if what == "capacity" else forecast.dates - lag
    opening, closing = (found["during"] or found[end] for end in ("first", "last"))
    first, last = stretch(opening, closing, dates[0], option("scenario"))
    periods = (dates >= first) & (dates <= last)
    if not periods.any():
        raise InputError(
            f"{option('scenario', text)} holds none of the forecast's dates. "
            f"Choose others, or a longer {option('horizon')}."
        )

    subject, *directions = _WORDS[what]
    size = {"%": "%", "d": " day(s)", "h": " hour(s)", " ": f" a {per or forecast.calendar.period}"}[unit]
    size = " bed(s)" if (what, unit) == ("capacity", " ") else size
    start, end = map(forecast.calendar.label, dates[periods][[0, -1]])
    when = f"from {start}" if periods[-1] else f"from {start} to {end}"
    place = f"each site of {place}" if unit == " " and site and len(chosen) > 1 else place
    amount = number * forecast.calendar.period_days / _DAYS_IN[per] if per else number
    return Change(
        scenario=found["name"] or UNNAMED,
        what=what,
        share=number / 100 if unit == "%" else 0,
        amount={"%": 0, "h": number / HOURS_A_DAY}.get(unit, amount),
        cells=np.outer(np.isin(sites, chosen), periods),
        words=f"{subject} {abs(number):g}{size} {directions[number > 0]} at {place}, {when}.",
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
