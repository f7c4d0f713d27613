"""The accuracy tasks, and a development version of each that lies wholly inside its training span.

    python -m benchmarks.tasks MODULE:CLASS [--tasks FOLDER] [--only TASK ...] [--informed]

scores one member on the development versions. FOLDER holds tasks.csv, a CSV for each task, and score.py.
"""

import argparse
import hashlib
import importlib.util
import math
import pkgutil
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import numpy as np
import pandas as pd
import platformdirs
from jaxtyping import Float, Int
from numpy import ndarray
from scipy.special import stdtrit

from bayesbed.core.distribution import LEVELS, MEMBER_DF, StudentT
from bayesbed.core.panel import Panel
from bayesbed.core.spec import Spec
from bayesbed.core.transforms import Power
from bayesbed.members.neural.windows.examples import Spans
from bayesbed.members.protocol import Member, Resources
from bayesbed.past.context import Context
from bayesbed.past.history import History
from bayesbed.past.holidays import holiday_effect, learn_holidays

FOLDER = Path(__file__).parents[2] / "shared" / "bench"
_LEARNT_SHARE = 2 / 3  # of the training span's observed periods, those before the development cut-off
_MOST_ORIGINS = 60

type Quantiles = Float[ndarray, "site origin horizon level"]


@cache
def scorer(folder: Path = FOLDER) -> ModuleType:
    """The tasks' own score.py."""
    if not (folder / "score.py").exists():
        sys.exit(f"Skipped: the tasks are not in {folder}. Name their folder with --tasks.")
    source = importlib.util.spec_from_file_location("score", folder / "score.py")
    module = sys.modules["score"] = importlib.util.module_from_spec(source)
    source.loader.exec_module(module)
    return module


@dataclass(frozen=True, eq=False)
class Task:
    """Fit on the data up to `train_end`, then forecast from `origins`, which are positions in `panel()`."""

    name: str
    folder: Path
    rows: pd.DataFrame
    options: dict[str, str]  # of the informed run, such as {"holidays": "GB-ENG"}
    horizon: int
    train_end: pd.Timestamp
    every: int

    def table(self, informed: bool = False) -> pd.DataFrame:
        """The whole file, or only its date, site and occupied columns."""
        return self.rows if informed else self.rows[["date", "site", "occupied"]]

    def panel(self, informed: bool = False) -> Panel:
        """The table without its columns of text."""
        table = self.table(informed)
        return Panel.from_frame(table[["date", "site", *table.select_dtypes("number")]])

    @cached_property
    def _plain(self) -> Panel:
        return self.panel()

    @cached_property
    def cut_off(self) -> int:
        """The position of `train_end`."""
        return self._plain.dates().get_loc(self.train_end)

    @cached_property
    def origins(self) -> Int[ndarray, " origin"]:
        """Every `every`-th period from the cut-off whose horizon is in the data, if that horizon holds any report."""
        regular = np.arange(self.cut_off, len(self._plain) - self.horizon, self.every)
        ahead = regular[:, None] + np.arange(1, self.horizon + 1)
        return regular[np.isfinite(self._plain.values[:, ahead]).any((0, 2))]

    @property
    def targets(self) -> Int[ndarray, "origin horizon"]:
        return self.origins[:, None] + np.arange(1, self.horizon + 1)

    @cached_property
    def truth(self) -> Float[ndarray, "site origin horizon"]:
        return self._plain.values[:, self.targets]

    def holiday_factor(self) -> Float[ndarray, "site time"]:
        """What the task's holidays multiply occupancy by, as learnt up to the cut-off."""
        panel = self._plain
        if "holidays" not in self.options:
            return np.ones(panel.values.shape)
        state = learn_holidays(History(panel.head(self.cut_off + 1)), self.options["holidays"])
        return np.exp(holiday_effect(state, panel, len(panel)))

    def development(self) -> Self:
        """The training span alone, with its last third as the test. Sites missing from either part are left out."""
        rows = self.rows[self.rows["date"] <= self.train_end]
        reports = rows.dropna(subset="occupied")
        dates = reports["date"].drop_duplicates().sort_values()
        learnt = round(_LEARNT_SHARE * len(dates))
        train_end = dates.iloc[learnt - 1]
        before = reports[reports["date"] <= train_end]["site"].value_counts()
        after = reports[reports["date"] > train_end]["site"].value_counts()
        sites = before.index[before > 2 * self.horizon].intersection(after.index[after > self.horizon])
        # A step that shares no factor with the cycles visits every weekday and hour.
        cycle = math.lcm(*self._plain.calendar.frequency.cycles)
        shortest = math.ceil((len(dates) - learnt) / _MOST_ORIGINS)
        every = next(step for step in count(shortest) if math.gcd(step, cycle) == 1)
        return replace(self, rows=rows[rows["site"].isin(sites)], train_end=train_end, every=every)

    def for_scorer(self) -> Any:
        """As score.py's own Task."""
        panel = self._plain
        return scorer(self.folder).Task(pd.DataFrame(panel.values.T), self.origins, self.horizon, panel.calendar.season)

    @cached_property
    def reference(self) -> Quantiles:
        """score.py's last-value forecast. It is slow, so it is kept in the user's cache folder."""
        values = self._plain.values
        key = hashlib.sha256(values.tobytes() + self.origins.tobytes() + str(self.horizon).encode()).hexdigest()
        path = platformdirs.user_cache_path("bayesbed") / "benchmarks" / f"{key}.npy"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, scorer(self.folder).persistence(self.for_scorer()))
        return np.load(path)

    def score(self, quantiles: Quantiles) -> dict[str, float]:
        """score.py's relative WIS and coverage, unrounded. The quantiles are at `LEVELS`."""
        seen = np.isfinite(self.truth)
        if np.isnan(quantiles[seen]).any():
            raise ValueError(f"Some forecasts for {self.name} are missing.")
        wis = scorer(self.folder).wis
        ours = np.nanmean(wis(self.truth, quantiles), (1, 2))
        theirs = np.nanmean(wis(self.truth, self.reference), (1, 2))
        scores = {"relative_wis": np.exp(np.log(ours / theirs).mean())}
        for width in (50, 80, 95):
            low, high = (quantiles[..., np.abs(LEVELS - 0.5 - side * width / 200).argmin()] for side in (-1, 1))
            scores[f"coverage_{width}"] = ((low <= self.truth) & (self.truth <= high))[seen].mean()
        return {name: float(value) for name, value in scores.items()}

    def quantiles(self, forecast: StudentT, root: Power) -> Quantiles:
        """A member's forecast in beds. Where it has no location or no width, the reference stands in."""
        rooted = forecast.location[..., None] + forecast.scale[..., None] * stdtrit(MEMBER_DF, LEVELS)
        return np.where(np.isnan(rooted), self.reference, root.inverse(rooted))


