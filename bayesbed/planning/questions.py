"""A planner's further questions of a forecast: what is booked, what if, and a window of dates."""

from typing import Annotated, Any

import pandas as pd
from pydantic import Field

from bayesbed.core.errors import InputError
from bayesbed.core.options import option
from bayesbed.core.request import Request, Several
from bayesbed.past.history import History
from bayesbed.planning.bookings import CANCELLED, with_bookings
from bayesbed.planning.periods import stretch
from bayesbed.planning.scenario import with_scenarios
from bayesbed.reading.description import Description
from bayesbed.reading.stays.extract import count_lag
from bayesbed.results.forecast import Forecast


class Questions(Request):
    """None of them changes a run. docs/planning.md explains each."""

    scenario: Several[str] = ()
    mean_stay: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    cancelled: Annotated[float, Field(ge=0, lt=1)] = CANCELLED
    window: str | tuple[Any, Any] | None = None

    def booked(
        self, forecast: Forecast, history: History, reading: Description, bookings: pd.DataFrame | None
    ) -> Forecast:
        """With the bookings. This is the forecast that a run keeps."""
        if bookings is not None:
            kept = bookings[["mean_stay", "cancelled"]].iloc[0].dropna().to_dict()
            terms = Questions.of(kept | self.model_dump(exclude_unset=True))
            return with_bookings(forecast, history, bookings, terms.mean_stay, terms.cancelled, count_lag(reading))
        if self.given("cancelled"):
            raise InputError(f"{option('cancelled')} is about bookings. Give them with {option('bookings')}.")
        if self.mean_stay and not self.scenario:
            example = option("scenario", "admissions=+10%")
            raise InputError(f"{option('mean_stay')} serves bookings or a scenario. Add one, such as {example}.")
        return forecast

    def answered(self, forecast: Forecast, history: History, reading: Description) -> Forecast:
        if self.scenario:
            forecast = with_scenarios(forecast, history, self.scenario, self.mean_stay, count_lag(reading))
        if not self.window:
            return forecast
        ends = [str(end).strip() for end in (self.window.split("..") if isinstance(self.window, str) else self.window)]
        if len(ends) != 2:
            raise InputError(
                f"{option('window', self.window)} needs two ends. Write it like dec..feb or 2025-12-20..2026-01-05."
            )
        return forecast.between(*stretch(ends[0], ends[1], forecast.dates[0], option("window")))
