"""The ledger of a format-2 run. That format had arrays for each entry's rows, and all its forecasts in the journal."""

import json
from dataclasses import replace
from typing import Any

import pandas as pd

from bayesbed.runs.ledger.entries import Figures, Issued
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.ledger.rows import ENTRY, stacked
from bayesbed.runs.store import journal
from bayesbed.runs.store.journal import Arrays
from bayesbed.runs.store.schema import EntryRecord, PanelRecord, RowsRecord


def fitted_ledger(arrays: Arrays) -> Ledger:
    record = json.loads(arrays[journal.LEDGER].tobytes())
    base = journal.unpack_panel(PanelRecord(**record["base"]), arrays)
    return _with_entries(Ledger(base, ()), record["entries"], arrays)


def with_journal(fitted: Ledger, arrays: Arrays) -> Ledger:
    record = json.loads(arrays[journal.JOURNAL].tobytes()) if journal.JOURNAL in arrays else {}
    if record.get("fit") != fitted.entries[-1].id:
        raise ValueError("it belongs to another run, or to another fit of this one")
    forecasts = []
    for i, issued in enumerate(record["issued"]):
        chances = dict(zip(issued["events"], arrays[f"chances/{i}"], strict=True))
        groups = {name: tuple(sites) for name, sites in issued["groups"].items()}
        figures = Figures(tuple(issued["sites"]), arrays[f"issued/{i}"], chances, groups)
        forecasts.append(Issued.of(issued["entry"], pd.Timestamp(issued["origin"]), figures))
    return _with_entries(fitted, record["entries"], arrays).with_forecasts(forecasts)


def _with_entries(ledger: Ledger, entries: list[dict[str, Any]], arrays: Arrays) -> Ledger:
    batches = [ledger.reports]
    for number, entry in enumerate(entries, len(ledger.entries)):
        if rows := entry.pop("rows"):
            batch = journal.unpack_rows(RowsRecord(**rows), arrays, f"rows/{entry['id']}/")
            batches.append(batch.assign(**{ENTRY: number}))
    later = journal.unpack_entries(tuple(EntryRecord(**entry) for entry in entries))
    return replace(ledger, entries=ledger.entries + later, reports=stacked(batches))