def load(folder: Path = FOLDER, only: Sequence[str] = ()) -> list[Task]:
    """The tasks with their test spans. Develop on `development` instead."""
    scorer(folder)
    listed = pd.read_csv(folder / "tasks.csv", index_col="task", keep_default_na=False)
    tasks = []
    for name in only or listed.index:
        row = listed.loc[name]
        rows = pd.read_csv(folder / f"{name}.csv", parse_dates=["date"])
        words = row.options.split()
        options = {flag.removeprefix("--"): value for flag, value in zip(words[::2], words[1::2], strict=True)}
        tasks.append(Task(name, folder, rows, options, int(row.horizon), pd.Timestamp(row.train_end), int(row.every)))
    return tasks


def development(folder: Path = FOLDER, only: Sequence[str] = ()) -> list[Task]:
    """The development version of each task."""
    return [task.development() for task in load(folder, only)]


def member_forecast(task: Task, make: Callable[[str, Spec], Member], context: Context) -> StudentT:
    """Fit a member up to the cut-off, and forecast from every origin."""
    lookback = context.panel.calendar.frequency.lookback
    spec = Spec.load().changed({"horizon": task.horizon, "windows.lookback": lookback})
    member = make("member", spec)
    known = context.as_of(task.cut_off)
    fit = member.fit(known, Spans.split(known.panel, spec), Resources())
    return member.predict(fit.final, context, task.origins)


def score_member(make: Callable[[str, Spec], Member], tasks: Iterable[Task], informed: bool = False) -> pd.DataFrame:
    """A row of scores and CPU seconds for each task, then one of means (geometric for the WIS)."""
    rows = {}
    for task in tasks:
        panel = task.panel(informed)
        began = time.process_time()
        holidays = task.holiday_factor() if informed else np.ones(panel.values.shape)
        context = Context(replace(panel, values=panel.values / holidays))
        forecast = member_forecast(task, make, context)
        seconds = time.process_time() - began
        quantiles = task.quantiles(forecast, context.history.root) * holidays[:, task.targets, None]
        rows[task.name] = task.score(quantiles) | {"cpu_seconds": seconds}
    table = pd.DataFrame.from_dict(rows, orient="index")
    table.loc["mean"] = {**table.mean(), "relative_wis": np.exp(np.log(table["relative_wis"]).mean())}
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("member", type=pkgutil.resolve_name, help="a class built from a name and a specification")
    parser.add_argument("--tasks", type=Path, default=FOLDER)
    parser.add_argument("--only", nargs="+", default=())
    parser.add_argument("--informed", action="store_true", help="with all the columns, and holidays")
    arguments = parser.parse_args()
    tasks = development(arguments.tasks, arguments.only)
    print(score_member(arguments.member, tasks, arguments.informed).round(3).to_string())


if __name__ == "__main__":
    main()
