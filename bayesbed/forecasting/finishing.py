"""From the combiner's prediction to the forecast that is issued: holidays, beds, and doubt about the latest value."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from numpy import ndarray

from bayesbed.bma.protocol import Prediction
from bayesbed.core.distribution import Distribution
from bayesbed.core.errors import InputError
from bayesbed.forecasting.beds.ceiling import binds
from bayesbed.forecasting.forecaster import FIT, Forecaster
from bayesbed.forecasting.notes import group_notices, site_notices, succession_notices, untested_notices
from bayesbed.past.doubt import chance_of_real
from bayesbed.past.schedule import scheduled
from bayesbed.reading.succession import succeeded
from bayesbed.results.forecast import Forecast, Sites


@dataclass(frozen=True, eq=False)
class Finishing:
    forecaster: Forecaster

    def finished(self, distribution: Distribution, origin: int) -> Distribution:
        """With the holidays put back, any ceiling, and the chance that a doubted latest value is real.

        A ward without beds stays empty if it is. Otherwise its patients show, as they will need beds elsewhere.
        """
        history = self.forecaster.context.history
        factor = self.forecaster.holiday_factor[:, origin + 1 : origin + 1 + self.forecaster.spec.steps_ahead]
        capacity = self._capacity_after(origin)
        capped = np.where(capacity == 0, history.last[:, origin, None] == 0, self._binds[:, origin, None])
        distribution = replace(distribution, factor=factor, ceiling=np.where(capped, capacity, np.inf))
        jumps = self._jumps(distribution, origin)
        if not jumps.any():
            return distribution
        past = slice(origin + 1)
        rooted = history.root.forward(history.panel.values[:, past])
        real = chance_of_real(rooted, history.anchor[:, past], history.doubted[:, past])
        return distribution.with_jumps(jumps, real[(jumps > 0).astype(int)])

    def _jumps(self, distribution: Distribution, origin: int) -> Float[ndarray, " site"]:
        """How far each doubted latest value lies from the last one believed, on the distribution's scale."""
        history = self.forecaster.context.history
        rooted = distribution.transform.forward
        return np.nan_to_num(rooted(history.in_doubt(origin)) - rooted(history.last[:, origin]))

    def forecast(self, origin: int, prediction: Prediction | None = None, complete: bool = False) -> Forecast:
        """Unless `complete`, it leaves out long-silent sites, and the periods in which a site never reports."""
        panel = self.forecaster.panel
        history = self.forecaster.context.history
        prediction = prediction or self.forecaster.predict(origin)
        distribution = self.finished(prediction.distribution, origin)
        jumps = self._jumps(distribution, origin)
        unmixed = replace(distribution, errors=prediction.distribution.errors)

        begun = history.count[:, origin] > 0
        silent = begun & (origin - history.last_report(origin) > panel.calendar.frequency.silent_after)
        left_out = silent & (not complete)
        if not (begun & ~left_out).any():
            raise InputError(
                "Every site has long been silent, so there is nothing to forecast. Give the run newer data."
            )
        reports = scheduled(panel, origin, self.forecaster.spec.steps_ahead) | complete
        known = self._sites(origin, np.flatnonzero(begun & ~left_out), reports)
        successors = succeeded(known.past)
        former = frozenset([*successors, *compress(panel.sites, silent & ~left_out)])
        hierarchy = replace(self.forecaster.hierarchy, former=former)

        used = list(compress(self.forecaster.record.names, prediction.weights))
        notices = site_notices(
            panel,
            self.forecaster.record,
            origin,
            self.forecaster.spans.test,
            self.forecaster.states[FIT].sites,
            used,
            left_out,
            reports,
        )
        checked = np.isfinite(self.forecaster.record.y) & (self.forecaster.record.targets <= origin)
        tested = int(np.flatnonzero(checked.any((0, 1))).max(initial=-1)) + 1
        notices += group_notices(hierarchy, known.past) + succession_notices(successors)
        notices += untested_notices(tested, self.forecaster.spec.steps_ahead, panel.calendar.period)
        return Forecast(
            known=known,
            distribution=distribution,
            as_reported=unmixed.with_jumps(jumps, np.ones(len(jumps))) if jumps.any() else None,
            hierarchy=hierarchy.among(known.past.sites),
            coverages=self.forecaster.spec.intervals.bands,
            weights=pd.Series(prediction.weights, self.forecaster.record.names, name="weight"),
            notices=(*notices, *prediction.notices),
            not_reporting=tuple(compress(panel.sites, left_out)),
            tested=tested,
        )

    def _sites(self, origin: int, rows: Int[ndarray, " site"], reports: Bool[ndarray, "_ horizon"]) -> Sites:
        history = self.forecaster.context.history
        past = replace(self.forecaster.panel, extras={"capacity": self._capacity[:, : origin + 1]}).head(origin + 1)
        if len(rows) < len(past.sites):
            past = past.select([past.sites[row] for row in rows])
        latest = history.last_report(origin)
        return Sites(
            past,
            rows,
            self.forecaster.panel.values[rows, latest[rows]],
            self._capacity_after(origin)[rows],
            reports[rows],
        )

    def _capacity_after(self, origin: int) -> Float[ndarray, "site horizon"]:
        """As it was known at the origin. Only a figure for a date after all the occupancy is a plan."""
        if origin == len(self.forecaster.panel) - 1:
            return self._capacity[:, origin + 1 :]
        return self._capacity[:, [origin] * self.forecaster.spec.steps_ahead]

    @cached_property
    def _capacity(self) -> Float[ndarray, "site time"]:
        return self.forecaster.panel.capacity(len(self.forecaster.panel) + self.forecaster.spec.steps_ahead)

    @cached_property
    def _binds(self) -> Bool[ndarray, "site time"]:
        return binds(self.forecaster.panel)
