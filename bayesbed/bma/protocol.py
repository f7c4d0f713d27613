"""What every combiner offers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.record import Record
from bayesbed.core.distribution import Distribution
from bayesbed.core.notices import Notice
from bayesbed.core.state import State

if TYPE_CHECKING:
    import xarray as xr

_PERIODS_BEFORE_1970 = 2**20  # makes a period's number positive, as a seed must be


class Learnt(NamedTuple):
    """A combiner's state, and what it has to show for it: tables, and a sampler's draws."""

    state: State
    tables: Mapping[str, pd.DataFrame] = {}
    draws: "xr.DataTree | None" = None
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True, eq=False)
class Prediction:
    """What a combiner says at one origin."""

    distribution: Distribution
    for_members: Distribution  # lends its spread to a member that is scored alone
    weights: Float[ndarray, " member"]
    inclusion: Float[ndarray, " member"]  # NaN without a g-prior
    variants: dict[str, Distribution] = field(default_factory=dict)  # other intervals to score
    notices: tuple[Notice, ...] = ()


class Combiner(Protocol):
    """`known` counts the periods of the record's history that may be learnt from."""

    @property
    def origin_cost(self) -> int:
        """The work of predicting one site from one origin, in windows of a network's training."""
        return 1

    def fit(self, record: Record, known: int, sample: bool) -> Learnt:
        """By NUTS if `sample`, and otherwise in closed form."""
        ...

    def fit_state(self, record: Record, known: int, sample: bool) -> State:
        """The state alone, which may take fewer draws."""
        return self.fit(record, known, sample).state

    def posterior(self, state: State, record: Record, known: int) -> "xr.DataTree | None":
        """Independent draws from the closed form, if it has one."""
        return None

    def prior_conflicts(self, state: State, record: Record, known: int) -> dict[str, float]:
        """For each prior that can be tested: how far the log likelihood rises once its parameter is set free."""
        return {}

    def problem(self, state: State, record: Record, known: int) -> Problem | None:
        """The g-prior regression that gives the weights, if there is one."""
        return None

    def model(self, state: State, record: Record, known: int) -> Any:
        """That regression's `pm.Model`."""
        return None

    def predict(self, state: State, record: Record, origin: int, known: int) -> Prediction:
        """What has become known since the fit is taken in here, in closed form."""
        ...


def origin_seed(seed: int, record: Record, origin: int) -> int:
    """A seed that depends on the origin's date, and not on where the data begins."""
    period = record.history.panel.start + origin + _PERIODS_BEFORE_1970
    return int(np.random.SeedSequence([seed, period]).generate_state(1)[0])
