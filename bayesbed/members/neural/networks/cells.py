"""The recurrent cells of the weekly study, and the scan that runs them.

A cell is a sequence of stages. Each stage multiplies [s, x] by its own matrix [U; W], where s is the first part of
the state under the dropout mask, and makes the next state from that product, unit by unit. The last input is the
constant 1, so W holds the bias. Arrays carry a direction axis, so both directions of a layer share one scan.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

ACTIVATIONS = ("tanh", "relu", "leaky-relu")
LEAK = 0.2

type Carry = tuple[Array, ...]  # each (direction, batch, unit)
type Matrices = tuple[Array, ...]  # for each stage, (direction, unit + input, gate × unit)


def activate(x: Array, activation: Array) -> Array:
    """The activation whose index in ACTIVATIONS is `activation`, which may differ between trials."""
    slope = jnp.where(activation == 2, LEAK, 0.0).astype(x.dtype)
    return jax.lax.select(activation == 0, jnp.tanh(x), jax.lax.select(x > 0, x, slope * x))


def _sigmoid(x: Array) -> Array:
    return 0.5 * jnp.tanh(0.5 * x) + 0.5


def _rnn(product: Array, state: Carry, activation: Array) -> Carry:
    """h = act(W x + U h + b)."""
    return (activate(product, activation),)


def _gru_gates(product: Array, state: Carry, activation: Array) -> Carry:
    """z and r. The reset gate acts before the next matrix."""
    (hidden,) = state
    update, reset = jnp.split(product, 2, axis=-1)
    return _sigmoid(reset) * hidden, hidden, _sigmoid(update)


def _gru_candidate(product: Array, state: Carry, activation: Array) -> Carry:
    """h = z·h + (1 − z)·act(W x + U (r·h) + b)."""
    _, hidden, update = state
    return (update * hidden + (1 - update) * activate(product, activation),)


def _lstm(product: Array, state: Carry, activation: Array) -> Carry:
    """c = f·c + i·act(W x + U h + b), and h = o·act(c)."""
    forget, write, output, candidate = jnp.split(product, 4, axis=-1)
    memory = _sigmoid(forget) * state[1] + _sigmoid(write) * activate(candidate, activation)
    return _sigmoid(output) * activate(memory, activation), memory


class Cell(NamedTuple):
    stages: tuple[Callable[..., Carry], ...]  # each takes a product, a state and an activation
    gates: tuple[int, ...]  # served by each stage's matrix
    states: int
    unroll: int = 1  # periods to a turn of the compiled loop


CELLS = {
    "rnn": Cell((_rnn,), (1,), 1),
    "gru": Cell((_gru_gates, _gru_candidate), (2, 1), 1),
    "lstm": Cell((_lstm,), (4,), 2),
}


def scan_cell(
    cell: Cell,
    matrices: Matrices,
    inputs: Float[Array, "time direction batch input"],
    mask: Float[Array, "direction batch unit"],
    activation: Array,
) -> tuple[tuple[Array, Array], Any]:
    """From a zero state: the hidden state at every time and at the last, and what the gradient needs of each time."""

    def step(before: Carry, x: Array) -> tuple[Carry, Any]:
        state = before
        products = []
        for stage, matrix in zip(cell.stages, matrices, strict=True):
            products.append(jnp.concatenate([state[0] * mask, x], axis=-1) @ matrix)
            state = stage(products[-1], state, activation)
        return state, (state[0], (before, products))

    zeros = (jnp.zeros_like(mask),) * cell.states
    last, (hidden, steps) = jax.lax.scan(step, zeros, inputs, unroll=cell.unroll)
    return (hidden, last[0]), steps


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def recur(cell: Cell, matrices: Matrices, inputs: Array, mask: Array, activation: Array) -> tuple[Array, Array]:
    """The hidden states of `scan_cell`, with a cheaper gradient.

    Only states and products are kept, as the gates cost less to compute again than to store. A matrix's gradient
    is one large product after the scan, instead of a small one at every step.
    """
    return scan_cell(cell, matrices, inputs, mask, activation)[0]


def _forward(cell: Cell, *arguments: Any) -> tuple[tuple[Array, Array], Any]:
    outputs, steps = scan_cell(cell, *arguments)
    return outputs, (arguments, steps)


def _backward(cell: Cell, saved: Any, cotangents: tuple[Array, Array]) -> tuple[Matrices, Array, None, None]:
    """`d_name` is the loss's gradient with respect to `name`."""
    (matrices, inputs, mask, activation), steps = saved
    units = mask.shape[-1]
    transposed = [matrix[:, :units].mT for matrix in matrices]

    def step_back(d_state: Carry, now: Any) -> tuple[Carry, Any]:
        (state, products), d_hidden = now
        pulls, fed, d_products = [], [], []
        for stage, product in zip(cell.stages, products, strict=True):
            fed.append(state[0] * mask)
            state, pull = jax.vjp(partial(stage, activation=activation), product, state)
            pulls.append(pull)
        d_state = (d_state[0] + d_hidden, *d_state[1:])
        for pull, recurrent in zip(pulls[::-1], transposed[::-1], strict=True):
            d_product, d_state = pull(d_state)
            d_state = (d_state[0] + (d_product @ recurrent) * mask, *d_state[1:])
            d_products.append(d_product)
        return d_state, (fed, d_products[::-1])

    d_hidden, d_last = cotangents
    d_state = (d_last,) + (jnp.zeros_like(mask),) * (cell.states - 1)
    _, (fed, d_products) = jax.lax.scan(step_back, d_state, (steps, d_hidden), reverse=True, unroll=cell.unroll)
    d_matrices = tuple(
        jnp.einsum("tdbi,tdbj->dij", jnp.concatenate([state, inputs], axis=-1), d_product)
        for state, d_product in zip(fed, d_products, strict=True)
    )
    through_each = [
        jnp.einsum("tdbj,dij->tdbi", d_product, matrix[:, units:])
        for d_product, matrix in zip(d_products, matrices, strict=True)
    ]
    return d_matrices, sum(through_each[1:], through_each[0]), None, None


recur.defvjp(_forward, _backward)
