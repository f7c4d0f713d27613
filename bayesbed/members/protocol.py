"""What every member of the average offers. docs/architecture.md shows how to add one."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import pandas as pd
from jaxtyping import Float, Int
from numpy import ndarray

from bayesbed.core.distribution import StudentT
from bayesbed.core.spec import Spec
from bayesbed.core.state import State
from bayesbed.members.neural.windows.examples import Spans
from bayesbed.past.context import Context

PRIOR_SHARE = "prior_share"  # a state's setting, if its kind deserves more or less of the average than others' 1
FAMILY = "family"  # a state's setting, if it errs like the members of another kind and splits their share
OUTSIDE = "outside"  # the kind of state of a member that somebody else made, and that is a family of its own


class SkewedT(NamedTuple):
    """A forecast whose rises reach exp(skew) times as far as a `StudentT`'s, and whose falls exp(−skew) times."""

    location: Float[ndarray, "site origin horizon"]
    scale: Float[ndarray, "site origin horizon"]
    skew: Float[ndarray, "site origin horizon"]


@dataclass(frozen=True)
class Resources:
    """Where a long fit may run, and keep its finished parts."""

    scheduler: str | None = None
    checkpoints: Path | None = None


class Fit(NamedTuple):
    """`tested` has not seen the test span, and makes the record. `final` makes the forecasts."""

    tested: State
    final: State
    tables: Mapping[str, pd.DataFrame] = {}


class Member(Protocol):
    """A model of all the sites. It is built from its name and the specification, and what it learns is its state."""

    @property
    def name(self) -> str: ...

    @property
    def spec(self) -> Spec: ...

    def fit(self, context: Context, spans: Spans, resources: Resources) -> Fit | None:
        """None if the member could learn nothing, which leaves it out of the pool."""
        ...

    def predict(self, state: State, context: Context, origins: Int[ndarray, " origin"]) -> StudentT | SkewedT:
        """Occupancy over the specification's horizon, (site, origin, horizon), on the history's root scale.

        The location is NaN where the member has no forecast, and the scale where it has no width of its own.
        """
        ...
