"""The networks: an encoder of the window, and a head with one output for each horizon.

Parameters are declared as zeros. `weights.py` draws their starting values.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from bayesbed.members.neural.networks.cells import CELLS, activate, recur
from bayesbed.members.neural.windows.cut import Inputs, horizon_basis

KERNEL = 5
GENERATOR = "philox2x32"  # on a CPU it compiles three times and draws five times as fast as JAX's default
_AHEAD_PACE = 4  # lets the effects of what is known ahead learn faster than the head
_ZEROS = nn.initializers.zeros


class Masks:
    """Dropout masks. Each is drawn once for a sequence, and the rate may be a traced value."""

    def __init__(self, key: Array | None, rate: Array, places: tuple[str, ...], batch: int, width: int) -> None:
        # One draw serves the whole network: every draw is costly to compile.
        self._draws = None if key is None else jax.random.uniform(key, (batch, width), jnp.float32)
        self._rate = rate
        self._places = places
        self._batch = batch
        self._used = 0

    def __call__(self, place: str, width: int) -> Float[Array, "batch width"]:
        if self._draws is None or place not in self._places:
            return jnp.ones((self._batch, width), jnp.float32)
        self._used += width
        return (self._draws[:, self._used - width : self._used] >= self._rate) / (1 - self._rate)

    def into(self, depth: int, width: int) -> Float[Array, "batch width"]:
        """The mask of a layer's input. What passes between two layers is masked once, not by both."""
        masked_already = depth > 0 and "output" in self._places
        return jnp.ones((self._batch, width), jnp.float32) if masked_already else self("input", width)


class Recurrent(nn.Module):
    """One recurrent layer, run in one direction or both."""

    cell: str
    units: int
    directions: int
    unroll: int

    @nn.compact
    def __call__(self, x: Array, static: Array, mask: Array, activation: Array) -> tuple[Array, Array]:
        """From (time, batch, channel): the states at each time, and each direction's final state."""
        cell = CELLS[self.cell]._replace(unroll=self.unroll)
        constant = jnp.concatenate([static, jnp.ones((len(static), 1), x.dtype)], axis=1)
        x = jnp.concatenate([x, jnp.broadcast_to(constant, (len(x), *constant.shape))], axis=-1)
        rows = {"recurrent": self.units, "input": x.shape[2] - 1, "bias": 1}
        matrices = []
        for stage, gates in enumerate(cell.gates):
            shapes = {f"{name}_{stage}": (self.directions, count, gates * self.units) for name, count in rows.items()}
            parts = [self.param(name, _ZEROS, shape) for name, shape in shapes.items()]
            matrices.append(jnp.concatenate(parts, axis=1))
        both = jnp.stack([x, x[::-1]][: self.directions], axis=1)
        mask = jnp.stack(jnp.split(mask, self.directions, axis=1))
        hidden, last = recur(cell, tuple(matrices), both, mask, activation)
        aligned = [hidden[:, 0], hidden[::-1, -1]][: self.directions]
        return jnp.concatenate(aligned, axis=-1), jnp.concatenate(list(last), axis=-1)


class Network(nn.Module):
    """Maps windows to a location and a log width for each horizon."""

    kind: str
    units: int
    depth: int
    smooth_head: bool = False
    dropout_on: tuple[str, ...] = ("output",)
    unroll: int = 1  # changes how a recurrent layer is compiled, not what it computes

    @property
    def directions(self) -> int:
        return 2 if self.kind.startswith("bi") else 1

    @nn.compact
    def __call__(self, inputs: Inputs, activation: Array, rate: Array, key: Array | None = None) -> tuple[Array, Array]:
        """Dropout is on when there is a key."""
        batch, lookback, channels = inputs.sequence.shape
        horizon, known = inputs.ahead.shape[1:]
        first = lookback * channels if self.kind == "mlp" else channels
        draws = first + 2 * self.directions * self.units * self.depth  # a layer has two masks of its own width
        masks = Masks(key, rate, self.dropout_on, batch, draws)
        encode = {"tdnn": self._convolve, "mlp": self._feed_forward}.get(self.kind, self._recur)
        code = encode(jnp.asarray(inputs.sequence), jnp.asarray(inputs.static), masks, activation)
        if not self.smooth_head:
            head = nn.Dense(2 * horizon, kernel_init=_ZEROS, name="head")(code)
            return head[:, :horizon], head[:, horizon:]
        # Neighbouring horizons learn together through a smooth basis.
        basis = horizon_basis(horizon)
        features = jnp.concatenate([code / 2, inputs.static], axis=1)
        head = nn.Dense(2 * len(basis) + known, kernel_init=_ZEROS, name="head")(features)
        location, log_width, gain = jnp.split(head, [len(basis), 2 * len(basis)], axis=1)
        gain += self.param("ahead", _ZEROS, (known,)) * _AHEAD_PACE
        return location @ basis + (inputs.ahead * gain[:, None]).sum(-1), log_width @ basis

    def _recur(self, x: Array, static: Array, masks: Masks, activation: Array) -> Array:
        width = self.directions * self.units
        cell = self.kind.removeprefix("bi")
        x = jnp.swapaxes(x, 0, 1)
        for depth in range(self.depth):
            layer = Recurrent(cell, self.units, self.directions, self.unroll, name=f"layer_{depth}")
            x, final = layer(x * masks.into(depth, x.shape[2]), static, masks("recurrent", width), activation)
            kept = masks("output", width)
            x = x * kept
            static = static[:, :0]
        return final * kept

    def _convolve(self, x: Array, static: Array, masks: Masks, activation: Array) -> Array:
        """hₜ = act(Σᵢ Wᵢ xₜ₊ᵢ + b) in each layer; the head reads every position."""
        for depth in range(self.depth):
            x = x * masks.into(depth, x.shape[2])[:, None]
            positions = max(x.shape[1] - KERNEL, 0) + 1
            delays = jnp.concatenate([x[:, i : i + positions] for i in range(min(KERNEL, x.shape[1]))], axis=-1)
            x = nn.Dense(self.units, kernel_init=_ZEROS, name=f"layer_{depth}")(delays)
            if depth == 0 and static.shape[1]:
                x += nn.Dense(self.units, use_bias=False, kernel_init=_ZEROS, name="static")(static)[:, None]
            x = activate(x, activation) * masks("output", self.units)[:, None]
        # Fused with the reshape, the activation would not be vectorised on a CPU, and would take eight times as long.
        return jax.lax.optimization_barrier(x / positions**0.5).reshape(len(x), -1)

    def _feed_forward(self, x: Array, static: Array, masks: Masks, activation: Array) -> Array:
        x = x.reshape(len(x), -1)
        for depth in range(self.depth):
            x = jnp.concatenate([x * masks.into(depth, x.shape[1]), static], axis=1)
            x = nn.Dense(self.units, kernel_init=_ZEROS, name=f"layer_{depth}")(x)
            x = activate(x, activation) * masks("output", self.units)
            static = static[:, :0]
        return x
