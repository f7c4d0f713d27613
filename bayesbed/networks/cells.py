"""The recurrent cells of the weekly study, and the scan that runs them.

Arrays carry a leading direction axis, so both directions of a bidirectional layer share one scan.
A cell's `drive` is W·x + b for all its gates, computed for the whole sequence beforehand.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

ACTIVATIONS = ("tanh", "relu", "leaky-relu")
LEAK = 0.2

type State = tuple[Array, ...]


def activate(x: Array, activation: Array) -> Array:
    """The activation whose index in ACTIVATIONS is `activation`, which may differ between trials."""
    slope = jnp.where(activation == 2, LEAK, 0.0).astype(x.dtype)
    return jnp.where(activation == 0, jnp.tanh(x), jnp.where(x > 0, x, slope * x))


def _sigmoid(x: Array) -> Array:
    return 0.5 * jnp.tanh(0.5 * x) + 0.5


def _rnn(state: State, drive: State, weights: State, mask: Array, activation: Array) -> tuple[State, State]:
    """h = act(W x + U h + b)."""
    fed = state[0] * mask
    return (activate(drive[0] + fed @ weights[0], activation),), (fed,)


def _gru(state: State, drive: State, weights: State, mask: Array, activation: Array) -> tuple[State, State]:
    """h = z·h + (1 − z)·act(W x + U (r·h) + b): the reset gate acts before the matrix."""
    fed = state[0] * mask
    update, reset = jnp.split(_sigmoid(drive[0] + fed @ weights[0]), 2, axis=-1)
    candidate = activate(drive[1] + (reset * fed) @ weights[1], activation)
    return (update * state[0] + (1 - update) * candidate,), (fed, reset * fed)


def _lstm(state: State, drive: State, weights: State, mask: Array, activation: Array) -> tuple[State, State]:
    """c = f·c + i·act(W x + U h + b), and h = o·act(c)."""
    fed = state[0] * mask
    forget, write, output, candidate = jnp.split(drive[0] + fed @ weights[0], 4, axis=-1)
    memory = _sigmoid(forget) * state[1] + _sigmoid(write) * activate(candidate, activation)
    return (_sigmoid(output) * activate(memory, activation), memory), (fed,)


class Cell(NamedTuple):
    """`step` returns the new state, and what it multiplied into each of its recurrent matrices."""

    step: Callable[[State, State, State, Array, Array], tuple[State, State]]
    gates: tuple[int, ...]  # gates served by each recurrent matrix
    states: int


CELLS = {"rnn": Cell(_rnn, (1,), 1), "gru": Cell(_gru, (2, 1), 1), "lstm": Cell(_lstm, (4,), 2)}


def scan_cell(cell: Cell, drive: State, weights: State, mask: Array, activation: Array) -> tuple[Array, State]:
    """Hidden states (time, direction, batch, unit) from a zero state, and the inputs of each matrix."""

    def step(state: State, now: State) -> tuple[State, tuple[Array, State]]:
        state, fed = cell.step(state, now, weights, mask, activation)
        return state, (state[0], fed)

    return jax.lax.scan(step, (jnp.zeros_like(mask),) * cell.states, drive)[1]


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def unroll(cell: Cell, drive: State, weights: State, mask: Array, activation: Array) -> Array:
    """The hidden states of `scan_cell`, with a cheaper gradient.

    A matrix's product is added to its drive, so the drive's gradient is the product's too. The matrix's
    own gradient is then one large product after the scan, instead of a small one at every step.
    """
    return scan_cell(cell, drive, weights, mask, activation)[0]


def _forward(cell: Cell, drive: State, weights: State, mask: Array, activation: Array) -> tuple[Array, Any]:
    hidden, pull, fed = jax.vjp(lambda d: scan_cell(cell, d, weights, mask, activation), drive, has_aux=True)
    return hidden, (pull, fed)


def _backward(cell: Cell, saved: Any, cotangent: Array) -> tuple[State, State, None, None]:
    pull, fed = saved
    (drive,) = pull(cotangent)
    weights = tuple(jnp.einsum("tdbi,tdbj->dij", *pair) for pair in zip(fed, drive, strict=True))
    return drive, weights, None, None


unroll.defvjp(_forward, _backward)
