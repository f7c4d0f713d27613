"""A ledger as named arrays: up to the latest fit in the run's arrays, and from there on in its journal."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray
from pydantic import BaseModel

from bayesbed.core.calendar import Calendar
from bayesbed.core.panel import Panel
from bayesbed.reading.description import Description
from bayesbed.runs.ledger.entries import Entry, Figures, Issued
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.ledger.rows import ENTRY, KEYS, stacked
from bayesbed.runs.store import schema

type Arrays = Mapping[str, ndarray]

LEDGER = "ledger"
JOURNAL = "journal"
_FIGURES = "figures"
_PLAIN_FIELDS = ("id", "time", "action", "summary", "source", "added", "revised", "sites", "known_ahead", "groups")


def format_of(arrays: Arrays) -> int:
    """That of a run's arrays. Format 1 had no ledger."""
    return json.loads(arrays[LEDGER].tobytes())["format"] if LEDGER in arrays else 1


def pack_fitted(ledger: Ledger) -> dict[str, ndarray]:
    base = ledger.base
    panel = schema.PanelRecord(
        sites=base.sites,
        frequency=base.calendar.name,
        phase=base.calendar.phase,
        day=base.calendar.day,
        start=base.start,
        unit=base.unit,
        extras=tuple(base.extras),
    )
    entries = _pack_entries(ledger.entries[: ledger.last_fit + 1])
    reports, arrays = _pack_reports(ledger.reports[ledger.reports[ENTRY] <= ledger.last_fit])
    arrays["panel/values"] = base.values
    arrays |= {f"panel/extra/{i}": grid for i, grid in enumerate(base.extras.values())}
    return arrays | {LEDGER: _text(schema.FittedLedger(format=3, base=panel, entries=entries, reports=reports))}


def unpack_fitted(arrays: Arrays) -> Ledger:
    record = schema.FittedLedger.model_validate_json(arrays[LEDGER].tobytes())
    reports = _unpack_reports(record.reports, arrays)
    return Ledger(unpack_panel(record.base, arrays), unpack_entries(record.entries), reports)


def pack_journal(ledger: Ledger) -> dict[str, ndarray]:
    reports, arrays = _pack_reports(ledger.reports[ledger.reports[ENTRY] > ledger.last_fit])
    lists = {}
    for name, rows in ledger.lists.items():
        lists[name], columns = _pack_list(rows)
        arrays |= {f"list/{name}/{i}": values for i, values in enumerate(columns)}
    record = schema.Journal(
        lists=lists,
        format=3,
        fit=ledger.entries[ledger.last_fit].id,
        entries=_pack_entries(ledger.entries[ledger.last_fit + 1 :]),
        reports=reports,
        issued=tuple(schema.IssuedRecord(entry=one.entry, origin=str(one.origin), id=one.id) for one in ledger.issued),
    )
    return arrays | {JOURNAL: _text(record)}


def with_journal(fitted: Ledger, arrays: Arrays, fetch: Callable[[str], Figures]) -> Ledger:
    """`fetch` reads the figures of the forecast with an id."""
    record = schema.Journal.model_validate_json(arrays[JOURNAL].tobytes()) if JOURNAL in arrays else None
    if record is None or record.fit != fitted.entries[-1].id:
        raise ValueError("it belongs to another run, or to another fit of this one")
    return replace(
        fitted,
        entries=fitted.entries + unpack_entries(record.entries),
        lists={name: _unpack_list(listed, arrays, f"list/{name}/") for name, listed in record.lists.items()},
        reports=stacked([fitted.reports, _unpack_reports(record.reports, arrays)]),
        issued=tuple(
            Issued(one.entry, pd.Timestamp(one.origin), partial(fetch, one.id), one.id) for one in record.issued
        ),
    )


def pack_figures(figures: Figures) -> dict[str, ndarray]:
    record = schema.FiguresRecord(sites=figures.sites, events=tuple(figures.chances), groups=figures.groups)
    chances = np.array(list(figures.chances.values()))
    return {_FIGURES: _text(record), "quantiles": figures.quantiles, "chances": chances}


def unpack_figures(arrays: Arrays) -> Figures:
    record = schema.FiguresRecord.model_validate_json(arrays[_FIGURES].tobytes())
    chances = dict(zip(record.events, arrays["chances"], strict=True))
    return Figures(record.sites, arrays["quantiles"], chances, record.groups)


