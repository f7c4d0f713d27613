"""The units that a model's outputs are in."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.core.transforms import Power
from bayesbed.past.history import History


class Frame(NamedTuple):
    """Occupancy = transform⁻¹(anchor + unit · output)."""

    transform: Power
    anchor: Float[ndarray, "..."]
    unit: Float[ndarray, "..."]

    def scaled(self, occupancy: Float[ndarray, "..."]) -> Float[ndarray, "..."]:
        return (self.transform.forward(occupancy) - self.anchor) / self.unit

    def transformed(self, output: Float[ndarray, "..."]) -> Float[ndarray, "..."]:
        return self.anchor + self.unit * output

    def occupancy(self, output: Float[ndarray, "..."]) -> Float[ndarray, "..."]:
        return self.transform.inverse(self.transformed(output))


def anchored_frame(history: History, sites: Int[ndarray, "..."], origins: Int[ndarray, "..."], horizon: int) -> Frame:
    """Distances from the last value on the root scale, in units of a random walk's spread.

    `sites` and `origins` are broadcast together, and the horizon is a further axis.
    """
    unit = history.scale[sites, origins][..., None] * np.sqrt(np.arange(1, horizon + 1))
    return Frame(history.root, history.anchor[sites, origins][..., None], unit)
