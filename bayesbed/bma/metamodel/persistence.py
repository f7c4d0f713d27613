"""How an error carries over from one horizon to the next, as read from the growth of the forecast's width.

A forecast's errors are a moving average of the shocks that come after its origin (Wold's decomposition):

    error[h] = Σⱼ ψ[h − j] · shock[j],        so        width[h]² = ψ[0]² + … + ψ[h − 1]²

A width that stops growing thus means shocks that fade, and one that grows like √h means shocks that stay. Each period
brings a new shock of the size of the first, so a path is as rough at its far end as the site is from day to day.
"""

import numpy as np
from jaxtyping import Float
from numpy import ndarray

_DEGREE = 3  # of the polynomial in log horizon that smooths a log width, whose wiggles would pass for echoes


def moving_average(width: Float[ndarray, "*window horizon"]) -> Float[ndarray, "*window horizon shock"]:
    """The lower triangular matrix from shocks to errors, with rows of length one. `width` is on the root scale."""
    steps = np.arange(1, width.shape[-1] + 1)
    powers = np.vander(np.log(steps), min(_DEGREE + 1, len(steps)))
    say = steps**-0.5  # each doubling of the horizon counts alike
    smooth = np.exp(np.log(width) @ (powers @ np.linalg.pinv(powers * say[:, None]) * say).T)
    variance = np.maximum.accumulate(smooth**2, axis=-1)
    response = np.sqrt(np.diff(variance, axis=-1, prepend=0))
    lag = steps[:, None] - steps
    return np.where(lag >= 0, response[..., lag.clip(0)], 0) / np.sqrt(variance)[..., None]
