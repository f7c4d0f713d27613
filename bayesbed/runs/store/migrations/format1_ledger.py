"""The data and forecasts of a format-1 run as a ledger. That format kept the fitted panel and the latest one."""

import hashlib
import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesbed.core.panel import Panel
from bayesbed.runs.ledger import rows as reported
from bayesbed.runs.ledger.entries import Entry, Figures, Issued
from bayesbed.runs.ledger.ledger import Ledger
from bayesbed.runs.store.journal import Arrays, read_options, unpack_panel
from bayesbed.runs.store.schema import PanelRecord

_WEEK = pd.Timedelta(weeks=1)


def fitted_ledger(manifest: dict[str, Any], arrays: Arrays) -> Ledger:
    panel = _panel(manifest["panel"], arrays)
    reading = manifest["reading"]
    count = int(np.isfinite(panel.values).sum())
    first, last = panel.dates()[[0, -1]]
    summary = f"{count:,} values at {len(panel.sites):,} site(s), {first.date()} to {last.date()}"
    entry = Entry("fit", summary, read_options(reading), last, added=count, time="", id=_stamp(panel, reading))
    if reading["weekly"]:
        rows = _rows(panel, reading)
        return Ledger(panel, (replace(entry, end=_end(rows)),), reported.stacked([rows.assign(**{reported.ENTRY: 0})]))
    return Ledger(panel, (entry,))


def with_journal(fitted: Ledger, arrays: Arrays) -> Ledger:
    """All the updates become one entry, because format 1 did not tell them apart."""
    if "origins" not in arrays:
        raise ValueError("it belongs to another run")
    base = fitted.base
    panel = _panel(json.loads(str(arrays["panel"])), arrays)
    reading = json.loads(str(arrays["reading"]))
    covers = panel.start <= base.start and panel.start + len(panel) >= base.start + len(base)
    if (panel.calendar, panel.unit) != (base.calendar, base.unit) or not (covers and {*base.sites} <= {*panel.sites}):
        raise ValueError("it belongs to another run")
    same = _stamp(panel, reading) == fitted.entries[0].id
    ledger = fitted if same else _updated(fitted, panel, reading)
    forecasts = []
    for number in arrays["origins"]:
        origin = base.calendar.dates(np.array([number]))[0]
        entry = 0 if origin <= base.dates()[-1] else len(ledger.entries) - 1
        figures = Figures(tuple(arrays[f"sites/{number}"].tolist()), arrays[f"quantiles/{number}"])
        forecasts.append(Issued.of(entry, origin, figures))
    return ledger.with_forecasts(forecasts)


def _updated(fitted: Ledger, panel: Panel, reading: dict[str, Any]) -> Ledger:
    rows = _rows(panel, reading)
    options = read_options(reading)
    # The week that was open at the fit may be one figure by now, so its days must give way.
    limit = fitted.base.dates()[-1] if fitted.reading.weekly else None
    details = {"reading": options, "end": _end(rows), "limit": limit, "time": "", "id": _stamp(panel, reading)}
    known = fitted.entered("update", "", **details).known(rows, options)
    news = reported.news(rows, known)
    revised = int((news["occupied"].notna() & known["occupied"][news.index].notna()).sum())
    added = int(news["occupied"].count()) - revised
    summary = (
        f"all updates by an earlier bayesbed: added {added:,} value(s), up to {_end(rows).date()}; revised {revised:,}"
    )
    return fitted.entered("update", summary, rows=news, added=added, revised=revised, **details)


def _panel(entry: dict[str, Any], arrays: Arrays) -> Panel:
    calendar = entry["frequency"]
    record = PanelRecord(**entry | {"frequency": calendar["name"], "phase": calendar["phase"], "day": calendar["day"]})
    return unpack_panel(record, arrays)


def _rows(panel: Panel, reading: dict[str, Any]) -> pd.DataFrame:
    """Each whole week as one report, and the days of the week that is still open."""
    rows = panel.to_frame()
    if not (reading["open_week"] and reading["open_week"]["days"]):
        return rows
    days = pd.DataFrame(reading["open_week"]["days"], columns=["site", "date", "occupied"])
    days = days.astype({"date": rows["date"].dtype})
    return reported.merged([rows, days[days["date"] <= panel.dates()[-1] + _WEEK]])


def _end(rows: pd.DataFrame) -> pd.Timestamp:
    return rows["date"][rows["occupied"].notna()].max()


def _stamp(panel: Panel, reading: dict[str, Any]) -> str:
    """An id from the contents, so that each opening of a run gives the same ledger."""
    whole = hashlib.sha256(repr((panel.sites, panel.start, reading)).encode())
    for grid in (panel.values, *panel.extras.values()):
        whole.update(np.ascontiguousarray(grid))
    return whole.hexdigest()[:16]


def check_manifest(manifest: dict[str, Any], arrays: Arrays) -> None:
    """Format 1 has no sum of its manifest, so an edit shows only as a disagreement with the arrays."""
    sites, _, horizon, members = arrays["record/change"].shape
    stated = (len(manifest["sites"]), manifest["spec"]["horizon"], len(manifest["members"]), manifest["spans"]["test"])
    same_sites = manifest["sites"] == manifest["panel"]["sites"]
    if not same_sites or stated != (sites, horizon, members, arrays["panel/values"].shape[1]):
        raise ValueError("it has been edited, and no longer matches the arrays")
