"""Forecasts from trained weights: one pass without dropout, or many with it (MC dropout)."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import unflatten_dict
from jax import Array

from bayesbed.members.neural.networks.cells import ACTIVATIONS
from bayesbed.members.neural.networks.device import compiler_options, platform, single_precision
from bayesbed.members.neural.networks.network import GENERATOR, Network
from bayesbed.members.neural.windows.cut import Inputs

# Windows go through in blocks of one size, so a window's forecast does not depend on the others
# and one compiled program serves every call.
_BLOCK = 128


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
        with _exact():
            forecast = _jitted(_deterministic, self._network, horizon)
            sets = self._uploaded()
            blocks = [
                [forecast(params, block, *self._traced_settings) for params in sets]
                for block in _blocks(inputs, _BLOCK)
            ]
        both = np.concatenate([np.mean(block, axis=0, dtype=np.float64) for block in blocks], axis=1)
        return both[0, : len(inputs.sequence)], both[1, : len(inputs.sequence)]

    def sample(self, inputs: Inputs, horizon: int, passes: int, seeds: np.ndarray) -> np.ndarray:
        """MC dropout: (window, pass, horizon), each window drawn from its own seed."""
        with _exact():
            sets = self._uploaded()
            forecast = _jitted(_stochastic, self._network, horizon, -(-passes // len(sets)))
            windows = [
                [forecast(params, window, *self._traced_settings, seed + np.uint32(i)) for i, params in enumerate(sets)]
                for window, seed in zip(_blocks(inputs, 1), seeds.astype(np.uint32)[:, None], strict=True)
            ]
        return np.stack([np.concatenate(by_set)[:passes] for by_set in windows])

    @property
    def _network(self) -> Network:
        return Network(self.kind, self.units, self.depth, self.smooth_head, self.dropout_on)

    @property
    def _traced_settings(self) -> tuple[np.int32, np.float32]:
        return np.int32(ACTIVATIONS.index(self.activation)), np.float32(self.dropout)

    def _uploaded(self) -> list[dict]:
        return jax.device_put([{"params": unflatten_dict(flat, sep=".")} for flat in self.weights + self.refits])


@contextmanager
def _exact() -> Iterator[None]:
    """Without the TF32 products that training may use on a GPU, so that a saved run forecasts alike on any device."""
    with single_precision(), jax.default_matmul_precision("highest"):
        yield


def _blocks(inputs: Inputs, size: int) -> Iterator[Inputs]:
    for first in range(0, len(inputs.sequence), size):
        yield Inputs(*(part.take(range(first, first + size), axis=0, mode="clip") for part in inputs))


@cache
def _jitted(function: Callable, *static: Network | int) -> Callable:
    return jax.jit(partial(function, *static), compiler_options=compiler_options(platform()))


def _roll_out(apply: Callable[[Inputs], tuple[Array, Array]], inputs: Inputs, horizon: int) -> Array:
    """(2, window, horizon). A one-step network gets there by taking its own forecast as the next value."""
    if inputs.ahead.shape[1] == horizon:
        return jnp.stack(apply(inputs))

    def step(sequence: Array, _: None) -> tuple[Array, Array]:
        location, log_width = apply(inputs._replace(sequence=sequence))
        moved = jnp.concatenate([sequence[:, 1:], location[:, :, None]], axis=1)
        return moved, jnp.stack([location[:, 0], log_width[:, 0]])

    return jnp.moveaxis(jax.lax.scan(step, inputs.sequence, length=horizon)[1], 0, -1)


def _deterministic(network: Any, horizon: int, params: dict, inputs: Inputs, activation: Array, rate: Array) -> Array:
    return _roll_out(lambda batch: network.apply(params, batch, activation, rate), inputs, horizon)


def _stochastic(
    network: Any, horizon: int, passes: int, params: dict, window: Inputs, activation: Array, rate: Array, seed: Array
) -> Array:
    """(pass, horizon). Each pass is one thinned network, kept along the window and along the path it feeds back."""
    copies = jax.tree.map(lambda part: jnp.broadcast_to(part, (passes, *part.shape[1:])), window)
    key = jax.random.wrap_key_data(seed, impl=GENERATOR)
    return _roll_out(lambda batch: network.apply(params, batch, activation, rate, key), copies, horizon)[0]
