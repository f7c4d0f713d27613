"""Time-ordered spans, and the training examples cut from them."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.core.errors import InputError
from bayesbed.core.options import option
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.members.neural.windows.anchored import AnchoredWindows
from bayesbed.members.neural.windows.cut import Inputs, Windows
from bayesbed.members.neural.windows.scaled import ScaledWindows

_MOST_HELD_OUT = 100_000  # site-periods; bounds the record that a run keeps
_FEWEST_HELD_OUT = 4  # horizons, however many sites there are
_SHORTEST = 12  # periods
HORIZONS_TO_TRAIN = 3  # one for each span
_FEWEST_WINDOWS = 4  # in the training span


def windows_for(spec: Spec) -> type[Windows]:
    """The specification's way of scaling windows."""
    return AnchoredWindows if spec.windows.scaling == "anchored" else ScaledWindows


@dataclass(frozen=True)
class Spans:
    """Where each span ends. A forecast belongs to a span if every value it learns from or is scored on does."""

    training: int
    validation: int
    test: int

    def learnt(self, spec: Spec) -> int:
        """Where the data that a run's weights learn from ends."""
        return self.test if spec.split.refit else self.validation

    def shifted(self, periods: int) -> Self:
        return type(self)(self.training + periods, self.validation + periods, self.test + periods)

    @classmethod
    def split(cls, panel: Panel, spec: Spec) -> Self:
        """The shares are of the periods with any report, so a span never lies wholly in a gap."""
        _require_history(panel, spec)
        reported = np.flatnonzero(np.isfinite(panel.values).any(0))
        length = len(reported)
        share = spec.split.validation + spec.split.test
        most = max(_MOST_HELD_OUT / len(panel.sites), _FEWEST_HELD_OUT * spec.steps_ahead)
        held_out = min(share * length, most)
        test = max(round(held_out * spec.split.test / share), 1)
        validation = max(round(held_out * spec.split.validation / share), 2)
        return cls(int(reported[-test - validation - 1]) + 1, int(reported[-test - 1]) + 1, len(panel))


def _require_history(panel: Panel, spec: Spec) -> None:
    """Only networks that do not start from the pretrained member need whole horizons to learn from."""
    horizon = spec.steps_ahead
    needed = _SHORTEST
    if spec.networks.kinds and not spec.windows.simulated:
        training = windows_for(spec).history_needed(spec) + horizon + _FEWEST_WINDOWS
        whole = int(np.ceil(training / (1 - spec.split.validation - spec.split.test)))
        needed = max(needed, HORIZONS_TO_TRAIN * horizon, whole)
    longest = int(np.isfinite(panel.values).sum(1).max())
    if longest < needed:
        remedy = "Add earlier rows"
        if longest >= _SHORTEST:
            remedy += f", lower {option('horizon')} or the lookback, or use the default specification"
        raise InputError(
            f"The history is too short: the longest site has {longest} {panel.calendar.period}s of data, and "
            f"forecasting {horizon} ahead needs at least {needed}. {remedy}."
        )


class Examples(NamedTuple):
    inputs: Inputs
    target: Float[Any, "window output"]  # NaN where unknown
    weight: Float[Any, " window"]

    def take(self, rows: Int[ndarray, " row"]) -> "Examples":
        return Examples(Inputs(*(part[rows] for part in self.inputs)), self.target[rows], self.weight[rows])

    def padded(self, length: int) -> "Examples":
        """With weightless rows added, so that data of different sizes share one compiled program."""
        rows = np.arange(length)
        filled = self.take(rows % len(self.weight))
        return filled._replace(weight=filled.weight * (rows < len(self.weight)))

    def repeated(self, length: int) -> "Examples":
        """Exactly `length` examples, in which all of these stand about equally often."""
        return self.take(np.resize(np.random.default_rng(0).permutation(len(self.weight)), length))


def cut(windows: Windows, begin: int, end: int, most: int) -> Examples:
    """Examples whose targets lie in positions begin ≤ t < end; at most `most`, at random."""
    first = max(begin - 1, 0)
    row, origin = np.nonzero(windows.sampled(windows.usable()[windows.rows, first : end - 1], most))
    site = windows.rows[row]
    origin = origin + first
    target = windows.targets(site, origin, end)
    known = np.isfinite(target).any(1)
    return Examples(windows.inputs(site[known], origin[known]), target[known], np.ones(known.sum(), np.float32))
