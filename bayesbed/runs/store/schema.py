"""Format 3, frozen. docs/run-format.md describes it.

These records hold only JSON values and each other, so no change elsewhere in the package can change the format.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

FORMAT = 3

type Settings = dict[str, Any]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class StateRecord(_Record):
    kind: str
    version: int
    settings: Settings
    sites: tuple[str, ...]
    shared: dict[str, str] = {}  # arrays that an earlier state holds too, with their names in the file


class Manifest(_Record):
    """run.json. `sha256` has a sum for each file that is read back whole, and one for the manifest's other fields."""

    format: Literal[2, 3]  # they differ only in the ledger
    versions: dict[str, str]
    simulated: bool
    spec: Settings
    states: dict[str, StateRecord]
    tables: tuple[str, ...]
    sha256: dict[str, str]


class PanelRecord(_Record):
    sites: tuple[str, ...]
    frequency: str
    phase: int
    day: int
    start: int
    unit: Literal["beds", "percent", "fraction"]
    extras: tuple[str, ...]


class RowsRecord(_Record):
    sites: tuple[str, ...]
    columns: tuple[str, ...]


class EntryRecord(_Record):
    id: str
    time: str
    action: Literal["fit", "refit", "update", "until", "rename", "retire", "reopen"]
    summary: str
    reading: Settings | None  # None where it is that of the entry before
    end: str
    source: str
    added: int
    revised: int
    sites: tuple[str, ...]
    limit: str | None
    known_ahead: tuple[str, ...]
    groups: dict[str, dict[str, str]]


class IssuedRecord(_Record):
    entry: int
    origin: str
    id: str


class FiguresRecord(_Record):
    """In issued/ID.npz: the labels of one forecast's arrays."""

    sites: tuple[str, ...]
    events: tuple[str, ...]
    groups: dict[str, tuple[str, ...]]


class ListRecord(_Record):
    """A table whose columns are arrays. Those of text are kept as codes for their labels."""

    columns: tuple[str, ...]
    labels: dict[str, tuple[str, ...]]


class FittedLedger(_Record):
    """In arrays.npz: the ledger up to the latest fit."""

    format: Literal[3]
    base: PanelRecord
    entries: tuple[EntryRecord, ...]
    reports: RowsRecord


class Journal(_Record):
    """In journal.npz: the entries after the one whose id is `fit`, every forecast's id, and the lists."""

    format: Literal[3]
    fit: str
    entries: tuple[EntryRecord, ...]
    reports: RowsRecord
    issued: tuple[IssuedRecord, ...]
    lists: dict[str, ListRecord]
