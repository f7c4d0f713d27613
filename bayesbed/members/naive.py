"""Forecasts that repeat the past."""

from dataclasses import dataclass

import numpy as np

from bayesbed.features.history import carry


@dataclass(frozen=True)
class LastValue:
    name: str = "last-value"

    def fit(self, y: np.ndarray, season: int) -> np.ndarray:
        return np.zeros(0)

    def predict(self, parameters: np.ndarray, y: np.ndarray, origins: np.ndarray, horizon: int) -> np.ndarray:
        return carry(y[None])[0, origins, None].repeat(horizon, axis=1)


@dataclass(frozen=True)
class SeasonalLastValue:
    """The latest value from the same point of the cycle."""

    name: str = "seasonal-last-value"

    def fit(self, y: np.ndarray, season: int) -> np.ndarray:
        return np.array([season])

    def predict(self, parameters: np.ndarray, y: np.ndarray, origins: np.ndarray, horizon: int) -> np.ndarray:
        season = int(parameters[0])
        then = origins[:, None] + np.arange(horizon) % season + 1 - season
        return carry(y[None])[0, np.where(then >= 0, then, origins[:, None])]


def last_value_quantiles(values: np.ndarray, horizon: int, levels: np.ndarray) -> np.ndarray:
    """The forecast hubs' reference: the last value, spread by the symmetrised changes seen so far.

    From (site, time) up to the origin, to (site, horizon, level).
    """
    spread = np.zeros((len(values), horizon, len(levels)))
    for h in range(1, min(horizon + 1, values.shape[1])):
        change = values[:, h:] - values[:, :-h]
        ordered = np.sort(np.concatenate([change, -change], axis=1), axis=1)  # NaN sorts last
        rank = levels * np.maximum(np.isfinite(ordered).sum(1, keepdims=True) - 1, 0)
        low, high = (np.take_along_axis(ordered, end(rank).astype(int), 1) for end in (np.floor, np.ceil))
        spread[:, h - 1] = np.nan_to_num(low + (high - low) * (rank % 1))
    return np.maximum(carry(values)[:, -1, None, None] + spread, 0)
