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
from bayesbed.reading.read import Source
from bayesbed.storage import store
from bayesbed.storage.journal import JOURNAL


@dataclass(frozen=True, eq=False)
class Issue:
    """A forecast, the run that made it, and the scores of the run's earlier forecasts."""

    run: Run
    forecast: Forecast
    track_record: pd.DataFrame


@contextmanager
def issuing(
    path: Path,
    data: Source | None,
    *,
    keep: bool,
    until: Any = None,
    members: Sequence[SeriesModel] = (),
    **options: Any,
) -> Iterator[Issue]:
    """The run changes only once the caller has finished with the forecast, without an error."""
    keep = keep and (path / store.MANIFEST).is_file()
    if keep and not os.access(path, os.W_OK):
        progress.say(f"{path} is read-only, so it will not remember this data or this forecast.")
        keep = False
    with store.locked(path) if keep else nullcontext():
        run, journal = store.open_run(path, members)
        run = run.updated(data, **options)
        run = run.until(until) if until else run
        forecast = run.forecast()
        if forecast.dates[-1] < pd.Timestamp.today() and not forecast.simulated:
            progress.say(f"The data is stale: it ends on {forecast.origin.date()}, and the forecast lies in the past.")
        journal = journal.with_forecast(run, forecast)
        yield Issue(run, forecast, journal.scores())
        if keep:
            journal.write(path / JOURNAL)


def issue(
    path: str | Path,
    data: Source | None = None,
    *,
    keep: bool = True,
    members: Sequence[SeriesModel] = (),
    **options: Any,
) -> Issue:
    """Forecast from a saved run. Unless `keep` is false, the run remembers the data and the forecast.

    The options are those of `read`, and `until`, a date after which the run forgets what it was given.
    """
    with issuing(Path(path), data, keep=keep, members=members, **options) as issued:
        return issued
