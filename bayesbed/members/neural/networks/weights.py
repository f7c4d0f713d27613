"""A network's parameters as one vector, and their starting values.

The optimiser then takes a few kernels, where it would take a few for each parameter. Starting values are drawn by
NumPy, so they cost no compilation and are the same on every device.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import jax
import numpy as np
from flax.traverse_util import flatten_dict
from jaxtyping import Float
from numpy import ndarray

from bayesbed.members.neural.networks.network import Network
from bayesbed.members.neural.windows.cut import Inputs


@dataclass(frozen=True, eq=False)
class WeightLayout:
    """Where each named parameter lies in the vector."""

    network: Network
    shapes: dict[str, tuple[int, ...]]

    @classmethod
    def of(cls, network: Network, inputs: Inputs) -> Self:
        declared = jax.eval_shape(lambda windows: network.init(jax.random.key(0), windows, 0, 0.0), inputs)
        return cls(
            network, {name: parameter.shape for name, parameter in flatten_dict(declared["params"], sep=".").items()}
        )

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes.values()))

    def named(self, vector: Float[Any, " weight"]) -> dict[str, Any]:
        ends = np.cumsum([math.prod(shape) for shape in self.shapes.values()])
        split = jax.numpy.split if isinstance(vector, jax.Array) else np.split
        parts = split(vector, ends[:-1].tolist())
        return {name: part.reshape(shape) for (name, shape), part in zip(self.shapes.items(), parts, strict=True)}

    def initial(self, rng: np.random.Generator) -> Float[ndarray, " weight"]:
        """Glorot's uniform matrices and zero biases. A smooth head starts at zero, and a forget gate mostly open."""
        vector = np.zeros(self.size, np.float32)
        for name, values in self.named(vector).items():
            if name.endswith("bias_0") and self.network.kind.endswith("lstm"):
                values[..., : self.network.units] = 1
            elif "bias" not in name and not (self.network.smooth_head and name in ("head.kernel", "ahead")):
                limit = math.sqrt(6 / sum(values.shape[-2:]))
                values[:] = rng.uniform(-limit, limit, values.shape)
        return vector


def shrunk(weights: dict[str, ndarray], factor: float) -> dict[str, ndarray]:
    """Weights whose outputs are `factor` times as large. The outputs are linear in those of the head."""
    head = ("head.kernel", "head.bias", "ahead")
    return {name: values * factor if name in head else values for name, values in weights.items()}
