"""Grid search, random search and successive halving, over every network at once."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesbed.core import progress
from bayesbed.core.spec import Spec
from bayesbed.search.checkpoint import Checkpoint
from bayesbed.search.executors import Executor
from bayesbed.search.jobs import digest, plan, ranked
from bayesbed.search.program import Data
from bayesbed.search.trials import Outcome, Setting, Trial, draw, grid, repeats

# Successive halving: the share of the epochs that a round runs, and the share of the grid it passes on.
RUNGS = ((0.03, 1 / 6), (0.1, 1 / 27))
_ROUNDS = (*RUNGS, (1.0, 0.0))
_LONG_SEARCH = 100  # trials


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
        spec, tables, alive = self.spec, [], self._settings(method)
        size = len(grid(spec, spec.networks.kinds[0]))
        for number, (share, passed) in enumerate(_ROUNDS if method == "halving" else _ROUNDS[-1:]):
            epochs = max(round(share * spec.training.epochs), 1)
            count = spec.search.repeats if share == 1 else min(spec.search.repeats, 2)
            trials = [trial for setting in alive for trial in repeats(spec, setting, epochs, count)]
            outcomes = self.train(trials, data, f"{label}: {len(trials):,} trials of {method} search")
            order, places = ranked(trials, outcomes), max(round(passed * size), 2) if share < 1 else 1
            alive = [s for kind in spec.networks.kinds for s in [s for s in order if s.kind == kind][:places]]
            chosen = [share == 1 and trial.setting in alive for trial in trials]
            tables.append(_table(trials, outcomes).assign(method=method, round=number, chosen=chosen))
        winners = {}
        for best in alive:
            if own := [i for i, trial in enumerate(trials) if trial.setting == best and not outcomes[i].failed]:
                winners[best.kind] = Winner([trials[i] for i in own], [outcomes[i] for i in own])
        return winners, pd.concat(tables)

    def train(self, trials: Sequence[Trial], data: Data, label: str) -> list[Outcome]:
        """Outcomes in the order of the trials. Saved jobs are not run again."""
        jobs, fingerprint = plan(trials, self.spec, self.executor.device), digest(data)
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
        spec, executor = self.spec, self.executor
        halved = sum(share * alive for (share, _), (_, alive) in zip(_ROUNDS, ((0, 1), *RUNGS), strict=True))
        jobs, cost = [], 0.0
        for method in spec.search.methods:
            trials = [
                t for s in self._settings(method) for t in repeats(spec, s, spec.training.epochs, spec.search.repeats)
            ]
            jobs += (own := plan(trials, spec, executor.device))
            cost += groups * sum(job.cost for job in own) * (halved if method == "halving" else 1)
        if (count := groups * sum(len(job.trials) for job in jobs)) < _LONG_SEARCH:
            return
        middle = sorted(jobs, key=lambda job: job.cost / len(job.trials))[len(jobs) // 2]
        probe = replace(middle, trials=tuple(trial._replace(epochs=min(trial.epochs, 3)) for trial in middle.trials))
        for _ in range(2):  # the first pass compiles
            began = time.perf_counter()
            list(executor.run([probe] * executor.slots, data))
        minutes = (time.perf_counter() - began) / executor.slots / probe.cost * cost / 60
        progress.say(
            f"These {count:,} trials will take about {_duration(minutes)} if none stops early. To shorten that, "
            "use --set to cut the grid, search.repeats or training.epochs, or set search.methods=[halving]."
        )

    def _settings(self, method: str) -> list[Setting]:
        kinds = self.spec.networks.kinds
        if method == "random":
            return [setting for kind in kinds for setting in draw(self.spec, kind, self.executor.device)]
        return [setting for kind in kinds for setting in grid(self.spec, kind)]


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
