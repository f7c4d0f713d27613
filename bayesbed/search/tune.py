"""Grid search, random search and successive halving, over every network at once."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesbed import progress
from bayesbed.search.checkpoint import Checkpoint
from bayesbed.search.executors import Executor
from bayesbed.search.jobs import Job, digest, plan, ranked
from bayesbed.search.lanes import Data
from bayesbed.search.trials import Outcome, Setting, Trial, draw, grid, repeats
from bayesbed.spec import Spec

# Successive halving: the share of the epochs that a round runs, and the share of the grid it passes on.
RUNGS = ((0.03, 1 / 6), (0.1, 1 / 27))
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
        spec, tables = self.spec, []
        alive: dict[str, list[Setting]] = {
            kind: (draw if method == "random" else grid)(spec, kind) for kind in spec.networks.kinds
        }
        size = len(grid(spec, spec.networks.kinds[0]))
        rounds = [*RUNGS * (method == "halving"), (1.0, 0.0)]
        for rung, (share, passed) in enumerate(rounds):
            epochs = max(round(share * spec.training.epochs), 1)
            count = spec.search.repeats if share == 1 else min(spec.search.repeats, 2)
            trials = [t for settings in alive.values() for s in settings for t in repeats(spec, s, epochs, count)]
            outcomes = self.train(trials, data, f"{label}: {len(trials):,} trials of {method} search")
            order = ranked(trials, outcomes)
            alive = {
                kind: [s for s in order if s.kind == kind][: max(round(passed * size), 1 + (share < 1))]
                for kind in alive
            }
            tables.append(_table(trials, outcomes).assign(method=method, round=rung))
        winners = {}
        for kind, (best,) in alive.items():
            own = [i for i, trial in enumerate(trials) if trial.setting == best and not outcomes[i].failed]
            if own:
                winners[kind] = Winner([trials[i] for i in own], [outcomes[i] for i in own])
        tables[-1]["chosen"] = [trial.setting in alive[trial.setting.kind] for trial in trials]
        return winners, pd.concat([table.assign(chosen=table.get("chosen", False)) for table in tables])

    def train(self, trials: Sequence[Trial], data: Data, label: str) -> list[Outcome]:
        """Outcomes in the order of the trials. Saved jobs are not run again."""
        jobs, fingerprint = plan(trials, self.spec, self.executor.device), digest(data)
        results = {job: saved for job in jobs if (saved := self.checkpoint.get(job.key(fingerprint)))}
        if results:
            progress.say(f"Resuming: {sum(map(len, results.values())):,} of {len(trials):,} trials are done.")
        remaining = [job for job in jobs if job not in results]
        if sum(len(job.trials) for job in remaining) >= _LONG_SEARCH:
            progress.say(self._estimate(remaining, data))
        total = sum(job.cost for job in remaining)
        with progress.step(label, total) as advance, closing(self.executor.run(remaining, data)) as finished:
            for job, outcomes in finished:
                self.checkpoint.put(job.key(fingerprint), outcomes)
                results[job] = outcomes
                advance(job.cost)
        found = {t: o for job, outcomes in results.items() for t, o in zip(job.trials, outcomes, strict=True)}
        return [found[trial] for trial in trials]

    def _estimate(self, jobs: list[Job], data: Data) -> str:
        """Time a few epochs of one middling job on every thread, and scale by cost."""
        middle = sorted(jobs, key=lambda job: job.cost / len(job.trials))[len(jobs) // 2]
        probe = Job(
            middle.program, tuple(trial._replace(epochs=min(trial.epochs, 3)) for trial in middle.trials), middle.lanes
        )
        for _ in range(2):  # the first pass compiles
            began = time.perf_counter()
            list(self.executor.run([probe] * self.executor.slots, data))
        minutes = (time.perf_counter() - began) / self.executor.slots / probe.cost * sum(job.cost for job in jobs) / 60
        return (
            f"This search will take about {_duration(minutes)} if no trial stops early. Ctrl-C keeps the finished "
            "trials. To shorten it, lower search.repeats or training.epochs with --set, or use 'halving'."
        )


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
