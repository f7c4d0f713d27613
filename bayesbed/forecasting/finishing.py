"""From the combiner's prediction to the forecast that is issued: holidays, doubt about the latest value, and beds."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import compress

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int
from numpy import ndarray

from bayesbed.bma.protocol import Prediction
from bayesbed.core.beds import Beds
from bayesbed.core.distribution import Distribution, Jump
from bayesbed.core.errors import InputError
from bayesbed.forecasting.beds.ahead import BedsAhead
from bayesbed.forecasting.forecaster import FIT, Forecaster
from bayesbed.forecasting.known_ahead import missed_effect
from bayesbed.forecasting.notes import (
    capacity_notices,
    closure_notices,
    group_notices,
    site_notices,
    succession_notices,
    untested_notices,
)
from bayesbed.past.schedule import scheduled
from bayesbed.results.forecast import Forecast, Sites
from bayesbed.results.outlook import Outlook, TurnedAway

_USUAL_STAY = 5  # days, unless a scenario knows the site's own


@dataclass(frozen=True, eq=False)
class Finishing:
    forecaster: Forecaster
    _beds_at: dict[int, tuple[Beds, TurnedAway]] = field(default_factory=dict, init=False, repr=False)

    def outlook(self, distribution: Distribution, origin: int) -> Outlook:
        """With the holidays and shut days put back, the chance that a doubted latest value is real, and the beds."""
        factor = self.forecaster.factor(np.array([origin]))[:, 0]
        if origin not in self._beds_at:
            self._beds_at[origin] = self._beds.at(origin)
        shut_days = self.forecaster.seen.shut_days
        shut = shut_days.ahead(origin, factor.shape[1]) if shut_days else None
        counted = replace(distribution, factor=factor, jumps=self._doubted_jumps(distribution, origin), shut=shut)
        if self.forecaster.spec.data.known:
            root = counted.transform
            expected = root.inverse(counted.location) + self._missed_effect(origin)
            counted = replace(counted, location=root.forward(expected))
        mean_stay = _USUAL_STAY / self.forecaster.panel.calendar.period_days
        beds, turned_away = self._beds_at[origin]
        expected = (factor * counted.transform.inverse(counted.location)).mean(1)
        return Outlook(counted, beds, turned_away.given(expected), mean_stay)

    def finished(self, distribution: Distribution, origin: int, held: bool = False) -> Distribution:
        """The occupancy of the outlook. With the beds `held` as they are, its quantiles take no simulation."""
        occupancy = self.outlook(distribution, origin).occupancy
        return replace(occupancy, beds=self._beds_at[origin][0].held()) if held else occupancy

    def forecast(self, origin: int, prediction: Prediction | None = None, complete: bool = False) -> Forecast:
        """Unless `complete`, it leaves out long-silent sites, and the periods in which a site never reports."""
        forecaster = self.forecaster
        panel, history, record = forecaster.panel, forecaster.context.history, forecaster.record
        horizon = forecaster.spec.steps_ahead
        prediction = prediction or forecaster.predict(origin)
        outlook = self.outlook(prediction.distribution, origin)

        begun = history.count[:, origin] > 0
        silent = begun & (origin - panel.last_report(origin) > panel.calendar.frequency.silent_after)
        left_out = silent & (not complete)
        if not (begun & ~left_out).any():
            raise InputError("Every site has long been silent, so there is nothing to forecast. Give newer data.")
        reports = scheduled(panel, origin, horizon) | complete
        known = self._sites(origin, np.flatnonzero(begun & ~left_out), reports)
        successors = forecaster.hierarchy.succeeded(known.past)
        former = frozenset([*successors, *compress(panel.sites, silent & ~left_out)])
        hierarchy = replace(forecaster.hierarchy, former=former)

        used = list(compress(record.names, prediction.weights))
        fitted_sites = forecaster.states[FIT].sites
        checked = np.isfinite(record.y) & (record.targets <= origin)
        tested = int(np.flatnonzero(checked.any((0, 1))).max(initial=-1)) + 1
        notices = (
            *site_notices(panel, record, origin, forecaster.spans.test, fitted_sites, used, left_out, reports),
            *capacity_notices(panel.sites, outlook.beds.start),
            *closure_notices(panel.sites, forecaster.seen.shut_days, origin),
            *group_notices(hierarchy, known.past),
            *succession_notices(successors),
            *untested_notices(tested, horizon, panel.calendar.period),
            *prediction.notices,
        )
        return Forecast(
            known=known,
            outlook=outlook,
            hierarchy=hierarchy.among(known.past.sites),
            coverages=forecaster.spec.intervals.bands,
            weights=pd.Series(prediction.weights, record.names, name="weight"),
            notices=notices,
            not_reporting=tuple(compress(panel.sites, left_out)),
            tested=tested,
        )

    @cached_property
    def _beds(self) -> BedsAhead:
        return BedsAhead(self.forecaster)

    @cached_property
    def _missed_effect(self) -> Callable[[int], ndarray]:
        return cache(partial(missed_effect, self.forecaster))

    def _doubted_jumps(self, distribution: Distribution, origin: int) -> tuple[Jump, ...]:
        """How far each doubted latest value lies from the last one believed, on the distribution's scale."""
        history = self.forecaster.context.history
        rooted = distribution.transform.forward
        size = np.nan_to_num(rooted(history.in_doubt(origin)) - rooted(history.last[:, origin]))
        return (Jump(size[:, None], history.chance_of_real(origin)),) if size.any() else ()

    def _sites(self, origin: int, rows: Int[ndarray, " site"], reports: Bool[ndarray, "_ horizon"]) -> Sites:
        panel = self.forecaster.panel
        past = replace(panel, extras={"capacity": panel.capacity(origin + 1)}).head(origin + 1)
        if len(rows) < len(past.sites):
            past = past.select([past.sites[row] for row in rows])
        latest = panel.last_report(origin)
        return Sites(past, rows, panel.values[rows, latest[rows]], reports[rows])
