"""A few lines of plain text, to paste into an email."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from bayesbed.outputs.exports import Alerts
from bayesbed.outputs.levels import Levels
from bayesbed.outputs.page import meeting, words
from bayesbed.outputs.page.cells import Cells
from bayesbed.outputs.page.render import ABOUT_AGE, with_total
from bayesbed.outputs.tree import kind_of
from bayesbed.results.forecast import Forecast
from bayesbed.results.risk import AT_RISK, LIKELY

_NAMED = 8  # sites in a list


def summary(forecast: Forecast, levels: Levels, alerts: Alerts) -> str:
    """`core/overwriting.py` knows it by its first words."""
    forecast = with_total(forecast)
    paragraphs = (
        _opening(forecast),
        _alerts(forecast, levels, alerts),
        _headline(forecast, levels),
        _patients(forecast, levels),
        _beds(forecast),
    )
    texts = ("\n".join(" ".join(line.split()) for line in lines) for lines in paragraphs)
    return "\n\n".join(filter(None, texts)).replace("−", "-") + "\n"


def _opening(forecast: Forecast) -> Iterator[str]:
    label = " (simulated data)" if forecast.simulated else ""
    yield f"Bed forecast from data up to {words.long_date(forecast.calendar, forecast.origin)}{label}."
    yield from (notice.text for notice in forecast.notices if notice.kind in ABOUT_AGE)
    kinds = {
        "stale data": "No latest count from",
        "not reporting": "No forecast, as they are not reporting, for",
        "doubted value": "The latest count may be an entry error at",
    }
    for kind, opening in kinds.items():
        if sites := [notice.site for notice in forecast.notices if notice.kind == kind and notice.site]:
            yield f"{opening} {_listed(sites)}."


def _alerts(forecast: Forecast, levels: Levels, alerts: Alerts) -> Iterator[str]:
    if alerts.probability is None:
        return
    rule = f"a chance of {100 * alerts.probability:g}% or more of being {levels.state} {alerts.when}"
    if not alerts.sites:
        site = "site that reports" if forecast.not_reporting else "site"
        caution = " A report is overdue, so this is no all-clear." if alerts.stale else ""
        yield f"No alerts: no {site} has {rule}.{caution}"
        return
    yield f"Alerts, for {rule}:"
    repeated = [site for site in alerts.sites if site not in alerts.new]
    for name, sites in (("New", alerts.new), ("Still", repeated)):
        if sites:
            yield f"- {name}: {_listed(sites)}"


def _headline(forecast: Forecast, levels: Levels) -> Iterator[str]:
    chances = _of_sites(forecast, levels.chance(forecast))
    if forecast.is_summed:
        yield f"The figures are sums over each {forecast.calendar.period}, and not beds in use."
        return
    if chances.isna().all():
        yield "No capacity was given, so there is no chance of being full to report."
        return
    event = f"{levels.state} {words.when(forecast)}"
    at_risk = chances[chances >= AT_RISK].sort_values(ascending=False, kind="stable")
    if at_risk.empty:
        which = "that reports and has" if forecast.not_reporting else "with"
        yield f"The chance of being {event} is under 5% at every site {which} a known capacity."
        return
    likely = int((at_risk >= LIKELY).sum())
    yield f"Likely to be {event}: {likely} of {len(chances)} sites. The highest chances:"
    yield from (f"- {site}: {words.percent(chance)}" for site, chance in at_risk.head(_NAMED).items())
    if len(at_risk) > _NAMED:
        yield f"- and {len(at_risk) - _NAMED} more"


def _patients(forecast: Forecast, levels: Levels) -> Iterator[str]:
    """Of the only site, or else of the largest sum."""
    groups = forecast.hierarchy.groups
    if not groups and len(forecast.sites) > 1:
        return
    name = max(groups, key=lambda group: len(groups[group]), default=forecast.sites[0])
    expected = meeting.expected(forecast, levels, pd.Timestamp.today())
    cells = Cells(forecast, levels).meeting(expected)[forecast.sites.index(name)]
    times = ["Latest", *(f"{column.time.name}, {column.time.dates}" for column in expected)]
    yield f"{name}, with ranges that hold eight times in ten:"
    for time, (counts, _) in zip(times, cells, strict=True):
        said = [f"{number} {word} ({spread})" if spread else f"{number} {word}" for number, word, spread in counts]
        yield f"- {time}: {', '.join(said) or 'no count'}"


def _beds(forecast: Forecast) -> Iterator[str]:
    if not forecast.counts_beds:
        return
    to_open = _of_sites(forecast, forecast.risk()["beds_to_open"].to_numpy())
    most = to_open[to_open > 0].sort_values(ascending=False, kind="stable")
    if len(most):
        listed = _listed([f"{beds:,.0f} at {site}" for site, beds in most.items()])
        yield f"Beds to open, beside today's, to be 95% safe {words.when(forecast)}: {listed}."


def _of_sites(forecast: Forecast, values: np.ndarray) -> pd.Series:
    is_site = [kind_of(name, forecast.hierarchy) == "site" for name in forecast.sites]
    return pd.Series(values, forecast.sites)[is_site]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")
