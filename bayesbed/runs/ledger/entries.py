"""What a ledger lists: the changes to a run, and the forecasts that it issued."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.reading.description import Description

type Action = Literal["fit", "refit", "update", "until", "rename", "retire", "reopen"]


def new_id() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True, eq=False)
class Entry:
    """One change to a run. The rows that it brought are in the ledger's `reports`."""

    action: Action
    summary: str  # what it changed, in words
    reading: Description  # how files are read from here on
    end: pd.Timestamp  # the last date with occupancy from here on
    source: str = ""  # the file that its rows came from
    added: int = 0  # occupancy values
    revised: int = 0
    sites: tuple[str, ...] = ()  # those retired or reopened; for a renaming, the old name and the new
    limit: pd.Timestamp | None = None  # what earlier entries hold for later dates is taken back,
    known_ahead: tuple[str, ...] = ()  # except for these columns
    groups: dict[str, dict[str, str]] = field(default_factory=dict)  # by column, the sites whose group is new
    time: str = field(default_factory=lambda: f"{pd.Timestamp.now():%Y-%m-%d %H:%M}")
    id: str = field(default_factory=new_id)


@dataclass(frozen=True, eq=False)
class Figures:
    """What a forecast said."""

    sites: tuple[str, ...]
    quantiles: Float[ndarray, "site horizon level"]
    chances: dict[str, Float[ndarray, " site"]] = field(default_factory=dict)  # of each event, at any time
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the rows that were sums, and of which sites

    def renamed(self, names: Mapping[str, str]) -> Self:
        def called(sites: Sequence[str]) -> tuple[str, ...]:
            return tuple(names.get(site, site) for site in sites)

        groups = {names.get(name, name): called(sites) for name, sites in self.groups.items()}
        return replace(self, sites=called(self.sites), groups=groups)


@dataclass(frozen=True, eq=False)
class Issued:
    """A forecast, from the data as it stood after the entry with this number.

    A run may have thousands, so its figures stay on disk until they are fetched.
    """

    entry: int
    origin: pd.Timestamp
    fetch: Callable[[], Figures]
    id: str = field(default_factory=new_id)

    @classmethod
    def of(cls, entry: int, origin: pd.Timestamp, figures: Figures) -> Self:
        return cls(entry, origin, lambda: figures)
