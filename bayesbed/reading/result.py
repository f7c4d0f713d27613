"""What reading gives, and what it may be told about the run that it reads for."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from bayesbed.core.notices import Notice
from bayesbed.core.panel import Unit
from bayesbed.reading.coarsen import coarsen
from bayesbed.reading.description import Description

type Groups = dict[str, dict[str, str]]  # for each --group column, innermost first: each site's group


@dataclass(frozen=True, eq=False)
class Reading:
    """A file as it was understood.

    `rows` are as reported, not yet made daily or weekly: date, site, occupied[, capacity, admissions, discharges,
    covariates], sorted by site and date. `unit` is the file's own, which in an update may not be the run's.
    `options` would read the next such file the same way.
    """

    rows: pd.DataFrame
    unit: Unit
    options: Description
    description: str
    groups: Groups = field(default_factory=dict)
    notices: tuple[Notice, ...] = ()

    def periods(self) -> pd.DataFrame:
        """The rows in the periods that are forecast."""
        return self._periods.copy(deep=False)

    @cached_property
    def _periods(self) -> pd.DataFrame:
        return coarsen(self.rows, self.options)


@dataclass(frozen=True, eq=False)
class Known:
    """A run's own rows as reported, and their unit: the evidence against which an update is read."""

    rows: pd.DataFrame
    unit: Unit
    former_names: dict[str, str] = field(default_factory=dict)  # today's name for each that a file may still use
    capacity: dict[str, float] = field(default_factory=dict)  # each site's, before any plan


class Found(NamedTuple):
    """What a table of either kind holds: its rows, the options that were worked out, and what to tell the user."""

    rows: pd.DataFrame
    unit: Unit
    choices: dict[str, Any]
    notes: list[str]
    groups: Groups
    notices: tuple[Notice, ...] = ()
