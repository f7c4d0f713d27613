"""Which sites alert, and which of them did not when the run was last asked."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError
from bayesbed.core.options import option
from bayesbed.outputs.page import words
from bayesbed.results.forecast import Forecast
from bayesbed.runs.issue import Issue
from bayesbed.runs.ledger.entries import Issued
from bayesbed.runs.ledger.ledger import Ledger

_ALERT = "alert"  # a saved forecast's events with this beginning hold 1 or 0, and NaN for sites that were not asked
_LOOK_BACK = 8  # forecasts, for the last that was asked for the same alert


class AlertRule(NamedTuple):
    threshold: float
    probability: float
    within: int | None = None  # periods

    @property
    def name(self) -> str:
        return f"{_ALERT} {self.threshold:g} {self.probability:g} {self.within or 'all'}"

    def narrowed(self, forecast: Forecast) -> Forecast:
        """With its risks about the periods that can alert."""
        if self.within is None or self.within >= len(forecast.dates):
            return forecast
        soon = forecast.window & (np.arange(len(forecast.dates)) < self.within)
        if not (forecast.scheduled & soon).any():
            raise InputError(f"No forecast that is asked for lies within {option('alert_within', self.within)}.")
        return replace(forecast, window=soon)

    def when(self, forecast: Forecast) -> str:
        return words.when(self.narrowed(forecast))

    def sites(self, forecast: Forecast) -> list[str]:
        return self.narrowed(forecast).alerts(self.threshold, self.probability)


def compare_alerts(issue: Issue, rule: AlertRule | None, before: Ledger) -> tuple[Issue, Ledger]:
    """The issue with its repeated alerts marked, and its ledger with today's alerts in its newest forecast.

    `before` is the ledger as the run was opened. A forecast that replaces another inherits that one's alerts.
    """
    ledger = issue.run.ledger
    newest = ledger.forecasts[-1]
    figures = newest.fetch()
    sites = pd.Index(figures.sites)
    earlier = [issued for issued in before.issued if issued.origin <= newest.origin]

    def alerts_in(issued: Issued) -> dict[str, pd.Series]:
        old = ledger.figures(issued)
        kept = {name: values for name, values in old.chances.items() if name.startswith(_ALERT)}
        return {name: pd.Series(values, old.sites).reindex(sites) for name, values in kept.items()}

    is_replacing = bool(earlier) and earlier[-1].origin == newest.origin
    alerts = alerts_in(earlier[-1]) if is_replacing else {}
    if rule is not None:
        unknown = pd.Series(np.nan, sites)
        last = unknown
        for issued in reversed(earlier[-_LOOK_BACK:]):
            last = last.fillna(alerts_in(issued).get(rule.name, unknown))
        issue = replace(issue, repeated=frozenset(last.index[last == 1]).intersection(issue.alerts))
        today = pd.Series(sites.isin(issue.alerts), sites, float).where(sites.isin(issue.forecast.sites))
        alerts[rule.name] = today.fillna(alerts.get(rule.name, unknown))
    if not alerts:
        return issue, ledger
    chances = figures.chances | {name: values.to_numpy() for name, values in alerts.items()}
    return issue, ledger.with_forecasts([Issued.of(newest.entry, newest.origin, replace(figures, chances=chances))])
