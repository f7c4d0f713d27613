"""The compiled program that trains a batch of trials of one shape: jit(vmap(train one trial))."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from bayesbed.core.spec import TrainingSpec
from bayesbed.features.examples import Examples
from bayesbed.networks.network import Network

DEGREES_OF_FREEDOM = 5


@dataclass(frozen=True)
class Program:
    """All that is fixed when the program is compiled."""

    network: Network
    batch_size: int
    loss: str
    training: TrainingSpec


class Dials(NamedTuple):
    """What differs between the trials of one program."""

    learning_rate: Any
    dropout: Any
    activation: Any
    seed: Any
    epochs: Any
    stop_early: Any


class Progress(NamedTuple):
    epoch: Any
    best_epoch: Any
    best_loss: Any
    done: Any
    failed: Any
    curve: Any  # (epoch, 2): training and validation loss


class State(NamedTuple):
    params: Any
    smoothed: Any
    best: Any
    optimiser: Any
    progress: Progress


def _optimiser(training: TrainingSpec) -> optax.GradientTransformation:
    """AdamW up to the learning rate, which is each trial's own."""
    return optax.chain(
        optax.clip_by_global_norm(training.clip),
        optax.scale_by_adam(eps=1e-7),
        optax.add_decayed_weights(training.weight_decay),
    )


def loss(program: Program, params: Any, batch: Examples, dials: Dials, key: Array | None) -> Array:
    """The weighted mean loss over the targets that exist."""
    network: Any = program.network
    location, log_width = network.apply({"params": params}, batch.inputs, dials.activation, dials.dropout, key)
    weight = batch.weight[:, None] * jnp.isfinite(batch.target)
    error = jnp.nan_to_num(batch.target) - location
    if program.loss == "mse":
        each = error**2
    else:
        df = DEGREES_OF_FREEDOM
        each = log_width + (df + 1) / 2 * jnp.log1p((error * jnp.exp(-log_width)) ** 2 / df)
    return (weight * each).sum() / jnp.maximum(weight.sum(), 1e-9)


def start(program: Program, dials: Dials, examples: Examples) -> State:
    """A trial before its first epoch."""
    one = jax.tree.map(lambda part: part[:1], examples.inputs)
    params = program.network.init(jax.random.key(dials.seed), one, dials.activation, dials.dropout)["params"]
    curve = jnp.full((program.training.epochs, 2), jnp.nan, jnp.float32)
    zero, no = jnp.int32(0), jnp.bool_(False)
    progress = Progress(zero, zero, jnp.float32(jnp.inf), dials.epochs == 0, no, curve)
    return State(params, params, params, _optimiser(program.training).init(params), progress)


def _epoch(program: Program, state: State, dials: Dials, train: Examples, count: Array, check: Examples) -> State:
    """One shuffled pass over the first `count` training windows, then the stopping rule."""
    training, size, progress = program.training, program.batch_size, state.progress
    key = jax.random.fold_in(jax.random.key(dials.seed), progress.epoch + 1)
    rows = jnp.arange(len(train.target))
    order = jnp.argsort(jax.random.uniform(key, rows.shape, jnp.float32) + 2 * (rows >= count))
    steps = -(-count // size)
    steps = jnp.minimum(steps, training.steps) if training.steps else steps

    def step(i: Array, carry: tuple[Any, Any, Any, Array]) -> tuple[Any, Any, Any, Array]:
        params, smoothed, optimiser, total = carry
        chosen = order[(i * size + jnp.arange(size)) % count]  # the last batch wraps round
        batch = jax.tree.map(lambda part: part[chosen], train)
        value, gradient = jax.value_and_grad(loss, 1)(program, params, batch, dials, jax.random.fold_in(key, i))
        direction, optimiser = _optimiser(training).update(gradient, optimiser, params)
        params = jax.tree.map(lambda p, d: p - dials.learning_rate * d, params, direction)
        if training.smoothing:
            smoothed = optax.incremental_update(params, smoothed, 1 - training.smoothing)
        return params, smoothed, optimiser, total + value

    carry = (state.params, state.smoothed, state.optimiser, jnp.float32(0))
    params, smoothed, optimiser, total = jax.lax.fori_loop(0, steps, step, carry)
    candidate = smoothed if training.smoothing else params
    validation = loss(program, candidate, check, dials, None)
    failed = ~jnp.isfinite(total + validation)
    better = ~failed & ((validation < progress.best_loss) | ~dials.stop_early)
    epoch = progress.epoch + 1
    best_epoch = jnp.where(better, epoch, progress.best_epoch)
    progress = Progress(
        epoch,
        best_epoch,
        jnp.where(better, validation, progress.best_loss),
        failed | (epoch >= dials.epochs) | (epoch - best_epoch >= training.patience),
        failed,
        progress.curve.at[progress.epoch].set(jnp.stack([total / steps, validation])),
    )
    best = jax.tree.map(partial(jnp.where, better), candidate, state.best)
    return State(params, smoothed, best, optimiser, progress)


@partial(jax.jit, static_argnums=0)
def advance(
    program: Program, states: State, fresh: Any, dials: Dials, epochs: Any, train: Examples, count: Any, check: Examples
) -> State:
    """Take each lane up to `epochs` further. A `fresh` lane starts its trial first."""

    def lane(state: State, fresh: Array, dials: Dials) -> State:
        state = jax.tree.map(partial(jnp.where, fresh), start(program, dials, train), state)
        until = state.progress.epoch + epochs
        return jax.lax.while_loop(
            lambda s: ~s.progress.done & (s.progress.epoch < until),
            lambda s: _epoch(program, s, dials, train, count, check),
            state,
        )

    return jax.vmap(lane)(states, fresh, dials)
