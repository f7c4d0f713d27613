"""A forecast as it is issued: with its alerts, and with how the run's earlier forecasts have fared."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import pandas as pd

from bayesbed.core.notices import Notice
from bayesbed.planning.explanation import explanation
from bayesbed.planning.plan import Costs, Plan, plan_for
from bayesbed.results.forecast import Forecast
from bayesbed.results.risk import THRESHOLDS
from bayesbed.runs.run import Run
from bayesbed.runs.since_last import since_last
from bayesbed.runs.track_record import TrackRecord, track_record


@dataclass(frozen=True, eq=False)
class Issue:
    """What `bayesbed.issue` returns."""

    run: Run
    forecast: Forecast
    thresholds: tuple[float, ...] = THRESHOLDS
    alerts: list[str] = field(default_factory=list)
    stale: bool = False  # a report is overdue
    selected: frozenset[str] | None = None  # the only sites and groups that may be shown
    repeated: frozenset[str] = frozenset()  # the alerts that the run raised last time too
    brought_news: bool = False  # the data that came with it reaches a later date than the run's did

    @property
    def new_alerts(self) -> list[str]:
        """The alerts that the run did not raise the last time that it was asked for the same."""
        return [site for site in self.alerts if site not in self.repeated]

    costs: Costs = field(default_factory=Costs)

    @cached_property
    def explanation(self) -> pd.DataFrame:
        """A table of site, date, part and value: the way from today's count to each median."""
        return explanation(self.forecast, self.run.forecaster)

    @cached_property
    def changes(self) -> pd.DataFrame:
        """A table of site, figure, part and value: the way from the last forecast's figures to this one's."""
        return since_last(self.run, self.forecast)

    @cached_property
    def plan(self) -> Plan | None:
        """The beds to open, if costs were given. Beside several scenarios, it is for the forecast itself."""
        if not self.costs.given():
            return None
        return (
            plan_for(self.forecast, self.costs) if len(self.forecast.scenarios) < 2 else Plan(self.forecast, self.costs)
        )

    @property
    def notices(self) -> tuple[Notice, ...]:
        return self.forecast.notices

    @property
    def track_record(self) -> pd.DataFrame:
        """The scores of the forecasts whose truth has arrived, by site, origin and horizon."""
        return self._whole_record.scores

    @property
    def stated_chances(self) -> pd.DataFrame:
        """The stated chances whose horizon has passed, beside what happened, by site, origin and event."""
        return self._whole_record.chances

    def only(self, sites: frozenset[str]) -> Self:
        """For some of the sites. It says nothing about the others."""
        forecast = self.forecast.only(sites)
        alerts = [site for site in self.alerts if site in forecast.sites]
        return replace(self, forecast=forecast, alerts=alerts, selected=sites.union(forecast.sites))

    def record(self, latest: int | None = None) -> TrackRecord:
        """Of so many of the latest forecasts, or of all."""
        record = track_record(self.run.ledger, self.run.hierarchy, latest)
        return record if self.selected is None else record.only(self.selected)

    @cached_property
    def _whole_record(self) -> TrackRecord:
        return self.record()
