"""Time-ordered spans, and the training examples cut from them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayesbed.core.errors import InputError
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.features.history import History
from bayesbed.features.windows import Inputs, Windows

_MOST_HELD_OUT = 400_000  # site-periods; bounds the record that a run keeps


@dataclass(frozen=True)
class Spans:
    """Where each span ends. A forecast belongs to a span if every value it learns from or is scored on does."""

    training: int
    validation: int
    test: int

    def learnt(self, spec: Spec) -> int:
        """Where the data that a run's weights learn from ends."""
        return self.test if spec.split.refit else self.validation

    @classmethod
    def split(cls, panel: Panel, spec: Spec) -> Self:
        length, horizon, split = len(panel), spec.steps_ahead, spec.split
        held = split.validation + split.test
        reach = 0 if spec.windows.scaling == "anchored" else int(spec.windows.lookback)
        needed = max(12, 3 * horizon, int(np.ceil((reach + horizon + 4) / (1 - held))))
        longest = int(np.isfinite(panel.values).sum(1).max())
        if longest < needed:
            period = panel.calendar.period
            raise InputError(
                f"The history is too short: the longest site has {longest} {period}s of data, and forecasting "
                f"{horizon} ahead needs at least {needed}. Add earlier rows, or lower --horizon or the lookback."
            )
        total = min(held * length, max(_MOST_HELD_OUT / len(panel.sites), 6 * horizon))
        test = max(round(total * split.test / held), 1)
        validation = max(round(total * split.validation / held), 2)
        return cls(length - test - validation, length - test, length)


class Examples(NamedTuple):
    inputs: Inputs
    target: np.ndarray  # (n, horizon), NaN where unknown
    weight: np.ndarray  # (n,)

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(Inputs(*(part[rows] for part in self.inputs)), self.target[rows], self.weight[rows])

    def padded(self, length: int) -> "Examples":
        """With weightless rows added, so that data of different sizes share one compiled program."""
        rows = np.arange(length)
        filled = self.take(rows % len(self.weight))
        return filled._replace(weight=filled.weight * (rows < len(self.weight)))

    def joined(self, other: "Examples") -> "Examples":
        inputs = Inputs(*map(np.concatenate, zip(self.inputs, other.inputs, strict=True)))
        return Examples(inputs, np.concatenate([self.target, other.target]), np.r_[self.weight, other.weight])


def cut(windows: Windows, rows: np.ndarray, begin: int, end: int, most: int) -> Examples:
    """Examples from some sites, whose targets lie in positions begin ≤ t < end; at most `most`, at random."""
    history, spec, first = windows.history, windows.spec, max(begin - 1, 0)
    if windows.anchored:
        usable = history.lively[rows, first : end - 1]
    else:
        started = np.argmax(history.count[rows] > 0, axis=1)[:, None]
        usable = np.arange(first, end - 1) - started >= int(spec.windows.lookback) - 1
    site, origin = np.nonzero(usable)
    if len(site) > most:
        keep = np.sort(np.random.default_rng(spec.seed).choice(len(site), most, replace=False))
        site, origin = site[keep], origin[keep]
    site, origin = rows[site], origin + first
    target = windows.targets(site, origin, end)
    known = np.isfinite(target).any(1)
    return Examples(windows.inputs(site[known], origin[known]), target[known], np.ones(known.sum(), np.float32))


def simulated(like: Windows, count: int, seed: int) -> Examples:
    """Examples from simulated wards with the calendar, company and kind of values of a real panel."""
    from bayesbed.simulation.wards import random_systems

    real = like.history
    company = min(len(real.panel.sites), 8)
    systems = max(count // (50 if company == 1 else 25 * company), 2)
    panel = random_systems(real.panel.calendar, systems, company, real.whole[:, -1].mean() > 0.5, seed)
    windows = Windows(History(panel, screen=False), like.scaler, like.spec, company)
    return cut(windows, np.arange(len(panel.sites)), 0, len(panel), count)


def mixed(real: Examples, made_up: Examples, share: float, total: int, seed: int) -> Examples:
    """`total` examples, of which `share` are simulated. Scarce ones are repeated, all equally often."""
    rng, count = np.random.default_rng(seed), round(share * total) if len(real.weight) else total
    parts = ((real, total - count), (made_up, count))
    return Examples.joined(*(part.take(np.resize(rng.permutation(len(part.weight)), n)) for part, n in parts))
