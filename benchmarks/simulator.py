"""Does the simulator cover real wards? Statistics of the tasks' training spans, ranked among simulated wards'.

    python -m benchmarks.simulator [--tasks FOLDER] [--values]

Each cell is the percentile of a task's median site among simulated systems of its frequency.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy import ndarray

from bayesbed.core.panel import Panel
from bayesbed.members.simulation.wards import simulate
from bayesbed.past.history import History
from benchmarks import tasks

SYSTEMS = 200
SITES = 4


def statistics(panel: Panel, sites: int) -> pd.DataFrame:
    """A row for each system of `sites` sites: the median over its sites."""
    root = np.sqrt(History(panel).observed)
    cycle = panel.calendar.season if panel.calendar.frequency.cycles else 1
    year = round(panel.calendar.per_year / cycle) * cycle
    far = max(panel.calendar.frequency.horizon // cycle, 4) * cycle

    def change(lag: int) -> Float[ndarray, "site time"]:
        return root - shifted(root, lag)

    def size(lag: int) -> Float[ndarray, " site"]:
        return np.nanmean(np.abs(change(lag)), axis=1)

    steps = change(cycle)
    by_system = (steps / size(cycle)[:, None]).reshape(-1, sites, len(panel))
    others = (np.nansum(by_system, axis=1, keepdims=True) - by_system).reshape(steps.shape)
    table = {
        "level": np.nanmedian(root, axis=1) ** 2,
        "step": size(1) / np.nanmean(root, axis=1),
        "dispersion": size(cycle),
        "range": np.nanstd(root, axis=1) / size(cycle),
        "growth": size(far) / size(cycle),
        "momentum": correlation(steps, shifted(steps, cycle)),
        "cycle": correlation(change(1), shifted(change(1), panel.calendar.season)),
        "year": correlation(change(far // 2), shifted(change(far // 2), year)),
        "tails": np.sqrt(np.nanmean(steps**2, axis=1)) / size(cycle),
        "together": correlation(steps, others),
    }
    return pd.DataFrame(table).groupby(np.arange(len(root)) // sites).median()


def shifted(values: Float[ndarray, "site time"], lag: int) -> Float[ndarray, "site time"]:
    return pd.DataFrame(values.T).shift(lag).to_numpy().T


def correlation(first: Float[ndarray, "site time"], second: Float[ndarray, "site time"]) -> Float[ndarray, " site"]:
    return pd.DataFrame(first.T).corrwith(pd.DataFrame(second.T)).to_numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=Path, default=tasks.FOLDER)
    parser.add_argument("--values", action="store_true", help="also print the statistics themselves")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", RuntimeWarning)  # a statistic that a site is too short for is NaN
    simulated, real, ranks = {}, {}, {}
    for task in tasks.load(arguments.tasks):
        panel = task.panel().head(task.cut_off + 1)
        calendar = panel.calendar
        if calendar.name not in simulated:
            rng = np.random.default_rng(0)
            wards = simulate(rng, calendar, rng.random(SYSTEMS) < 0.7, SITES, calendar.frequency.usual_record)
            simulated[calendar.name] = statistics(wards, SITES)
        real[task.name] = measured = statistics(panel, len(panel.sites)).iloc[0]
        wards = simulated[calendar.name]
        ranks[task.name] = (100 * wards.lt(measured).sum() / wards.count()).where(measured.notna())
    if arguments.values:
        print(pd.DataFrame(real).T.round(3).to_string())
        for name, wards in simulated.items():
            print(f"\nSimulated, {name}\n{wards.quantile([0.05, 0.5, 0.95]).round(3).to_string()}")
    print(pd.DataFrame(ranks).T.to_string(float_format="%.0f", na_rep="-"))


if __name__ == "__main__":
    main()
