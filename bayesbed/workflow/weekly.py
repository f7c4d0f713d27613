"""The weekly routine: take in new data, forecast, and keep both in the run."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bayesbed import progress
from bayesbed.baselines.member import Member
from bayesbed.data.read import Source
from bayesbed.forecast import Forecast
from bayesbed.workflow import store
from bayesbed.workflow.journal import JOURNAL
from bayesbed.workflow.run import Run


@dataclass(frozen=True, eq=False)
class Issue:
    """A forecast, the run that made it, and the scores of the run's earlier forecasts."""

    run: Run
    forecast: Forecast
    track_record: pd.DataFrame


def issue(
    path: str | Path,
    data: Source | None = None,
    *,
    keep: bool = True,
    members: Sequence[Member] = (),
    **options: Any,
) -> Issue:
    """Forecast from a saved run. Unless `keep` is false, the run remembers the data and the forecast."""
    path = Path(path)
    is_run = (path / store.MANIFEST).is_file()
    if keep and is_run and not os.access(path, os.W_OK):
        progress.say(f"{path} is read-only, so it will not remember this data or this forecast.")
        keep = False
    with store.locked(path) if keep and is_run else nullcontext():
        run, journal = store.open_run(path, members)
        run = run.updated(data, **options)
        forecast = run.forecast()
        journal = journal.with_forecast(run.panel, forecast)
        if keep:
            journal.write(path / JOURNAL)
    return Issue(run, forecast, journal.scores())
