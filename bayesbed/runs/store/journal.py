"""A ledger as named arrays: up to the latest fit in the run's arrays, and from there on in its journal."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

from bayesbed.core.calendar import Calendar
from bayesbed.core.panel import Panel
from bayesbed.reading.description import Description
from bayesbed.runs.ledger.ledger import Entry, Issued, Ledger
from bayesbed.runs.ledger.rows import KEYS
from bayesbed.runs.store.schema import EntryRecord, FittedLedger, IssuedRecord, Journal, PanelRecord, RowsRecord

type Arrays = Mapping[str, ndarray]

LEDGER = "ledger"
_JOURNAL = "journal"
_PLAIN_FIELDS = ("id", "time", "action", "summary", "source", "added", "revised", "sites", "known_ahead", "groups")


def pack_fitted(ledger: Ledger) -> dict[str, ndarray]:
    base = ledger.base
    calendar = asdict(base.calendar)
    panel = PanelRecord(
        sites=base.sites,
        frequency=calendar.pop("name"),
        start=base.start,
        unit=base.unit,
        extras=tuple(base.extras),
        **calendar,
    )
    entries, arrays = _pack_entries(ledger.entries[: ledger.last_fit + 1])
    arrays["panel/values"] = base.values
    arrays |= {f"panel/extra/{i}": grid for i, grid in enumerate(base.extras.values())}
    return arrays | {LEDGER: _text(FittedLedger(format=2, base=panel, entries=entries).model_dump_json())}


def unpack_fitted(arrays: Arrays) -> Ledger:
    record = FittedLedger.model_validate_json(arrays[LEDGER].tobytes())
    return Ledger(unpack_panel(record.base, arrays), _unpack_entries(record.entries, arrays))


def pack_journal(ledger: Ledger) -> dict[str, ndarray]:
    entries, arrays = _pack_entries(ledger.entries[ledger.last_fit + 1 :])
    issued = tuple(
        IssuedRecord(
            entry=own.entry, origin=str(own.origin), sites=own.sites, events=tuple(own.chances), groups=own.groups
        )
        for own in ledger.issued
    )
    record = Journal(format=2, fit=ledger.entries[ledger.last_fit].id, entries=entries, issued=issued)
    arrays |= {f"issued/{i}": own.quantiles for i, own in enumerate(ledger.issued)}
    for i, own in enumerate(ledger.issued):
        arrays[f"chances/{i}"] = np.array(list(own.chances.values()))
    return arrays | {_JOURNAL: _text(record.model_dump_json())}


def with_journal(fitted: Ledger, arrays: Arrays) -> Ledger:
    record = Journal.model_validate_json(arrays[_JOURNAL].tobytes()) if _JOURNAL in arrays else None
    if record is None or record.fit != fitted.entries[-1].id:
        raise ValueError("it belongs to another run, or to another fit of this one")
    issued = tuple(
        Issued(
            own.entry,
            pd.Timestamp(own.origin),
            own.sites,
            arrays[f"issued/{i}"],
            dict(zip(own.events, arrays[f"chances/{i}"], strict=True)),
            own.groups,
        )
        for i, own in enumerate(record.issued)
    )
    return replace(fitted, entries=fitted.entries + _unpack_entries(record.entries, arrays), issued=issued)


def unpack_panel(record: PanelRecord, arrays: Arrays) -> Panel:
    values = arrays["panel/values"]
    if len(values) != len(record.sites):
        raise ValueError("the sites do not match the data")
    extras = {name: arrays[f"panel/extra/{i}"] for i, name in enumerate(record.extras)}
    calendar = Calendar(record.frequency, record.phase, record.day)  # type: ignore[arg-type]
    return Panel(record.sites, calendar, record.start, values, extras, record.unit)


def read_options(saved: Mapping[str, Any]) -> Description:
    """Saved options over today's defaults, without those that no longer exist."""
    return Description.model_validate({name: saved[name] for name in saved.keys() & Description.model_fields})


def _text(json: str) -> ndarray:
    return np.frombuffer(json.encode(), np.uint8)


def _pack_entries(entries: tuple[Entry, ...]) -> tuple[tuple[EntryRecord, ...], dict[str, ndarray]]:
    records = []
    arrays: dict[str, ndarray] = {}
    for entry in entries:
        rows = None
        if entry.rows is not None:
            rows, own = _pack_rows(entry.rows)
            arrays |= {f"rows/{entry.id}/{name}": values for name, values in own.items()}
        record = EntryRecord(
            reading=entry.reading.model_dump(mode="json", exclude_none=True),
            end=str(entry.end),
            rows=rows,
            limit=None if entry.limit is None else str(entry.limit),
            **{name: getattr(entry, name) for name in _PLAIN_FIELDS},
        )
        records.append(record)
    return tuple(records), arrays


def _unpack_entries(records: tuple[EntryRecord, ...], arrays: Arrays) -> tuple[Entry, ...]:
    return tuple(
        Entry(
            reading=read_options(record.reading),
            end=pd.Timestamp(record.end),
            rows=None if record.rows is None else _unpack_rows(record.rows, arrays, f"rows/{record.id}/"),
            limit=None if record.limit is None else pd.Timestamp(record.limit),
            **{name: getattr(record, name) for name in _PLAIN_FIELDS},
        )
        for record in records
    )


def _pack_rows(rows: pd.DataFrame) -> tuple[RowsRecord, dict[str, ndarray]]:
    """Sites and dates are kept as small codes, and counts in half the bytes, which holds them exactly."""
    sites = pd.Categorical(rows["site"])
    dates = pd.Categorical(rows["date"])
    columns = rows.columns.drop(KEYS)
    arrays = {"site": sites.codes, "date": dates.codes, "dates": dates.categories.to_numpy("datetime64[s]")}
    for i, name in enumerate(columns):
        values = rows[name].to_numpy(float)
        with np.errstate(over="ignore"):
            halved = values.astype(np.float32)
        arrays[f"column/{i}"] = halved if np.array_equal(halved, values, equal_nan=True) else values
    return RowsRecord(sites=tuple(sites.categories), columns=tuple(columns)), arrays


def _unpack_rows(record: RowsRecord, arrays: Arrays, prefix: str) -> pd.DataFrame:
    dates = arrays[f"{prefix}dates"][arrays[f"{prefix}date"]]
    sites = pd.Categorical.from_codes(arrays[f"{prefix}site"], pd.Index(record.sites, dtype=str))
    columns = {name: arrays[f"{prefix}column/{i}"].astype(float) for i, name in enumerate(record.columns)}
    return pd.DataFrame({"date": dates, "site": sites, **columns}, copy=False)
