"""Operations along time (axis 1) that pass over gaps."""

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy import ndarray


def smooth(values: Float[ndarray, "site time *rest"], half_life: float) -> Float[ndarray, "site time *rest"]:
    """The exponentially weighted mean so far."""
    flat = pd.DataFrame(np.moveaxis(values, 1, 0).reshape(values.shape[1], -1))
    means = flat.ewm(halflife=half_life, ignore_na=True).mean().to_numpy()
    return np.moveaxis(means.reshape(values.shape[1], values.shape[0], *values.shape[2:]), 0, 1)


def carry(values: Float[ndarray, "site time"]) -> Float[ndarray, "site time"]:
    """Each gap filled with the last value before it."""
    return pd.DataFrame(values.T).ffill().to_numpy().T


def lagged(values: Float[ndarray, "site time"], lag: int, length: int | None = None) -> Float[ndarray, "site _"]:
    """values[:, t − lag] for t below `length`, and NaN where there is none."""
    length = length or values.shape[1]
    kept = values[:, : max(length - lag, 0)]
    before = min(lag, length)
    return np.pad(kept, ((0, 0), (before, length - before - kept.shape[1])), constant_values=np.nan)


def future(
    values: Float[ndarray, "site time"], sites: Int[ndarray, "..."], origins: Int[ndarray, "..."], horizon: int
) -> Float[ndarray, "... horizon"]:
    """The `horizon` values after each origin, NaN past the end."""
    times = origins[..., None] + np.arange(1, horizon + 1)
    inside = times < values.shape[1]
    return np.where(inside, values[sites[..., None], np.where(inside, times, 0)], np.nan)
