"""The scores of a run's issued forecasts, beside a last-value forecast from the same origins."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbed.core.distribution import LEVELS, level
from bayesbed.core.hierarchy import Hierarchy
from bayesbed.core.panel import Panel
from bayesbed.runs.ledger.entries import Figures
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.scoring import risks
from bayesbed.scoring.metrics import covered, wis
from bayesbed.scoring.reference import last_value_quantiles

_KEYS = ["site", "origin", "date", "horizon"]
_SCORES = ["observed", "median", "wis", "covered_80", "covered_95", "last_value", "last_value_wis"]


class TrackRecord(NamedTuple):
    """Groups and totals stand apart, because a mean over them and their sites would count patients twice."""

    scores: pd.DataFrame  # of the sites, wherever the truth has arrived
    chances: pd.DataFrame  # of the sites, once the whole horizon has passed
    of_groups: pd.DataFrame  # like `scores`

    def only(self, sites: Collection[str]) -> "TrackRecord":
        return TrackRecord(*(table[table["site"].isin(sites)] for table in self))


def track_record(ledger: Ledger, hierarchy: Hierarchy, latest: int | None = None) -> TrackRecord:
    """Of so many of the latest forecasts that have met an outcome, or of all."""
    panel = ledger.panel
    origins = panel.calendar.number(pd.DatetimeIndex([issued.origin for issued in ledger.forecasts])) - panel.start
    due = [pair for pair in zip(origins.tolist(), ledger.forecasts, strict=True) if 0 <= pair[0] < len(panel) - 1]
    sums = {*hierarchy.groups, *hierarchy.overlapping}
    scores = []
    chances = []
    for origin, issued in due[-latest:] if latest else due:
        figures = ledger.figures(issued)
        truth = _with_groups(panel, figures)
        sums.update(figures.groups)
        scores.append(_scores(figures, truth, origin))
        chances.append(risks.outcomes(truth, origin, figures.quantiles.shape[1], figures.sites, figures.chances))
    table = pd.concat(scores or [pd.DataFrame(columns=_KEYS + _SCORES)], ignore_index=True)
    stated = risks.joined(chances)
    is_sum = table["site"].isin(sums)
    parts = (table[~is_sum], stated[~stated["site"].isin(sums)], table[is_sum])
    return TrackRecord(*(part.reset_index(drop=True) for part in parts))


def _with_groups(panel: Panel, figures: Figures) -> Panel:
    """A group is the sum of the sites that it had then."""
    known = set(panel.sites)
    groups = {name: sites for name, sites in figures.groups.items() if known.issuperset(sites)}
    if not groups:
        return panel
    return Hierarchy(groups).with_groups(panel.select([site for site in panel.sites if site not in groups]))


def _scores(figures: Figures, panel: Panel, origin: int) -> pd.DataFrame:
    rows = panel.rows(figures.sites)
    values = np.where(rows[:, None] >= 0, panel.values[rows], np.nan)
    truth = values[:, origin + 1 : origin + 1 + figures.quantiles.shape[1]]
    row, step = np.nonzero(np.isfinite(truth))
    observed = truth[row, step]
    ours = figures.quantiles[row, step]
    reference = last_value_quantiles(values[:, : origin + 1], truth.shape[1], LEVELS)[row, step]
    columns = {
        "site": np.array(figures.sites, str)[row],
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
