"""The beds after an origin, and the patients whom a full site has been turning away."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float
from numpy import ndarray

from bayesbed.bma.protocol import origin_seed
from bayesbed.core.beds import HABITS, Beds, Habits, Pressure
from bayesbed.core.panel import Panel
from bayesbed.core.turned_away import load_behind
from bayesbed.forecasting.beds.closed_form import fit_habits
from bayesbed.forecasting.beds.record import BedRecord
from bayesbed.forecasting.forecaster import MEMBER, Forecaster
from bayesbed.past.context import Context
from bayesbed.results.outlook import TurnedAway

_GUIDE = "pretrained"  # the member that forecasts the share of the beds in use; it needs no fit to a new series
_MOST_TRUST = 0.8  # in that forecast, at a site whose beds move in every period
_LEAST_TRUST = 0.05  # that is worth making it for


@dataclass(frozen=True, eq=False)
class BedsAhead:
    forecaster: Forecaster

    def record(self, origin: int) -> BedRecord:
        return BedRecord.of(self.forecaster.seen.when_open, self.forecaster.context.history, origin)

    def at(self, origin: int) -> tuple[Beds, TurnedAway]:
        forecaster = self.forecaster
        record = self.record(origin)
        habits = fit_habits(record)
        whole = (np.nan_to_num(self._capacity[:, : origin + 1]) % 1 == 0).all(1) & (forecaster.panel.unit == "beds")
        seed = origin_seed(forecaster.spec.seed + 1, forecaster.record, origin)
        beds = Beds(habits, record.start, self._stated(origin), whole, record.pace, seed)
        return replace(beds, pressure=self._pressure(record, habits, origin)), self._turned_away(record, habits)

    @cached_property
    def _capacity(self) -> Float[ndarray, "site time"]:
        return self.forecaster.panel.capacity(len(self.forecaster.panel) + self.forecaster.spec.steps_ahead)

    def _stated(self, origin: int) -> Float[ndarray, "site horizon"]:
        """Only a figure for a date after all the occupancy is a plan. It holds until another is given."""
        panel = self.forecaster.panel
        horizon = self.forecaster.spec.steps_ahead
        if origin < len(panel) - 1:
            return np.full((len(panel.sites), horizon), np.nan)
        given = np.isfinite(panel.extra("capacity", len(panel) + horizon)[:, len(panel) :])
        return np.where(given.cumsum(1) > 0, self._capacity[:, len(panel) :], np.nan)

    def _pressure(self, record: BedRecord, habits: Habits, origin: int) -> Pressure | None:
        """It is trusted as far as the beds move often, and not by a timetable."""
        member = self.forecaster.pool.members.get(_GUIDE)
        rate = (record.weight * record.moved).sum(1) / (record.weight.sum(1) + 1)
        trust = _MOST_TRUST * rate * (1 - habits.weights[:, HABITS.index("beds a cycle ago")])
        trust = np.where(np.isnan(record.start.doubted_beds), trust, 0)
        if member is None or trust.max() < _LEAST_TRUST:
            return None
        forecast = member.predict(self.forecaster.states[MEMBER + _GUIDE], self._shares, np.array([origin]))
        rooted = [forecast.location[:, 0] + side * forecast.scale[:, 0] for side in (-1, 0, 1)]
        return Pressure(self._shares.history.root.inverse(np.array(rooted)) / 100, trust)

    @cached_property
    def _shares(self) -> Context:
        panel = self.forecaster.seen.when_open
        beds = self._capacity[:, : len(panel)]
        percent = 100 * panel.values / np.where(beds > 0, beds, np.nan)
        return Context(Panel(panel.sites, panel.calendar, panel.start, percent, unit="percent"))

    def _turned_away(self, record: BedRecord, habits: Habits) -> TurnedAway:
        """As far as the site has a ceiling, and does not open beds when it is pressed."""
        # Beds that have only just opened hardly show in the counts, from which the members forecast.
        today = record.start.beds[:, -1]
        beds = np.fmin(today, record.start.usual_beds.round())
        refuses = habits.ceiling_chance * (1 - habits.move_chance[:, -1])
        asked = (refuses > 0) & (beds > record.free_lately) & (self.forecaster.panel.unit == "beds")
        count = beds - record.free_lately
        patients = np.zeros(len(beds))
        patients[asked] = refuses[asked] * (load_behind(count[asked], beds[asked]) - count[asked])
        return TurnedAway(patients, beds, refuses, count, today - beds)
