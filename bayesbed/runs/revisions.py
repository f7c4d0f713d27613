"""How a run's values first stood, from its ledger, for the model of late reports."""

import numpy as np
import pandas as pd

from bayesbed.core.panel import Panel
from bayesbed.forecasting.late_reports import Revisions, learn_revisions
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.ledger.rows import ENTRY, KEYS

_UPDATES = 60  # the latest ones are learnt from


def revisions_of(ledger: Ledger, panel: Panel) -> Revisions | None:
    """Of the values that were the latest when they came. Periods that are made from finer reports have none."""
    recent = ledger.entries[-_UPDATES:]
    if ledger.coarsened(ledger.reading) or panel.unit != "beds" or not any(entry.revised for entry in recent):
        return None
    rows = ledger.standing.dropna(subset="occupied").drop_duplicates(KEYS)
    rows = rows[rows[ENTRY] >= len(ledger.entries) - _UPDATES]
    ends = pd.DatetimeIndex([entry.end for entry in ledger.entries])
    rows = rows[(rows["date"] == ends[rows[ENTRY]]) & (rows["date"] > ends[rows[ENTRY] - 1])]
    rows = rows[rows["date"] < panel.dates()[-1]].astype({"site": str})[[*KEYS, "occupied"]]
    values = rows.assign(final=panel.at(rows)["occupied"]).pivot(index="site", columns="date").reindex(panel.sites)
    if values.empty:
        return None
    return learn_revisions(*(np.asarray(values[name]) for name in ("occupied", "final")))
