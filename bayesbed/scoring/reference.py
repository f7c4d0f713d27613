"""The forecast that scores are relative to."""

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray


def last_value_quantiles(
    values: Float[ndarray, "site time"], horizon: int, levels: Float[ndarray, " level"]
) -> Float[ndarray, "site horizon level"]:
    """The forecast hubs' reference: the last value, spread by the symmetrised changes seen so far."""
    spread = np.zeros((len(values), horizon, len(levels)))
    for h in range(1, min(horizon + 1, values.shape[1])):
        sizes = np.sort(np.abs(values[:, h:] - values[:, :-h]), axis=1)  # NaN sorts last
        count = np.isfinite(sizes).sum(1, keepdims=True)
        rank = levels * np.maximum(2 * count - 1, 0)
        low, high = (_signed(sizes, count, end(rank).astype(int)) for end in (np.floor, np.ceil))
        spread[:, h - 1] = np.nan_to_num(low + (high - low) * (rank % 1))
    last = pd.DataFrame(values.T).ffill().to_numpy()[-1]
    return np.maximum(last[:, None, None] + spread, 0)


def _signed(sizes: ndarray, count: ndarray, rank: ndarray) -> ndarray:
    """The value at a rank among the sizes and their negatives."""
    negative = rank < count
    return np.take_along_axis(sizes, np.where(negative, count - 1 - rank, rank - count), 1) * np.where(negative, -1, 1)
