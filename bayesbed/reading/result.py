"""What reading gives, and what it may be told about the run that it reads for."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from bayesbed.core.notices import Notice
from bayesbed.core.panel import Unit
from bayesbed.reading.coarsen import coarsen
from bayesbed.reading.description import Description

type Groups = dict[str, dict[str, str]]  # for each column of labels, each site's label


@dataclass(frozen=True, eq=False)
class Reading:
    """A file as it was understood.

    `rows` are as reported, not yet made daily or weekly: date, site, occupied[, capacity, flows, covariates],
    sorted by site and date. `unit` is the file's own, which in an update may not be the run's.
    """

    rows: pd.DataFrame
    unit: Unit
    description: Description  # it reads the next such file the same way
    groups: Groups = field(default_factory=dict)  # the description's groups, innermost first, then any other labels
    notices: tuple[Notice, ...] = ()
    reasons: dict[str, str] = field(default_factory=dict)  # for each field of the description that was guessed
    booked: pd.DataFrame | None = None  # a stay list's admissions to come: date, site, admissions, stay (in days)

    def periods(self) -> pd.DataFrame:
        """The rows in the periods that are forecast."""
        return self._periods.copy(deep=False)

    @cached_property
    def _periods(self) -> pd.DataFrame:
        return coarsen(self.rows, self.description)


@dataclass(frozen=True, eq=False)
class Known:
    """A run's own rows as reported, their unit and its description: what an update is read against."""

    rows: pd.DataFrame
    unit: Unit
    description: Description
    former_names: dict[str, str] = field(default_factory=dict)  # today's name for each that a file may still use
    capacity: dict[str, float] = field(default_factory=dict)  # each site's, before any plan


class Found(NamedTuple):
    """What a table of counts or of stays holds."""

    rows: pd.DataFrame
    groups: Groups
    booked: pd.DataFrame | None = None
    has_capacity_column: bool = False


@dataclass
class Notes:
    """Clauses for the user, gathered while a file is read."""

    understood: list[str] = field(default_factory=list)
    warnings: list[tuple[str, str]] = field(default_factory=list)  # the kind, and the clause

    def tell(self, clause: str) -> None:
        self.understood.append(clause)

    def warn(self, kind: str, clause: str) -> None:
        """For whatever is left out or changed."""
        self.warnings.append((kind, clause))

    def notices(self, source: str) -> tuple[Notice, ...]:
        summary = Notice("read", f"Read {source}: {'; '.join(dict.fromkeys(self.understood))}.", "info")
        return summary, *(Notice(kind, f"Reading {source}: {clause}.") for kind, clause in dict.fromkeys(self.warnings))
