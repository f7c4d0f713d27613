"""A run's later origins, which neither its members nor its combiner had seen."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from numpy import ndarray

from bayesbed.bma.protocol import Prediction
from bayesbed.core.distribution import Distribution
from bayesbed.core.errors import InputError
from bayesbed.forecasting.finishing import Finishing
from bayesbed.forecasting.forecaster import Forecaster
from bayesbed.past.gaps import future

DRAWS = 1000
_MOST_VALUES = 6000  # the latest ones
_MOST_SITES = 100  # of a larger panel, evenly spread


@dataclass(frozen=True, eq=False)
class Holdout:
    """The origins lie a horizon apart, so each outcome counts once. A row is one origin, site and horizon."""

    forecaster: Forecaster
    origins: Int[ndarray, " origin"]
    cells: Bool[ndarray, "origin site horizon"]

    @classmethod
    def of(cls, forecaster: Forecaster, end: int) -> Self:
        """From the start of the test span, with the outcomes before position `end`."""
        forecaster = forecaster.before_test_span()
        record = forecaster.record
        origins = np.arange(forecaster.spans.validation - 1, end - 1, record.horizon)
        cells = np.isfinite(record.known_by(end)[:, origins - record.first]).swapaxes(0, 1)
        sites = np.arange(cells.shape[1])
        cells[:, sites % -(-len(sites) // _MOST_SITES) > 0] = False
        values = cells.sum((1, 2))
        kept = (values > 0) & (np.cumsum(values[::-1])[::-1] - values < _MOST_VALUES)
        if not kept.any():
            raise InputError("The run's test span has no values that the members forecast. Raise split.test and refit.")
        return cls(forecaster, origins[kept], cells[kept])

    @cached_property
    def observed(self) -> Float[ndarray, " row"]:
        values = self.forecaster.panel.values
        sites = np.arange(len(values))
        return future(values, sites, self.origins[:, None], self.cells.shape[2])[self.cells]

    @cached_property
    def keys(self) -> pd.DataFrame:
        """Each row's site, origin, date and horizon."""
        panel = self.forecaster.panel
        place, site, step = np.nonzero(self.cells)
        origin = self.origins[place]
        dates = {"origin": panel.dates(origin), "date": panel.dates(origin + step + 1)}
        return pd.DataFrame({"site": np.array(panel.sites, object)[site], **dates, "horizon": step + 1})

    @cached_property
    def issued(self) -> dict[int, Prediction]:
        """What the run would have said at each origin."""
        return {origin: self.forecaster.predict(origin) for origin in self.origins.tolist()}

    def draws(self, distribution: Callable[[int], Distribution]) -> Float[ndarray, "row draw"]:
        """Joint draws of occupancy, from a distribution for each origin."""
        pairs = zip(self.origins.tolist(), self.cells, strict=True)
        return np.concatenate(
            [Finishing(self.forecaster).finished(distribution(at), at).paths(DRAWS)[cells] for at, cells in pairs]
        )