def unpack_panel(record: schema.PanelRecord, arrays: Arrays) -> Panel:
    values = arrays["panel/values"]
    if len(values) != len(record.sites):
        raise ValueError("the sites do not match the data")
    extras = {name: arrays[f"panel/extra/{i}"] for i, name in enumerate(record.extras)}
    calendar = Calendar(record.frequency, record.phase, record.day)  # type: ignore[arg-type]
    return Panel(record.sites, calendar, record.start, values, extras, record.unit)


def read_options(saved: Mapping[str, Any]) -> Description:
    """Saved options over today's defaults, without those that no longer exist."""
    return Description.model_validate({name: saved[name] for name in saved.keys() & Description.model_fields})


def unpack_entries(records: tuple[schema.EntryRecord, ...]) -> tuple[Entry, ...]:
    entries: list[Entry] = []
    for record in records:
        entry = Entry(
            reading=entries[-1].reading if record.reading is None else read_options(record.reading),
            end=pd.Timestamp(record.end),
            limit=None if record.limit is None else pd.Timestamp(record.limit),
            **{name: getattr(record, name) for name in _PLAIN_FIELDS},
        )
        entries.append(entry)
    return tuple(entries)


def unpack_rows(record: schema.RowsRecord, arrays: Arrays, prefix: str) -> pd.DataFrame:
    dates = arrays[f"{prefix}dates"][arrays[f"{prefix}date"]]
    sites = pd.Categorical.from_codes(arrays[f"{prefix}site"], pd.Index(record.sites, dtype=str))
    columns = {name: arrays[f"{prefix}column/{i}"].astype(float) for i, name in enumerate(record.columns)}
    return pd.DataFrame({"date": dates, "site": sites, **columns}, copy=False)


def _text(record: BaseModel) -> ndarray:
    return np.frombuffer(record.model_dump_json().encode(), np.uint8)


def _pack_entries(entries: tuple[Entry, ...]) -> tuple[schema.EntryRecord, ...]:
    readings = [None, *(entry.reading for entry in entries)]
    return tuple(
        schema.EntryRecord(
            reading=None if entry.reading is before else entry.reading.model_dump(mode="json", exclude_none=True),
            end=str(entry.end),
            limit=None if entry.limit is None else str(entry.limit),
            **{name: getattr(entry, name) for name in _PLAIN_FIELDS},
        )
        for entry, before in zip(entries, readings, strict=False)
    )


def _pack_reports(reports: pd.DataFrame) -> tuple[schema.RowsRecord, dict[str, ndarray]]:
    """Sites and dates are kept as small codes, and counts in half the bytes, which holds them exactly."""
    sites = pd.Categorical(reports["site"])
    dates = pd.Categorical(reports["date"])
    columns = reports.columns.drop([*KEYS, ENTRY])
    arrays = {"site": sites.codes, "date": dates.codes, "dates": dates.categories.to_numpy("datetime64[s]")}
    arrays["rows_by_entry"] = np.bincount(reports[ENTRY])
    for i, name in enumerate(columns):
        values = reports[name].to_numpy(float)
        with np.errstate(over="ignore"):
            halved = values.astype(np.float32)
        arrays[f"column/{i}"] = halved if np.array_equal(halved, values, equal_nan=True) else values
    record = schema.RowsRecord(sites=tuple(sites.categories), columns=tuple(columns))
    return record, {f"reports/{name}": values for name, values in arrays.items()}


def _pack_list(rows: pd.DataFrame) -> tuple[schema.ListRecord, list[ndarray]]:
    texts = {name: pd.Categorical(rows[name]) for name in rows.select_dtypes(exclude=["number", "datetime"])}
    labels = {name: tuple(text.categories) for name, text in texts.items()}
    columns = [texts[name].codes if name in texts else rows[name].to_numpy() for name in rows]
    return schema.ListRecord(columns=tuple(rows.columns), labels=labels), columns


def _unpack_list(record: schema.ListRecord, arrays: Arrays, prefix: str) -> pd.DataFrame:
    rows = pd.DataFrame({name: arrays[f"{prefix}{i}"] for i, name in enumerate(record.columns)})
    for name, labels in record.labels.items():
        rows[name] = pd.Categorical.from_codes(rows[name], pd.Index(labels, dtype=str))
    return rows


def _unpack_reports(record: schema.RowsRecord, arrays: Arrays) -> pd.DataFrame:
    counts = arrays["reports/rows_by_entry"]
    return unpack_rows(record, arrays, "reports/").assign(**{ENTRY: np.arange(len(counts)).repeat(counts)})
