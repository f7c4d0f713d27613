"""The Diebold-Mariano test of equal accuracy, with R's sign: a negative statistic favours the first forecast."""

from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float
from numpy import ndarray
from scipy.special import stdtr


class Test(NamedTuple):
    """`horizon` is the one used: 1 where the variance at the asked horizon was not positive."""

    statistic: float
    p_value: float
    horizon: int


def diebold_mariano(
    difference: Float[ndarray, " time"],
    horizon: int = 1,
    variance: Literal["acf", "bartlett"] = "acf",
    alternative: Literal["two.sided", "less", "greater"] = "two.sided",
) -> Test:
    """Test a series of loss differences, with the correction of Harvey, Leybourne and Newbold (1997).

    Differences that never vary, or fewer of them than the horizon needs, give NaN.
    """
    n = len(difference)
    if n <= max(horizon, 1):
        return Test(np.nan, np.nan, horizon)
    centred = difference - difference.mean()
    lags = np.arange(horizon)
    autocovariance = np.array([centred[lag:] @ centred[: n - lag] for lag in lags]) / n
    weight = np.where(lags > 0, 2, 1) * (1 - lags / horizon if variance == "bartlett" else 1)
    spread = weight @ autocovariance / n
    if spread <= 0:
        return diebold_mariano(difference, 1, variance, alternative) if horizon > 1 else Test(np.nan, np.nan, 1)
    correction = (n + 1 - 2 * horizon + horizon * (horizon - 1) / n) / n
    statistic = difference.mean() * np.sqrt(correction / spread)
    tails = {"two.sided": (2, -abs(statistic)), "less": (1, statistic), "greater": (1, -statistic)}
    count, below = tails[alternative]
    return Test(float(statistic), float(count * stdtr(n - 1, below)), horizon)
