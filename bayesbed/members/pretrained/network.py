"""The pretrained network. It reads a site once, and then says for each horizon how far to follow each move."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike
from jaxtyping import Float

from bayesbed.members.pretrained.inputs import GROWTH, Predictors

_GATE_SIZE = 0.05  # keeps the first steps of training from throwing the forecast far off


class GatedNetwork(nn.Module):
    """location = Σ gate · move + free · scale, in usual steps; the gates, `free` and the scale are its outputs."""

    width: int = 256
    depth: int = 3
    decoder_width: int = 128
    decoder_depth: int = 2
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, inputs: Predictors) -> tuple[Float[Array, "row horizon"], Float[Array, "row horizon"]]:
        moves, facts, moves_ahead, facts_ahead = (jnp.asarray(part, jnp.float32) for part in inputs)
        site = self._dense(jnp.concatenate([_squash(moves), facts], -1), self.width)
        for _ in range(self.depth):
            site += self._block(_normalised(site))
        site = _normalised(site)

        target = self._dense(jnp.concatenate([_squash(moves_ahead), facts_ahead], -1), self.decoder_width)
        shift, gain = jnp.split(self._dense(site, 2 * self.decoder_width)[:, None], 2, -1)
        target = target * (1 + gain / 2) + shift
        for _ in range(self.decoder_depth):
            target += self._block(target)

        known, ahead = moves.shape[-1], moves_ahead.shape[-1]
        outputs = self._dense(target, known + ahead + 2, name="output", kernel_init=nn.initializers.zeros)
        gates, gates_ahead, free, spread = jnp.split(outputs, [known, known + ahead, known + ahead + 1], -1)
        log_horizon = facts_ahead[..., -1] + 2
        scale = jnp.exp((spread[..., 0] / 2).clip(-5, 5) + GROWTH * log_horizon)
        followed = (gates * moves[:, None]).sum(-1) + (gates_ahead * moves_ahead).sum(-1)
        return _GATE_SIZE * followed + free[..., 0] * scale / 4, scale

    def _dense(self, x: Array, width: int, **options: Any) -> Array:
        """Without a bias, whose gradient takes a third of a CPU's training time. The frequency flags serve as one."""
        rows = nn.Dense(width, use_bias=False, dtype=self.dtype, **options)(x.reshape(-1, x.shape[-1]))
        return rows.astype(jnp.float32).reshape(*x.shape[:-1], width)

    def _block(self, x: Array) -> Array:
        """A gated residual branch."""
        width = x.shape[-1]
        return self._dense(nn.relu(self._dense(x, width)) * nn.hard_tanh(self._dense(x, width)), width) / 2


def _normalised(x: Array) -> Array:
    return x * lax.rsqrt((x**2).mean(-1, keepdims=True) + 1e-6)


def _squash(moves: Array) -> Array:
    """Linear near zero and like a root far out, so that one surge cannot swamp the network."""
    return moves * lax.rsqrt(1 + jnp.abs(moves)) * 0.7
