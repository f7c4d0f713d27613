"""Forecasts from trained weights: one pass without dropout, or many with it (MC dropout)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import unflatten_dict
from jax import Array

from bayesbed.features.windows import Inputs
from bayesbed.networks.cells import ACTIVATIONS
from bayesbed.networks.device import single_precision
from bayesbed.networks.network import Network

# Windows go through in blocks of one size, so a window's forecast does not depend on its company
# and one compiled program serves every call.
_BLOCK = 128
_DROPOUT_BLOCK = 2


@dataclass(frozen=True, eq=False)
class Trained:
    """A network with its chosen settings and one or more sets of weights, whose forecasts are averaged."""

    kind: str
    units: int
    depth: int
    activation: str
    dropout: float
    smooth_head: bool
    dropout_on: tuple[str, ...]
    weights: tuple[dict[str, np.ndarray], ...]
    refits: tuple[dict[str, np.ndarray], ...] = ()  # more weights, learnt from the whole history

    def first_fit(self) -> "Trained":
        return replace(self, refits=())

    def predict(self, inputs: Inputs, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        """Location and log width, each (window, horizon)."""
        network, settings = self._program()

        def run(block: Inputs, start: int) -> np.ndarray:
            outputs = [_deterministic(network, horizon, p, block, *settings) for p in self._params()]
            return np.mean(outputs, axis=0, dtype=np.float64).swapaxes(0, 1)

        both = _in_blocks(run, inputs, _BLOCK)
        return both[:, 0], both[:, 1]

    def sample(self, inputs: Inputs, horizon: int, passes: int, seeds: np.ndarray) -> np.ndarray:
        """MC dropout: (window, pass, horizon), each window drawn from its own seed."""
        network, settings = self._program()
        share, seeds = (
            -(-passes // len(self.weights + self.refits)),
            np.pad(seeds, (0, _DROPOUT_BLOCK)).astype(np.uint32),
        )

        def run(block: Inputs, start: int) -> np.ndarray:
            own = seeds[start : start + _DROPOUT_BLOCK]
            draws = [
                _stochastic(network, horizon, share, params, block, *settings, own + np.uint32(i))
                for i, params in enumerate(self._params())
            ]
            return np.concatenate(draws, axis=1)[:, :passes]

        return _in_blocks(run, inputs, _DROPOUT_BLOCK)

    def _program(self) -> tuple[Network, tuple[np.int32, np.float32]]:
        network = Network(self.kind, self.units, self.depth, self.smooth_head, self.dropout_on)
        return network, (np.int32(ACTIVATIONS.index(self.activation)), np.float32(self.dropout))

    def _params(self) -> list[Any]:
        return [{"params": unflatten_dict(flat, sep=".")} for flat in self.weights + self.refits]


def _in_blocks(run: Callable[[Inputs, int], np.ndarray], inputs: Inputs, size: int) -> np.ndarray:
    count = len(inputs.sequence)
    with single_precision(), jax.default_matmul_precision("highest"):
        blocks = [
            run(Inputs(*(part.take(range(i, i + size), axis=0, mode="clip") for part in inputs)), i)
            for i in range(0, count, size)
        ]
    return np.concatenate(blocks)[:count]


def _roll_out(apply: Callable[[Inputs], tuple[Array, Array]], inputs: Inputs, horizon: int) -> Array:
    """(2, window, horizon). A one-step network gets there by taking its own forecast as the next value."""
    if inputs.ahead.shape[1] == horizon:
        return jnp.stack(apply(inputs))

    def step(sequence: Any, _: None) -> tuple[Any, Array]:
        location, log_width = apply(inputs._replace(sequence=sequence))
        moved = jnp.concatenate([sequence[:, 1:], location[:, :, None]], axis=1)
        return moved, jnp.stack([location[:, 0], log_width[:, 0]])

    return jnp.moveaxis(jax.lax.scan(step, inputs.sequence, length=horizon)[1], 0, -1)


@partial(jax.jit, static_argnums=(0, 1))
def _deterministic(network: Any, horizon: int, params: Any, inputs: Inputs, activation: Any, rate: Any) -> Array:
    return _roll_out(lambda batch: network.apply(params, batch, activation, rate), inputs, horizon)


@partial(jax.jit, static_argnums=(0, 1, 2))
def _stochastic(
    network: Any, horizon: int, passes: int, params: Any, inputs: Inputs, activation: Any, rate: Any, seeds: Any
) -> Array:
    def one(window: Inputs, seed: Array) -> Array:
        """Each pass is one thinned network, kept along the window and along the path it feeds back."""
        copies = jax.tree.map(lambda part: jnp.broadcast_to(part, (passes, *part.shape)), window)
        key = jax.random.key(seed)
        return _roll_out(lambda batch: network.apply(params, batch, activation, rate, key), copies, horizon)[0]

    return jax.vmap(one)(inputs, seeds)
