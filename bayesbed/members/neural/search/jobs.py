"""Jobs: batches of trials of one shape. A job is the unit that is saved, resumed and sent to a worker."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace

import jax
import numpy as np

from bayesbed.core.spec import Spec
from bayesbed.members.neural.search.lanes import Place, train
from bayesbed.members.neural.search.program import Data, Program
from bayesbed.members.neural.search.trials import Outcome, Setting, Trial, draws

_CPU_TRIALS = 12  # to a job, so that little is lost to a kill
_TRIALS_A_LANE = 4  # in a wide job, so that few lanes idle at its end
_MOST_LANES = 128  # a step's kernels then have about a million numbers each, enough to occupy a large card


@dataclass(frozen=True)
class Job:
    program: Program
    trials: tuple[Trial, ...]
    lanes: int

    @property
    def cost(self) -> float:
        """Roughly proportional to the work, for ordering jobs and pacing the progress bar."""
        network = self.program.network
        gates = {"tdnn": 0.3, "mlp": 0.1, "rnn": 1, "gru": 3, "lstm": 4, "bigru": 6, "bilstm": 8}[network.kind]
        return gates * network.depth * network.units * (network.units + 96) * sum(t.epochs for t in self.trials)

    def key(self, data_digest: str) -> str:
        return hashlib.sha256(f"{self!r}{data_digest}".encode()).hexdigest()[:24]


type Finished = Generator[tuple[Job, list[Outcome]]]


def digest(data: Data) -> str:
    whole = hashlib.sha256()
    for leaf in jax.tree.leaves(data):
        whole.update(np.ascontiguousarray(leaf))
    return whole.hexdigest()


def plan(trials: Sequence[Trial], spec: Spec, device: str) -> list[Job]:
    """Group trials by shape, keeping the repeats of a setting together. The longest jobs come first."""
    by_setting: dict[Setting, list[Trial]] = defaultdict(list)
    for trial in trials:
        by_setting[trial.setting].append(trial)
    lanes = _lanes(spec, device)
    most = max(_CPU_TRIALS, _TRIALS_A_LANE * lanes)
    batches: dict[Program, list[list[Trial]]] = defaultdict(lambda: [[]])
    for setting, repeats in by_setting.items():
        of_shape = batches[setting.program(spec, device)]
        if of_shape[-1] and len(of_shape[-1]) + len(repeats) > most:
            of_shape.append([])
        of_shape[-1].extend(repeats)
    jobs = [Job(program, tuple(batch), lanes) for program, of_shape in batches.items() for batch in of_shape]
    # Each shape's first job goes early, so that shapes compile side by side.
    firsts = {of_shape[0][0] for of_shape in batches.values()}
    return sorted(jobs, key=lambda job: (job.trials[0] not in firsts, -job.cost))


def _lanes(spec: Spec, device: str) -> int:
    """The lane count is part of a compiled program's shape, so it is one for all of a specification's searches."""
    search = spec.search
    if search.lanes == "auto" and device == "cpu":
        return 1  # wider batches gain nothing there
    settings = len(search.learning_rate) * len(search.dropout) * len(search.activation)
    if search.methods == ("random",):
        settings = min(settings, draws(spec, device))
    trials = settings * search.repeats
    waves = math.ceil(trials / (_MOST_LANES if search.lanes == "auto" else search.lanes))
    return math.ceil(trials / waves)


def run(job: Job, data: Data, place: Place | None = None) -> list[Outcome]:
    """Train a job's trials. Only its best setting can win the search, so only that one, and refits, keep weights."""
    outcomes = train(job.program, job.trials, data, job.lanes, place or Place())
    best = ranked(job.trials, outcomes)[0]
    return [
        outcome if trial.setting == best or not trial.stop_early else replace(outcome, weights={})
        for trial, outcome in zip(job.trials, outcomes, strict=True)
    ]


def ranked(trials: Sequence[Trial], outcomes: Sequence[Outcome]) -> list[Setting]:
    """Settings, best first: by their share of failed repeats, then by the mean loss of the others."""
    losses: dict[Setting, list[float]] = defaultdict(list)
    for trial, outcome in zip(trials, outcomes, strict=True):
        losses[trial.setting].append(outcome.loss)

    def merit(setting: Setting) -> tuple[float, float, Setting]:
        finite = [loss for loss in losses[setting] if np.isfinite(loss)]
        return -len(finite) / len(losses[setting]), float(np.mean(finite or 0)), setting

    return sorted(losses, key=merit)
