"""A planner's further questions of a forecast: what if, and a window of dates."""

from typing import Any

import pandas as pd

from bayesbed.core.errors import InputError
from bayesbed.core.options import option
from bayesbed.core.request import Request, Several
from bayesbed.past.history import History
from bayesbed.planning.scenario import with_scenario
from bayesbed.reading.cells import dates
from bayesbed.results.forecast import Forecast

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


class Questions(Request):
    """None of them changes a run. docs/planning.md explains each."""

    scenario: Several[str] = ()
    mean_stay: float | None = None
    window: str | tuple[Any, Any] | None = None

    def answered(self, forecast: Forecast, history: History) -> Forecast:
        if self.scenario:
            forecast = with_scenario(forecast, history, self.scenario, self.mean_stay)
        elif self.mean_stay is not None:
            example = option("scenario", "admissions=+10%")
            raise InputError(f"{option('mean_stay')} serves a scenario. Add one, such as {example}.")
        return forecast.between(*_ends(self.window, forecast.dates[0])) if self.window else forecast


def _ends(window: str | tuple[Any, Any], begins: pd.Timestamp) -> tuple[pd.Timestamp, pd.Timestamp]:
    """Two dates, or two months: the first such stretch that has not ended when the forecast begins."""
    ends = [str(end).strip() for end in (window.split("..") if isinstance(window, str) else window)]
    if len(ends) != 2:
        raise InputError(
            f"{option('window', window)} needs two ends. Write it like dec..feb or 2025-12-20..2026-01-05."
        )
    if not all(end.isalpha() and end[:3].lower() in _MONTHS for end in ends):
        return dates.option(ends[0], option("window")), dates.last_moment(ends[1], option("window"))
    first, last = (_MONTHS.index(end[:3].lower()) + 1 for end in ends)
    closing = begins.to_period("M") + (last - begins.month) % len(_MONTHS)
    return (closing - (last - first) % len(_MONTHS)).start_time, closing.end_time
