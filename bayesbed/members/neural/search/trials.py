"""Trials: which settings to try, and what came of each."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from bayesbed.core.spec import Spec
from bayesbed.members.neural.networks.network import Network
from bayesbed.members.neural.search.program import Program

_UNROLLED = 64  # periods; an accelerator launches straight-line code as one command buffer, but a loop turn by turn
_CPU_DRAWS = 2
_ACCELERATOR_DRAWS = 12  # the default's whole grid, which costs an accelerator no more than one setting


class Setting(NamedTuple):
    kind: str
    units: int
    depth: int
    batch_size: int
    learning_rate: float
    dropout: float
    activation: str

    def program(self, spec: Spec, device: str = "cpu") -> Program:
        """The program that trains it. Settings of one shape share theirs."""
        networks = spec.networks
        unroll = 1 if device == "cpu" else _UNROLLED
        network = Network(self.kind, self.units, self.depth, networks.smooth_head, networks.dropout_on, unroll)
        return Program(network, self.batch_size, networks.loss, spec.training)


class Trial(NamedTuple):
    setting: Setting
    seed: int
    epochs: int
    stop_early: bool = True


@dataclass(frozen=True, eq=False)
class Outcome:
    """A finished trial. A failed one has an infinite loss."""

    loss: float
    best_epoch: int
    curve: np.ndarray  # (epoch run, 2): training and validation loss
    weights: dict[str, np.ndarray]
    seconds: float = 0.0  # its share of its job's wall time, without compilation

    @property
    def failed(self) -> bool:
        return not np.isfinite(self.loss)


def grid(spec: Spec, kind: str) -> list[Setting]:
    return [Setting(kind, *values) for values in product(*spec.search.axes)]


def draw(spec: Spec, kind: str, device: str = "cpu") -> list[Setting]:
    """Random search: distinct points of the grid. Activations take turns, as an unbounded one may diverge."""
    settings = grid(spec, kind)
    rng = np.random.default_rng([spec.seed, *kind.encode()])
    by_activation = np.arange(len(settings)).reshape(-1, len(spec.search.activation))
    order = rng.permuted(rng.permutation(by_activation, axis=1), axis=0).ravel()
    return [settings[i] for i in sorted(order[: draws(spec, device)])]


def draws(spec: Spec, device: str) -> int:
    automatic = _CPU_DRAWS if device == "cpu" else _ACCELERATOR_DRAWS
    return automatic if spec.search.draws == "auto" else spec.search.draws


def repeats(spec: Spec, setting: Setting, epochs: int, count: int) -> list[Trial]:
    """Every setting of a network meets the same seeds, so settings are compared on equal terms."""
    seeds = np.random.SeedSequence([spec.seed, *setting.kind.encode()]).generate_state(count)
    return [Trial(setting, int(seed), epochs) for seed in seeds]
