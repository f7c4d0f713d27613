"""Whether the data is up to date. A feed that has stopped must not read as an all-clear."""

import numpy as np
import pandas as pd

from bayesbed.core.notices import Notice
from bayesbed.results.forecast import Forecast


def overdue_notices(forecast: Forecast, brought_news: bool) -> list[Notice]:
    """A report is overdue some periods after the next one in which any site usually reports."""
    past = forecast.known.past
    due = len(past) + int(forecast.scheduled.any(0).argmax())
    expected, deadline = past.dates(np.array([due, due + past.calendar.frequency.report_within]))
    if pd.Timestamp.now() < deadline:
        return []
    label = past.calendar.label
    passed = "all" if forecast.dates[-1] < pd.Timestamp.today().normalize() else "some"
    text = f"The data is stale: it ends on {label(forecast.origin)}, so {passed} of the forecast's dates have passed."
    severity = "info" if forecast.simulated else "warning"
    if brought_news:
        return [Notice("old data", text, severity)]  # type: ignore[arg-type]
    return [Notice("overdue", f"{text} The report for {label(expected)} is overdue.", severity)]  # type: ignore[arg-type]
