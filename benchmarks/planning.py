"""The planner's questions on real data: totals, the flow member, the winter, and its paths.

    python -m benchmarks.planning [totals] [flow] [winter] [paths] [--spec instant] [--development]

The flow member reads data/castile-stays.csv, beside the tasks' folder.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import bayesbed
from bayesbed.core.distribution import LEVELS
from bayesbed.scoring.metrics import wis
from benchmarks import tasks

SUMMED = ("castile-wards", "belgium-covid", "germany-icu")
WEEKLY = ("castile-weekly", "germany-icu")
LAST_YEAR = "seasonal-last-value"


def backtest(task: tasks.Task, table: object, **options: object):
    return bayesbed.backtest(
        table, **{"train_end": task.train_end, "every": task.every, "horizon": task.horizon} | options
    )


def totals(task: tasks.Task, spec: str) -> dict[str, float]:
    """The WIS of the sum of the sites' paths, and of the total forecast as a lone series."""
    panel = task.panel()
    total = pd.Series(panel.values.sum(0), panel.dates(), name="occupied")
    truth = total.to_numpy()[task.targets]
    scores = {}
    for name, table, options in (("from the sites", task.table(), {"total": True}), ("as a series", total, {})):
        issued = {forecast.origin: forecast for forecast in backtest(task, table, spec=spec, **options).issued}
        quantiles = np.array([issued[origin].quantiles[-1] for origin in panel.dates(task.origins)])
        scores[name] = np.nanmean(wis(truth, quantiles, LEVELS).total)
    return scores | {"ratio": scores["from the sites"] / scores["as a series"]}


def flow(task: tasks.Task) -> dict[str, float]:
    """The flow member alone, from the list of stays and from the daily admissions."""
    alone = {"spec": "instant", "settings": {"pool.members": ["flow"]}}
    stays = task.folder.parent / "data" / "castile-stays.csv"
    last = str(task.rows["date"].max().date())
    results = {
        "from the stay list": backtest(task, stays, **alone, until=last),
        "from admissions": backtest(task, task.table(informed=True), **alone, admissions="admissions"),
    }
    return {name: own.summary["relative_wis"][0] for name, own in results.items()}


def winter(task: tasks.Task, spec: str) -> dict[str, float]:
    """Over the last 18 months or more of origins that leave room for a year: against the same week a year before."""
    dates = task.panel().dates()
    options = {"train_end": dates[-53 - 78], "every": 3, "horizon": 52, "settings": {"baselines.compare": [LAST_YEAR]}}
    scores = backtest(task, task.table(), spec=spec, **options).scores.set_index(["model", "horizon", "site"])
    ratios = scores.loc["forecast", ["mae", "wis"]] / scores.loc[LAST_YEAR, ["mae", "wis"]]
    ratios = np.exp(np.log(ratios).groupby("horizon").mean())
    found = {f"{name} at {weeks}": ratios[name][weeks] for weeks in (26, 52) for name in ratios}
    return found | {"coverage_80": scores.loc["forecast"].query("horizon >= 26")["coverage_80"].mean()}


def winter_paths(task: tasks.Task, spec: str) -> dict[str, float]:
    """From one winter's last report to the next winter, which holds the cut-off: its paths beside what happened."""
    table = task.table(informed=True)
    earlier = table[table["date"] < f"{task.train_end.year}-07"].dropna(subset="occupied")
    forecast = bayesbed.fit(earlier, spec=spec, horizon=366).forecast()
    in_winter = forecast.dates.month.isin([12, 1, 2])
    paths = forecast.samples[..., in_winter]
    real = table.pivot(index="date", columns="site", values="occupied")
    real = real.reindex(index=forecast.dates[in_winter], columns=forecast.sites).to_numpy().T[:, None]

    def movement(values: np.ndarray, days: int) -> np.ndarray:
        return np.nanmean(np.abs(values[..., days:] - values[..., :-days]), axis=(1, 2))

    found = {f"moves in {days}": np.median(movement(paths, days) / movement(real, days)) for days in (1, 7, 28)}
    for name, figure in {"peak": np.nanmax, "mean": np.nanmean}.items():
        ranks = (figure(paths, axis=2) < figure(real, axis=2)).mean(1)
        found |= {f"{name}s above the median": (ranks > 0.5).sum(), f"highest rank of a {name}": ranks.max()}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["totals", "flow", "winter", "paths"])
    parser.add_argument("--tasks", type=Path, default=tasks.FOLDER)
    parser.add_argument("--spec", default="default")
    parser.add_argument("--development", action="store_true")
    arguments = parser.parse_args()
    load = tasks.development if arguments.development else tasks.load
    parts = {
        "totals": (SUMMED, lambda task: totals(task, arguments.spec)),
        "flow": (["castile-stroke"], flow),
        "winter": (WEEKLY, lambda task: winter(task, arguments.spec)),
        "paths": (["england-winter-beds"], lambda task: winter_paths(task, arguments.spec)),
    }
    for names, measure in (parts[name] for name in arguments.parts):
        table = pd.DataFrame({task.name: measure(task) for task in load(arguments.tasks, names)})
        print(table.T.round(3).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
