"""What the seasons and the shared movement have in common."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from numpy import ndarray

from bayesbed.past.gaps import smooth

_LEAST_VARIANCE = 1e-5  # of a log: no site counts as steadier than a third of a percent


class Effect(NamedTuple):
    """The log of a factor: at each past period as it was known then, and ahead as it is known at each origin."""

    past: Float[ndarray, "site time"]
    future: Float[ndarray, "site origin horizon"]


def precision(
    values: Float[ndarray, "site time"], usable: Bool[ndarray, "site time"], half_life: float
) -> Float[ndarray, "site time"]:
    """One over the recent mean square, so that calm sites and times count for more. Zero where there is no value.

    A value is part of its own mean square, which bounds the pull of an outlier.
    """
    mean_square = smooth(values**2, half_life)
    return np.where(usable & np.isfinite(values), 1 / (mean_square + _LEAST_VARIANCE), 0)
