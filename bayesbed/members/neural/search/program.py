"""The compiled program that takes a batch of trials of one shape through an epoch: jit(vmap(one trial's epoch)).

It holds only the arithmetic. Starting weights, the order of the windows and the stopping rule are the host's, as
each would cost more to compile than to run.
"""

import threading
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.traverse_util import unflatten_dict
from jax import Array
from jaxtyping import Bool, Float, Int, UInt32

from bayesbed.core.spec import TrainingSpec
from bayesbed.members.neural.networks.device import compiler_options
from bayesbed.members.neural.networks.network import GENERATOR, Network
from bayesbed.members.neural.networks.weights import WeightLayout
from bayesbed.members.neural.windows.examples import Examples

DEGREES_OF_FREEDOM = 5
_ADAM_EPSILON = 1e-7  # Keras's default
_locks: dict["Program", threading.Lock] = {}  # held while a program compiles


class Data(NamedTuple):
    """Training examples, of which the first `count` are real, and the validation examples."""

    train: Examples
    count: int  # type: ignore[assignment]
    check: Examples


@dataclass(frozen=True)
class Program:
    """What the trials of one shape share."""

    network: Network
    batch_size: int
    loss: str
    training: TrainingSpec

    def steps(self, windows: int) -> int:
        """The batches of an epoch."""
        whole_pass = -(-windows // self.batch_size)
        return min(whole_pass, self.training.steps or whole_pass)


class LaneSettings(NamedTuple):
    """What the host sets for each lane before an epoch."""

    learning_rate: Float[Any, " lane"]
    dropout: Float[Any, " lane"]
    activation: Int[Any, " lane"]
    fresh: Bool[Any, " lane"]  # start again from the initial weights
    to_beat: Float[Any, " lane"]  # the weights are kept as the best if their validation loss is below this
    rows: Int[Any, "lane step batch"]  # of the training examples
    seeds: UInt32[Any, "lane step"]  # of the dropout masks


class LaneState(NamedTuple):
    """What stays on the device from one epoch to the next."""

    weights: Float[Any, "lane weight"]
    smoothed: Float[Any, "lane weight"]
    best: Float[Any, "lane weight"]
    optimiser: optax.OptState


def _optimiser(training: TrainingSpec) -> optax.GradientTransformation:
    """AdamW up to the learning rate, which is each trial's own."""
    return optax.chain(
        optax.clip_by_global_norm(training.clip),
        optax.scale_by_adam(eps=_ADAM_EPSILON),
        optax.add_decayed_weights(training.weight_decay),
    )


def _loss(
    program: Program, layout: WeightLayout, settings: LaneSettings, weights: Array, batch: Examples, key: Array | None
) -> Array:
    """The weighted mean loss over the targets that exist."""
    network: Any = program.network
    params = {"params": unflatten_dict(layout.named(weights), sep=".")}
    location, log_width = network.apply(params, batch.inputs, settings.activation, settings.dropout, key)
    known = jnp.isfinite(batch.target)
    weight = batch.weight[:, None] * known
    error = jnp.where(known, batch.target, 0) - location
    if program.loss == "mse":
        each = error**2
    else:
        df = DEGREES_OF_FREEDOM
        each = log_width + (df + 1) / 2 * jnp.log1p((error * jnp.exp(-log_width)) ** 2 / df)
    return (weight * each).sum() / jnp.maximum(weight.sum(), 1e-9)


def _start(program: Program, weights: Array) -> LaneState:
    return LaneState(weights, weights, weights, _optimiser(program.training).init(weights))


def _epoch(
    program: Program,
    layout: WeightLayout,
    state: LaneState,
    initial: Array,
    settings: LaneSettings,
    train: Examples,
    check: Examples,
) -> tuple[LaneState, tuple[Array, Array]]:
    """One lane's next state, with its training loss at each step and its validation loss."""
    training = program.training
    loss = partial(_loss, program, layout, settings)

    def step(state: LaneState, now: tuple[Array, Array]) -> tuple[LaneState, Array]:
        rows, seed = now
        batch = jax.tree.map(
            lambda part: part.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False), train
        )
        key = jax.random.wrap_key_data(seed[None], impl=GENERATOR)
        value, gradient = jax.value_and_grad(loss)(state.weights, batch, key)
        direction, optimiser = _optimiser(training).update(gradient, state.optimiser, state.weights)
        weights = state.weights - settings.learning_rate * direction
        smoothed: Any = optax.incremental_update(weights, state.smoothed, 1 - training.smoothing)
        return LaneState(weights, smoothed if training.smoothing else state.smoothed, state.best, optimiser), value

    state = jax.tree.map(partial(jnp.where, settings.fresh), _start(program, initial), state)
    state, losses = jax.lax.scan(step, state, (settings.rows, settings.seeds))
    candidate = state.smoothed if training.smoothing else state.weights
    validation = loss(candidate, check, None)
    best = jnp.where(validation < settings.to_beat, candidate, state.best)
    return state._replace(best=best), (losses, validation)


def blank_settings(program: Program, windows: int, lanes: int) -> LaneSettings:
    steps = program.steps(windows)
    return LaneSettings(
        learning_rate=np.zeros(lanes, np.float32),
        dropout=np.zeros(lanes, np.float32),
        activation=np.zeros(lanes, np.int32),
        fresh=np.ones(lanes, bool),
        to_beat=np.zeros(lanes, np.float32),
        rows=np.zeros((lanes, steps, program.batch_size), np.int32),
        seeds=np.zeros((lanes, steps), np.uint32),
    )


class Epoch(NamedTuple):
    """`function(state, initial weights, settings, train, check)`, and the shapes of those arguments."""

    layout: WeightLayout
    function: Any
    arguments: tuple[LaneState, Any, LaneSettings, Examples, Examples]

    @property
    def lanes(self) -> int:
        return len(self.arguments[1])


def traceable(program: Program, settings: LaneSettings, train: Examples, check: Examples) -> Epoch:
    """The epoch as a jitted function, for arguments of these shapes."""
    layout = WeightLayout.of(program.network, train.inputs)
    initial = jax.ShapeDtypeStruct((len(settings.fresh), layout.size), np.float32)
    state = jax.eval_shape(jax.vmap(partial(_start, program)), initial)

    def epoch(*arguments: Any) -> Any:
        return jax.vmap(partial(_epoch, program, layout), in_axes=(0, 0, 0, None, None))(*arguments)

    return Epoch(layout, jax.jit(epoch, donate_argnums=0), (state, initial, settings, train, check))


def compiled(program: Program, data: Data, lanes: int, device: jax.Device) -> Epoch:
    """The epoch, compiled for a device. Threads that want the same one wait for the first to compile it."""
    arrays = (blank_settings(program, data.count, lanes), data.train, data.check)
    shapes = jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype), arrays)
    with _locks.setdefault(program, threading.Lock()):
        return _compiled(program, shapes, device)


@cache
def _compiled(program: Program, shapes: tuple[LaneSettings, Examples, Examples], device: jax.Device) -> Epoch:
    epoch = traceable(program, *shapes)
    placed = jax.sharding.make_single_device_sharding(device)
    arguments = jax.tree.map(lambda shape: shape.update(sharding=placed), epoch.arguments)
    return epoch._replace(function=epoch.function.lower(*arguments).compile(compiler_options(device.platform)))
