"""The Box-Cox family, which holds every transform of occupancy that bayesbed uses."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Real
from numpy import ndarray


@dataclass(frozen=True)
class Power:
    """z = ((y + shift)^power − 1) / power, and log(y + shift) at power 0.

    Power 1 is the identity and power ½ the square root, each up to a change of origin and unit.
    """

    power: float
    shift: float = 0.0

    def forward(self, y: Real[ndarray, "*value"]) -> Real[ndarray, "*value"]:
        """Transform occupancy. Except under the identity, negative forecasts count as zero."""
        if self.power == 1:
            return y + self.shift - 1
        shifted = np.maximum(y, 0) + self.shift
        return np.log(shifted) if self.power == 0 else (shifted**self.power - 1) / self.power

    def inverse(self, z: Real[ndarray, "*value"]) -> Real[ndarray, "*value"]:
        """Back to occupancy, which is never negative."""
        if self.power == 0:
            return np.maximum(np.exp(z) - self.shift, 0)
        return np.maximum(np.maximum(self.power * z + 1, 0) ** (1 / self.power) - self.shift, 0)

    def slope(self, y: Real[ndarray, "*value"]) -> Real[ndarray, "*value"]:
        """dz/dy."""
        return np.maximum(np.maximum(y, 0) + self.shift, 1e-9) ** (self.power - 1)


IDENTITY = Power(1, 1)
