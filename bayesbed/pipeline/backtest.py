"""`bayesbed.backtest`: rolling origins through the code that `fit` and `forecast` run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesbed.core.errors import InputError
from bayesbed.core.files import write_csv
from bayesbed.core.forecast import Forecast
from bayesbed.core.spec import Spec
from bayesbed.members.member import Member
from bayesbed.pipeline.evaluate import score
from bayesbed.pipeline.fit import fit_task
from bayesbed.pipeline.prepare import prepare
from bayesbed.pipeline.run import Run
from bayesbed.reading import dates
from bayesbed.reading.read import Source
from bayesbed.search.checkpoint import Checkpoint

TABLES = ("forecasts", "scores", "summary", "tests", "notes")


@dataclass(frozen=True, eq=False)
class Backtest:
    """`scores` is by model, site and horizon; `summary` by model; `tests` is Diebold-Mariano for each pair."""

    issued: list[Forecast]
    runs: list[Run]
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

    def save(self, folder: str | Path) -> None:
        for name in TABLES:
            write_csv(Path(folder) / f"{name}.csv", getattr(self, name))


def backtest(
    data: Source,
    *,
    train_end: Any,
    every: int = 1,
    refit_every: int | None = None,
    spec: Spec | str | Path = "default",
    settings: Mapping[str, Any] | None = None,
    members: Sequence[Member] = (),
    scheduler: str | None = None,
    **options: Any,
) -> Backtest:
    """Fit on the data up to `train_end`, then forecast from it and from every `every`-th period after it
    whose whole horizon is in the data. With `refit_every`, fit anew after that many origins.

    The other arguments are those of `fit`.
    """
    if every < 1 or (refit_every is not None and refit_every < 1):
        raise InputError("--every and --refit-every must be at least 1.")
    task, end = prepare(data, spec, settings, members, options), dates.option(train_end, "--train-end")
    panel, horizon = task.panel, task.spec.steps_ahead
    first = int(panel.dates().searchsorted(end, side="right")) - 1
    origins = np.arange(first, len(panel) - horizon, every)
    if first < 0 or not len(origins):
        earliest, latest = panel.dates(np.array([0, len(panel) - horizon - 1])).date
        raise InputError(
            f"--train-end {end.date()} leaves nothing to learn from or to test. "
            f"Choose a date from {earliest} to {latest}."
        )
    size, issued, runs, stretches = refit_every or len(origins), [], [], []
    for own in (origins[i : i + size] for i in range(0, len(origins), size)):
        runs.append(fit_task(replace(task, panel=panel.as_of(own[0] + 1)), Checkpoint(None), scheduler))
        kept = [site for site in panel.sites if site not in runs[-1].excluded]
        forecaster = replace(runs[-1], panel=panel.select(kept).head(own[-1] + 1)).forecaster
        issued += [forecaster.forecast(origin) for origin in own]
        stretches.append((forecaster, own))
    card = score(stretches, panel, first + 1, every)
    return Backtest(issued, runs, card.by_site_and_horizon(), card.summary(), card.tests())
