"""What the model of late reports gains: `python -m benchmarks.late_reports`.

It is run on simulated late discharges and, if ../shared/hub is there, on a season of real vintages.
"""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import bayesbed
from bayesbed.core.distribution import LEVELS
from bayesbed.scoring.metrics import wis

HUB = Path(__file__).parents[2] / "shared" / "hub"
MEAN_STAY = 5


def vintages(days: int, fitted: int, late: float, seed: int = 0) -> list[pd.DataFrame]:
    """Four wards as they stood each day. A share of the latest day's discharges has yet to be entered."""
    rng = np.random.default_rng(seed)
    levels = np.array([60, 100, 150, 250])
    counts, discharges = [levels], [levels * 0]
    for _ in range(days - 1):
        discharges.append(rng.binomial(counts[-1], 1 / MEAN_STAY))
        counts.append(counts[-1] - discharges[-1] + rng.poisson(levels / MEAN_STAY))
    dates = pd.date_range("2025-01-01", periods=days, name="date")
    truth = pd.DataFrame(counts, dates, pd.Index([f"Ward {level} (simulated)" for level in levels], name="site"))
    tables = []
    for day in range(fitted, days + 1):
        seen = truth[:day].copy()
        seen.iloc[-1] += rng.binomial(discharges[day - 1], late)
        tables.append(seen.stack().rename("occupied").reset_index())
    return tables


def gain(tables: Sequence[pd.DataFrame], truth: pd.DataFrame, horizon: int) -> float:
    """The WIS of a run that took each vintage in turn, over that of one that saw only the latest."""
    fitted = run = bayesbed.fit(tables[0], spec="instant", horizon=horizon)
    outcomes = truth.pivot(index="site", columns="date", values="occupied")
    totals = np.zeros(2)
    for table in tables:
        run = run.updated(table)
        for place, forecast in enumerate((run.forecast(), fitted.forecast(table, accept=True))):
            observed = outcomes.reindex(index=forecast.sites, columns=forecast.dates).to_numpy()
            totals[place] += np.nansum(wis(observed, forecast.quantiles, LEVELS).total)
    return totals[0] / totals[1]


def main() -> None:
    warnings.simplefilter("ignore", bayesbed.BayesbedWarning)
    for late in (0.2, 0.5):
        tables = vintages(260, 200, late)
        print(f"{late:.0%} of discharges a day late (simulated): {gain(tables[:-1], tables[-1], 3):.3f}", flush=True)
    if HUB.is_dir():
        tables = [rows.drop(columns="as_of") for _, rows in pd.read_parquet(HUB / "vintages.parquet").groupby("as_of")]
        print(f"FluSight 2024-25: {gain(tables, pd.read_parquet(HUB / 'truth.parquet'), 4):.3f}")


if __name__ == "__main__":
    main()
