"""The weekly routine: take in new data, forecast, and keep both in the run."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bayesbed.core import progress
from bayesbed.core.forecast import Forecast
from bayesbed.members.series import SeriesModel
from bayesbed.pipeline.run import Run
from bayesbed.pipeline.track_record import track_record
from bayesbed.reading.read import Source
from bayesbed.storage import store
from bayesbed.storage.ledger import Issued, Ledger


@dataclass(frozen=True, eq=False)
class Issue:
    """A forecast, the run that made it, and the scores of the run's earlier forecasts."""

    run: Run
    forecast: Forecast
    track_record: pd.DataFrame


@contextmanager
def issuing(
    path: Path, data: Source | None, *, keep: bool, members: Sequence[SeriesModel] = (), **options: Any
) -> Iterator[Issue]:
    """The run changes only once the caller has finished with the forecast, without an error."""
    if keep and os.access(path, os.R_OK) and not os.access(path, os.W_OK):
        progress.say(f"{path} is read-only, so it will not remember this data or this forecast.")
        keep = False
    with store.changing(path) if keep else nullcontext(store.read(path)) as contents:
        run = Run.opened(contents, members).updated(data, **options)
        forecast = run.forecast()
        if forecast.dates[-1] < pd.Timestamp.today() and not forecast.simulated:
            origin = forecast.calendar.label(forecast.origin)
            progress.say(f"The data is stale: it ends on {origin}, and the forecast lies in the past.")
        ledger = run.ledger
        if data is None and _sets_many_capacities(ledger, contents.ledger):
            progress.say("One capacity for several sites is not remembered. To keep a site's, add --where site=NAME.")
            kept = ledger.undone()
            if all(own.origin != forecast.origin for own in kept.forecasts):
                kept = _with_forecast(kept, forecast)
        else:
            kept = _with_forecast(ledger, forecast)
            run = run.with_ledger(kept)
        yield Issue(run, forecast, track_record(ledger.forecasts, ledger.panel))
        if keep:
            store.remember(path, run.with_ledger(kept).contents)


def issue(
    path: str | Path,
    data: Source | None = None,
    *,
    keep: bool = True,
    members: Sequence[SeriesModel] = (),
    **options: Any,
) -> Issue:
    """Forecast from a saved run. Unless `keep` is false, the run remembers the data and the forecast.

    The options are those of `Run.updated`: `until`, `accept`, and those of `read`.
    """
    with issuing(Path(path), data, keep=keep, members=members, **options) as issued:
        return issued


def _sets_many_capacities(ledger: Ledger, before: Ledger) -> bool:
    """One number of beds for several sites asks "what if?", and is not a report."""
    rows = ledger.entries[-1].rows
    return len(ledger.entries) > len(before.entries) and rows is not None and len(rows) > 1


def _with_forecast(ledger: Ledger, forecast: Forecast) -> Ledger:
    issued = Issued(len(ledger.entries) - 1, forecast.origin, forecast.sites, forecast.quantiles)
    return ledger.with_forecasts([issued])
