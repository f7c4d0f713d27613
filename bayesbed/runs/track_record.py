"""The scores of a run's issued forecasts, beside a last-value forecast from the same origins."""

import numpy as np
import pandas as pd

from bayesbed.core.distribution import LEVELS, level
from bayesbed.core.hierarchy import Hierarchy
from bayesbed.core.panel import Panel
from bayesbed.runs.ledger.ledger import Issued
from bayesbed.scoring import risks
from bayesbed.scoring.metrics import covered, wis
from bayesbed.scoring.reference import last_value_quantiles

_KEYS = ["site", "origin", "date", "horizon"]
_SCORES = ["observed", "median", "wis", "covered_80", "covered_95", "last_value", "last_value_wis"]


def track_record(forecasts: list[Issued], panel: Panel) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The scores whose truth has arrived, by site and date, and the stated chances whose horizon has passed."""

    due = [(own, _truth(own, panel)) for own in forecasts if 0 <= _origin(own, panel) < len(panel) - 1]
    scores = [_scores(own, truth) for own, truth in due]
    chances = [
        risks.outcomes(truth, _origin(own, truth), own.quantiles.shape[1], own.sites, own.chances)
        for own, truth in due
        if own.chances
    ]
    return pd.concat(scores or [pd.DataFrame(columns=_KEYS + _SCORES)], ignore_index=True), risks.joined(chances)


def _truth(forecast: Issued, panel: Panel) -> Panel:
    """A group is the sum of the sites that it had then."""
    known = set(panel.sites)
    groups = {name: sites for name, sites in forecast.groups.items() if known.issuperset(sites)}
    if not groups:
        return panel
    return Hierarchy(groups).with_groups(panel.select([site for site in panel.sites if site not in groups]))


def _origin(forecast: Issued, panel: Panel) -> int:
    return int(panel.calendar.number(pd.DatetimeIndex([forecast.origin]))[0]) - panel.start


def _scores(forecast: Issued, panel: Panel) -> pd.DataFrame:
    origin = _origin(forecast, panel)
    rows = panel.rows(forecast.sites)
    values = np.where(rows[:, None] >= 0, panel.values[rows], np.nan)
    steps = origin + 1 + np.arange(forecast.quantiles.shape[1])
    truth = values[:, steps[steps < len(panel)]]
    row, step = np.nonzero(np.isfinite(truth))
    observed = truth[row, step]
    ours = forecast.quantiles[row, step]
    reference = last_value_quantiles(values[:, : origin + 1], truth.shape[1], LEVELS)[row, step]
    columns = {
        "site": np.array(forecast.sites, str)[row],
        "origin": panel.dates(np.full(len(row), origin)),
        "date": panel.dates(origin + 1 + step),
        "horizon": step + 1,
        "observed": observed,
        "median": level(ours, 0.5),
        "wis": wis(observed, ours, LEVELS).total,
        "covered_80": covered(observed, level(ours, 0.1), level(ours, 0.9)),
        "covered_95": covered(observed, level(ours, 0.025), level(ours, 0.975)),
        "last_value": level(reference, 0.5),
        "last_value_wis": wis(observed, reference, LEVELS).total,
    }
    return pd.DataFrame(columns)
