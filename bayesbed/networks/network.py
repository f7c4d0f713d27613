"""The networks: an encoder of the window, and a head with one output for each horizon."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from bayesbed.features.windows import Inputs, horizon_basis
from bayesbed.networks.cells import CELLS, activate, unroll

KERNEL = 5
_GLOROT = nn.initializers.variance_scaling(1.0, "fan_avg", "uniform", batch_axis=0)
_UNIFORM = nn.initializers.variance_scaling(1.0, "fan_avg", "uniform")


class Masks:
    """Dropout masks. Each is drawn once for a sequence, and the rate may be a traced value."""

    def __init__(self, key: Array | None, rate: Array, places: tuple[str, ...], batch: int, width: int) -> None:
        # One draw serves the whole network: every draw is costly to compile.
        self._draws = None if key is None else jax.random.uniform(key, (batch, width), jnp.float32)
        self._rate, self._places, self._batch, self._used = rate, places, batch, 0

    def __call__(self, place: str, width: int) -> Array:
        if self._draws is None or place not in self._places:
            return jnp.ones((self._batch, width), jnp.float32)
        self._used += width
        return (self._draws[:, self._used - width : self._used] >= self._rate) / (1 - self._rate)


class Recurrent(nn.Module):
    """One recurrent layer, run in one direction or both."""

    cell: str
    units: int
    directions: int

    @nn.compact
    def __call__(self, x: Array, static: Array, mask: Array, activation: Array) -> tuple[Array, Array]:
        """From (time, batch, channel): the states at each time, and each direction's final state."""
        both = jnp.stack([x, x[::-1]][: self.directions], axis=1)
        drive, weights = [], []
        for i, gates in enumerate(CELLS[self.cell].gates):
            width = gates * self.units
            kernel = self.param(f"input_{i}", _GLOROT, (self.directions, x.shape[2] + static.shape[1], width))
            weights.append(self.param(f"recurrent_{i}", _GLOROT, (self.directions, self.units, width)))
            bias = self.param(f"bias_{i}", self._bias, (self.directions, 1, width))
            constant = bias + static @ kernel[:, x.shape[2] :]
            drive.append(jnp.einsum("tdbi,dij->tdbj", both, kernel[:, : x.shape[2]]) + constant)
        mask = jnp.stack(jnp.split(mask, self.directions, axis=1))
        hidden = unroll(CELLS[self.cell], tuple(drive), tuple(weights), mask, activation)
        aligned = [hidden[:, 0], hidden[::-1, -1]][: self.directions]
        return jnp.concatenate(aligned, axis=-1), jnp.concatenate(list(hidden[-1]), axis=-1)

    def _bias(self, key: Array, shape: tuple[int, ...]) -> Array:
        """Zero, but an LSTM starts with its forget gate mostly open."""
        return jnp.zeros(shape, jnp.float32).at[..., : self.units].set(float(self.cell == "lstm"))


class Network(nn.Module):
    """Maps windows to a location and a log width for each horizon."""

    kind: str
    units: int
    depth: int
    smooth_head: bool = False
    dropout_on: tuple[str, ...] = ("output",)

    @nn.compact
    def __call__(self, inputs: Inputs, activation: Array, rate: Array, key: Array | None = None) -> tuple[Array, Array]:
        """Dropout is on when there is a key."""
        batch, lookback, channels = inputs.sequence.shape
        horizon, known = inputs.ahead.shape[1:]
        masks = Masks(key, rate, self.dropout_on, batch, lookback * channels + 6 * self.units * self.depth)
        encode = {"tdnn": self._convolve, "mlp": self._feed_forward}.get(self.kind, self._recur)
        code = encode(jnp.swapaxes(inputs.sequence, 0, 1), jnp.asarray(inputs.static), masks, activation)
        if not self.smooth_head:
            head = nn.Dense(2 * horizon, kernel_init=_UNIFORM, name="head")(code)
            return head[:, :horizon], head[:, horizon:]
        # The outputs start at zero, and neighbouring horizons learn together through a smooth basis.
        basis = horizon_basis(horizon)
        features = jnp.concatenate([code / 2, inputs.static], axis=1)
        head = nn.Dense(2 * len(basis) + known, kernel_init=nn.initializers.zeros, name="head")(features)
        location, log_width, gain = jnp.split(head, [len(basis), 2 * len(basis)], axis=1)
        gain += self.param("ahead", nn.initializers.constant(0.0), (known,)) * 4
        return location @ basis + (inputs.ahead * gain[:, None]).sum(-1), log_width @ basis

    def _recur(self, x: Array, static: Array, masks: Masks, activation: Array) -> Array:
        directions = 2 if self.kind.startswith("bi") else 1
        for depth in range(self.depth):
            layer = Recurrent(self.kind.removeprefix("bi"), self.units, directions, name=f"layer_{depth}")
            width = directions * self.units
            x, final = layer(x * masks("input", x.shape[2]), static, masks("recurrent", width), activation)
            kept, static = masks("output", width), static[:, :0]
            x = x * kept
        return final * kept

    def _convolve(self, x: Array, static: Array, masks: Masks, activation: Array) -> Array:
        """hₜ = act(Σᵢ Wᵢ xₜ₊ᵢ + b) in each layer; the head reads every position."""
        for depth in range(self.depth):
            x, kernel = x * masks("input", x.shape[2]), min(KERNEL, len(x))
            delays = jnp.concatenate([x[i : len(x) - kernel + 1 + i] for i in range(kernel)], axis=-1)
            x = nn.Dense(self.units, kernel_init=_UNIFORM, name=f"layer_{depth}")(delays)
            if depth == 0 and static.shape[1]:
                x += nn.Dense(self.units, use_bias=False, kernel_init=_UNIFORM, name="static")(static)
            x = activate(x, activation) * masks("output", self.units)
        return jnp.swapaxes(x, 0, 1).reshape(x.shape[1], -1) / len(x) ** 0.5

    def _feed_forward(self, x: Array, static: Array, masks: Masks, activation: Array) -> Array:
        x = jnp.swapaxes(x, 0, 1).reshape(x.shape[1], -1)
        for depth in range(self.depth):
            x = jnp.concatenate([x * masks("input", x.shape[1]), static], axis=1)
            x = nn.Dense(self.units, kernel_init=_UNIFORM, name=f"layer_{depth}")(x)
            x, static = activate(x, activation) * masks("output", self.units), static[:, :0]
        return x
