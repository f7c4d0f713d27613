"""`bayesbed.backtest`: rolling origins through the code that `fit` and `forecast` run."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd
from jaxtyping import Int
from numpy import ndarray

from bayesbed.bma.protocol import Prediction
from bayesbed.core.errors import InputError
from bayesbed.core.files import check_folder, check_outputs, replacing, write_table
from bayesbed.core.keywords import Name, public
from bayesbed.core.notices import Notice
from bayesbed.core.options import option
from bayesbed.core.overwriting import columns_of
from bayesbed.core.panel import Panel
from bayesbed.evaluation.rivals import Rivals, enter_rivals, read_rivals
from bayesbed.forecasting.finishing import Finishing
from bayesbed.forecasting.forecaster import FIT, Forecaster
from bayesbed.forecasting.learn import learn
from bayesbed.forecasting.scorecard import Stretch, score
from bayesbed.forecasting.task import Task
from bayesbed.members.protocol import Resources
from bayesbed.members.series import UserModel
from bayesbed.reading.cells import dates
from bayesbed.reading.read import Source
from bayesbed.results.forecast import MOST_PATHS, Forecast
from bayesbed.runs.choices import Choices
from bayesbed.runs.keywords import Date, FitKeywords
from bayesbed.runs.prepare import described, prepare
from bayesbed.runs.resume import resumable
from bayesbed.scoring import risks
from bayesbed.scoring.reference import last_value_quantiles
from bayesbed.scoring.tables import FORECAST, REFERENCE, SCORED_LEVELS, Scorecard

TABLES = ("forecasts", "scores", "summary", "tests", "notes", "brier", "reliability")
PATHS = "paths.parquet"


@dataclass(frozen=True, eq=False)
class Backtest:
    """docs/backtests.md describes the tables."""

    issued: list[Forecast]
    scores: pd.DataFrame
    summary: pd.DataFrame
    tests: pd.DataFrame
    stated_chances: pd.DataFrame
    notices: tuple[Notice, ...] = ()

    @property
    def brier(self) -> pd.DataFrame:
        return risks.brier(self.stated_chances)

    @property
    def reliability(self) -> pd.DataFrame:
        return risks.reliability(self.stated_chances)

    @property
    def forecasts(self) -> pd.DataFrame:
        return pd.concat([forecast.to_frame() for forecast in self.issued], ignore_index=True)

    @property
    def notes(self) -> pd.DataFrame:
        """Odd data, and where a simpler model stood in."""
        rows = [(site, forecast.origin, note) for forecast in self.issued for site, note in forecast.notes.items()]
        return pd.DataFrame(rows, columns=["site", "origin", "note"])

    def save(self, folder: Name, paths: int = 0) -> None:
        """The tables as CSV and, if `paths` is above zero, that many joint paths from each origin as Parquet."""
        ours = _check_folder(Path(folder))
        for name in TABLES:
            write_table(Path(folder) / f"{name}.csv", getattr(self, name), even_data=ours)
        if paths:
            self._write_paths(Path(folder) / PATHS, paths, ours)

    def _write_paths(self, path: Path, count: int, ours: bool) -> None:
        """One origin at a time, from a copy of its forecast that takes the paths with it."""
        import pyarrow.parquet

        frames = (replace(forecast, drawn={}).paths(count).drop(columns="date") for forecast in self.issued)
        tables = (pyarrow.Table.from_pandas(frame, preserve_index=False) for frame in frames)
        first = next(tables)
        with replacing(path, even_data=ours) as draft, pyarrow.parquet.ParquetWriter(draft, first.schema) as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)


@public
def backtest(
    data: Source,
    *,
    train_end: Date,
    every: int = 1,
    refit_every: int | None = None,
    until: Date = None,
    members: Sequence[UserModel] = (),
    against: Rivals = (),
    out: Name | None = None,
    paths: int = 0,
    config: Name | None = None,
    **keywords: Unpack[FitKeywords],
) -> Backtest:
    """Score forecasts from rolling origins.

    Args:
        data: A file or a DataFrame.
        train_end: The last date to fit on, and the first origin.
        every: Periods between origins. The last origin is the latest whose whole horizon is in the data.
        refit_every: Fit anew after this many origins.
        until: Leave out the data after this date.
        members: Your own models, to join the average.
        against: Your own forecasts, as files or DataFrames, to score beside these.
        out: A folder to save the tables in. With it, an interrupted search resumes.
        paths: Also save this many joint paths from each origin.
        config: A TOML file of further keywords.
        **keywords: Those of `fit`.

    Example:
        `bayesbed.backtest("beds.csv", train_end="2024-06-30", every=7).summary`
    """
    if every < 1 or (refit_every is not None and refit_every < 1):
        raise InputError(f"{option('every')} and {option('refit_every')} must be at least 1.")
    if not 0 <= paths <= MOST_PATHS:
        raise InputError(f"{option('paths', paths)} is past the limit: give from 0 to {MOST_PATHS:,} paths.")
    if out is not None:
        _check_folder(Path(out))
    elif paths:
        raise InputError(f"{option('paths')} are saved in a folder. Name that with {option('out')}.")
    choices = Choices.of(keywords)
    task, _, notices = prepare(data, described(keywords), choices, members, until)
    panel = task.panel
    origins = _origins(panel, dates.option(train_end, option("train_end")), task.spec.steps_ahead, every)
    rivals = read_rivals(against, panel, origins, task.spec.steps_ahead)
    with nullcontext() if out is None else resumable(_working_name(Path(out)), task, choices.restart) as checkpoints:
        stretches = _fitted(task, origins, refit_every or len(origins), Resources(choices.scheduler, checkpoints))
        result = replace(_scored(stretches, panel, every, rivals), notices=notices)
        if out is not None:
            result.save(out, paths)
            if not paths and (Path(out) / PATHS).exists():
                text = f"{Path(out) / PATHS} is left as it was, so it belongs to an earlier backtest."
                result = replace(result, notices=(*notices, Notice("earlier results", text, "info")))
    return result


def _check_folder(folder: Path) -> bool:
    """Refuse a folder with other files of our tables' names, and say whether it holds an earlier backtest."""
    check_folder(folder)
    summary = folder / "summary.csv"
    if summary.is_file() and {"model", "relative_wis"} <= set(columns_of(summary)):
        return True
    check_outputs(folder / PATHS, *(folder / f"{name}.csv" for name in TABLES))
    return False


