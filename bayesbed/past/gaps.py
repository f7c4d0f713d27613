"""Operations along time (axis 1) that pass over gaps."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from numpy import ndarray
from numpy.typing import DTypeLike

type BySite = Float[ndarray, "site time"]


def smooth(values: Float[ndarray, "site time *rest"], half_life: float) -> Float[ndarray, "site time *rest"]:
    """The exponentially weighted mean so far."""
    flat = pd.DataFrame(np.moveaxis(values, 1, 0).reshape(values.shape[1], -1))
    means = flat.ewm(halflife=half_life, ignore_na=True).mean().to_numpy()
    return np.moveaxis(means.reshape(values.shape[1], values.shape[0], *values.shape[2:]), 0, 1)


def carry(values: Float[ndarray, "site time"]) -> Float[ndarray, "site time"]:
    """Each gap filled with the last value before it."""
    return pd.DataFrame(values.T).ffill().to_numpy().T


def lagged(
    values: Float[ndarray, "*series time"], lag: int, length: int | None = None, fill: float = np.nan
) -> Float[ndarray, "*series _"]:
    """values[..., t − lag] for t below `length`, and `fill` where there is none."""
    length = length or values.shape[-1]
    kept = values[..., : max(length - lag, 0)]
    earlier = np.full((*values.shape[:-1], length), fill, np.result_type(values, np.nan))
    earlier[..., lag : lag + kept.shape[-1]] = kept
    return earlier


def ratio(top: ndarray, bottom: ndarray, otherwise: float = np.nan) -> ndarray:
    """top / bottom where the bottom is positive."""
    positive = bottom > 0
    return np.where(positive, top / np.where(positive, bottom, 1), otherwise)


def future(
    values: Float[ndarray, "site time"], sites: Int[ndarray, "..."], origins: Int[ndarray, "..."], horizon: int
) -> Float[ndarray, "... horizon"]:
    """The `horizon` values after each origin, NaN past the end."""
    times = origins[..., None] + np.arange(1, horizon + 1)
    inside = times < values.shape[1]
    return np.where(inside, values[sites[..., None], np.where(inside, times, 0)], np.nan)


@dataclass(frozen=True, eq=False)
class Running:
    """Sums over any span of time, given in the precision of `dtype`."""

    sums: Float[ndarray, "site edge"]
    counts: Float[ndarray, "site edge"]
    dtype: DTypeLike

    @classmethod
    def of(cls, values: Float[ndarray, "site time"], dtype: DTypeLike = np.float32) -> Self:
        seen = ~np.isnan(values)
        sums = np.zeros((len(values), values.shape[1] + 1))
        counts = np.zeros(sums.shape, np.float32)
        np.cumsum(np.where(seen, values, 0), axis=1, dtype=float, out=sums[:, 1:])
        np.cumsum(seen, axis=1, dtype=np.float32, out=counts[:, 1:])
        return cls(sums, counts, dtype)

    def total(self, first: ndarray, last: ndarray) -> tuple[ndarray, ndarray]:
        """The sum and the number of values from `first` to `last`, both included."""
        first, last = np.broadcast_arrays(first, last)
        end = (last + 1).clip(0, self.sums.shape[1] - 1)
        begin = first.clip(0, end)
        sums = self.sums.take(end, 1) - self.sums.take(begin, 1)
        return sums.astype(self.dtype), self.counts.take(end, 1) - self.counts.take(begin, 1)

    def mean(self, first: ndarray, last: ndarray) -> ndarray:
        return ratio(*self.total(first, last))

    def recent(
        self, origins: Int[ndarray, " origin"], spans: tuple[int, ...], prior: float = 0
    ) -> Float[ndarray, "site origin span"]:
        """The mean over each span up to the origin, as if it held `prior` more values that were zero."""
        sums, counts = self.total(origins[:, None] + 1 - np.array(spans), origins[:, None])
        return ratio(sums, counts + prior)
