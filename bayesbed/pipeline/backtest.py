"""`bayesbed.backtest`: rolling origins through the code that `fit` and `forecast` run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int
from numpy import ndarray

from bayesbed.combine.protocol import Prediction
from bayesbed.core.errors import InputError
from bayesbed.core.files import replacing, write_csv
from bayesbed.core.forecast import Forecast
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.members.protocol import Resources
from bayesbed.members.series import SeriesModel
from bayesbed.pipeline.evaluate import Stretch, score
from bayesbed.pipeline.forecaster import FIT, Forecaster
from bayesbed.pipeline.learn import learn
from bayesbed.pipeline.prepare import prepare
from bayesbed.reading import dates
from bayesbed.reading.read import Source

TABLES = ("forecasts", "scores", "summary", "tests", "notes")
PATHS = "paths.parquet"


@dataclass(frozen=True, eq=False)
class Backtest:
    """`scores` is by model, site and horizon; `summary` by model; `tests` is Diebold-Mariano for each pair."""

    issued: list[Forecast]
    scores: pd.DataFrame
    summary: pd.DataFrame
    tests: pd.DataFrame

    @property
    def forecasts(self) -> pd.DataFrame:
        return pd.concat([forecast.to_frame() for forecast in self.issued], ignore_index=True)

    @property
    def notes(self) -> pd.DataFrame:
        """Odd data, and where a simpler model stood in."""
        rows = [(site, forecast.origin, note) for forecast in self.issued for site, note in forecast.notes.items()]
        return pd.DataFrame(rows, columns=["site", "origin", "note"])

    def save(self, folder: str | Path, paths: int = 0) -> None:
        """The five tables as CSV and, if `paths` is above zero, that many joint paths from each origin as Parquet."""
        for name in TABLES:
            write_csv(Path(folder) / f"{name}.csv", getattr(self, name))
        if paths:
            self._write_paths(Path(folder) / PATHS, paths)

    def _write_paths(self, path: Path, count: int) -> None:
        """One origin at a time, from a copy of its forecast that takes the paths with it."""
        import pyarrow.parquet

        frames = (replace(forecast).paths(count).drop(columns="date") for forecast in self.issued)
        tables = (pyarrow.Table.from_pandas(frame, preserve_index=False) for frame in frames)
        first = next(tables)
        with replacing(path) as draft, pyarrow.parquet.ParquetWriter(draft, first.schema) as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)


def backtest(
    data: Source,
    *,
    train_end: Any,
    every: int = 1,
    refit_every: int | None = None,
    spec: Spec | str | Path = "default",
    settings: Mapping[str, Any] | None = None,
    members: Sequence[SeriesModel] = (),
    scheduler: str | None = None,
    **options: Any,
) -> Backtest:
    """Fit on the data up to `train_end`, then forecast from it and from every `every`-th period after it
    whose whole horizon is in the data. With `refit_every`, fit anew after that many origins.

    The other arguments are those of `fit`.
    """
    if every < 1 or (refit_every is not None and refit_every < 1):
        raise InputError("--every and --refit-every must be at least 1.")
    task = prepare(data, spec, settings, members, options)
    panel = task.panel
    origins = _origins(panel, dates.option(train_end, "--train-end"), task.spec.steps_ahead, every)
    size = refit_every or len(origins)
    stretches: list[Stretch] = []
    for own in np.split(origins, range(size, len(origins), size)):
        fitted = learn(replace(task, panel=panel.as_of(int(own[0]) + 1)), Resources(scheduler), scored=False).forecaster
        kept = [site for site in panel.sites if site not in fitted.states[FIT].settings["excluded"]]
        stretches.append((replace(fitted, panel=panel.select(kept).head(int(own[-1]) + 1)), own))

    issued = []

    def issue(forecaster: Forecaster, origin: int, prediction: Prediction) -> None:
        issued.append(forecaster.forecast(origin, prediction, complete=True))

    card = score(stretches, panel, int(origins[0]) + 1, every, issue)
    return Backtest(issued, card.by_site_and_horizon(), card.summary(), card.tests())


def _origins(panel: Panel, train_end: pd.Timestamp, horizon: int, every: int) -> Int[ndarray, " origin"]:
    first = int(panel.dates().searchsorted(train_end, side="right")) - 1
    origins = np.arange(first, len(panel) - horizon, every)
    if first < 0 or not len(origins):
        earliest, latest = map(panel.calendar.label, panel.dates(np.array([0, len(panel) - horizon - 1])))
        raise InputError(
            f"--train-end {panel.calendar.label(train_end)} leaves nothing to learn from or to test. "
            f"Choose a date from {earliest} to {latest}."
        )
    return origins
