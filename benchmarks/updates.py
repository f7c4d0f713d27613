"""What a daily update costs as a run grows old, on three simulated wards: `python -m benchmarks.updates [DAYS]`."""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import bayesbed

FITTED_DAYS = 365
TIMED_UPDATES = 9  # the median of so many, up to each one that is reported


def simulated_wards(days: int) -> pd.DataFrame:
    departures = lfilter([1], [1, -0.85], np.random.default_rng(0).normal(0, 2.5, (3, days)))
    counts = (np.array([[30], [60], [90]]) + departures).round().ravel()
    dates = np.tile(pd.date_range(end="2026-06-30", periods=days), 3)
    sites = np.repeat([f"{name} (simulated)" for name in ("Ash", "Elm", "Fir")], days)
    return pd.DataFrame({"date": dates, "site": sites, "occupied": counts, "capacity": 100})


def main(updates: int) -> None:
    warnings.simplefilter("ignore", bayesbed.BayesbedWarning)
    days = [rows for _, rows in simulated_wards(FITTED_DAYS + updates).groupby("date")]
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder) / "run"
        bayesbed.fit(pd.concat(days[:FITTED_DAYS]), spec="instant", out=run)
        seconds = []
        for number, rows in enumerate(days[FITTED_DAYS:], 1):
            began = time.process_time()
            bayesbed.issue(run, rows)
            seconds.append(time.process_time() - began)
            if number in (10, 100, 1000, updates):
                print(f"update {number}: {np.median(seconds[-TIMED_UPDATES:]):.2f} CPU s", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
