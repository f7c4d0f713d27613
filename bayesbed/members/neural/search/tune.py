"""Grid search, random search and successive halving, over every network at once."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbed.core import progress
from bayesbed.core.spec import Spec
from bayesbed.members.neural.search.checkpoint import Checkpoint
from bayesbed.members.neural.search.executors import Executor
from bayesbed.members.neural.search.jobs import Job, digest, plan, ranked
from bayesbed.members.neural.search.program import Data
from bayesbed.members.neural.search.trials import Outcome, Setting, Trial, draw, grid, repeats


class _Round(NamedTuple):
    """Shares of the grid that a round trains, and of the epochs that it runs."""

    settings: float
    epochs: float


_WHOLE = (_Round(1, 1),)
_HALVING = (_Round(1, 0.03), _Round(1 / 6, 0.1), _Round(1 / 27, 1))
_FEWEST_SETTINGS = 2  # of each network, in a later round
_SHORT_REPEATS = 2  # at most, in a round that is cut short
_LONG_SEARCH = 100  # trials
_PROBE_EPOCHS = 3


@dataclass(frozen=True, eq=False)
class Winner:
    """A network's best setting, with the repeats that did not fail."""

    trials: list[Trial]
    outcomes: list[Outcome]

    @property
    def setting(self) -> Setting:
        return self.trials[0].setting


@dataclass(frozen=True, eq=False)
class Tuner:
    spec: Spec
    executor: Executor
    checkpoint: Checkpoint

    def search(self, method: str, data: Data, label: str) -> tuple[dict[str, Winner], pd.DataFrame]:
        """The winner for each network that has one, and a table of every trial."""
        spec = self.spec
        order = self._settings(method)
        tables = []
        for number, stage in enumerate(_rounds(method)):
            epochs = max(round(stage.epochs * spec.training.epochs), 1)
            count = spec.search.repeats if stage.epochs == 1 else min(spec.search.repeats, _SHORT_REPEATS)
            places = max(round(stage.settings * len(grid(spec, spec.networks.kinds[0]))), _FEWEST_SETTINGS)
            trials = [
                trial for setting in self._first(order, places) for trial in repeats(spec, setting, epochs, count)
            ]
            outcomes = self.train(trials, data, f"{label}: {len(trials):,} trials of {method} search")
            order = ranked(trials, outcomes)
            leaders = self._first(order, 1)
            chosen = [stage.epochs == 1 and trial.setting in leaders for trial in trials]
            tables.append(_table(trials, outcomes).assign(method=method, round=number, chosen=chosen))
        winners = {}
        for best in leaders:
            if sound := [i for i, trial in enumerate(trials) if trial.setting == best and not outcomes[i].failed]:
                winners[best.kind] = Winner([trials[i] for i in sound], [outcomes[i] for i in sound])
        return winners, pd.concat(tables)

    def train(self, trials: Sequence[Trial], data: Data, label: str) -> list[Outcome]:
        """Outcomes in the order of the trials. Saved jobs are not run again."""
        jobs = plan(trials, self.spec, self.executor.device)
        fingerprint = digest(data)
        results = {job: saved for job in jobs if (saved := self.checkpoint.get(job.key(fingerprint)))}
        if results:
            progress.say(f"Resuming: {sum(map(len, results.values())):,} of {len(trials):,} trials are done.")
        remaining = [job for job in jobs if job not in results]
        total = sum(job.cost for job in remaining)
        with progress.step(label, total) as advance, closing(self.executor.run(remaining, data)) as finished:
            for job, outcomes in finished:
                self.checkpoint.put(job.key(fingerprint), outcomes)
                results[job] = outcomes
                advance(job.cost)
        found = {t: o for job, outcomes in results.items() for t, o in zip(job.trials, outcomes, strict=True)}
        return [found[trial] for trial in trials]

    def announce(self, data: Data, groups: int) -> None:
        """Before a long search, time a few epochs of one middling job on every thread, and scale by cost."""
        spec = self.spec
        jobs: list[Job] = []
        cost = 0.0
        for method in spec.search.methods:
            settings = self._settings(method)
            trials = [
                t for setting in settings for t in repeats(spec, setting, spec.training.epochs, spec.search.repeats)
            ]
            planned = plan(trials, spec, self.executor.device)
            share = sum(stage.settings * stage.epochs for stage in _rounds(method))
            jobs += planned
            cost += groups * share * sum(job.cost for job in planned)
        if (count := groups * sum(len(job.trials) for job in jobs)) < _LONG_SEARCH:
            return
        middle = sorted(jobs, key=lambda job: job.cost / len(job.trials))[len(jobs) // 2]
        minutes = cost * self._seconds_a_cost(middle, data) / 60
        progress.say(
            f"These {count:,} trials will take about {_duration(minutes)} if none stops early. To shorten that, "
            "cut the grid, search.repeats or training.epochs, or set search.methods to [halving]."
        )

    def _seconds_a_cost(self, job: Job, data: Data) -> float:
        short = tuple(trial._replace(epochs=min(trial.epochs, _PROBE_EPOCHS)) for trial in job.trials)
        probes = [replace(job, trials=short)] * self.executor.slots
        for _ in range(2):  # the first pass compiles
            began = time.perf_counter()
            list(self.executor.run(probes, data))
        return (time.perf_counter() - began) / sum(probe.cost for probe in probes)

    def _first(self, order: Sequence[Setting], places: int) -> list[Setting]:
        """Of each network."""
        by_kind = ([setting for setting in order if setting.kind == kind] for kind in self.spec.networks.kinds)
        return [setting for settings in by_kind for setting in settings[:places]]

    def _settings(self, method: str) -> list[Setting]:
        kinds = self.spec.networks.kinds
        if method == "random":
            return [setting for kind in kinds for setting in draw(self.spec, kind, self.executor.device)]
        return [setting for kind in kinds for setting in grid(self.spec, kind)]


def _rounds(method: str) -> tuple[_Round, ...]:
    return _HALVING if method == "halving" else _WHOLE


def _duration(minutes: float) -> str:
    return f"{np.ceil(minutes):.0f} min" if minutes < 120 else f"{minutes / 60:.0f} hours"


def _table(trials: Sequence[Trial], outcomes: Sequence[Outcome]) -> pd.DataFrame:
    return pd.DataFrame([trial.setting for trial in trials]).assign(
        seed=[trial.seed for trial in trials],
        epochs=[len(outcome.curve) for outcome in outcomes],
        best_epoch=[outcome.best_epoch for outcome in outcomes],
        validation_loss=[np.nan if outcome.failed else outcome.loss for outcome in outcomes],
        seconds=[outcome.seconds for outcome in outcomes],
        failed=[outcome.failed for outcome in outcomes],
    )