def _working_name(out: Path) -> Path:
    """Finished trials wait beside a new folder, but inside one that exists, whose parent may not be the user's."""
    return out / "backtest" if out.is_dir() else out


def _fitted(task: Task, origins: Int[ndarray, " origin"], size: int, resources: Resources) -> list[Stretch]:
    """A forecaster for every `size` origins, fitted on the data up to the first of them."""
    stretches = []
    for served in np.split(origins, range(size, len(origins), size)):
        known = replace(task, panel=task.panel.as_of(int(served[0]) + 1))
        fitted = learn(known, resources, scored=False).forecaster
        stretches.append((_carried_on(fitted, task.panel, int(served[-1])), served))
    return stretches


def _carried_on(fitted: Forecaster, panel: Panel, last: int) -> Forecaster:
    """With the data up to the last origin. The capacity after it was not known then."""
    left_out = {*fitted.states[FIT].settings["excluded"], *fitted.hierarchy.groups}
    panel = panel.select([site for site in panel.sites if site not in left_out]).head(last + 1)
    extras = {name: grid[:, : last + 1] if name == "capacity" else grid for name, grid in panel.extras.items()}
    return replace(fitted, panel=replace(panel, extras=extras))


def _scored(stretches: Sequence[Stretch], panel: Panel, every: int, rivals: dict[str, ndarray]) -> Backtest:
    """Groups have rows of their own in `scores`, and no part in the other tables."""
    origins = np.concatenate([served for _, served in stretches])
    last = stretches[-1][0]
    horizon = last.spec.steps_ahead
    sites = panel.select(last.panel.sites)
    groups = last.hierarchy.among(sites.sites)
    summed = groups.with_groups(sites).select(list(groups.groups))
    of_groups = Scorecard.blank(summed, origins, horizon, int(origins[0]) + 1, every)
    issued = []
    chances = []

    def issue(forecaster: Forecaster, origin: int, prediction: Prediction) -> None:
        forecast = Finishing(forecaster).forecast(origin, prediction, complete=True)
        issued.append(forecast)
        count = len(forecast.known.rows)
        if np.isfinite(forecast.capacity).any():
            stated = {name: chance[:count] for name, chance in risks.stated(forecast.joint).items()}
            chances.append(risks.outcomes(panel, origin, horizon, forecast.sites[:count], stated))
        if len(rows := summed.rows(forecast.sites[count:])):
            as_then = forecast.hierarchy.summed(panel.sites, panel.values)[len(panel.sites) :]
            of_groups.truth[rows, np.searchsorted(origins, origin)] = as_then[:, origin + 1 : origin + 1 + horizon]
            past = as_then[:, : origin + 1]
            of_groups.enter(FORECAST, origin, rows, forecast.at(SCORED_LEVELS)[count:])
            of_groups.enter(REFERENCE, origin, rows, last_value_quantiles(past, horizon, SCORED_LEVELS))
        forecast.settle()

    card = score(stretches, panel, int(origins[0]) + 1, every, issue)
    enter_rivals(card, rivals)
    scores = [one.by_site_and_horizon() for one in (card, of_groups) if one.cells]
    return Backtest(issued, pd.concat(scores, ignore_index=True), card.summary(), card.tests(), risks.joined(chances))


def _origins(panel: Panel, train_end: pd.Timestamp, horizon: int, every: int) -> Int[ndarray, " origin"]:
    first = int(panel.dates().searchsorted(train_end, side="right")) - 1
    origins = np.arange(first, len(panel) - horizon, every)
    if first < 0 or not len(origins):
        earliest, latest = map(panel.calendar.label, panel.dates(np.array([0, len(panel) - horizon - 1])))
        raise InputError(
            f"{option('train_end', panel.calendar.label(train_end))} leaves nothing to learn from or to test. "
            f"Choose a date from {earliest} to {latest}."
        )
    return origins
