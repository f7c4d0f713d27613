"""Runs trials through the lanes of one compiled program. A trial that stops gives its lane to the next."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from flax.traverse_util import flatten_dict

from bayesbed.features.examples import Examples
from bayesbed.networks.cells import ACTIVATIONS
from bayesbed.networks.device import memory_bytes, platform, single_precision
from bayesbed.search.program import Dials, Program, State, advance, start
from bayesbed.search.trials import Outcome, Trial

_EPOCHS_A_CALL = 5
_SHRINK = 4  # a narrower batch costs a compilation, so it has to be much narrower
_NARROWEST_ON_ACCELERATOR = 16  # below this, launching kernels takes the time, and idle lanes are free


class Data(NamedTuple):
    """Training examples, of which the first `count` are real, and the validation examples."""

    train: Examples
    count: int  # type: ignore[assignment]
    check: Examples


def lanes_that_fit(program: Program, data: Data, programs_at_once: int) -> int:
    """Trials to train at once: as many as the accelerator's memory holds."""
    network = program.network
    width = network.units * network.depth * (2 if network.kind.startswith("bi") else 1)
    lookback = data.train.inputs.sequence.shape[1]
    # Floats for each unit and step: about 32 kept for the gradient, and 8 while validating.
    floats = lookback * width * (32 * program.batch_size + 8 * len(data.check.target))
    floats += 64 * width * (network.units + lookback) + 4 * len(data.train.target)
    return max(int(0.7 * memory_bytes() / programs_at_once / (4 * floats)), 1)


def train(
    program: Program, trials: Sequence[Trial], data: Data, lanes: int, cancel: threading.Event | None = None
) -> list[Outcome]:
    """Train trials of one shape, at most `lanes` at a time, and fewer if memory runs out."""
    lanes = min(lanes, len(trials))
    try:
        with single_precision():
            return _train(program, trials, data, lanes, cancel)
    except jax.errors.JaxRuntimeError as error:
        if lanes == 1 or "RESOURCE_EXHAUSTED" not in str(error):
            raise
    return train(program, trials, data, lanes // 2, cancel)


def _train(
    program: Program, trials: Sequence[Trial], data: Data, lanes: int, cancel: threading.Event | None
) -> list[Outcome]:
    examples, check = jax.device_put((data.train, data.check))
    waiting = deque(range(len(trials)))
    outcomes: dict[int, Outcome] = {}
    narrowest = 1 if platform() == "cpu" else _NARROWEST_ON_ACCELERATOR
    seats: list[int | None] = [None] * lanes
    shapes = jax.tree.map(lambda part: jax.ShapeDtypeStruct((1, *part.shape[1:]), part.dtype), data.train)
    states = jax.tree.map(lambda leaf: np.zeros((lanes, *leaf.shape), leaf.dtype), _layout(program, shapes))
    while len(outcomes) < len(trials):
        if cancel and cancel.is_set():
            raise CancelledError
        fresh = np.array([seat is None for seat in seats])
        seats = [waiting.popleft() if seat is None and waiting else seat for seat in seats]
        idle = trials[0]._replace(epochs=0)
        dials = _dials([idle if seat is None else trials[seat] for seat in seats])
        states = advance(program, states, fresh, dials, np.int32(_EPOCHS_A_CALL), examples, np.int32(data.count), check)
        done = np.asarray(states.progress.done)
        finished = [(lane, seat) for lane, seat in enumerate(seats) if seat is not None and done[lane]]
        if finished:
            read = _reader(states)
            for lane, seat in finished:
                outcomes[seat], seats[lane] = read(lane), None
        busy = [lane for lane, seat in enumerate(seats) if seat is not None]
        if not waiting and max(len(busy), narrowest) <= len(seats) // _SHRINK and busy:
            keep = sorted(range(len(seats)), key=lambda lane: lane not in busy)[: len(seats) // _SHRINK]
            states = jax.tree.map(partial(np.take, indices=keep, axis=0), jax.device_get(states))
            seats = [seats[lane] for lane in keep]
    return [outcomes[i] for i in range(len(trials))]


@cache
def _layout(program: Program, shapes: Examples) -> State:
    dials = Dials(np.float32(0), np.float32(0), np.int32(0), np.uint32(0), np.int32(0), np.bool_(False))
    return jax.eval_shape(partial(start, program), dials, shapes)


def _dials(trials: Sequence[Trial]) -> Dials:
    return Dials(
        np.array([trial.setting.learning_rate for trial in trials], np.float32),
        np.array([trial.setting.dropout for trial in trials], np.float32),
        np.array([ACTIVATIONS.index(trial.setting.activation) for trial in trials], np.int32),
        np.array([trial.seed for trial in trials], np.uint32),
        np.array([trial.epochs for trial in trials], np.int32),
        np.array([trial.stop_early for trial in trials]),
    )


def _reader(states: State) -> Callable[[int], Outcome]:
    progress: Any = jax.device_get(states.progress)
    best = flatten_dict(jax.device_get(states.best), sep=".")

    def read(lane: int) -> Outcome:
        failed = progress.failed[lane]
        return Outcome(
            np.inf if failed else float(progress.best_loss[lane]),
            int(progress.best_epoch[lane]),
            progress.curve[lane, : progress.epoch[lane]].copy(),
            {} if failed else {name: weights[lane].copy() for name, weights in best.items()},
        )

    return read
