"""Forecasts that repeat the past."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.past.gaps import carry


@dataclass(frozen=True)
class LastValue:
    name: str = "last-value"

    def fit(self, y: Float[ndarray, " time"], season: int) -> Float[ndarray, " parameter"]:
        return np.zeros(0)

    def predict(
        self,
        parameters: Float[ndarray, " parameter"],
        y: Float[ndarray, " time"],
        origins: Int[ndarray, " origin"],
        horizon: int,
    ) -> Float[ndarray, "origin horizon"]:
        return carry(y[None])[0, origins, None].repeat(horizon, axis=1)


@dataclass(frozen=True)
class SeasonalLastValue:
    """The latest value from the same point of the cycle."""

    name: str = "seasonal-last-value"

    def fit(self, y: Float[ndarray, " time"], season: int) -> Float[ndarray, " parameter"]:
        return np.array([season], float)

    def predict(
        self,
        parameters: Float[ndarray, " parameter"],
        y: Float[ndarray, " time"],
        origins: Int[ndarray, " origin"],
        horizon: int,
    ) -> Float[ndarray, "origin horizon"]:
        season = int(parameters[0])
        then = origins[:, None] + np.arange(horizon) % season + 1 - season
        return carry(y[None])[0, np.where(then >= 0, then, origins[:, None])]
