"""The panel of a run whose periods are made from finer reports.

Making ten years of weeks again for each update would be slow. A site that reported steadily up to the fit, and whose
earlier days no update has touched, keeps the fit's weeks and has only its latest ones made again.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesbed.core.calendar import SATURDAY
from bayesbed.core.panel import Panel
from bayesbed.reading.cells.clocks import has_times
from bayesbed.reading.coarsen import coarsen
from bayesbed.reading.description import Description
from bayesbed.runs.ledger.rows import merged

_OPEN_WEEKS = 4  # before the end of the fit: where late reports and revisions mostly fall
_CONTEXT = pd.Timedelta(weeks=4)  # before those: enough to show how a site reports


def from_all(batches: Sequence[pd.DataFrame], base: Panel, options: Description) -> Panel:
    return Panel.from_frame(coarsen(merged(batches), options), base.calendar, base.unit)


def from_latest(batches: Sequence[pd.DataFrame], base: Panel, options: Description, joined: Collection[str]) -> Panel:
    """The same panel, where `base` was made from the first batch. `joined` sites have since taken in another."""
    first, *updates = batches
    settled = len(base) - _OPEN_WEEKS
    if settled < 1 or any(has_times(rows["date"].unique().to_numpy()) for rows in batches):
        return from_all(batches, base, options)
    last_settled = base.dates()[settled - 1]
    touched = {site for rows in updates for site in rows["site"][rows["date"] <= last_settled].unique()}
    reporting = np.array(base.sites)[np.isfinite(base.values[:, settled - 1])].tolist()
    steady = sorted(set(reporting) - touched - set(joined))
    recent = first[(first["date"] > last_settled - _CONTEXT) | ~first["site"].isin(steady)]
    rows = merged([recent, *updates])
    same_week = _has_weekends(first) == _has_weekends(recent) == _has_weekends(rows)  # of five days, or of seven
    if not (steady and same_week):
        return from_all(batches, base, options)
    weeks = coarsen(rows, options)
    kept = base.select(steady).head(settled)
    kept = replace(kept, extras={name: grid[:, :settled] for name, grid in kept.extras.items()})
    return kept.overlaid(weeks[(weeks["date"] > last_settled) | ~weeks["site"].isin(steady)])


def _has_weekends(rows: pd.DataFrame) -> bool:
    days = pd.DatetimeIndex(rows["date"][rows["occupied"].notna()].unique())
    return bool((days.day_of_week >= SATURDAY).any())
