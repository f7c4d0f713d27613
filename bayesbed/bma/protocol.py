"""What every combiner offers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.bma.gprior.problem import Problem
from bayesbed.bma.record import Record
from bayesbed.core.distribution import Distribution
from bayesbed.core.errors import InputError
from bayesbed.core.notices import Notice
from bayesbed.core.state import State

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

_PERIODS_BEFORE_1970 = 2**20  # makes a period's number positive, as a seed must be

type Priors = Mapping[str, Callable[[str], Any]]  # each makes the PyMC variable of that name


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
    weight_draws: Float[ndarray, "draw member"] | None = None  # if the weights are uncertain

    def weights_table(self, members: Sequence[str]) -> pd.DataFrame:
        """With each weight's posterior sd, and the ends of its 90% interval."""
        table = pd.DataFrame({"member": members, "weight": self.weights, "inclusion": self.inclusion})
        if self.weight_draws is None or len(self.weight_draws) == 1:
            return table
        low, high = np.quantile(self.weight_draws, [0.05, 0.95], axis=0)
        return table.assign(sd=self.weight_draws.std(0), low=low, high=high)


class Combiner(Protocol):
    """`known` counts the periods of the record's history that may be learnt from."""

    @property
    def origin_cost(self) -> int:
        """The work of predicting one site from one origin, in windows of a network's training."""
        return 1

    def reads(self, state: State) -> bool:
        """Whether a saved state is of today's version."""
        return True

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

    def model(self, state: State, record: Record, known: int) -> "pm.Model | None":
        """That regression's `pm.Model`."""
        return None

    def from_draws(self, state: State, record: Record, known: int, posterior: "xr.Dataset") -> State:
        """The state that forecasts from a user's draws of `model`."""
        raise InputError("Only the default average, the meta-model, can forecast from your own draws.")

    def predict(self, state: State, record: Record, origin: int, known: int) -> Prediction:
        """What has become known since the fit is taken in here, in closed form."""
        ...


def origin_seed(seed: int, record: Record, origin: int) -> int:
    """A seed that depends on the origin's date, and not on where the data begins."""
    period = record.history.panel.start + origin + _PERIODS_BEFORE_1970
    return int(np.random.SeedSequence([seed, period]).generate_state(1)[0])
