"""Runs trials through the lanes of one compiled program. A trial that stops gives its lane to the next."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

import jax
import numpy as np

from bayesbed.core.errors import FitError
from bayesbed.members.neural.networks.cells import ACTIVATIONS
from bayesbed.members.neural.networks.device import devices, memory_bytes, single_precision
from bayesbed.members.neural.search.program import Data, Epoch, LaneSettings, Program, blank_settings, compiled
from bayesbed.members.neural.search.trials import Outcome, Trial

JOBS_AT_ONCE = 2  # on one accelerator: while the host prepares one job's epoch, the other's runs
_USABLE_MEMORY = 0.8  # the rest is lost between allocations, or goes to cuBLAS


@dataclass(frozen=True)
class Place:
    """A device, the turn that a job must hold to use it, and the signal to give up."""

    device: jax.Device = field(default_factory=lambda: devices()[0])
    turn: AbstractContextManager = field(default_factory=nullcontext)
    cancel: threading.Event = field(default_factory=threading.Event)


def train(program: Program, trials: Sequence[Trial], data: Data, lanes: int, place: Place) -> list[Outcome]:
    """Train trials of one shape, at most `lanes` at a time. If memory runs out, the unfinished go on in fewer."""
    outcomes: dict[Trial, Outcome] = {}
    while waiting := [trial for trial in trials if trial not in outcomes]:
        try:
            with single_precision():
                epoch = _that_fits(program, data, lanes, place.device)
                lanes = epoch.lanes
                with place.turn:
                    for trial, outcome in _finishing(program, epoch, waiting, data, place):
                        outcomes[trial] = outcome
        except (jax.errors.JaxRuntimeError, ValueError) as error:  # the latter once a program has run
            if "RESOURCE_EXHAUSTED" not in str(error) and "Out of memory" not in str(error):
                raise
            if lanes == 1:
                raise FitError(
                    f"One {program.network.kind} of {program.network.units} units does not fit in the device's "
                    "memory. Close other programs, or lower search.units, search.batch_size or windows.most."
                ) from None
            lanes //= 2
    return [outcomes[trial] for trial in trials]


def _that_fits(program: Program, data: Data, lanes: int, device: jax.Device) -> Epoch:
    """The program with `lanes` lanes, or with as many as a job's share of the memory holds by XLA's own figure."""
    epoch = compiled(program, data, lanes, device)
    available = _USABLE_MEMORY * memory_bytes(device) / JOBS_AT_ONCE
    needed = needed_bytes(epoch)
    if needed <= available:
        return epoch
    return compiled(program, data, max(int(available / needed * lanes), 1), device)


def needed_bytes(epoch: Epoch) -> int:
    """Zero where the backend gives no figure. The lanes are then halved only if memory does run out."""
    figures = epoch.function.memory_analysis()
    if figures is None:
        return 0
    results = figures.output_size_in_bytes - figures.alias_size_in_bytes
    return figures.argument_size_in_bytes + figures.temp_size_in_bytes + results


class _Running:
    """A trial in a lane. Its seed alone decides its starting weights, its batches and its masks."""

    def __init__(self, trial: Trial, patience: int) -> None:
        self.trial = trial
        self.rng = np.random.default_rng(trial.seed)
        self._patience = patience
        self._curve: list[tuple[float, float]] = []
        self._best_loss = np.inf
        self._best_epoch = 0
        self._seconds = 0.0

    @property
    def _to_beat(self) -> float:
        return self._best_loss if self.trial.stop_early else np.inf

    @property
    def _failed(self) -> bool:
        return not np.isfinite(self._curve[-1]).all()

    @property
    def done(self) -> bool:
        epochs = len(self._curve)
        return self._failed or epochs >= self.trial.epochs or epochs - self._best_epoch >= self._patience

    def set(self, settings: LaneSettings, lane: int, windows: int) -> None:
        """For the next epoch: one shuffled pass over the windows, whose last batch wraps round."""
        setting = self.trial.setting
        settings.learning_rate[lane] = setting.learning_rate
        settings.dropout[lane] = setting.dropout
        settings.activation[lane] = ACTIVATIONS.index(setting.activation)
        settings.fresh[lane] = not self._curve
        settings.to_beat[lane] = self._to_beat
        order = self.rng.choice(windows, min(windows, settings.rows[lane].size), replace=False)
        settings.rows[lane] = np.resize(order, settings.rows[lane].shape)
        settings.seeds[lane] = self.rng.integers(2**32, size=len(settings.seeds[lane]))

    def record(self, training_loss: float, validation_loss: float, seconds: float) -> None:
        self._seconds += seconds
        self._curve.append((training_loss, validation_loss))
        if not self._failed and validation_loss < self._to_beat:
            self._best_loss = validation_loss
            self._best_epoch = len(self._curve)

    def outcome(self, weights: dict[str, np.ndarray]) -> Outcome:
        curve = np.array(self._curve, np.float32)
        if self._failed:
            return Outcome(np.inf, self._best_epoch, curve, {}, self._seconds)
        return Outcome(self._best_loss, self._best_epoch, curve, weights, self._seconds)


def _finishing(
    program: Program, epoch: Epoch, trials: Sequence[Trial], data: Data, place: Place
) -> Iterator[tuple[Trial, Outcome]]:
    """Each trial as it finishes."""
    zeros = jax.tree.map(lambda shape: np.zeros(shape.shape, shape.dtype), epoch.arguments[0])
    state, examples = jax.device_put((zeros, (data.train, data.check)), place.device)
    initial = np.zeros((epoch.lanes, epoch.layout.size), np.float32)
    waiting = deque(trials)
    running: dict[int, _Running] = {}
    while waiting or running:
        if place.cancel.is_set():
            raise CancelledError
        began = time.perf_counter()
        if free := [lane for lane in range(epoch.lanes) if lane not in running][: len(waiting)]:
            for lane in free:
                running[lane] = _Running(waiting.popleft(), program.training.patience)
                initial[lane] = epoch.layout.initial(running[lane].rng)
            uploaded = jax.device_put(initial, place.device)
        settings = blank_settings(program, data.count, epoch.lanes)
        for lane, active in running.items():
            active.set(settings, lane, data.count)
        state, losses = epoch.function(state, uploaded, settings, *examples)
        by_step, validation = map(np.asarray, losses)
        seconds_each = (time.perf_counter() - began) / len(running)
        for lane, active in running.items():
            active.record(sum(by_step[lane].tolist()) / by_step.shape[1], float(validation[lane]), seconds_each)
        if finished := [lane for lane, active in running.items() if active.done]:
            best = np.array(state.best)
            for lane in finished:
                active = running.pop(lane)
                yield active.trial, active.outcome(epoch.layout.named(best[lane].copy()))
